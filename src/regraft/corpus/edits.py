"""What is done to every set's entries as they are read: lines and fillers are dropped, and the text is made plain."""

import logging
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate, islice
from typing import Any, cast
from unicodedata import normalize

from regraft.base.errors import InputError
from regraft.config.datasets import DataSet
from regraft.corpus.fillers import FILLER, is_filler
from regraft.corpus.preprocessing import PREPROCESSING, undo_preprocessing
from regraft.formats.entry import Entry
from regraft.formats.reading import sample_key

IN_DROP_LINES = "in drop_lines"
BLOCK = 1000
"""Entries are judged about this many at a time, because a corpus may have been joined from unlike parts."""
MESSAGE_FORMATS = ("po", "xliff", "catalogues")
"""These hold a program's or a document's own text, in which an entity is meant as it stands."""

log = logging.getLogger(__name__)


def edited(entries: Iterator[Entry], data: DataSet, rewritten: Counter[str] | None = None) -> Iterator[Entry]:
    """Pass the entries on, and count in `rewritten` those whose text was changed, by the kind of change."""
    rewritten = Counter() if rewritten is None else rewritten
    if data.drop_lines:
        entries = _with_lines_dropped(entries, data)
    for number, block in enumerate(_blocks(entries)):
        if not number and data.checks("keys"):
            _refuse_keys(block, data)
        _make_plain(block, data, rewritten)
        yield from map(_with_filler_dropped, block) if data.checks("filler") else block
    if rewritten:
        counts = ", ".join(f"{count:,} entries for {kind}" for kind, count in rewritten.items())
        log.info("%s: rewrote %s. %s=true leaves the text alone.", data.name, counts, data.option("as_written"))


def how_to_skip(data: DataSet, check: str) -> str:
    """Return the last sentence of a refusal that may be wrong."""
    return (
        f"If the set is right as it is, add '{data.key}.skip_checks=[{','.join([*(data.skip_checks or ()), check])}]'."
    )


def _with_lines_dropped(entries: Iterator[Entry], data: DataSet) -> Iterator[Entry]:
    """Refuse a range in which no entry starts: the pairs that it was meant for would stay."""
    ranges = data.dropped_ranges  # sorted by their starts; they may overlap
    starts = [lines.start for lines in ranges]
    furthest_stops = [0, *accumulate((lines.stop for lines in ranges), max)]
    named = []
    for entry in entries:
        if is_named := entry.line < furthest_stops[bisect_right(starts, entry.line)]:
            named.append(entry.line)
        yield entry._replace(skipped=IN_DROP_LINES) if is_named and not entry.skipped else entry
    named.sort()
    for lines in ranges:
        if bisect_left(named, lines.start) == bisect_left(named, lines.stop):
            place = f"line {lines[0]}" if len(lines) == 1 else f"lines {lines[0]}-{lines[-1]}"
            raise InputError(
                f"{data.key}.drop_lines: no pair of {data.path} starts on {place}. Name the first line of a pair."
            )


def _blocks(entries: Iterator[Entry]) -> Iterator[list[Entry]]:
    """Yield `BLOCK` entries at a time. The last block takes the rest too, which is too short to be judged alone."""
    block = list(islice(entries, BLOCK))
    while len(following := list(islice(entries, BLOCK))) == BLOCK:
        yield block
        block = following
    yield block + following


def _refuse_keys(block: Sequence[Entry], data: DataSet) -> None:
    pairs = [entry for entry in block if not entry.skipped and entry.source != entry.target]
    sides = {"sources": [pair.source for pair in pairs], "targets": [pair.target for pair in pairs]}
    for side, texts in sides.items():
        if key := sample_key(texts):
            raise InputError(
                f"{data.path}: most {side} look like keys, such as {key}. Give a file with the keys' texts. "
                f"{how_to_skip(data, 'keys')}"
            )


def _make_plain(block: list[Entry], data: DataSet, rewritten: Counter[str]) -> None:
    """Judge each side, and each column of further references, by itself."""
    texts = {row: [each.source, each.target, *each.references] for row, each in enumerate(block) if not each.skipped}
    changed_rows: dict[str, set[int]] = defaultdict(set)
    for column in range(max(map(len, texts.values()), default=0)):
        rows = [row for row in texts if column < len(texts[row])]
        for kind, new_texts in _rewritings([texts[row][column] for row in rows], data.languages[min(column, 1)], data):
            for row, new in zip(rows, new_texts, strict=True):
                if new == (old := texts[row][column]):
                    continue
                has_weights = column == 1 and block[row].word_weights is not None
                if has_weights and kind in PREPROCESSING and len(new.split()) != len(old.split()):
                    raise InputError(
                        f"{data.path}, line {block[row].line}: the targets have {kind}, and their word weights "
                        f"would not fit without. Give plain text, or set {data.option('as_written')}=true."
                    )
                texts[row][column] = new
                changed_rows[kind].add(row)
    for row in set().union(*changed_rows.values()):
        source, target, *references = texts[row]
        block[row] = block[row]._replace(source=source, target=target, references=references)
    rewritten.update({kind: len(rows) for kind, rows in changed_rows.items()})


def _rewritings(texts: Sequence[str], language: str, data: DataSet) -> Iterator[tuple[str, Sequence[str]]]:
    """Yield each kind of change to make, with all the texts as they are after it."""
    if not data.as_written and data.format not in MESSAGE_FORMATS:
        for kind, undone in undo_preprocessing(texts, language):
            yield kind, (texts := undone)
    if form := data.normalize or (None if data.as_written else "NFC"):
        yield f"normal form {form}", [normalize(cast(Any, form), text) for text in texts]


def _with_filler_dropped(entry: Entry) -> Entry:
    if not entry.skipped and (is_filler(entry.target, entry.source) or is_filler(entry.source, entry.target)):
        return entry._replace(skipped=FILLER)
    return entry
