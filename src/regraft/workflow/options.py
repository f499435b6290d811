"""What the Snakefile takes from Snakemake's `config`."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from regraft.base.errors import InputError, suggest

SECTION = "regraft"
KEYS = ("experiment", "overrides", "config_dir", "results")


class Options(NamedTuple):
    overrides: list[str]
    config_dir: Path | None
    results: Path


def read_options(config: Mapping[str, Any], is_shared: bool) -> Options:
    """Read the section `regraft`, or else the top level. Only a config that `is_shared` may have other keys there."""
    if SECTION in config:
        config, is_shared = config[SECTION], False
    for key in [] if is_shared else config.keys() - KEYS:
        hint = suggest(key, KEYS, f'Write overrides="{key}=...".')
        raise InputError(f"--config takes only {', '.join(KEYS)}, not {key}. {hint}")
    chosen = [f"experiment={config['experiment']}"] if "experiment" in config else []
    config_dir, results = (config.get(key) and Path(str(config[key])).expanduser() for key in ("config_dir", "results"))
    if results and has_braces(results):
        raise InputError(f"results={results}: Snakemake reads braces in a path as wildcards. Choose another folder.")
    return Options(chosen + _overrides(config.get("overrides") or ""), config_dir or None, results or Path("results"))


def has_braces(path: Path) -> bool:
    return not {"{", "}"}.isdisjoint(str(path))


def _overrides(given: Any) -> list[str]:
    if isinstance(given, Mapping):
        raise InputError('overrides is one text or a list of texts, as in ["train.epochs=3", "seed=2"].')
    if isinstance(given, list | tuple):
        return [str(override) for override in given]
    try:
        return shlex.split(str(given))
    except ValueError:
        raise InputError(
            "--config overrides has an unclosed quote. Snakemake strips one at either end: put a space beside it."
        ) from None
