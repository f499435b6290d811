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
from regraft.formats.columns import SAMPLE_ROWS, SIDES, Columns, Header, as_text
from regraft.formats.entry import Entry

TITLE_ROWS = 20
"""The most rows above a header."""

log = logging.getLogger(__name__)


class Row(NamedTuple):
    line: int
    cells: Sequence[Any]


def read_table(path: Path, rows: Iterable[Row], data: DataSet, unit: str, ragged: bool = False) -> Iterator[Entry]:
    """Turn rows into entries. Unless `ragged` is set, a row with more cells than the header is a bad row."""
    filled_rows = (row for row in rows if any(map(as_text, row.cells)))
    if not (head := list(islice(filled_rows, SAMPLE_ROWS))):
        return
    header_index = find_header(path, head, data)
    if header_index is None and _has_header(path, head, data):
        header_index = 0
    if header_index is None:
        header, data = _numbered_header(path, head, data)
        names, body = None, head
    else:
        header = _header_at(path, head, header_index)
        names, body = head[header_index].cells, head[header_index + 1 :]
        yield from (Entry(line, _joined(cells), "", "above the header") for line, cells in head[:header_index])
    columns, width = Columns(header, data, unit), len(header.names)
    for line, cells in chain(body, filled_rows):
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
    """Return the index of the first row that names both sides."""
    if data.header is False:
        return None
    # A column that the config gives by number would match in any row.
    numbered: dict[str, Any] = {
        f"{side}_column": None for side in SIDES if str(getattr(data, f"{side}_column")).isdigit()
    }
    data = replace(data, **numbered)
    for index in range(min(TITLE_ROWS, len(head))):
        header = _header_at(path, head, index)
        source, target = (header.candidates(side, data) for side in SIDES)
        if source and target and len({*source, *target}) > 1:
            return index
    return None


def _has_header(path: Path, head: Sequence[Row], data: DataSet) -> bool:
    """Tell whether the first row is a header, although it does not name both sides."""
    if data.header is not None:
        return data.header
    first_row = _header_at(path, head, 0)
    config_names_columns = not all(name.isdigit() for name in data.columns)
    # Three-letter words do not count, because most of them are some language's code.
    language_names = [name for name in first_row.names.values() if len(name) != 3 and language_of(name)]
    without_columns = replace(data, source_column=None, target_column=None)
    names_a_side = any(first_row.candidates(side, without_columns) for side in SIDES)
    return config_names_columns or len(language_names) > 1 or names_a_side


def _header_at(path: Path, head: Sequence[Row], index: int) -> Header:
    names = dict(enumerate(map(as_text, head[index].cells)))
    return Header(path, names, [dict(enumerate(row.cells)) for row in head[index + 1 :]])  # type: ignore[arg-type]


def _numbered_header(path: Path, head: Sequence[Row], data: DataSet) -> tuple[Header, DataSet]:
    """Number the columns of a table without a header. A side that the config leaves open gets the first with words."""
    width = next((len(row.cells) for row in head[:TITLE_ROWS] if len(row.cells) > 1), 1)
    header = Header(
        path, {index: str(index + 1) for index in range(width)}, [dict(enumerate(row.cells)) for row in head]
    )
    keys = " and ".join(data.option(f"{side}_column") for side in SIDES)
    if width < 2:
        raise InputError(
            f"{path} has one column where it starts, and no header that names {' and '.join(data.languages)}. "
            f"Check {data.option('format')} and {data.option('delimiter')}, or set {keys}."
        )
    if data.source_column and data.target_column:
        return header, data
    unassigned = {name: index for index, name in header.names.items() if name not in data.columns}
    with_words = [name for name, index in unassigned.items() if header.has_words(index)]
    needed = 1 if data.source_column or data.target_column else 2
    choices = with_words if len(with_words) >= needed else list(unassigned)
    first_row_looks_like_names = all(re.fullmatch(r"[\w -]{,30}", as_text(cell)) for cell in head[0].cells)
    if len(choices) < needed or (len(with_words) > needed and first_row_looks_like_names and data.header is None):
        raise InputError(f"{path}: no header names {' and '.join(data.languages)}. Set {keys} to names or numbers.")
    source = data.source_column or choices.pop(0)
    target = data.target_column or choices.pop(0)
    log.log(
        logging.WARNING if len(with_words) > needed else logging.INFO,
        "%s has no header. Column %s is read as %s and column %s as %s; %s choose others.",
        *(path, source, data.source_lang, target, data.target_lang, keys),
    )
    return header, replace(data, source_column=source, target_column=target)


def _joined(cells: Sequence[Any]) -> str:
    return "\t".join(map(as_text, cells)).strip()
