"""What a set's keys ask to be done to its entries as they are read: `drop_lines` and `normalize`."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import partial
from itertools import accumulate
from typing import Any, cast
from unicodedata import normalize

from regraft.config.datasets import DataSet
from regraft.formats.entry import Entry

IN_DROP_LINES = "in drop_lines"


def edited(entries: Iterator[Entry], data: DataSet) -> Iterator[Entry]:
    if data.drop_lines:
        entries = _with_lines_dropped(entries, data.dropped_ranges)
    if data.normalize:
        entries = _normalized(entries, data.normalize)
    return entries


def _with_lines_dropped(entries: Iterator[Entry], ranges: list[range]) -> Iterator[Entry]:
    """The `ranges` are sorted by their starts, and may overlap."""
    starts = [lines.start for lines in ranges]
    furthest_stops = [0, *accumulate((lines.stop for lines in ranges), max)]
    for entry in entries:
        is_named = entry.line < furthest_stops[bisect_right(starts, entry.line)]
        yield entry._replace(skipped=IN_DROP_LINES) if is_named and not entry.skipped else entry


def _normalized(entries: Iterator[Entry], form: str) -> Iterator[Entry]:
    rewrite = partial(normalize, cast(Any, form))
    for entry in entries:
        references = [*map(rewrite, entry.references)]
        yield entry._replace(source=rewrite(entry.source), target=rewrite(entry.target), references=references)
