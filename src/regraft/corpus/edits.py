"""What is done to every set's entries as they are read: lines and fillers are dropped, and the text is made plain."""

import logging
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import accumulate, islice
from typing import Any, cast
from unicodedata import normalize

from regraft.base.errors import InputError
from regraft.config.datasets import DataSet
from regraft.corpus.fillers import FILLER, is_filler
from regraft.corpus.preprocessing import undo_preprocessing
from regraft.formats.entry import Entry
from regraft.formats.reading import sample_key

IN_DROP_LINES = "in drop_lines"
BLOCK = 1000
"""Entries are judged about this many at a time, because a corpus may have been joined from unlike parts."""
MESSAGE_FORMATS = ("po", "xliff")
"""These hold a program's or a document's own text, in which an entity is meant as it stands."""

log = logging.getLogger(__name__)


def edited(entries: Iterator[Entry], data: DataSet, rewritten: Counter[str] | None = None) -> Iterator[Entry]:
    """Pass the entries on, and count in `rewritten` those whose text was changed, by the kind of change."""
    rewritten = Counter() if rewritten is None else rewritten
    if data.drop_lines:
        entries = _with_lines_dropped(entries, data)
    form = data.normalize or (None if data.as_written else "NFC")
    for number, block in enumerate(_blocks(entries)):
        if not number and data.checks("keys"):
            _refuse_keys(block, data)
        if not data.as_written and data.format not in MESSAGE_FORMATS:
            block = _without_preprocessing(block, data, rewritten)
        if form:
            block = _normalized(block, form, rewritten)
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


def _without_preprocessing(block: list[Entry], data: DataSet, rewritten: Counter[str]) -> list[Entry]:
    """Judge each side, and each column of further references, by itself."""
    rows = [row for row, entry in enumerate(block) if not entry.skipped]
    changed_rows: dict[str, set[int]] = {}
    for column in range(2 + max((len(block[row].references) for row in rows), default=0)):
        if column >= 2:
            rows = [row for row in rows if column < 2 + len(block[row].references)]
        texts: Sequence[str] = _column([block[row] for row in rows], column)
        for kind, undone in undo_preprocessing(texts, data.languages[min(column, 1)]):
            for row, old, new in zip(rows, texts, undone, strict=True):
                if new != old:
                    if column == 1 and block[row].word_weights is not None and len(new.split()) != len(old.split()):
                        raise InputError(
                            f"{data.path}, line {block[row].line}: the targets have {kind}, and their word weights "
                            f"would not fit without. Give plain text, or set {data.option('as_written')}=true."
                        )
                    parts = _texts(block[row])
                    block[row] = _with_texts(block[row], [*parts[:column], new, *parts[column + 1 :]])
                    changed_rows.setdefault(kind, set()).add(row)
            texts = undone
    rewritten.update({kind: len(changed) for kind, changed in changed_rows.items()})
    return block


def _normalized(block: list[Entry], form: str, rewritten: Counter[str]) -> list[Entry]:
    rewrite = partial(normalize, cast(Any, form))
    for row, entry in enumerate(block):
        whole = "\n".join((entry.source, entry.target, *entry.references))
        if rewrite(whole) != whole and not entry.skipped:
            block[row] = _with_texts(entry, [*map(rewrite, _texts(entry))])
            rewritten[f"normal form {form}"] += 1
    return block


def _with_filler_dropped(entry: Entry) -> Entry:
    if not entry.skipped and (is_filler(entry.target, entry.source) or is_filler(entry.source, entry.target)):
        return entry._replace(skipped=FILLER)
    return entry


def _column(entries: Sequence[Entry], column: int) -> list[str]:
    """Return the text at one place of `_texts` for all the entries."""
    if column < 2:
        return [entry.target if column else entry.source for entry in entries]
    return [entry.references[column - 2] for entry in entries]


def _texts(entry: Entry) -> list[str]:
    return [entry.source, entry.target, *entry.references]


def _with_texts(entry: Entry, texts: Sequence[str]) -> Entry:
    return entry._replace(source=texts[0], target=texts[1], references=texts[2:])
