"""Rows of cells, from a text file or a sheet: finds their header, or reads them without one."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

from regraft.base.errors import InputError
from regraft.base.languages import language_of
from regraft.config.read_options import ReadOptions
from regraft.formats.columns import MAX_COLUMNS, SAMPLE_ROWS, SIDES, Columns, Header, as_text, check_width
from regraft.formats.entry import Entry

TITLE_ROWS = 20
"""The most rows above a header."""
CREDIT = "CC-BY "
"""Starts each cell of the last column in the Tatoeba files of manythings.org."""

log = logging.getLogger(__name__)


class Row(NamedTuple):
    line: int
    last_line: int
    cells: Mapping[int, Any]
    """The cells that are not blank, by their position from 0, so that blank ones cost nothing."""
    width: int
    """The number of cells, with the blank ones."""
    is_broken: bool = False
    """The row could not be divided into cells. Its one cell is its whole line."""


class Table:
    """A table's columns, as its first rows show them. `unit` is what messages call a place: `line` or `row`.

    Unless `ragged` is set, a row with more cells than the header is a bad row. A table that is to be filled has a
    `spare_column`, which becomes the target's if there is none.
    """

    def __init__(
        self,
        path: Path,
        head: Sequence[Row],
        data: ReadOptions,
        unit: str,
        ragged: bool = False,
        spare_column: int | None = None,
    ) -> None:
        self._path, self._data, self._unit, self._ragged = path, data, unit, ragged
        head = [row for row in head if not row.is_broken]
        if not head:
            raise InputError(f"{path}: none of its first {unit}s is a row. Check {data.option('quoting')}.")
        first = next((index for index, row in enumerate(head[:TITLE_ROWS]) if len(row.cells) > 1), 0)
        index = find_header(path, head, data)
        if index is None and spare_column is not None:
            index = find_header(path, head[: first + 1], data, sides=["source"])
        if index is None and _is_header(_header_at(path, head, first), data):
            index = first
        self.header_row = None if index is None else head[index]
        self.new_name: str | None = None
        """The name that the header lacks for the spare column."""

        if index is None:
            self.width = max(row.width for row in head) if ragged else head[first].width
            header, data = self._without_header(head, first, spare_column)
        else:
            self.width, header = head[index].width, _header_at(path, head, index)
            if spare_column is not None and not header.candidates("target", data):
                self.new_name = data.target_column or data.target_lang or "target"
                header = replace(header, names=_names(head[index], spare_column) | {spare_column: self.new_name})
                data = replace(data, target_column=self.new_name)
        self.columns = Columns(header, data, unit)
        if index and data.header is None:
            self._check_titles(head, index)

    def entry(self, row: Row) -> Entry:
        if self.header_row and row.line < self.header_row.line:
            reason = "above the header"
        elif self.header_row and row.cells == self.header_row.cells:
            reason = "repeated header"
        elif not row.is_broken and (row.width <= self.width or self._ragged or max(row.cells) < self.width):
            return self.columns.entry(row.line, row.cells)
        elif self._data.skip_bad_rows:
            reason = "bad row"
        else:
            raise InputError(
                f"{self._path}, {self._unit} {row.line}: {row.width} cells, where the first row has {self.width}. Put "
                f"quotes round a text that holds the delimiter, or set {self._data.option('skip_bad_rows')}=true."
            )
        return Entry(row.line, "\t".join(map(as_text, row.cells.values())), "", reason)

    def _check_titles(self, head: Sequence[Row], index: int) -> None:
        """Refuse a header that may be a pair among pairs, as `English, Deutsch` is in a list of words."""
        above = Header(self._path, {}, [row.cells for row in head[:index]])
        gaps = [head[at].line > head[at - 1].last_line + 1 for at in (index, index + 1) if at < len(head)]
        is_set_off = gaps[0] and not any(gaps[1:])
        if not is_set_off and above.has_words(self.columns.source, self.columns.target):
            raise InputError(
                f"{self._path}: {self._unit} {head[index].line} may be a header, but the rows above it may be pairs. "
                f"The first row is {_header_at(self._path, head, 0).listed()}. "
                f"Set {self._data.option('header')} to true or false."
            )

    def _without_header(self, head: Sequence[Row], first: int, spare_column: int | None) -> tuple[Header, ReadOptions]:
        """Number the columns. The sides that the config leaves open get those with words, if no others have any."""
        path, data = self._path, self._data
        numbers: dict[Any, str] = {
            column: str(column + 1) for column in range(max(self.width, (spare_column or 0) + 1))
        }
        header = Header(path, numbers, [row.cells for row in head])
        keys = " and ".join(data.option(f"{side}_column") for side in SIDES)
        if len(numbers) < 2:
            raise InputError(
                f"{path} has one column where it starts, and no header that names {' and '.join(data.languages)}. "
                f"Check {data.option('format')} and {data.option('delimiter')}, or set {keys}."
            )
        if data.source_column and data.target_column:
            return header, data
        filled = sorted({column for row in head for column in row.cells if column < self.width})
        free = [column for column in filled if numbers[column] not in data.columns]
        choices = [column for column in free if header.has_words(column)]
        needed = 1 if data.source_column or data.target_column else 2
        has_credits = len(choices) > needed and all(
            as_text(row.cells.get(choices[-1], CREDIT + "?")).startswith(CREDIT) for row in head
        )
        if has_credits:
            choices.pop()
        if spare_column is not None:
            choices += [] if data.target_column else [spare_column]
        elif len(choices) < needed:
            choices = free
        if len(choices) != needed:
            raise InputError(
                f"{path}: no header names {data.source_lang or 'the source'} and {data.target_lang or 'the target'}. "
                f"The first row is {_header_at(path, head, first).listed()}. Set {keys} to names or numbers."
            )
        source = data.source_column or numbers[choices.pop(0)]
        target = data.target_column or numbers[choices.pop(0)]
        log.log(
            logging.WARNING if has_credits else logging.INFO,
            "%s has no header. Column %s is read as %s and column %s as %s; %s choose others.",
            *(path, source, data.source_lang or "the source", target, data.target_lang or "the target", keys),
        )
        return header, replace(data, source_column=source, target_column=target)


def read_table(path: Path, rows: Iterator[Row], data: ReadOptions, unit: str, ragged: bool = False) -> Iterator[Entry]:
    """Turn rows, none of which is blank, into entries."""
    if head := first_rows(path, rows):
        table = Table(path, head, data, unit, ragged)
        yield from (table.entry(row) for row in chain(head, rows) if row is not table.header_row)


def first_rows(path: Path, rows: Iterable[Row]) -> list[Row]:
    """Take the rows that show what a table's columns are."""
    head = []
    for row in islice(rows, SAMPLE_ROWS):
        check_width(path, len(row.cells))
        head.append(row)
    return head


def find_header(path: Path, head: Sequence[Row], data: ReadOptions, sides: Sequence[str] = SIDES) -> int | None:
    """Return the index of the first row that names the `sides`."""
    if data.header is False:
        return None
    # A column that the config gives by number would match in any row.
    numbered: dict[str, Any] = {
        f"{side}_column": None for side in SIDES if str(getattr(data, f"{side}_column")).isdigit()
    }
    data = replace(data, **numbered)
    for index, row in enumerate(head[:TITLE_ROWS]):
        if len(row.cells) > MAX_COLUMNS:
            continue
        header = _header_at(path, head, index)
        candidates = [header.candidates(side, data) for side in sides]
        columns: set[Any] = set(chain(*candidates))
        labels = {row.cells[column] for column in columns}
        repeats_labels = index and labels == {head[index - 1].cells.get(column) for column in columns}
        if all(candidates) and len(columns) >= len(sides) and not repeats_labels:
            return index
    return None


def _is_header(row: Header, data: ReadOptions) -> bool:
    """Tell whether a table's first row is a header, although it does not name both sides."""
    if data.header is not None:
        return data.header
    config_names_columns = not all(name.isdigit() for name in data.columns)
    # Three-letter words do not count, because most of them are some language's code.
    language_names = [name for name in row.usable_names.values() if len(name) != 3 and language_of(name)]
    without_columns = replace(data, source_column=None, target_column=None)
    names_a_side = any(row.candidates(side, without_columns) for side in SIDES)
    return config_names_columns or len(language_names) > 1 or names_a_side


def _header_at(path: Path, head: Sequence[Row], index: int) -> Header:
    return Header(path, _names(head[index], head[index].width), [row.cells for row in head[index + 1 :]])


def _names(row: Row, width: int) -> dict[Any, str]:
    return dict.fromkeys(range(width), "") | {column: as_text(cell) for column, cell in row.cells.items()}
