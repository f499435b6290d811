"""The cleaning that needs a view of the whole corpus, and the checks on what it has done."""

import logging
from collections.abc import Mapping
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from regraft.base.errors import InputError, reasons
from regraft.corpus.loss_weights import WEIGHTS_DO_NOT_FIT
from regraft.corpus.misalignment import find_shifts
from regraft.corpus.pool import COPY, EMPTY, TOO_LONG, TOO_SHORT, Pool

DUPLICATE, RATIO, OVERLAP = "duplicate", "length ratio", "source in dev or test"
REMEDIES = {
    EMPTY: "Check the files and their columns.",
    TOO_SHORT: "Lower clean.min_length.",
    TOO_LONG: "Raise clean.max_length.",
    COPY: "Check that the sides differ, or set clean.copies=false.",
    RATIO: "Check that the sides are aligned, or raise clean.max_ratio.",
    DUPLICATE: "Set clean.duplicates=false to keep them.",
    OVERLAP: "Give separate sets, or set data.keep_overlap=true.",
    WEIGHTS_DO_NOT_FIT: "Give a weight for each word between spaces.",
    "bad row": "Check the format and the delimiter.",
}
"""These reasons for a drop are a sign of bad data. With any other, the user or the file asked for the drop."""
LENGTH_SLACK = 10
"""This many bytes are added to both lengths, because the ratio of two short texts says little."""
MAX_SHIFT_WARNINGS = 5

log = logging.getLogger(__name__)


def drop_by_length_ratio(pool: Pool, max_ratio: float) -> None:
    """Drop the pairs in which one side is far longer than the other.

    The ratio is held against each corpus's median, so that no script or language is judged by another's lengths.
    """
    for span in pool.spans:
        source, target = pool.lengths[span].T
        judged = pool.kept[span] & (source > 0) & (target > 0)
        if judged.any():
            # The median ratio is divided evenly between the sides, before the slack is added to each.
            scale = np.median(np.divide(target[judged], source[judged], dtype=np.float32)) ** 0.5
            scaled_source = source.astype(np.float32) * scale + LENGTH_SLACK
            scaled_target = target.astype(np.float32) / scale + LENGTH_SLACK
            ratio = scaled_target / scaled_source
            pool.assign(judged & ((ratio > max_ratio) | (ratio * max_ratio < 1)), RATIO, span)


def drop_duplicates(pool: Pool) -> None:
    """Drop each pair that has come before."""
    rows = np.flatnonzero(pool.kept)
    rows = rows[np.argsort(pool.pair_fingerprints[rows], kind="stable")]
    ascending = pool.pair_fingerprints[rows]
    pool.assign(rows[1:][ascending[1:] == ascending[:-1]], DUPLICATE)


def warn_of_shifts(origin: str, lines: NDArray[np.uint32], lengths: NDArray[np.uint32]) -> None:
    """Warn of the places where a file's sources and targets seem to be out of step."""
    present = lengths.any(axis=1)
    lines, lengths = lines[present], lengths[present]
    for row, offset in islice(find_shifts(*lengths.T), MAX_SHIFT_WARNINGS):
        evidence = "the lengths of the two sides stop correlating"
        if offset:
            evidence += f", and fit when each target is taken from {abs(offset)} {'later' if offset > 0 else 'earlier'}"
        log.warning("%s looks shifted from about line %d: %s. Check the pairs there.", origin, lines[row], evidence)


def check_dropped_share(name: str, kept: int, dropped: Mapping[str, int], limit: float, fatal: bool) -> None:
    """Raise an InputError if more than the share `limit` of the pairs was unfit. Unless `fatal`, only warn."""
    unfit = {reason: count for reason, count in dropped.items() if reason in REMEDIES}
    lost = sum(unfit.values())
    if lost > limit * (lost + kept) or (unfit and not kept):
        remedy = REMEDIES[max(unfit, key=lambda reason: unfit[reason])]
        message = f"{name}: {lost:,} of {lost + kept:,} pairs are unfit{reasons(unfit)}. {remedy}"
        if fatal:
            raise InputError(f"{message} To go on with the rest, raise clean.max_dropped." if kept else message)
        log.warning("%s", message)
