"""Fills one sheet of an Excel workbook. The other files in its archive are copied, so no chart or macro is lost."""

import io
import re
import zipfile
from collections.abc import Sequence
from copy import copy
from pathlib import Path
from typing import Any

from lxml import etree
from openpyxl.utils.cell import get_column_letter, range_boundaries

from regraft.base.errors import InputError
from regraft.config.read_options import ReadOptions
from regraft.documents.table_document import TableDocument
from regraft.documents.text_file import read_document
from regraft.formats.columns import as_text
from regraft.formats.tables import Row
from regraft.formats.workbook import Book, Element, numbered_cells, numbered_rows, refusing_damage
from regraft.realtext.translation import Translation

LAST_COLUMN = 16_384
LONGEST_CELL = 32_767
"""Excel takes a workbook for damaged if it is past one of these limits."""
NEEDS_ESCAPE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


class Workbook(TableDocument):
    unit, is_ragged = "row", True

    def __init__(self, path: Path, data: ReadOptions) -> None:
        self._content = io.BytesIO(read_document(path))
        with refusing_damage(path):
            super().__init__(path, data)
        if self.target >= LAST_COLUMN:
            raise InputError(f"{path} has no free column. Name the one to fill with {data.option('target_column')}.")

    def _read_rows(self) -> list[Row]:
        self._book = book = Book(self.path, self._content)
        if any(name.startswith("_xmlsignatures/") for name in book.archive.namelist()):
            raise InputError(f"{self.path} is signed, and filling it would break the signature. Save an unsigned copy.")
        self._part = book.choose_sheet(self.data, sides=["source"])
        self._sheet = book.tree(self._part)
        self._elements = dict(numbered_rows(self._sheet.iterfind("{*}sheetData/{*}row")))
        return [row for number, element in self._elements.items() if (row := book.row(number, element))]

    def filled(self, translations: Sequence[Translation | None]) -> bytes:
        self._fill(new.text if new else "" for new in translations)
        # New rows go to the end, since moving the others would break the formulas that name them.
        rows = {number: cells for number, cells in self.changed.items() if any(cells.values())}
        rows |= {self._append_row(): cells for _, cells in self.added}
        for number, cells in rows.items():
            for column, value in sorted(cells.items()):
                self._write(number, column, value)
        for size in self._sheet.findall("{*}dimension"):
            first, _, last = size.get("ref", "A1").partition(":")
            *_, right, bottom = range_boundaries(last or first)
            size.set("ref", f"{first}:{get_column_letter(max(right, self.target + 1))}{max([bottom, *rows])}")
        changed = {self._part: self._sheet} if rows else {}
        with refusing_damage(self.path):
            if changed and self._sheet.find(".//{*}f") is not None:  # a formula's saved result may be out of date now
                changed[self._book.main_part] = main = self._book.tree(self._book.main_part)
                for settings in main.findall("{*}calcPr"):
                    settings.set("fullCalcOnLoad", "1")
            return self._archive_with(changed)

    def _blocked_rows(self) -> dict[int, str]:
        targets = {number: dict(numbered_cells(row)).get(self.target) for number, row in self._elements.items()}
        rows = {number for number, cell in targets.items() if cell is not None and cell.find("{*}f") is not None}
        last_row = max(self._elements)
        for merged in self._sheet.iterfind("{*}mergeCells/{*}mergeCell"):
            left, top, right, bottom = range_boundaries(merged.get("ref"))
            if left <= self.target + 1 <= right:  # only the top left cell of a merged range shows
                rows.update(range(top + 1 if left == self.target + 1 else top, min(bottom, last_row) + 1))
        return dict.fromkeys(rows, "with a formula or a merged cell as target")

    def _append_row(self) -> int:
        """Return the number of a free row after the last. An empty one that stands there keeps its style."""
        number, last = next(reversed(self._elements.items()))
        row = last.getnext()
        if row is None or int(row.get("r") or number + 1) != number + 1:
            last.addnext(row := etree.Element(last.tag, r=str(number + 1)))
        self._elements[number + 1] = row
        return number + 1

    def _write(self, number: int, column: int, value: Any) -> None:
        """Put a value into a cell. A text is stored as an inline string, which is never taken for a formula."""
        if len(text := value if isinstance(value, str) else as_text(value)) > LONGEST_CELL:
            raise InputError(f"{self.path}, row {number}: the translation is too long for a cell. Divide the source.")
        row = self._elements[number]
        namespace, cells = row.tag.removesuffix("row"), dict(numbered_cells(row))
        if (cell := cells.get(column)) is None:
            cell = etree.Element(f"{namespace}c", r=f"{get_column_letter(column + 1)}{number}")
            if style := self._style_of_new_cell(row, column, cells.get(self.source)):
                cell.set("s", style)
            row.insert(sum(other < column for other in cells), cell)
            row.attrib.pop("spans", None)  # an optional hint at the row's width
        cell[:] = []
        cell.set("t", "inlineStr" if text and not isinstance(value, int | float) else "n")
        if isinstance(value, int | float):
            etree.SubElement(cell, f"{namespace}v").text = str(value)
        elif text:
            run = etree.SubElement(etree.SubElement(cell, f"{namespace}is"), f"{namespace}t")
            run.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
            run.text = NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)

    def _style_of_new_cell(self, row: Element, column: int, source: Element | None) -> str | None:
        """Return the style that the empty place has from its row or column, or else that of the source."""
        styles = [row.get("s")] if row.get("customFormat") in ("1", "true") else []
        for columns in self._sheet.iterfind("{*}cols/{*}col"):
            if int(columns.get("min", 0)) <= column + 1 <= int(columns.get("max", 0)):
                styles.append(columns.get("style"))
        return next(filter(None, [*styles, None if source is None else source.get("s")]), None)

    def _archive_with(self, changed: dict[str, Element]) -> bytes:
        with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
            for part in self._book.archive.infolist():
                if (root := changed.get(part.filename)) is None:
                    archive.writestr(copy(part), self._book.archive.read(part))
                else:
                    archive.writestr(copy(part), etree.tostring(root.getroottree(), encoding="UTF-8", standalone=True))
        return content.getvalue()
