"""CSV, and TSV in both its styles: with a spreadsheet's quotes, and with none."""

import csv
import logging
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from regraft.base.errors import InputError
from regraft.config.read_options import ReadOptions
from regraft.formats.columns import SAMPLE_ROWS
from regraft.formats.entry import LONGEST_RECORD, Entry
from regraft.formats.tables import Row, find_header, read_table
from regraft.formats.text import read_raw_lines

DELIMITERS = ",;\t|"
ENCLOSED = re.compile(r'"((?:[^"]|"")*+)"')
ENOUGH_EVIDENCE = 1000

log = logging.getLogger(__name__)
csv.field_size_limit(LONGEST_RECORD)


def read_delimited(path: Path, data: ReadOptions) -> Iterator[Entry]:
    return read_table(path, Delimited(path, lambda: read_raw_lines(path, data), data).rows(), data, "line")


class Delimited:
    """A file's delimiter and style of quoting, and its rows. Each call of `lines` starts at the first line."""

    def __init__(self, path: Path, lines: Callable[[], Iterator[str]], data: ReadOptions) -> None:
        self._path, self._lines, self._data = path, lines, data
        head = _first_lines(lines())
        stated = re.fullmatch(r'"?sep=(.)"?\s*', next(lines(), ""))  # a first line that Excel understands
        self._first_line = 2 if stated else 1
        self.delimiter = data.delimiter or (stated[1] if stated else _guess_delimiter(path, head, data))
        self.quoting = data.quoting
        if self.quoting is None:
            self.quoting = self.delimiter != "\t" or _is_quoted(path, head, lines(), data)

    def rows(self) -> Iterator[Row]:
        """Yield the rows that are not blank."""
        lines = islice(self._lines(), self._first_line - 1, None)
        if self.quoting:
            rows = self._quoted_rows(lines)
        else:
            numbered = enumerate(lines, self._first_line)
            rows = (_row(number, number, line.rstrip("\r").split(self.delimiter)) for number, line in numbered)
        return (row for row in rows if row.cells)

    def cell_spans(self, row: str) -> list[tuple[int, int]]:
        """Return where each cell stands, with its quotes, in the text of one row."""
        spans, start = [], 0
        for cell in next(_reader([row], self.delimiter)) if self.quoting else row.split(self.delimiter):
            while self.quoting and row.startswith(" ", start):
                start += 1
            quotes = cell.count('"') + 2 if self.quoting and row.startswith('"', start) else 0
            spans.append((start, start + len(cell) + quotes))
            start = spans[-1][1] + 1
        return spans

    def _quoted_rows(self, lines: Iterator[str]) -> Iterator[Row]:
        """Parse rows whose cells may stand in quotes, and so may span several lines."""
        taken: list[str] = []  # the lines of the row that is being parsed
        put_back: deque[str] = deque()

        def bounded_lines() -> Iterator[str]:
            size = 0
            while (line := put_back.popleft() if put_back else next(lines, None)) is not None:
                size = (size if taken else 0) + len(line) + 1
                taken.append(line)
                if size > LONGEST_RECORD:
                    raise csv.Error(f"the row has over {LONGEST_RECORD:,} characters")
                yield line + "\n"

        start, quote_is_open = self._first_line, False
        while True:
            try:
                for cells in _reader(bounded_lines(), self.delimiter):
                    if quote_is_open and _has_odd_quotes(taken):
                        raise csv.Error("it ends a cell of the bad row before")
                    yield _row(start, start + len(taken) - 1, cells)
                    start, quote_is_open = start + len(taken), quote_is_open and not any('"' in line for line in taken)
                    taken.clear()
                return
            except csv.Error as error:
                if not self._data.skip_bad_rows:
                    raise InputError(
                        f"{self._path}, line {start}: a quote or a CR is out of place "
                        f"({str(error).partition(' - ')[0]}). Mend it, or set {self._data.option('skip_bad_rows')}"
                        f"=true, or {self._data.option('quoting')}=false if quotes are plain text in this file."
                    ) from None
            if _has_odd_quotes(taken):  # a quote that was never closed has swallowed good rows
                put_back.extendleft(reversed(taken[1:]))
                del taken[1:]
            yield from (Row(at, at, {0: line}, 1, is_broken=True) for at, line in enumerate(taken, start))
            start, quote_is_open = start + len(taken), not quote_is_open and _has_odd_quotes(taken)
            taken.clear()


def _reader(lines: Iterable[str], delimiter: str, strict: bool = True) -> Iterator[list[str]]:
    return csv.reader(lines, delimiter=delimiter, strict=strict, skipinitialspace=True)


def _row(line: int, last_line: int, cells: Sequence[str]) -> Row:
    return Row(line, last_line, {at: cell for at, cell in enumerate(cells) if cell and not cell.isspace()}, len(cells))


def _has_odd_quotes(lines: Sequence[str]) -> bool:
    return sum(line.count('"') for line in lines) % 2 == 1


def _first_lines(lines: Iterator[str]) -> list[str]:
    """Return a sample of the lines that are not blank. It has fewer if they are very long."""
    head, size = [], 0
    for line in islice(filter(str.strip, lines), SAMPLE_ROWS):
        head.append(line)
        if (size := size + len(line)) > LONGEST_RECORD:
            break
    return head


def _guess_delimiter(path: Path, head: list[str], data: ReadOptions) -> str:
    """Choose the delimiter that shows a header with both sides, or else gives most rows the same number of cells."""

    def merit(delimiter: str) -> tuple[bool, float, bool]:
        rows = []
        try:
            for cells in _reader((f"{line}\n" for line in head), delimiter, strict=False):
                if any(cells):
                    rows.append(_row(0, 0, cells))
        except csv.Error:
            pass  # the real reading names the line
        header_index = find_header(path, rows, data)
        width = next((row.width for row in rows[header_index:] if row.width > 1), 0)
        # Without a header, the commas of a text file are just its punctuation.
        regular_rows = sum(row.width == width for row in rows) if data.format == "csv" else 0
        is_likelier = delimiter == "\t" and (regular_rows > 0 or data.format != "csv")
        return header_index is not None, regular_rows / (len(rows) or 1), is_likelier

    return max(DELIMITERS, key=merit)


def _is_quoted(path: Path, head: list[str], lines: Iterator[str], data: ReadOptions) -> bool:
    """Tell whether a TSV file's quotes enclose cells, as a spreadsheet's do, or are text, as in dialogue."""
    commonest_tab_count = Counter(line.count("\t") for line in head if "\t" in line).most_common(1)
    width = commonest_tab_count[0][0] + 1 if commonest_tab_count else 1
    evidence: Counter[str] = Counter()
    first_line: dict[str, int] = {}
    for number, line in enumerate(lines, 1):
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
