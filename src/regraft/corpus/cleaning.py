"""The cleaning that needs a view of the whole corpus, and the checks on what it has done."""

import logging
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from regraft.base.errors import InputError, reasons
from regraft.config.schema import CleanConfig
from regraft.corpus.edits import how_to_skip
from regraft.corpus.fillers import FILLER
from regraft.corpus.fingerprints import SHUFFLE, fingerprint
from regraft.corpus.loss_weights import WEIGHTS_DO_NOT_FIT
from regraft.corpus.misalignment import Shift, find_shifts
from regraft.corpus.noise import FOREIGN, UNRELATED
from regraft.corpus.pool import COPY, EMPTY, TOO_LONG, TOO_SHORT, Mask, OpenSet, Pairs, Pool

DUPLICATE, RATIO, OVERLAP, SHIFTED = "duplicate", "length ratio", "source in dev or test", "out of step"
REMEDIES = {
    EMPTY: "Check the files and their columns.",
    FILLER: "Check the files, or set data.skip_checks=[filler].",
    SHIFTED: "Check that the sides belong together, or set data.skip_checks=[shift].",
    TOO_SHORT: "Lower clean.min_length.",
    TOO_LONG: "Raise clean.max_length.",
    COPY: "Check that the sides differ, or set clean.copies=false.",
    RATIO: "Check that the sides are aligned, or raise clean.max_ratio.",
    UNRELATED: "Check that the sides belong together, or set clean.noise=false.",
    FOREIGN: "Check the languages of both sides, or set clean.noise=false.",
    DUPLICATE: "Set clean.duplicates=false to keep them.",
    OVERLAP: "Give separate sets, or set data.keep_overlap=true.",
    WEIGHTS_DO_NOT_FIT: "Give a weight for each word between spaces.",
    "bad row": "Check the format and the delimiter.",
}
"""These reasons for a drop are a sign of bad data. With any other, the user or the file asked for the drop."""
LENGTH_SLACK = 10
"""This many bytes are added to both lengths, because the ratio of two short texts says little."""
MAX_NAMED_SHIFTS = 5
MAX_PAIRS_ON_A_LINE = 100
"""The segments of one unit may share a line. Far more than that is a file without line breaks."""

log = logging.getLogger(__name__)


def drop_by_ratio_and_duplicates(pool: Pool, clean: CleanConfig) -> None:
    """Apply the rules that look beyond one pair, as each corpus has them set."""
    for each in pool.sets:
        if max_ratio := each.data.cleaning(clean).max_ratio:
            _drop_by_length_ratio(each.pairs, max_ratio)
    is_deduplicated = pool.per_pair(each.data.cleaning(clean).duplicates for each in pool.sets)
    if is_deduplicated.any():
        pool.assign(is_deduplicated & _find_duplicates(pool), DUPLICATE)


def _drop_by_length_ratio(pairs: Pairs, max_ratio: float) -> None:
    """Drop the pairs of one corpus in which one side is far longer than the other.

    The ratio is held against the corpus's median, so that no script or language is judged by another's lengths.
    """
    source, target = pairs.lengths.T
    judged = pairs.kept & (source > 0) & (target > 0)
    if judged.any():
        # The median ratio is divided evenly between the sides, before the slack is added to each.
        scale = np.median(np.divide(target[judged], source[judged], dtype=np.float32)) ** 0.5
        scaled_source = source.astype(np.float32) * scale + LENGTH_SLACK
        scaled_target = target.astype(np.float32) / scale + LENGTH_SLACK
        ratio = scaled_target / scaled_source
        pairs.assign(judged & ((ratio > max_ratio) | (ratio * max_ratio < 1)), RATIO)


def _find_duplicates(pool: Pool) -> Mask:
    """Mark each kept pair whose sides both equal those of an earlier one with the same languages and tag."""
    pairs = pool.source_fingerprints * np.uint64(SHUFFLE) + pool.target_fingerprints
    pairs += pool.per_pair((fingerprint(f"{each.part.languages} {each.part.tag}") for each in pool.sets), np.uint64)
    rows = np.flatnonzero(pool.kept)
    pairs = pairs[rows]
    rows = rows[np.argsort(pairs, kind="stable")]
    pairs.sort()
    is_duplicate = np.zeros(len(pool.outcomes), bool)
    is_duplicate[rows[1:][pairs[1:] == pairs[:-1]]] = True
    return is_duplicate


def drop_shifted(corpus: OpenSet) -> None:
    """Drop the stretches of one corpus in which sources and targets are out of step, and say where they are."""
    if shifts := _shifts(corpus.pairs.lengths):
        for start, stop, _ in shifts:
            corpus.pairs.assign(slice(start, stop), SHIFTED)
        places = _describe(corpus.part.origin, shifts, corpus.pairs.lines)
        log.info("%s. These pairs are dropped; regraft align --sentences can pair them anew.", places)


def refuse_shifted(given: OpenSet) -> None:
    """Refuse a dev or test set whose sides are out of step. Which of its pairs to give up is the user's choice."""
    data, lines, lengths = given.data, given.pairs.lines[given.pairs.kept], given.pairs.lengths[given.pairs.kept]
    if not (shifts := _shifts(lengths)):
        return
    if sum(stop - start for start, stop, _ in shifts) == len(lines):
        remedy = "That is all of its pairs. Check that the sides belong together."
    elif np.unique(lines, return_counts=True)[1].max() > MAX_PAIRS_ON_A_LINE:
        remedy = "Many pairs share a line. Save the file with line breaks between them, to learn which to drop."
    else:
        stretches = [*(data.drop_lines or ()), *(f"{lines[start]}-{lines[stop - 1]}" for start, stop, _ in shifts)]
        remedy = f"Mend the pairs there, or drop them with '{data.key}.drop_lines=[{','.join(stretches)}]'."
    raise InputError(f"{_describe(given.part.origin, shifts, lines)}. {remedy} {how_to_skip(data, 'shift')}")


def _shifts(lengths: NDArray[np.uint32]) -> list[Shift]:
    """Find the shifts among the pairs that have both sides. An empty side's length says nothing about its place."""
    rows = np.flatnonzero(lengths.all(axis=1))
    return [Shift(rows[start], rows[stop - 1] + 1, offset) for start, stop, offset in find_shifts(*lengths[rows].T)]


def _describe(origin: str, shifts: Sequence[Shift], lines: NDArray[np.uint32]) -> str:
    places = [
        f"from about line {lines[start]} to {lines[stop - 1]}: {_evidence(offset)}"
        for start, stop, offset in shifts[:MAX_NAMED_SHIFTS]
    ]
    if len(shifts) > MAX_NAMED_SHIFTS:
        places.append(f"in {len(shifts) - MAX_NAMED_SHIFTS} more places")
    return f"{origin} looks shifted {'; and '.join(places)}"


def _evidence(offset: int | None) -> str:
    evidence = "the lengths of the two sides stop correlating"
    if offset:
        evidence += f", and fit when each target is taken from {abs(offset)} {'later' if offset > 0 else 'earlier'}"
    return evidence


def check_dropped_shares(pool: Pool, limit: float) -> None:
    """Stop if more than the share `limit` of all the pairs is unfit, and warn of each corpus of which more is."""
    first, *others = pool.sets
    section = f"{first.data.key}.clean" if first.data.clean and not others else "clean"
    if problem := _too_many_unfit(pool, limit, section):
        remedy = " To go on with the rest, raise clean.max_dropped." if pool.kept.any() else ""
        raise InputError(f"{'All corpora' if others else first.part.origin}: {problem}{remedy}")
    for each in pool.sets:
        if problem := _too_many_unfit(each.pairs, limit, f"{each.data.key}.clean"):
            log.warning("%s: %s", each.part.origin, problem)


def _too_many_unfit(pairs: Pairs, limit: float, section: str) -> str | None:
    """Describe the unfit pairs if they are too many. The remedy names a key of the config's `section`."""
    unfit = {reason: count for reason, count in pairs.count().items() if reason in REMEDIES}
    lost, kept = sum(unfit.values()), pairs.kept.sum()
    if lost > limit * (lost + kept) or (unfit and not kept):
        remedy = REMEDIES[max(unfit, key=lambda reason: unfit[reason])].replace("clean.", f"{section}.")
        return f"{lost:,} of {lost + kept:,} pairs are unfit{reasons(unfit)}. {remedy}"
    return None
