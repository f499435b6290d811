"""Writes config.md from the schema and the shipped YAML. `make docs` runs it, and a test fails until it has."""

import json
from dataclasses import Field, fields
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from regraft.config.compose import compose
from regraft.config.data_schema import ScoringKeys, TrainingKeys, keys_for
from regraft.config.schema import KEYS
from regraft.config.validate import TYPE_NAMES, types_of

HEAD = """\
<!-- Made by `make docs` from src/regraft/config/schema.py and config/. -->
# Config keys

Set a key as `KEY=VALUE` after `regraft run`, or in an experiment file; see
[the command line](cli.md). `null` unsets a key. The last column says whether a new value
makes the steps that use the key run again. Files and folders count by their content, not by their path.
"""
SETS = """
### The keys of one set

A set is a path, or has keys under it. It takes the keys above from `data.source_lang` to `data.revision`, and those
below. `CORPUS` is `data.train` or `data.corpora.NAME`. `TEST` is `data.dev`, `data.test`, `data.devs.NAME` or
`data.tests.NAME`. `SET` is either. A monolingual text takes only `path`, `encoding`, `normalize`, `as_written`,
`skip_checks`, `drop_lines`, `train_size` and `clean`.
"""
TABLE = "| Key | Default | Values | Meaning | Reruns |\n|---|---|---|---|---|"


def page() -> str:
    required = {"data.train": "train", "data.source_lang": "en", "data.target_lang": "cs"}
    defaults = compose(flags=required)
    lines = [HEAD]
    for section, keys in groupby(KEYS, lambda key: key.rpartition(".")[0]):
        lines.append(f"\n## {section}\n\n{TABLE}" if section else TABLE)
        for key in keys:
            lines.append(_row(key, KEYS[key], None if key in [*required, "name"] else attrgetter(key)(defaults)))
        if section == "data":
            lines += [SETS, TABLE]
            lines += [_row(f"SET.{name}", keys_for("data.train")[name], None) for name in ("path", "drop_lines")]
            for name, kind in {"CORPUS": TrainingKeys, "TEST": ScoringKeys}.items():
                lines += [_row(f"{name}.{field.name}", field, field.default) for field in fields(kind)]
    return "\n".join(lines) + "\n"


def _row(key: str, field: Field[Any], value: Any) -> str:
    default = "" if value in (None, "") else f"`{value if isinstance(value, str) else json.dumps(value)}`"
    kind = TYPE_NAMES[float if float in types_of(field) else types_of(field)[0]]
    if allowed := field.metadata["allowed"]:
        kind = allowed.words if allowed.words.startswith("a ") or kind == "text" else f"{kind}, {allowed.words}"
    reruns = "yes" if field.metadata["counts"] else "no"
    return f"| `{key}` | {default} | {kind} | {field.metadata['meaning']} | {reruns} |"


if __name__ == "__main__":
    Path(__file__).with_name("config.md").write_text(page(), encoding="utf-8")
