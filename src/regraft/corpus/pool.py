"""The pairs of some sets as they were read. Their text waits in a file, and only a few numbers stay in memory."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import orjson
from numpy.typing import NDArray

from regraft.base.equal_text import fold
from regraft.base.records import Record
from regraft.config.datasets import DataSet
from regraft.config.schema import CleanConfig
from regraft.corpus.fingerprints import fingerprint
from regraft.corpus.loss_weights import ZERO_WEIGHT, add_weights
from regraft.corpus.store import DROPPED, Pair, StoredSet, as_line
from regraft.formats.entry import Entry

Mask = NDArray[np.bool_]

EMPTY, TOO_SHORT, TOO_LONG, COPY = "empty side", "too short", "too long", "untranslated copy"
ROW = np.dtype(
    [("outcome", "u1"), ("fitted", "?"), ("line", "u4"), ("lengths", "u4", 2), ("source", "u8"), ("target", "u8")]
)


class Pairs:
    """Tracks each pair's outcome: "" while it stays in its set, the name of a split, or the reason for its drop."""

    def __init__(self, rows: NDArray[np.void], codes: dict[str, int]) -> None:
        self._codes = codes
        """The byte that stands for each outcome in `outcomes`."""
        self.outcomes, self.lines = rows["outcome"], rows["line"]
        self.has_fitted_weights = rows["fitted"]
        self.lengths = rows["lengths"]
        """The lengths of both sides in UTF-8 bytes, of which a Chinese character has as many as a short syllable."""
        self.source_fingerprints, self.target_fingerprints = rows["source"], rows["target"]

    @property
    def kept(self) -> Mask:
        return np.asarray(self.outcomes == 0)

    def assign(self, rows: Mask | NDArray[np.int64] | slice, outcome: str) -> None:
        """Give `outcome` to those `rows` that are still kept."""
        self.outcomes[rows] = np.where(self.outcomes[rows] == 0, self._code(outcome), self.outcomes[rows])

    def count(self) -> dict[str, int]:
        """Count the pairs by their outcome."""
        counts = np.bincount(self.outcomes, minlength=len(self._codes))
        return {outcome: int(counts[code]) for outcome, code in self._codes.items() if counts[code]}

    def _code(self, outcome: str) -> int:
        return self._codes.setdefault(outcome, len(self._codes))


@dataclass
class OpenSet:
    """A set's settings, the record of where it will be stored, and its entries, which a pool will read."""

    data: DataSet
    part: StoredSet
    entries: Iterable[Entry]
    rewritten: Counter[str] = field(default_factory=Counter)
    """Counts the entries whose text was changed, as they are read."""
    edits: list[Callable[[int, Record], None]] = field(default_factory=list)
    """Each is given the row and the record of every pair that is stored, and may change the record."""
    pairs: Pairs = field(init=False)
    """Its stretch of the pool. An outcome that is assigned in either holds in both."""


class Pool(Pairs):
    def __init__(self, sets: Sequence[OpenSet], clean: CleanConfig | None, out: Path) -> None:
        """Read the `sets`, which will be stored in `out`. Without `clean`, no pair is judged."""
        self.sets, self._out, self._codes = sets, out, {"": 0}
        with (out / "pool").open("wb") as texts:
            starts_and_rows = [(texts.tell(), np.fromiter(self._read(each, clean, texts), ROW)) for each in sets]
        self._starts = {each.part.name: start for each, (start, _) in zip(sets, starts_and_rows, strict=True)}
        rows_by_set = [rows for _, rows in starts_and_rows]
        self._sizes = [len(rows) for rows in rows_by_set]
        rows = np.concatenate([np.empty(0, ROW), *rows_by_set])
        super().__init__(rows, self._codes)
        for each, stretch in zip(sets, np.split(rows, np.cumsum(self._sizes)), strict=False):
            each.pairs = Pairs(stretch, self._codes)

    def per_pair(self, values: Iterable[Any], dtype: type = bool) -> NDArray[Any]:
        """Turn a value for each set into one for each pair."""
        return np.fromiter(values, dtype).repeat(self._sizes)

    @contextmanager
    def reader(self, each: OpenSet) -> Iterator[Callable[[NDArray[np.int64]], list[Pair]]]:
        """Yield a function that reads some rows of a set, without its tag. The rows must ascend, over all calls."""
        with (self._out / "pool").open("rb") as texts:
            texts.seek(self._starts[each.part.name])
            lines, tag = enumerate(texts), each.part.tagged("")

            def read(rows: NDArray[np.int64]) -> list[Pair]:
                found = (next(line for row, line in lines if row == wanted) for wanted in rows.tolist())
                return [
                    Pair(record["source"].removeprefix(tag), record["target"]) for record in map(orjson.loads, found)
                ]

            yield read

    def store(self, splits: Sequence[str] = ()) -> None:
        """Append each pair to the file for its outcome: that of its set, of one of the `splits`, or of the dropped."""
        outcome_by_code, stems = list(self._codes), {*splits, *(each.part.stem for each in self.sets)}
        with (
            (self._out / "pool").open("rb") as texts,
            (self._out / DROPPED).open("ab") as dropped,
            ExitStack() as stack,
        ):
            files = {stem: stack.enter_context((self._out / f"{stem}.jsonl").open("ab")) for stem in stems}
            for each in self.sets:
                part = each.part
                part.start = files[part.stem].tell()
                for row, (code, line) in enumerate(zip(each.pairs.outcomes.data, texts, strict=False)):
                    if file := files.get(outcome_by_code[code] or part.stem):
                        file.write(_edited(line, row, each) if each.edits and not code else line)
                    else:
                        dropped.write(part.dropped(orjson.loads(line), outcome_by_code[code]))
                part.end = files[part.stem].tell()
        (self._out / "pool").unlink()

    def _read(self, each: OpenSet, clean: CleanConfig | None, texts: BinaryIO) -> Iterator[tuple[Any, ...]]:
        """Write each pair's record to `texts`, and yield its `ROW`."""
        data, part = each.data, each.part
        rules = data.cleaning(clean) if clean else None
        reason_of_set = "" if data.is_trained_on else ZERO_WEIGHT
        for entry in each.entries:
            line, source, target, reason, references, weight, word_weights, context = entry
            record: Record = {"source": part.tagged(source), "target": target, "line": line}
            folded_source, folded_target = fold(source), fold(target)
            if rules and not reason:
                reason = reason_of_set or _reason_to_drop(rules, source, target, folded_source == folded_target)
            if not reason and (weight is not None or word_weights is not None):
                reason = add_weights(record, entry, data, part.origin)
            if references and not data.is_training:
                record["references"] = references
            if context:
                record["context"] = context
            texts.write(as_line(record))
            lengths = (0, 0) if entry.skipped else (len(source.encode()), len(target.encode()))
            fingerprints = fingerprint(folded_source), fingerprint(folded_target)
            yield self._code(reason), "fitted" in record, line, lengths, *fingerprints


def _edited(line: bytes, row: int, each: OpenSet) -> bytes:
    record = orjson.loads(line)
    for edit in each.edits:
        edit(row, record)
    return as_line(record)


def _reason_to_drop(clean: CleanConfig, source: str, target: str, sides_match: bool) -> str:
    """Apply the rules that look at one pair alone. Return "" for a pair that passes them."""
    if not source or not target:
        if clean.empty:
            return EMPTY
    elif clean.min_length and min(len(source), len(target)) < clean.min_length:
        return TOO_SHORT
    if clean.max_length and (len(source) > clean.max_length or len(target) > clean.max_length):
        return TOO_LONG
    return COPY if sides_match and clean.copies and any(map(str.isalpha, source)) else ""
