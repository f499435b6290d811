"""All training pairs as they were read. Their text waits in a file, and only a few numbers for each stay in memory."""

from array import array
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
import orjson
from numpy.typing import NDArray

from regraft.base.equal_text import fold
from regraft.base.records import Record
from regraft.config.datasets import DataSet
from regraft.config.schema import CleanConfig
from regraft.corpus.fingerprints import fingerprint, unpack_fingerprints
from regraft.corpus.loss_weights import ZERO_WEIGHT, add_weights
from regraft.corpus.store import StoredSet, as_line
from regraft.formats.entry import Entry

Mask = NDArray[np.bool_]

EMPTY, TOO_SHORT, TOO_LONG, COPY = "empty side", "too short", "too long", "untranslated copy"


class Pool:
    """Tracks each pair's outcome: "" while it stays in train, the name of another split, or the reason for its drop."""

    def __init__(self, corpora: Iterable[tuple[DataSet, str, Iterable[Entry]]], clean: CleanConfig, file: BinaryIO):
        """Read the `corpora`, each given as (settings, file name, entries), and write every pair's text to `file`."""
        self.codes = {"": 0}
        """The byte that stands for each outcome in `outcomes`."""
        self.spans: list[slice] = []
        """The rows of each corpus."""
        outcomes, lengths, lines = bytearray(), array("I"), array("I")
        sources, targets = bytearray(), bytearray()
        for data, origin, entries in corpora:
            start = len(outcomes)
            tag = f"{data.tag} " if data.tag else ""
            rules = data.cleaning(clean)
            corpus_reason = "" if data.is_trained_on else ZERO_WEIGHT
            for entry in entries:
                line, source, target, skipped = entry[:4]
                record: Record = {"source": tag + source, "target": target, "line": line}
                folded_source, folded_target = fold(source), fold(target)
                sides_match = folded_source == folded_target
                reason = skipped or corpus_reason or _reason_to_drop(rules, source, target, sides_match)
                if not reason and (entry.weight is not None or entry.word_weights is not None):
                    reason = add_weights(record, entry, data, origin)
                file.write(as_line(record))
                outcomes.append(self.code(reason) if reason else 0)
                lines.append(line)
                lengths.extend((0, 0) if skipped else (len(source.encode()), len(target.encode())))
                sources += fingerprint(folded_source)
                targets += fingerprint(folded_target)
            self.spans.append(slice(start, len(outcomes)))
        self.outcomes = np.frombuffer(outcomes, np.uint8)
        self.lines = np.frombuffer(lines, np.uint32)
        self.lengths = np.frombuffer(lengths, np.uint32).reshape(-1, 2)
        """The lengths of both sides in UTF-8 bytes, of which a Chinese character has as many as a short syllable."""
        self.source_fingerprints = unpack_fingerprints(sources)
        self.target_fingerprints = unpack_fingerprints(targets)

    @property
    def kept(self) -> Mask:
        return np.asarray(self.outcomes == 0)

    def code(self, outcome: str) -> int:
        return self.codes.setdefault(outcome, len(self.codes))

    def assign(self, rows: Mask | NDArray[np.int64], outcome: str, span: slice = slice(None)) -> None:
        """Give `outcome` to those `rows` that are still kept. The rows are counted from the start of `span`."""
        outcomes = self.outcomes[span]
        outcomes[rows] = np.where(outcomes[rows] == 0, self.code(outcome), outcomes[rows])

    def count(self, span: slice = slice(None)) -> dict[str, int]:
        """Count the pairs in `span` by their outcome."""
        counts = np.bincount(self.outcomes[span], minlength=len(self.codes))
        return {outcome: int(counts[code]) for outcome, code in self.codes.items() if counts[code]}


def store_pool(
    pool: Pool, pool_file: BinaryIO, parts: Sequence[StoredSet], splits: Sequence[str], out: Path, dropped: BinaryIO
) -> int:
    """Write each pair to the file for its outcome, and return how many in train had their word weights fitted."""
    outcome_by_code = list(pool.codes)
    fitted_count = 0
    pool_file.seek(0)
    with ExitStack() as stack:
        train = stack.enter_context((out / "train.jsonl").open("wb"))
        split_files = {split: stack.enter_context((out / f"{split}.jsonl").open("wb")) for split in splits}
        for part, span in zip(parts, pool.spans, strict=True):
            part.start = train.tell()
            for code, line in zip(pool.outcomes[span].data, islice(pool_file, span.stop - span.start), strict=True):
                outcome = outcome_by_code[code]
                if not outcome:
                    train.write(line)
                    if part.weighted and "fitted" in orjson.loads(line):
                        fitted_count += 1
                elif outcome in split_files:
                    split_files[outcome].write(line)
                else:
                    dropped.write(part.dropped(orjson.loads(line), outcome))
            part.end = train.tell()
    dropped.flush()
    return fitted_count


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
