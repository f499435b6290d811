"""Finds the files behind Kaldi's specifiers. Kaldi would run one that is a command, so those are refused."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from regraft.base.errors import InputError
from regraft.base.paths import existing_file
from regraft.formats.text import read_lines, unpacked

SPECIFIER = re.compile(r"(?:(?P<options>(?>(?:\w+,)*?(?:ark|scp)\b)(?:,\w+)*):)?(?P<path>.*)", re.DOTALL)
LOCATION = re.compile(r"(?P<path>.*?)(?P<place>(?::(?P<offset>\d{1,19}))?(?:\[[\d:,]+\])?)")
"""A script's entry names a file, and may add an offset and a range."""


class ScriptEntry(NamedTuple):
    utterance: str
    path: str
    place: str
    """The offset and the range, as they are written."""
    offset: int


def is_script(specifier: str) -> bool:
    options, path = _split(specifier)
    return "scp" in options or (not options and unpacked(Path(path)).suffix == ".scp")


def table_path(specifier: str) -> str:
    return _split(specifier)[1]


def table_files(key: str, specifier: str, root: str | None) -> dict[str, Path]:
    """Return a table's file under the role `key`, and each archive that a script names under `key PATH`."""
    path = table_path(specifier)
    _refuse_command(path, key)
    files = {key: existing_file(key, root, path)}
    if is_script(specifier):
        for archive in dict.fromkeys(entry.path for entry in read_script(files[key])):
            files[f"{key} {archive}"] = existing_file(str(files[key]), root, archive)
    return files


def read_script(path: Path) -> Iterator[ScriptEntry]:
    for number, line in enumerate(read_lines(path), 1):
        if not line:
            continue
        utterance, *location = line.split(maxsplit=1)
        if not location or not (match := LOCATION.fullmatch(location[0])):
            raise InputError(f"{path}, line {number}: {line[:60]!r} is not an utterance and a file. Mend or delete it.")
        _refuse_command(location[0], f"{path}, line {number}")
        yield ScriptEntry(utterance, match["path"], match["place"], int(match["offset"] or 0))


def _split(specifier: str) -> tuple[list[str], str]:
    match = SPECIFIER.fullmatch(specifier.strip())
    assert match
    return match["options"].split(",") if match["options"] else [], match["path"]


def _refuse_command(location: str, where: str) -> None:
    if location.startswith("|") or location.endswith("|") or location == "-":
        raise InputError(
            f"{where}: {location[:80]!r} is a command or a stream, and regraft reads only files. "
            "Write its output to an archive, and give that."
        )
