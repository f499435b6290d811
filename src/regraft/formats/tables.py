"""Rows of cells, from a text file or a sheet: finds their header, or reads them without one."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from regraft.base.errors import InputError
from regraft.base.languages import language_of
from regraft.config.datasets import DataSet
from regraft.formats.columns import SAMPLE, SIDES, Columns, Header, as_text
from regraft.formats.entry import Entry

TITLE_ROWS = 20
"""The most rows above a header."""

log = logging.getLogger(__name__)


class Row(NamedTuple):
    line: int
    cells: Sequence[Any]


def read_table(path: Path, rows: Iterable[Row], data: DataSet, unit: str, ragged: bool = False) -> Iterator[Entry]:
    """Unless the rows may be `ragged`, one with more cells than the first has lost its place among the columns."""
    rest = (row for row in rows if any(map(as_text, row.cells)))
    if not (head := list(islice(rest, SAMPLE))):
        return
    at = find_header(path, head, data)
    if at is None and _has_header(path, head, data):
        at = 0
    if at is None:
        header, data = _numbered(path, head, data)
        names, body = None, head
    else:
        header, names, body = _header(path, head, at), head[at].cells, head[at + 1 :]
        yield from (Entry(line, _joined(cells), "", "above the header") for line, cells in head[:at])
    columns, width = Columns(header, data, unit), len(header.names)
    for line, cells in chain(body, rest):
        if cells == names:
            yield Entry(line, _joined(cells), "", "repeated header")
        elif ragged or not any(map(as_text, cells[width:])):
            yield columns.entry(line, dict(enumerate(cells)))
        elif data.skip_bad_rows:
            yield Entry(line, _joined(cells), "", "bad row")
        else:
            raise InputError(
                f"{path}, {unit} {line}: {len(cells)} cells, where the first row has {width}. "
                f"Put quotes round a text that holds the delimiter, or set {data.option('skip_bad_rows')}=true."
            )


def find_header(path: Path, head: Sequence[Row], data: DataSet) -> int | None:
    """The place of the first row that names both sides."""
    if data.header is False:
        return None
    by_number = {f"{side}_column": None for side in SIDES if str(getattr(data, f"{side}_column")).isdigit()}
    for at in range(min(TITLE_ROWS, len(head))):
        header = _header(path, head, at)
        source, target = (header.candidates(side, replace(data, **by_number)) for side in SIDES)  # type: ignore[arg-type]
        if source and target and len({*source, *target}) > 1:
            return at
    return None


def _has_header(path: Path, head: Sequence[Row], data: DataSet) -> bool:
    """Whether the first row names columns, though not both sides. Most three-letter words are some language's code."""
    if data.header is not None:
        return data.header
    first, unnamed = _header(path, head, 0), replace(data, source_column=None, target_column=None)
    return (
        not all(name.isdigit() for name in data.columns)
        or sum(len(name) != 3 and bool(language_of(name)) for name in first.names.values()) > 1
        or any(first.candidates(side, unnamed) for side in SIDES)
    )


def _header(path: Path, head: Sequence[Row], at: int) -> Header:
    names = dict(enumerate(map(as_text, head[at].cells)))
    return Header(path, names, [dict(enumerate(row.cells)) for row in head[at + 1 :]])  # type: ignore[arg-type]


def _numbered(path: Path, head: Sequence[Row], data: DataSet) -> tuple[Header, DataSet]:
    """Columns without names. Those that the config leaves open are the first that hold words."""
    width = next((len(row.cells) for row in head[:TITLE_ROWS] if len(row.cells) > 1), 1)
    header = Header(path, {at: str(at + 1) for at in range(width)}, [dict(enumerate(row.cells)) for row in head])
    keys = " and ".join(data.option(f"{side}_column") for side in SIDES)
    if width < 2:
        raise InputError(
            f"{path} has one column where it starts, and no header that names {' and '.join(data.languages)}. "
            f"Check {data.option('format')} and {data.option('delimiter')}, or set {keys}."
        )
    if data.source_column and data.target_column:
        return header, data
    free = {name: at for at, name in header.names.items() if name not in data.columns}
    worded = [name for name, at in free.items() if header.has_words(at)]
    needed = 2 - bool(data.source_column or data.target_column)
    choices = worded if len(worded) >= needed else list(free)
    like_names = all(re.fullmatch(r"[\w -]{,30}", as_text(cell)) for cell in head[0].cells)
    if len(choices) < needed or (len(worded) > needed and like_names and data.header is None):
        raise InputError(f"{path}: no header names {' and '.join(data.languages)}. Set {keys} to names or numbers.")
    source = data.source_column or choices.pop(0)
    target = data.target_column or choices.pop(0)
    log.log(
        logging.WARNING if len(worded) > needed else logging.INFO,
        "%s has no header. Column %s is read as %s and column %s as %s; %s choose others.",
        *(path, source, data.source_lang, target, data.target_lang, keys),
    )
    return header, replace(data, source_column=source, target_column=target)


def _joined(cells: Sequence[Any]) -> str:
    return "\t".join(map(as_text, cells)).strip()
