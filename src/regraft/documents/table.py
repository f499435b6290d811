"""Fills the empty cells of a table's target column, which is added if there is none. This kind is CSV or TSV."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path

from regraft.config.datasets import DataSet
from regraft.documents.document import Message
from regraft.documents.text_file import Edit, TextFile
from regraft.formats import tables
from regraft.formats.columns import as_text
from regraft.formats.delimited import Delimited
from regraft.formats.tables import Row, first_rows
from regraft.realtext.translation import Translation


class Gaps:
    """The rows of a table that have a source and no target."""

    def __init__(self, path: Path, rows: Sequence[Row], data: DataSet, unit: str, ragged: bool = False) -> None:
        self.rows: list[Row] = []
        self.skipped: Counter[str] = Counter()
        self.source = self.target = 0
        self.new_name: dict[int, str] = {}
        """The name of an added column, by the header's line."""
        if not rows:
            return
        spare_column = 1 + max(max(row.cells) for row in rows)
        table = tables.Table(path, first_rows(path, rows), data, unit, ragged, spare_column)
        self.source, self.target = int(table.columns.source), int(table.columns.target)
        if table.header_row and table.new_name:
            self.new_name = {table.header_row.line: table.new_name}
        for row in rows:
            if row is table.header_row:
                continue
            entry, source = table.entry(row), row.cells.get(self.source)
            if entry.skipped:
                self.skipped[entry.skipped] += 1
            elif self.target in row.cells:
                self.skipped["already translated"] += 1
            elif not isinstance(source, str):
                self.skipped["without a source text"] += 1
            elif entry.source != as_text(source):
                self.skipped["other languages"] += 1
            else:
                self.rows.append(row)

    def messages(self) -> list[Message]:
        return [Message(row.line, row.cells[self.source]) for row in self.rows]

    def texts(self, translations: Sequence[Translation]) -> dict[int, str]:
        """Return what goes into the target's column, by line."""
        return self.new_name | {row.line: new.text for row, new in zip(self.rows, translations, strict=True)}


class Table:
    def __init__(self, path: Path, data: DataSet) -> None:
        self._file = TextFile(path, data)
        lines = self._file.text.split(self._file.line_end[-1])
        self._line_starts = list(accumulate((len(line) + 1 for line in lines), initial=0))
        self._parser = Delimited(path, lambda: iter(lines), data)
        self._rows = list(self._parser.rows())
        self._gaps = Gaps(path, self._rows, data, "line")
        self.messages, self.skipped = self._gaps.messages(), self._gaps.skipped

    def filled(self, translations: Sequence[Translation]) -> bytes:
        return self._file.edited(self._edits(self._gaps.texts(translations)))

    def _edits(self, texts: dict[int, str]) -> Iterator[Edit]:
        source, target = self._gaps.source, self._gaps.target
        # A new column reaches the rows that get no text too, so that all stay equally wide.
        widths = {row.width for row in self._rows if row.line in texts and self._gaps.new_name}
        for row in self._rows:
            if row.line not in texts and (row.width not in widths or row.is_broken):
                continue
            start = self._line_starts[row.line - 1]
            written = self._file.text[start : self._line_starts[row.last_line] - 1].rstrip("\r")
            spans = self._parser.cell_spans(written)
            # Some writers enclose every cell, although it has no need of that.
            encloses_all = any(
                written.startswith('"', spans[column][0]) and not self._needs_quotes(row.cells.get(column, ""))
                for column in (source, target)
                if column < len(spans)
            )
            text = _not_a_formula(texts.get(row.line, ""), row.cells.get(source, ""))
            cell = self._cell(text, encloses_all)
            if target < len(spans):
                yield Edit(start + spans[target][0], start + spans[target][1], cell)
            else:
                end = start + len(written)
                yield Edit(end, end, self._parser.delimiter * (target + 1 - len(spans)) + cell)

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
