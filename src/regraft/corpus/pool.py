"""All training pairs as they were read. Their text waits in a file, and only a few numbers for each stay in memory."""

from array import array
from collections.abc import Iterable
from typing import BinaryIO

import numpy as np
from numpy.typing import NDArray

from regraft.base.records import Record
from regraft.config.datasets import DataSet
from regraft.config.schema import CleanConfig
from regraft.corpus.fingerprints import as_prints, fingerprint, fold
from regraft.corpus.loss_weights import ZERO, add_weights
from regraft.corpus.store import as_line
from regraft.formats.entry import Entry

Mask = NDArray[np.bool_]

EMPTY, SHORT, LONG, COPY = "empty side", "too short", "too long", "untranslated copy"


class Pool:
    """Each pair has a fate: to stay in train, to go to another split, or a reason to be dropped."""

    def __init__(self, corpora: Iterable[tuple[DataSet, str, Iterable[Entry]]], clean: CleanConfig, file: BinaryIO):
        """`corpora` come with the names of their files."""
        self.codes = {"": 0}
        self.spans: list[slice] = []
        """The rows of each corpus."""
        fates, lengths, lines = bytearray(), array("I"), array("I")
        sources, targets, wholes = bytearray(), bytearray(), bytearray()
        for data, origin, entries in corpora:
            start, tag, languages = len(fates), f"{data.tag} " if data.tag else "", " ".join(data.languages)
            silenced = "" if data.is_trained_on else ZERO
            for entry in entries:
                line, source, target, skipped = entry[:4]
                record: Record = {"source": tag + source, "target": target, "line": line}
                folded_source, folded_target = fold(source), fold(target)
                reason = skipped or silenced or _fault(clean, source, target, folded_source == folded_target)
                if not reason and (entry.weight is not None or entry.word_weights is not None):
                    reason = add_weights(record, entry, data, origin)
                file.write(as_line(record))
                fates.append(self.code(reason) if reason else 0)
                lines.append(line)
                lengths.extend((0, 0) if skipped else (len(source.encode()), len(target.encode())))
                sources += fingerprint(folded_source)
                targets += fingerprint(folded_target)
                wholes += fingerprint(f"{languages} {tag}{source}\0{target}")
            self.spans.append(slice(start, len(fates)))
        self.fates = np.frombuffer(fates, np.uint8)
        self.lines = np.frombuffer(lines, np.uint32)
        self.lengths = np.frombuffer(lengths, np.uint32).reshape(-1, 2)
        """In UTF-8 bytes, of which a Chinese character has as many as a short syllable."""
        self.sources, self.targets, self.wholes = map(as_prints, (sources, targets, wholes))

    @property
    def kept(self) -> Mask:
        return np.asarray(self.fates == 0)

    def code(self, fate: str) -> int:
        return self.codes.setdefault(fate, len(self.codes))

    def decide(self, rows: Mask | NDArray[np.int64], fate: str, span: slice = slice(None)) -> None:
        """For those of the `rows` within `span` that are still kept."""
        fates = self.fates[span]
        fates[rows] = np.where(fates[rows] == 0, self.code(fate), fates[rows])

    def count(self, span: slice = slice(None)) -> dict[str, int]:
        counts = np.bincount(self.fates[span], minlength=len(self.codes))
        return {fate: int(counts[code]) for fate, code in self.codes.items() if counts[code]}


def _fault(clean: CleanConfig, source: str, target: str, same: bool) -> str:
    if not source or not target:
        if clean.empty:
            return EMPTY
    elif clean.min_length and min(len(source), len(target)) < clean.min_length:
        return SHORT
    if clean.max_length and (len(source) > clean.max_length or len(target) > clean.max_length):
        return LONG
    return COPY if same and clean.copies and any(map(str.isalpha, source)) else ""
