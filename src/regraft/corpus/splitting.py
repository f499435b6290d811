"""Keeps dev and test apart from the training pairs, and splits them off where the user gave none."""

from collections.abc import Sequence

import numpy as np

from regraft.base.errors import InputError
from regraft.config.data_schema import SplitConfig
from regraft.corpus.cleaning import OVERLAP
from regraft.corpus.fingerprints import SHUFFLE, Fingerprints, is_among
from regraft.corpus.pool import Mask, Pool

BEYOND_TRAIN_SIZE = "beyond data.train_size"


def drop_overlap(pool: Pool, held_out: Fingerprints, has_other_target_language: Sequence[bool]) -> None:
    """Drop the pairs whose source is `held_out`. In a corpus with another target language, the target counts too."""
    held_out = np.sort(held_out)
    for span, check_targets in zip(pool.spans, has_other_target_language, strict=True):
        pool.assign(is_among(pool.source_fingerprints[span], held_out), OVERLAP, span)
        if check_targets:
            pool.assign(is_among(pool.target_fingerprints[span], held_out), OVERLAP, span)


def split_off(pool: Pool, cfg: SplitConfig, splits: Sequence[str], eligible: Mask) -> Fingerprints:
    """Send the first pair of some sources to each split, and return those sources.

    The first split chooses first, so that the size of dev does not move test.
    """
    rows = np.flatnonzero(pool.kept & eligible)
    shuffled = _shuffled(pool.source_fingerprints[rows], cfg.split_seed)
    first_rows = rows[np.unique(shuffled, return_index=True)[1]]
    sizes = {split: _size_in_pairs(getattr(cfg, f"{split}_size"), len(first_rows)) for split in splits}
    if sum(sizes.values()) >= len(first_rows):
        wanted = " and ".join(f"{size:,} for {split}" for split, size in sizes.items())
        raise InputError(
            f"The training pairs have {len(first_rows):,} distinct sources to split: too few to take {wanted}. "
            "Lower data.dev_size and data.test_size, or give more pairs."
        )
    taken = 0
    for split, size in sizes.items():
        pool.assign(first_rows[taken : taken + size], split)
        taken += size
    return pool.source_fingerprints[first_rows[:taken]]


def keep_sample(pool: Pool, size: float, seed: int, span: slice = slice(None)) -> None:
    """Drop all but a random sample of the training pairs in `span`. A larger sample holds every smaller one."""
    rows = np.flatnonzero(pool.kept[span])
    pairs = pool.source_fingerprints[span][rows] + pool.target_fingerprints[span][rows] * np.uint64(SHUFFLE)
    order = np.argsort(_shuffled(pairs, seed), kind="stable")
    pool.assign(rows[order[_size_in_pairs(size, len(rows)) :]], BEYOND_TRAIN_SIZE, span)


def _shuffled(fingerprints: Fingerprints, seed: int) -> Fingerprints:
    """Return values that sort in another order for each seed."""
    return fingerprints * np.uint64((2 * SHUFFLE * seed + 1) % 2**64)


def _size_in_pairs(size: float | None, total: int) -> int:
    """Turn a size into a count. One below 1 is a share of `total`, and None is 5% but at most 1,000."""
    if size is None:
        return max(1, min(1000, round(0.05 * total)))
    return max(1, round(size * total if size < 1 else size))
