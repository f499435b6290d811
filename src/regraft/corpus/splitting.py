"""Keeps dev and test apart from the training pairs, and splits them off where the user gave none."""

from collections.abc import Collection, Sequence

import numpy as np

from regraft.base.errors import InputError
from regraft.base.languages import reads
from regraft.config.data_schema import SplitConfig
from regraft.corpus.cleaning import OVERLAP
from regraft.corpus.fingerprints import SHUFFLE, Fingerprints, is_among
from regraft.corpus.pool import Mask, Pairs, Pool

BEYOND_TRAIN_SIZE = "beyond data.train_size"


def drop_overlap(pool: Pool, held_out: Fingerprints, languages: Collection[str]) -> None:
    """Drop the pairs whose source is `held_out`, or whose target is, where that is in one of their `languages`."""
    held_out = np.sort(held_out)
    for each in pool.sets:
        each.pairs.assign(is_among(each.pairs.source_fingerprints, held_out), OVERLAP)
        if any(reads(language, str(each.data.target_lang)) for language in languages):
            each.pairs.assign(is_among(each.pairs.target_fingerprints, held_out), OVERLAP)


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


def keep_sample(pairs: Pairs, size: float | None, seed: int) -> None:
    """Drop all but a random sample of the pairs, if it has a `size`. A larger sample holds every smaller one."""
    if size:
        rows = np.flatnonzero(pairs.kept)
        fingerprints = pairs.source_fingerprints[rows] + pairs.target_fingerprints[rows] * np.uint64(SHUFFLE)
        order = np.argsort(_shuffled(fingerprints, seed), kind="stable")
        pairs.assign(rows[order[_size_in_pairs(size, len(rows)) :]], BEYOND_TRAIN_SIZE)


def _shuffled(fingerprints: Fingerprints, seed: int) -> Fingerprints:
    """Return values that sort in another order for each seed."""
    return fingerprints * np.uint64((2 * SHUFFLE * seed + 1) % 2**64)


def _size_in_pairs(size: float | None, total: int) -> int:
    """Turn a size into a count. One below 1 is a share of `total`, and None is 5% but at most 1,000."""
    if size is None:
        return max(1, min(1000, round(0.05 * total)))
    return max(1, round(size * total if size < 1 else size))
