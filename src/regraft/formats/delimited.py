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
from regraft.formats.columns import SAMPLE_ROWS
from regraft.formats.entry import LONGEST_RECORD, Entry
from regraft.formats.tables import Row, find_header, read_table
from regraft.formats.text import read_chunks

DELIMITERS = ",;\t|"
ENCLOSED = re.compile(r'"((?:[^"]|"")*+)"')
ENOUGH_EVIDENCE = 1000

log = logging.getLogger(__name__)
csv.field_size_limit(LONGEST_RECORD)


def read_delimited(path: Path, data: DataSet) -> Iterator[Entry]:
    head = list(islice(_lines(path, data), SAMPLE_ROWS))
    stated_delimiter = re.fullmatch(r'"?sep=(.)"?\s*', head[0]) if head else None  # a first line that Excel understands
    first_line = 2 if stated_delimiter else 1
    delimiter = data.delimiter or (stated_delimiter[1] if stated_delimiter else _guess_delimiter(path, head, data))
    quoting = data.quoting
    if quoting is None:
        quoting = delimiter != "\t" or _is_quoted(path, head, data)
    lines = islice(_lines(path, data), first_line - 1, None)
    if quoting:
        rows = _quoted_rows(path, lines, first_line, delimiter, data)
    else:
        rows = (Row(number, line.removesuffix("\r").split(delimiter)) for number, line in enumerate(lines, first_line))
    return read_table(path, rows, data, "line")


def _lines(path: Path, data: DataSet) -> Iterator[str]:
    return chain.from_iterable(read_chunks(path, data))


def _quoted_rows(path: Path, lines: Iterable[str], first_line: int, delimiter: str, data: DataSet) -> Iterator[Row]:
    """Parse rows whose cells may stand in quotes, and so may span several lines."""
    start, size = first_line, 0

    def bounded_lines() -> Iterator[str]:
        nonlocal size
        for line in lines:
            size += len(line) + 1
            if size > LONGEST_RECORD:
                raise csv.Error(f"the row has over {LONGEST_RECORD:,} characters")
            yield line + "\n"

    reader = csv.reader(bounded_lines(), delimiter=delimiter, strict=True, skipinitialspace=True)
    try:
        for cells in reader:
            yield Row(start, cells)
            start, size = first_line + reader.line_num, 0
    except csv.Error as error:
        raise InputError(
            f"{path}, line {start}: a quote or a CR is out of place ({str(error).partition(' - ')[0]}). "
            f"Mend it, or set {data.option('quoting')}=false if quotes are plain text in this file."
        ) from None


def _guess_delimiter(path: Path, head: list[str], data: DataSet) -> str:
    """Choose the delimiter that shows a header with both sides, or else gives most rows the same number of cells."""

    def merit(delimiter: str) -> tuple[bool, float, bool]:
        rows = []
        try:
            for cells in csv.reader((f"{line}\n" for line in head), delimiter=delimiter, skipinitialspace=True):
                if any(cells):
                    rows.append(Row(0, cells))
        except csv.Error:
            pass  # the real reading names the line
        header_index = find_header(path, rows, data) if rows else None
        width = len(rows[header_index or 0].cells) if rows else 0
        regular_share = sum(len(row.cells) == width for row in rows) / len(rows) if width > 1 else 0
        # Without a header, the commas of a text file are just its punctuation.
        return header_index is not None, regular_share if data.format == "csv" else 0, delimiter == "\t"

    return max(DELIMITERS, key=merit)


def _is_quoted(path: Path, head: list[str], data: DataSet) -> bool:
    """Tell whether a TSV file's quotes enclose cells, as a spreadsheet's do, or are text, as in dialogue."""
    commonest_tab_count = Counter(line.count("\t") for line in head if "\t" in line).most_common(1)
    width = commonest_tab_count[0][0] + 1 if commonest_tab_count else 1
    evidence: Counter[str] = Counter()
    first_line: dict[str, int] = {}
    for number, line in enumerate(_lines(path, data), 1):
        if '"' in line or "," in line:
            kind = _quoting_evidence(line.removesuffix("\r").split("\t"), width)
            evidence[kind] += 1
            first_line.setdefault(kind, number)
            if evidence["quoted"] + evidence["plain"] > ENOUGH_EVIDENCE:
                break
    for_quoting, against_quoting = evidence["quoted"] + 2 * evidence["broken off"], evidence["plain"]
    if for_quoting != against_quoting:
        return for_quoting > against_quoting
    if for_quoting:
        raise InputError(
            f"{path}: quotes are text in line {first_line['plain']}, and seem to enclose a cell in line "
            f"{first_line.get('quoted') or first_line['broken off']}. Set {data.option('quoting')} to true or false."
        )
    # Some writers enclose every cell, and Excel those with a comma.
    looks_like_such_a_writer = first_line.get("all enclosed") == 1 or evidence["comma enclosed"]
    if looks_like_such_a_writer and not (evidence["comma"] or evidence["enclosed"]):
        return True
    if enclosed_lines := [line for kind, line in first_line.items() if "enclosed" in kind]:
        log.warning(
            "%s, line %d: the quotes round a cell are read as text. If they are not, set %s=true.",
            *(path, min(enclosed_lines), data.option("quoting")),
        )
    return False


def _quoting_evidence(cells: list[str], width: int) -> str:
    """Classify what one line shows of its file's quoting. `width` is the usual number of cells in a row.

    - `quoted`: an enclosed cell has a doubled quote.
    - `broken off`: a quote is left open in a row of the wrong width, as when a cell has a line break.
    - `plain`: any other quote inside a cell, which must be text.
    - `comma`: a comma stands in a bare cell, and no cell is enclosed.
    - `comma enclosed`: just the cells with a comma are enclosed.
    - `all enclosed`: every cell with a letter is enclosed.
    - `enclosed`: cells are enclosed by none of these rules.
    """
    enclosed = [match[1] for cell in cells if (match := ENCLOSED.fullmatch(cell))]
    bare = [cell for cell in cells if not ENCLOSED.fullmatch(cell)]
    if any('"' in cell for cell in bare):
        return "broken off" if len(cells) != width and any(cell.count('"') % 2 for cell in bare) else "plain"
    if any('"' in text for text in enclosed):
        return "quoted"
    if any("," in cell for cell in bare):
        return "enclosed" if enclosed else "comma"
    if all("," in text for text in enclosed):
        return "comma enclosed"
    return "enclosed" if any(letter.isalpha() for cell in bare for letter in cell) else "all enclosed"
