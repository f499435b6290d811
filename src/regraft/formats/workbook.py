"""Excel workbooks. The sheets' XML is read directly, because openpyxl spends time on each cell that is not there."""

import logging
import posixpath
import re
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import Any

from lxml import etree
from openpyxl.styles.numbers import BUILTIN_FORMATS, is_date_format, is_timedelta_format
from openpyxl.utils.cell import column_index_from_string
from openpyxl.utils.datetime import MAC_EPOCH, WINDOWS_EPOCH, from_excel, from_ISO8601
from openpyxl.utils.escape import unescape

from regraft.base.errors import InputError, refusing, suggest
from regraft.config.read_options import ReadOptions
from regraft.formats.columns import SAMPLE_ROWS, SIDES, as_text
from regraft.formats.entry import LONGEST_RECORD, Entry
from regraft.formats.tables import Row, find_header, read_table
from regraft.formats.text import CHUNK, open_bytes

Element = Any
MAX_UNPACKED_BYTES = 2**30
"""A workbook is limited in size because its texts are held in memory."""
LONGEST_ELEMENT = 16_000_000
"""The most bytes of XML in one row or text."""
LARGEST_TREE = 50_000_000
"""The most bytes in a part that is held whole, as the styles are, and a sheet that is filled."""
EMPTY_ROWS = re.compile(rb"(?:<row r=[^<>]*+(?:(?<=/)>|>(?:<c [^<>]*+(?<=/)>)*+</row>))++")
"""Formatting a whole column can leave a million of these. They are not given to the parser."""

log = logging.getLogger(__name__)


def read_workbook(path: Path, data: ReadOptions) -> Iterator[Entry]:
    with open_bytes(path) as file, refusing_damage(path):
        book = Book(path, file)
        yield from read_table(path, book.rows(book.choose_sheet(data)), data, "row", ragged=True)


def refusing_damage(path: Path) -> AbstractContextManager[None]:
    return refusing(f"{path} does not load as xlsx", "Save it again, without a password.")


class Book:
    """An open workbook. A part is a file in its archive."""

    def __init__(self, path: Path, file: Any) -> None:
        self.path, self.archive = path, zipfile.ZipFile(file)
        if sum(part.file_size for part in self.archive.infolist()) > MAX_UNPACKED_BYTES:
            raise InputError(f"{path} unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Save the sheet as CSV.")
        self.main_part = next(iter(self._linked_parts("", "officeDocument").values()), "xl/workbook.xml")
        main = self.tree(self.main_part)
        parts = self._linked_parts(self.main_part, "worksheet")
        links = {sheet.get("name"): sheet.xpath("string(@*[local-name()='id'])") for sheet in main.iter("{*}sheet")}
        self._sheets = {name: parts[link] for name, link in links.items() if link in parts}
        from_1904 = any(element.get("date1904") in ("1", "true") for element in main.iter("{*}workbookPr"))
        self._epoch = MAC_EPOCH if from_1904 else WINDOWS_EPOCH
        self._texts = [
            _text_of(text)
            for part in self._linked_parts(self.main_part, "sharedStrings").values()
            for text in self._elements(part, "si")
        ]
        self._date_formats = self._read_date_formats()

    def choose_sheet(self, data: ReadOptions, sides: Sequence[str] = SIDES) -> str:
        """Return the part of the sheet that `data.subset` names, or else of the only one that fits or has content."""
        path, sheets, key = self.path, self._sheets, data.option("subset")
        if data.subset:
            if data.subset not in sheets:
                hint = suggest(data.subset, sheets, f"There are {', '.join(sheets)}.")
                raise InputError(f"{key}: {path} has no sheet {data.subset}. {hint}")
            return sheets[data.subset]
        if len(sheets) == 1:
            return next(iter(sheets.values()))
        heads = {name: head for name, part in sheets.items() if (head := list(islice(self.rows(part), SAMPLE_ROWS)))}
        fitting = [name for name, head in heads.items() if find_header(path, head, data, sides) is not None]
        if len(fitting := fitting or list(heads)) > 1:
            raise InputError(f"{path} has the sheets {', '.join(fitting)}. Choose one with {key}.")
        if len(heads) > 1:
            log.info("%s: of its %d sheets, %s is read; %s chooses another.", path, len(heads), fitting[0], key)
        return sheets[(fitting or list(sheets))[0]]

    def rows(self, part: str) -> Iterator[Row]:
        """Stream the rows of a sheet that are not blank."""
        for number, element in numbered_rows(self._elements(part, "row", until="sheetData")):
            if row := self.row(number, element):
                yield row

    def row(self, number: int, element: Element) -> Row | None:
        """Read a row's element, or return None if it is blank."""
        values = {column: self._value(cell) for column, cell in numbered_cells(element) if len(cell)}
        if not (cells := {column: value for column, value in values.items() if as_text(value)}):
            return None
        if any(isinstance(value, str) and len(value) > LONGEST_RECORD for value in cells.values()):
            raise InputError(f"{self.path}, row {number}: over {LONGEST_RECORD:,} characters. Put one pair in a row.")
        return Row(number, number, cells, max(cells) + 1)

    def tree(self, part: str) -> Element:
        """Return a whole part."""
        *_, root = self._elements(part, "*", keep=True)
        return root

    def _value(self, cell: Element) -> Any:
        kind, saved = cell.get("t", "n"), cell.findtext("{*}v")
        if kind == "inlineStr":
            return "".join(map(_text_of, cell.iterchildren("{*}is")))
        if not saved:
            # A program that writes formulas seldom computes them.
            return "#N/A" if kind != "str" and cell.find("{*}f") is not None else None
        if kind == "s":
            return self._texts[int(saved)]
        if kind == "b":
            return "FALSE" if saved in ("0", "false") else "TRUE"
        if kind == "d":
            return from_ISO8601(saved)
        if kind != "n":
            return _unescaped(saved)
        number = int(saved) if saved.isdigit() else float(saved)
        date_format = self._date_formats.get(int(cell.get("s", 0)))
        try:
            return from_excel(number, self._epoch, is_timedelta_format(date_format)) if date_format else number
        except (OverflowError, ValueError):
            return number

    def _read_date_formats(self) -> dict[int, str]:
        """Return the number format of each style that shows a date or a time."""
        for part in self._linked_parts(self.main_part, "styles").values():
            styles = self.tree(part)
            custom = styles.iterfind("{*}numFmts/{*}numFmt")
            codes = BUILTIN_FORMATS | {int(code.get("numFmtId")): code.get("formatCode") for code in custom}
            used = (codes.get(int(style.get("numFmtId", 0))) for style in styles.iterfind("{*}cellXfs/{*}xf"))
            return {style: code for style, code in enumerate(used) if is_date_format(code)}
        return {}

    def _linked_parts(self, part: str, kind: str) -> dict[str, str]:
        """Return the parts of one kind that a part links to, by the ids of the links."""
        folder, name = posixpath.split(part)
        targets = {
            link.get("Id"): posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/")
            for link in self.tree(posixpath.join(folder, "_rels", f"{name}.rels"))
            if link.get("Type", "").endswith(f"/{kind}")
        }
        return {link: target for link, target in targets.items() if target in self.archive.namelist()}

    def _elements(self, part: str, name: str, until: str = "", keep: bool = False) -> Iterator[Element]:
        """Stream a part's elements of one name, up to the end of `until`. Each is freed after use, unless `keep`."""
        if keep and self.archive.getinfo(part).file_size > LARGEST_TREE:
            raise InputError(
                f"{self.path}: its part {part} has over {LARGEST_TREE:,} bytes. "
                "Delete the rows and styles that are not in use, or save the sheet as CSV."
            )
        tags = [f"{{*}}{tag}" for tag in (name, until) if tag]
        parser = etree.XMLPullParser(tag=tags, resolve_entities=False, no_network=True, huge_tree=True)
        pending_bytes = 0
        with self.archive.open(part) as file:
            while chunk := file.read(CHUNK):
                parser.feed(chunk := chunk if keep else EMPTY_ROWS.sub(b"", chunk))
                elements = [element for _, element in parser.read_events()]
                pending_bytes = 0 if elements else pending_bytes + len(chunk)
                if pending_bytes > LONGEST_ELEMENT:
                    raise InputError(f"{self.path} has a row or text of over {LONGEST_ELEMENT:,} bytes. Shorten it.")
                if not elements:
                    continue
                if elements[0].getroottree().docinfo.doctype:
                    raise InputError(f"{self.path} declares entities or a DTD, as no workbook does. Save it again.")
                if until and elements[-1].tag.endswith(until):
                    yield from elements[:-1]
                    return
                yield from elements
                if not keep:
                    parent, elements = elements[-1].getparent(), []
                    del parent[:-2]
        parser.close()


def numbered_rows(rows: Iterable[Element]) -> Iterator[tuple[int, Element]]:
    """Give each row that has content its number from 1. One that does not state it follows the one before."""
    number = 0
    for row in rows:
        number = int(row.get("r") or number + 1)
        if any(map(len, row)):
            yield number, row


def numbered_cells(row: Element) -> Iterator[tuple[int, Element]]:
    """Give each cell its column from 0. One that does not state it follows the one before."""
    column = -1
    for cell in row.iterchildren("{*}c"):
        reference = cell.get("r")
        column = column_index_from_string(reference.rstrip("0123456789")) - 1 if reference else column + 1
        yield column, cell


def _text_of(element: Element) -> str:
    """Join the runs of a text, without its phonetic guides."""
    return _unescaped("".join(run.text or "" for run in element.iter("{*}t") if "}rPh" not in run.getparent().tag))


def _unescaped(text: str) -> str:
    """Undo escapes such as `_x000D_`. An emoji takes two of them, as in UTF-16."""
    if "_x" not in text:
        return text
    return str(unescape(text)).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
