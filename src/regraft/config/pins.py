"""The commits and digests that a run read, as its `config.yaml` passes them on to a run elsewhere.

They stand in comments, because they are facts and not settings: they make no two experiments differ, and a file that
inherits from this one does not inherit them.
"""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

PIN = re.compile(r"(.+) = (\S+)")
PIN_LINE = re.compile(rf"^# pin: ({PIN.pattern})\s*$", re.MULTILINE)
HEADING = "# What this run read. A run from this file fetches the same commits, and refuses files that differ.\n"
FILE_PREFIXES = {"corpus": "", "vocab": "vocab ", "parent": "parent ", "monolingual": "", "evaluate": ""}
"""For each step that reads the user's files, what stands before a file's role in the name of its pin."""


def as_comments(pins: Mapping[str, str]) -> str:
    return HEADING + "".join(f"# pin: {name} = {value}\n" for name, value in pins.items()) if pins else ""


def read_pins(path: Path) -> list[str]:
    """Return the pins of an experiment file, as the key `pins` holds them."""
    return [match[1] for match in PIN_LINE.finditer(path.read_text(encoding="utf-8", errors="replace"))]


def by_name(pins: Sequence[str] | None) -> dict[str, str]:
    return {match[1]: match[2] for pin in pins or () if (match := PIN.fullmatch(pin))}


def commit_pin(source: str) -> str:
    """Name the pin for a model's name on the hub, or for the config key of a data set from there."""
    return f"commit of {source}"


def file_pins(digests: Mapping[str, Mapping[str, str]]) -> dict[str, str]:
    """Name the pins of the user's files. `digests` has each file's SHA-256 by step and then by role."""
    return {
        f"sha256 of {prefix}{role}": digest
        for step, prefix in FILE_PREFIXES.items()
        for role, digest in digests.get(step, {}).items()
    }


def changed_files(pinned: Mapping[str, str], digests: Mapping[str, Mapping[str, str]]) -> list[str]:
    """List the pinned files that have other content now, or are no longer read."""
    present = file_pins(digests)
    changed = (name for name, digest in pinned.items() if name.startswith("sha256 of ") and present.get(name) != digest)
    return [name.removeprefix("sha256 of ") for name in changed]
