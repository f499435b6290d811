"""Reads the pairs that a user gives to the translator as a glossary or a memory, in any format."""

import logging
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from regraft.base.errors import InputError, reasons
from regraft.formats.entry import Entry

if TYPE_CHECKING:
    from regraft.config.read_options import ReadOptions

StrPath = str | os.PathLike[str]
Paths = StrPath | Sequence[StrPath]
Role = Literal["glossary", "memory"]
UNITS = {"glossary": "terms", "memory": "translations"}

log = logging.getLogger(__name__)


def as_list(paths: Paths) -> list[StrPath]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def locate(
    role: Role, path: StrPath, source_lang: str | None, target_lang: str | None
) -> tuple["ReadOptions", dict[str, Path]]:
    """Return the keys by which the pairs are read, and their files."""
    from regraft.config.read_options import ReadOptions  # most translations have no need of these slow imports
    from regraft.formats.locate import locate_pairs

    if not source_lang or not target_lang:
        raise InputError(f"A {role} needs the source and the target language, and the model does not say. Give them.")
    file = Path(path).expanduser().absolute()
    return locate_pairs(ReadOptions(key=role, path=str(file), source_lang=source_lang, target_lang=target_lang))


def read_pairs(role: Role, path: StrPath, source_lang: str | None, target_lang: str | None) -> Iterator[Entry]:
    """Yield the usable entries, and count the others in a warning. Refuse a file that has none."""
    from regraft.formats.reading import read_set

    data, files = locate(role, path, source_lang, target_lang)
    count, skipped = 0, Counter[str]()
    for entry in read_set(data, files):
        if entry.skipped or not entry.source.strip() or not entry.target.strip():
            skipped[entry.skipped or "empty"] += 1
        else:
            count += 1
            yield entry
    if not count:
        languages = " to ".join(data.languages)
        raise InputError(f"{data.path} has no {UNITS[role]} from {languages}{reasons(skipped)}. Check the file.")
    if skipped:
        log.warning("%s: %d %s%s", data.path, count, UNITS[role], reasons(skipped))
