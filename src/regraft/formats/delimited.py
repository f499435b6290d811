"""CSV, and TSV in both its styles: with a spreadsheet's quotes, and with none."""

import csv
import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from regraft.base.errors import InputError
from regraft.config.datasets import DataSet
from regraft.formats.columns import SAMPLE
from regraft.formats.entry import LONGEST_RECORD, Entry
from regraft.formats.tables import Row, find_header, read_table
from regraft.formats.text import read_chunks

DELIMITERS = ",;\t|"
ENCLOSED = re.compile(r'"((?:[^"]|"")*+)"')
ENOUGH_SIGNS = 1000

log = logging.getLogger(__name__)
csv.field_size_limit(LONGEST_RECORD)


def read_delimited(path: Path, data: DataSet) -> Iterator[Entry]:
    head = list(islice(_lines(path, data), SAMPLE))
    stated = re.fullmatch(r'"?sep=(.)"?\s*', head[0]) if head else None  # a first line that Excel understands
    first = 2 if stated else 1
    delimiter = data.delimiter or (stated[1] if stated else _delimiter(path, head, data))
    quoting = data.quoting if data.quoting is not None else delimiter != "\t" or _is_quoted(path, head, data)
    lines = islice(_lines(path, data), first - 1, None)
    if quoting:
        rows = _quoted_rows(path, lines, first, delimiter, data)
    else:
        rows = (Row(number, line.removesuffix("\r").split(delimiter)) for number, line in enumerate(lines, first))
    return read_table(path, rows, data, "line")


def _lines(path: Path, data: DataSet) -> Iterator[str]:
    return chain.from_iterable(read_chunks(path, data))


def _quoted_rows(path: Path, lines: Iterable[str], first: int, delimiter: str, data: DataSet) -> Iterator[Row]:
    start, size = first, 0

    def fed() -> Iterator[str]:
        nonlocal size
        for line in lines:
            if (size := size + len(line) + 1) > LONGEST_RECORD:
                raise csv.Error(f"the row has over {LONGEST_RECORD:,} characters")
            yield line + "\n"

    reader = csv.reader(fed(), delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        for cells in reader:
            yield Row(start, cells)
            start, size = first + reader.line_num, 0
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start}: a quote or a CR is out of place ({str(error).partition(' - ')[0]}). "
            f"Mend it, or set {data.option('quoting')}=false if quotes are plain text in this file."
        ) from None


def _delimiter(path: Path, head: list[str], data: DataSet) -> str:
    """The one that shows a header with both sides, or else the one that gives most rows the same number of cells."""

    def merit(delimiter: str) -> tuple[bool, float, bool]:
        rows = []
        try:
            for cells in csv.reader((f"{line}\n" for line in head), delimiter=delimiter, skipinitialspace=True):
                rows += [Row(0, cells)] if any(cells) else []
        except csv.Error:
            pass  # the real reading names the line
        at = find_header(path, rows, data) if rows else None
        width = len(rows[at or 0].cells) if rows else 0
        even = sum(len(row.cells) == width for row in rows) / len(rows) if width > 1 else 0
        # Without a header, the commas of a text file are just its punctuation.
        return at is not None, even if data.format == "csv" else 0, delimiter == "\t"

    return max(DELIMITERS, key=merit)


def _is_quoted(path: Path, head: list[str], data: DataSet) -> bool:
    """Whether the quotes of a TSV file are a spreadsheet's. Dialogue has quotes too, so the signs are weighed."""
    tabs = Counter(line.count("\t") for line in head if "\t" in line).most_common(1)
    signs: Counter[str] = Counter()
    first: dict[str, int] = {}
    for number, line in enumerate(_lines(path, data), 1):
        if '"' in line or "," in line:
            sign = _sign(line.removesuffix("\r").split("\t"), tabs[0][0] + 1 if tabs else 1)
            signs[sign] += 1
            first.setdefault(sign, number)
            if signs["quoted"] + signs["plain"] > ENOUGH_SIGNS:
                break
    quoted, plain = signs["quoted"] + 2 * signs["broken off"], signs["plain"]
    if quoted != plain:
        return quoted > plain
    if quoted:
        raise InputError(
            f"{path}: quotes are text in line {first['plain']}, and seem to enclose a cell in line "
            f"{first.get('quoted') or first['broken off']}. Set {data.option('quoting')} to true or false."
        )
    # Some writers enclose every cell, and Excel those with a comma.
    if (first.get("all enclosed") == 1 or signs["comma enclosed"]) and not (signs["comma"] or signs["enclosed"]):
        return True
    if enclosed := [line for sign, line in first.items() if "enclosed" in sign]:
        log.warning(
            "%s, line %d: the quotes round a cell are read as text. If they are not, set %s=true.",
            *(path, min(enclosed), data.option("quoting")),
        )
    return False


def _sign(cells: list[str], width: int) -> str:
    """What a line shows of the style of its file."""
    inner = [found[1] for cell in cells if (found := ENCLOSED.fullmatch(cell))]
    bare = [cell for cell in cells if not ENCLOSED.fullmatch(cell)]
    if any('"' in cell for cell in bare):
        return "broken off" if len(cells) != width and any(cell.count('"') % 2 for cell in bare) else "plain"
    if any('"' in text for text in inner):
        return "quoted"
    if any("," in cell for cell in bare):
        return "comma" if not inner else "enclosed"
    if all("," in text for text in inner):
        return "comma enclosed"
    return "enclosed" if any(letter.isalpha() for cell in bare for letter in cell) else "all enclosed"
