"""Writes config.md from the schema and the shipped YAML. `make docs` runs it, and a test fails until it has."""

import json
from operator import attrgetter
from pathlib import Path

from regraft.compose import compose
from regraft.schema import KEYS
from regraft.validate import TYPE_NAMES, types_of

HEAD = """\
<!-- Made by `make docs` from src/regraft/schema.py and config/. -->
# Config keys

Set a key as `KEY=VALUE` after `regraft run`, or in an experiment file; see
[the command line](cli.md). `null` unsets a key. The last column says whether a new value
makes the steps that use the key run again. Files and folders count by their content, not by their path.
"""
TABLE = "| Key | Default | Values | Meaning | Reruns |\n|---|---|---|---|---|"


def page() -> str:
    required = {"data.train": "train", "data.source_lang": "en", "data.target_lang": "cs"}
    defaults = compose(flags=required)
    lines, last_section = [HEAD, TABLE], ""
    for key, field in KEYS.items():
        if (section := key.rpartition(".")[0]) != last_section:
            lines.append(f"\n## {section}\n\n{TABLE}")
            last_section = section
        value = None if key in [*required, "name"] else attrgetter(key)(defaults)
        default = "" if value in (None, "") else f"`{value if isinstance(value, str) else json.dumps(value)}`"
        kind = TYPE_NAMES[float if float in types_of(key) else types_of(key)[0]]
        if allowed := field.metadata["allowed"]:
            kind = allowed.words if allowed.words.startswith("a ") or kind == "text" else f"{kind}, {allowed.words}"
        reruns = "yes" if field.metadata["counts"] else "no"
        lines.append(f"| `{key}` | {default} | {kind} | {field.metadata['meaning']} | {reruns} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("config.md").write_text(page(), encoding="utf-8")
