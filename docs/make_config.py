"""Writes config.md from the schema. `make docs` runs it, and a test fails until it has."""

import json
from collections.abc import Iterable
from dataclasses import Field, fields
from itertools import groupby
from pathlib import Path
from typing import Any

from regraft.config.data_schema import ScoringKeys, TrainingKeys, keys_for
from regraft.config.keys import KEYS
from regraft.config.validate import types_of

COMMON = {
    "The data": "data.source_lang data.target_lang data.train data.dev data.test data.corpora data.train_size "
    "data.source_column data.target_column",
    "The model": "parent.model parent.experiment parent.prefix vocab.mode vocab.size",
    "The training": "train.epochs train.max_steps train.lr train.batch_tokens train.dropout train.devices seed",
    "The results": "name evaluate.beam evaluate.dev baselines.parent export.quantization",
}
HEAD = """\
<!-- Made by `make docs` from the schemas in src/regraft/config. -->
# Config keys

Set a key as `KEY=VALUE` on [the command line](cli.md#values), or in an experiment file. Each key stands here with its
default, if it has one. A new value makes the steps that use the key run again, except for keys marked †. Files count by
their content, not by their path.

## The keys that most runs set
"""
SETS = """\
### The keys of one set

A set takes the languages, the columns, the keys from `data.tag` to `data.revision`, and those below. `CORPUS` is
`data.train` or `data.corpora.NAME`, `TEST` is any dev or test set, and `SET` is either. A monolingual text takes only
`path`, `encoding`, `normalize`, `as_written`, `skip_checks`, `drop_lines`, `train_size` and `clean`.
"""


def page() -> str:
    repeated = [key for key in KEYS if key.startswith(("frames.dev.", "frames.test."))]
    lines, others = [HEAD], {key: field for key, field in KEYS.items() if key not in repeated}
    for title, keys in COMMON.items():
        lines += [f"### {title}\n", _list((key, others.pop(key)) for key in keys.split())]
    lines.append("## The other keys\n")
    for section, rows in groupby(sorted(others.items(), key=_section), _section):
        lines += [f"### {section}\n", _list(rows)]
        if section == "data":
            of_a_set = {f"SET.{name}": keys_for("data.train")[name] for name in ("path", "drop_lines")}
            for name, kind in {"CORPUS": TrainingKeys, "TEST": ScoringKeys}.items():
                of_a_set |= {f"{name}.{field.name}": field for field in fields(kind)}
            lines += [SETS, _list(of_a_set.items())]
        elif section == "frames":
            lines.append(f"Dev and test have the same keys as train: `{'`, `'.join(repeated)}`.\n")
    return "\n".join(lines)


def _section(row: tuple[str, Field[Any]]) -> str:
    return row[0].partition(".")[0]


def _list(keys: Iterable[tuple[str, Field[Any]]]) -> str:
    return "".join(_item(key, field) for key, field in keys)


def _item(key: str, field: Field[Any]) -> str:
    value, meaning, allowed = field.default, field.metadata["meaning"], field.metadata["allowed"]
    default = "" if value in (None, "") else f"={value if isinstance(value, str) else json.dumps(value)}"
    if allowed and not all(f"`{choice}`" in meaning for choice in allowed.choices):
        meaning += f" {allowed.words[0].upper()}{allowed.words[1:]}."
    elif value is None and bool in types_of(field):
        meaning += " True or false."
    return f"- `{key}{default}`{'' if field.metadata['counts'] else '†'}: {meaning}\n"


if __name__ == "__main__":
    Path(__file__).with_name("config.md").write_text(page(), encoding="utf-8")
