"""What a run takes from the finished experiment that it updates."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from regraft.base.errors import InputError, suggest
from regraft.config.migrations import STORED_CONFIG, read_stored

LANGUAGES = ("data.source_lang", "data.target_lang")


def is_update(values: Mapping[str, Any]) -> bool:
    """Tell whether a config, by dotted key, updates its parent. Without any language it can mean nothing else."""
    names_no_language = not any(values.get(key) for key in LANGUAGES)
    return bool(values.get("parent.experiment")) and (values.get("parent.inherit") is True or names_no_language)


def inherited_values(name: str, results: Path) -> dict[str, Any]:
    """Return the values that an update of the experiment `name` has, where the user sets no others."""
    finished = {path.parent.name: path.parent for path in (results / "experiments").glob("[!.]*/metrics.json")}
    if name not in finished:
        hint = suggest(name, finished, "Run it first, or check --results.")
        raise InputError(f"parent.experiment: {results} has no finished run {name} to inherit from. {hint}")
    saved = read_stored(finished[name] / STORED_CONFIG)
    data, corpus = saved["data"], saved["data"]["train"]
    copied = {key: data[key.removeprefix("data.")] for key in LANGUAGES} | {"parent.prefix": saved["parent"]["prefix"]}
    copied["data.tag"] = (isinstance(corpus, dict) and corpus.get("tag")) or data["tag"]
    if data["language_tags"] or data["both_directions"]:
        copied["data.language_tags"] = data["language_tags"] is not False
    return copied | {"name": f"{name}-updated", "vocab.mode": "keep", "baselines.parent": True}
