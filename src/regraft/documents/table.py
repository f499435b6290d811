"""Fills the empty cells of a table's target column, which is added if there is none. This kind is CSV or TSV."""

import re
from collections.abc import Iterator, Sequence
from itertools import accumulate

from regraft.documents.table_document import Cells, TableDocument
from regraft.documents.text_file import TextFile
from regraft.formats.delimited import Delimited
from regraft.formats.tables import Row
from regraft.realtext.edits import Edit
from regraft.realtext.translation import Translation


class Table(TableDocument):
    def _read_rows(self) -> list[Row]:
        self._file = TextFile(self.path, self.data)
        lines = self._file.text.split(self._file.line_end[-1])
        self._line_starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
        self._parser = Delimited(self.path, lambda: iter(lines), self.data)
        self._rows = {row.line: row for row in self._parser.rows()}
        return [*self._rows.values()]

    def filled(self, translations: Sequence[Translation | None]) -> bytes:
        self._fill(
            _not_a_formula(new.text, message.text) if new else ""
            for message, new in zip(self.messages, translations, strict=True)
        )
        return self._file.edited([*self._cell_edits(), *self._new_rows()])

    def _cell_edits(self) -> Iterator[Edit]:
        changed = {line: cells for line, cells in self.changed.items() if cells}
        # A new column reaches the rows that get no text too, so that all stay equally wide.
        widths = {self._rows[line].width for line in changed if self.adds_column}
        for row in self._rows.values():
            is_widened = row.width in widths and not row.is_broken
            if not (cells := changed.get(row.line) or ({self.target: ""} if is_widened else {})):
                continue
            start, written = self._written(row)
            spans, encloses_all = self._parser.cell_spans(written), self._encloses_all(row)
            for column in filter(cells.__contains__, range(len(spans))):
                yield Edit(start + spans[column][0], start + spans[column][1], self._cell(cells[column], encloses_all))
            if further := range(len(spans), max(cells) + 1):
                end = start + len(written)
                yield Edit(end, end, self._parser.delimiter + self._joined(cells, further, encloses_all))

    def _new_rows(self) -> Iterator[Edit]:
        """Write each added row as its neighbour is written."""
        for line, cells in self.added:
            neighbour = self._rows[line] if line else next(iter(self._rows.values()))
            columns = range(max(neighbour.width, self.target + 1, max(cells, default=0) + 1))
            text = self._joined(cells, columns, self._encloses_all(neighbour))
            start, written = self._written(neighbour)
            if line:
                yield Edit(start + len(written), start + len(written), self._file.line_end + text)
            else:
                yield Edit(start, start, text + self._file.line_end)

    def _written(self, row: Row) -> tuple[int, str]:
        """Return where a row starts, and its text without the line end."""
        start = self._line_starts[row.line - 1]
        return start, self._file.text[start : self._line_starts[row.last_line] - 1].rstrip("\r")

    def _encloses_all(self, row: Row) -> bool:
        """Tell whether a row's writer put quotes round every cell, although it had no need of them."""
        _, written = self._written(row)
        spans = self._parser.cell_spans(written)
        return any(
            written.startswith('"', spans[column][0]) and not self._needs_quotes(row.cells.get(column, ""))
            for column in (self.source, self.target)
            if column < len(spans)
        )

    def _joined(self, cells: Cells, columns: range, encloses_all: bool) -> str:
        texts = (self._cell(cells[column], encloses_all) if column in cells else "" for column in columns)
        return self._parser.delimiter.join(texts)

    def _cell(self, text: str, encloses_all: bool) -> str:
        if not self._parser.quoting:
            return re.sub(f"[\r\n{re.escape(self._parser.delimiter)}]", " ", text)
        return '"' + text.replace('"', '""') + '"' if encloses_all or self._needs_quotes(text) else text

    def _needs_quotes(self, text: str) -> bool:
        return text.startswith(" ") or any(character in text for character in f'"\r\n{self._parser.delimiter}')


def _not_a_formula(text: str, source: str) -> str:
    """Put an apostrophe before what a spreadsheet would run. A dash or the like that the source has too is safe."""
    first = text.lstrip()[:1]
    return f"'{text}" if first == "=" or (first in ("+", "-", "@") and first != source.lstrip()[:1]) else text
