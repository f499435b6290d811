"""Finds the rows of a table that wait for a translation, whatever the table's format."""

from abc import abstractmethod
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from regraft.base.errors import InputError
from regraft.config.read_options import ReadOptions
from regraft.documents.document import DIFFERS_FROM_INPUT, ONLY_IN_OUTPUT, TRANSLATED, Document, Message
from regraft.formats.columns import as_text
from regraft.formats.reading import NOT_RECORDS
from regraft.formats.tables import Row, Table, first_rows
from regraft.realtext.translation import Approved

Cells = dict[int, Any]
"""Values by their column, counted from 0."""
NO_SOURCE = "without a source text"


class TableDocument(Document):
    """Each row that has a source and no target is a message. A subclass reads the rows, and writes the changes."""

    unit, is_ragged = "line", False
    """What the format calls a row's place, and whether a row may be wider than the header."""

    def __init__(self, path: Path, data: ReadOptions) -> None:
        super().__init__(path, data)
        self.source = self.target = 0
        self.adds_column = False
        self.changed: dict[int, Cells] = defaultdict(dict)
        """The cells to write, by the line of their row."""
        self.added: list[tuple[int, Cells]] = []
        """The rows to add, each with the line of the row that it follows, or 0 if it comes first."""
        self._header: Row | None = None
        self._records: list[Row] = []
        self._reasons: dict[int, str] = {}  # why a row stays as it is, by its line
        if rows := self._read_rows():
            self._sort_out(rows)
        self.skipped.update(self._reasons.values())
        waiting = [row for row in self._records if row.line not in self._reasons]
        translated = (row for row in self._records if self._reasons.get(row.line) == TRANSLATED)
        self.done = [as_text(row.cells.get(self.source)) for row in translated]
        self.messages = [Message(row.line, row.cells[self.source]) for row in waiting]
        self._gaps = [self.changed[row.line] for row in waiting]  # for each message, the cells that get its translation

    def merged_into(self, output: Path) -> Self:
        data = replace(self.data, path=str(output))
        if self._records and not self._header:  # so the output has no header either, and has this table's columns
            data = replace(data, header=False, source_column=str(self.source + 1), target_column=str(self.target + 1))
        merged = type(self)(output, data)
        merged._merge(self)
        merged.approved = self.approved  # nothing tells an output's checked rows from the others
        return merged

    @abstractmethod
    def _read_rows(self) -> list[Row]: ...

    def _blocked_rows(self) -> dict[int, str]:
        """Return by their lines the rows whose target must not be written, each with the reason."""
        return {}

    def _fill(self, texts: Iterable[str]) -> None:
        """Put a text for each message into `changed` or `added`."""
        for cells, text in zip(self._gaps, texts, strict=True):
            cells[self.target] = text

    def _merge(self, given: Self) -> None:
        """Make this table, an earlier output, wait for just those rows of the `given` input that it lacks."""
        if not self._records and not self._header:
            raise InputError(f"{self.path} has no rows to merge with. Name another file.")
        columns = self._columns_of(given)
        twins = self._twins_of(given, columns)
        self.messages, self._gaps, self.skipped = [], [], Counter({ONLY_IN_OUTPUT: len(self._records) - len(twins)})
        previous = self._header.line if self._header else 0
        for row in given._records:
            reason = given._reasons.get(row.line)
            if twin := twins.get(row.line):
                previous, cells = twin.line, self.changed[twin.line]
                reason = self._update(twin, given, row) or reason
            else:
                cells = {columns[column]: value for column, value in row.cells.items() if column in columns}
                self.added.append((previous, cells))
            if reason:
                self.skipped[reason] += 1
            else:
                self.messages.append(Message(row.line, row.cells[given.source]))
                self._gaps.append(cells)

    def _sort_out(self, rows: Sequence[Row]) -> None:
        """Find the header, the two columns, the records, and why some rows stay as they are."""
        spare_column = 1 + max(max(row.cells) for row in rows)
        table = Table(self.path, first_rows(self.path, rows), self.data, self.unit, self.is_ragged, spare_column)
        self._header = table.header_row
        self.source, self.target = int(table.columns.source), int(table.columns.target)
        if self._header and table.new_name:
            self.adds_column, self.changed[self._header.line] = True, {self.target: table.new_name}
        blocked = self._blocked_rows()
        for row in rows:
            if row is self._header:
                continue
            entry, source = table.entry(row), row.cells.get(self.source)
            if entry.skipped not in NOT_RECORDS and entry.skipped != "bad row":
                self._records.append(row)
            if entry.skipped:
                self._reasons[row.line] = entry.skipped
            elif self.target in row.cells:
                self._reasons[row.line] = TRANSLATED
                self.approved.append(Approved(entry.source, entry.target))
            elif not isinstance(source, str):
                self._reasons[row.line] = NO_SOURCE
            elif entry.source != as_text(source):
                self._reasons[row.line] = "other languages"
            elif row.line in blocked:
                self._reasons[row.line] = blocked[row.line]

    def _update(self, twin: Row, given: Self, row: Row) -> str | None:
        """Give a row without a translation the input's source and target. Return why it needs none, if so."""
        source, target = row.cells.get(given.source, ""), row.cells.get(given.target)
        has_new_source = as_text(source) != as_text(twin.cells.get(self.source))
        if self.target in twin.cells:
            if has_new_source:
                raise InputError(
                    f"{self.path}, {self.unit} {twin.line}: the source differs from that in {given.path}, "
                    f"{self.unit} {row.line}. Copy the new source there, and correct or delete its translation."
                )
            is_same = as_text(target) in ("", as_text(twin.cells[self.target]))
            return TRANSLATED if is_same else DIFFERS_FROM_INPUT
        if has_new_source:
            self.changed[twin.line][self.source] = source
        if (reason := self._reasons.get(twin.line)) not in (None, NO_SOURCE):
            return reason
        if target is not None:
            self.changed[twin.line][self.target] = target
        return None

    def _columns_of(self, given: Self) -> dict[int, int]:
        """Map the input's columns to this table's, which people may have moved or deleted."""
        if self._header and given._header:
            named = {as_text(name): column for column, name in self._header.cells.items()}
            names = {column: as_text(name) for column, name in given._header.cells.items()}
            columns = {column: named[name] for column, name in names.items() if name in named}
        else:
            columns = {column: column for row in given._records for column in row.cells}
        return columns | {given.source: self.source, given.target: self.target}

    def _twins_of(self, given: Self, columns: Mapping[int, int]) -> dict[int, Row]:
        """Find the input's rows here: by all cells but the target, and the rest by their id or else their source."""
        shared = [column for column in sorted(columns) if column != given.target]
        identifier = next(filter(given._identifies_rows, shared), given.source)
        twins: dict[int, Row] = {}
        for compared in shared, [identifier]:
            taken, free = {row.line for row in twins.values()}, defaultdict[tuple[str, ...], deque[Row]](deque)
            for row in self._records:
                if row.line not in taken:
                    free[_texts(row, [columns[column] for column in compared])].append(row)
            for row in given._records:
                if row.line not in twins and free[key := _texts(row, compared)]:
                    twins[row.line] = free[key].popleft()
        return twins

    def _identifies_rows(self, column: int) -> bool:
        """Tell whether a column has another single word in each row with a source, as a key or a number is."""
        values = [as_text(row.cells.get(column)) for row in self._records if self.source in row.cells]
        return column < self.source and len({value for value in values if len(value.split()) == 1}) == len(values)


def _texts(row: Row, columns: Iterable[int]) -> tuple[str, ...]:
    return tuple(as_text(row.cells.get(column)) for column in columns)
