"""Excel workbooks."""

import logging
import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from regraft.base.errors import InputError, gist, suggest
from regraft.config.datasets import DataSet
from regraft.formats.columns import SAMPLE_ROWS, as_text
from regraft.formats.entry import Entry
from regraft.formats.tables import Row, find_header, read_table
from regraft.formats.text import open_bytes

MAX_UNPACKED_BYTES = 2**30
"""A workbook is limited in size because its texts are held in memory."""

log = logging.getLogger(__name__)
warnings.filterwarnings("ignore", module="openpyxl")  # about the styles and extensions that it would lose on saving


def read_workbook(path: Path, data: DataSet) -> Iterator[Entry]:
    with open_bytes(path) as file:
        try:
            if sum(part.file_size for part in zipfile.ZipFile(file).infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to over {MAX_UNPACKED_BYTES:,} bytes. Save the sheet as CSV.")
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            yield from read_table(path, _rows(_choose_sheet(path, book, data)), data, "row", ragged=True)
        except InputError:
            raise
        except Exception as error:  # the archive, the XML and each part have errors of their own
            reason = gist(error.__cause__ or error)
            raise InputError(f"{path} does not load as xlsx ({reason}). Save it again, without a password.") from None


def _rows(sheet: Any) -> Iterator[Row]:
    sheet.reset_dimensions()  # some writers state too small a size
    for number, cells in enumerate(sheet.iter_rows(values_only=True), 1):
        yield Row(number, [_value(cell) for cell in cells])


def _value(cell: Any) -> Any:
    if isinstance(cell, bool):
        return str(cell).upper()
    return unescape(cell) if isinstance(cell, str) else cell


def _choose_sheet(path: Path, book: Any, data: DataSet) -> Any:
    """Return the sheet that `data.subset` names, or else the only one with a fitting header or with any content."""
    sheets, key = {sheet.title: sheet for sheet in book.worksheets}, data.option("subset")
    if data.subset:
        if data.subset not in sheets:
            hint = suggest(data.subset, sheets, f"There are {', '.join(sheets)}.")
            raise InputError(f"{key}: {path} has no sheet {data.subset}. {hint}")
        return sheets[data.subset]
    filled_rows = {
        name: (row for row in _rows(sheet) if any(map(as_text, row.cells))) for name, sheet in sheets.items()
    }
    heads = {name: head for name, rows in filled_rows.items() if (head := list(islice(rows, SAMPLE_ROWS)))}
    fitting = [name for name, head in heads.items() if find_header(path, head, data) is not None] or list(heads)
    if len(fitting) > 1:
        raise InputError(f"{path} has the sheets {', '.join(fitting)}. Choose one with {key}.")
    if len(heads) > 1:
        log.info("%s: of its %d sheets, %s is read; %s chooses another.", path, len(heads), fitting[0], key)
    return sheets[(fitting or list(sheets))[0]]
