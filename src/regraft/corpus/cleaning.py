"""The cleaning that needs a view of the whole corpus, and the checks on what it has done."""

import logging
from collections.abc import Mapping
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from regraft.base.errors import InputError, reasons
from regraft.corpus.loss_weights import MISFIT
from regraft.corpus.misalignment import find_shifts
from regraft.corpus.pool import COPY, EMPTY, LONG, SHORT, Pool

DUPLICATE, RATIO, OVERLAP = "duplicate", "length ratio", "source in dev or test"
REMEDIES = {
    EMPTY: "Check the files and their columns.",
    SHORT: "Lower clean.min_length.",
    LONG: "Raise clean.max_length.",
    COPY: "Check that the sides differ, or set clean.copies=false.",
    RATIO: "Check that the sides are aligned, or raise clean.max_ratio.",
    DUPLICATE: "Set clean.duplicates=false to keep them.",
    OVERLAP: "Give separate sets, or set data.keep_overlap=true.",
    MISFIT: "Give a weight for each word between spaces.",
    "bad row": "Check the format and the delimiter.",
}
"""The reasons that are a sign of bad data. With the others, the user or the file asked for the drop."""
SLACK = 10
"""Bytes added to both lengths, because the ratio of two short texts says little."""
MOST_WARNINGS = 5

log = logging.getLogger(__name__)


def drop_lopsided(pool: Pool, max_ratio: float) -> None:
    """Against each corpus's own median, so that no script and no language is held to another's lengths."""
    for span in pool.spans:
        source, target = pool.lengths[span].T
        if (judged := pool.kept[span] & (source > 0) & (target > 0)).any():
            usual = np.median(np.divide(target[judged], source[judged], dtype=np.float32)) ** 0.5
            ratio = (target.astype(np.float32) / usual + SLACK) / (source.astype(np.float32) * usual + SLACK)
            pool.decide(judged & ((ratio > max_ratio) | (ratio * max_ratio < 1)), RATIO, span)


def drop_duplicates(pool: Pool) -> None:
    """The first of each stays."""
    rows = np.flatnonzero(pool.kept)
    rows = rows[np.argsort(pool.wholes[rows], kind="stable")]
    ascending = pool.wholes[rows]
    pool.decide(rows[1:][ascending[1:] == ascending[:-1]], DUPLICATE)


def warn_of_shifts(origin: str, lines: NDArray[np.uint32], lengths: NDArray[np.uint32]) -> None:
    present = lengths.any(axis=1)
    lines, lengths = lines[present], lengths[present]
    for row, by in islice(find_shifts(*lengths.T), MOST_WARNINGS):
        sign = "the lengths of the two sides stop correlating"
        if by:
            sign += f", and fit when each target is taken from {abs(by)} {'later' if by > 0 else 'earlier'}"
        log.warning("%s looks shifted from about line %d: %s. Check the pairs there.", origin, lines[row], sign)


def check_losses(name: str, kept: int, dropped: Mapping[str, int], limit: float, fatal: bool) -> None:
    """Stop, or only warn, when more than the share `limit` was unfit."""
    unfit = {reason: count for reason, count in dropped.items() if reason in REMEDIES}
    if (lost := sum(unfit.values())) > limit * (lost + kept) or (unfit and not kept):
        remedy = REMEDIES[max(unfit, key=unfit.__getitem__)]
        message = f"{name}: {lost:,} of {lost + kept:,} pairs are unfit{reasons(unfit)}. {remedy}"
        if fatal:
            raise InputError(message + " To go on with the rest, raise clean.max_dropped." * bool(kept))
        log.warning("%s", message)
