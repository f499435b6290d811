"""Keeps dev and test apart from the training pairs, and splits them off where the user gave none."""

import random
from collections.abc import Sequence

import numpy as np

from regraft.base.errors import InputError
from regraft.config.data_schema import SplitConfig
from regraft.corpus.cleaning import OVERLAP
from regraft.corpus.fingerprints import Prints, among
from regraft.corpus.pool import Mask, Pool

BEYOND = "beyond data.train_size"
SHUFFLE = 0x9E3779B97F4A7C15
"""Multiplying by an odd number reorders 64-bit values, and merges none."""


def drop_overlap(pool: Pool, held_out: Prints, turned: Sequence[bool]) -> None:
    """A corpus that is `turned` has another target language, so a held-out source may be its target too."""
    held_out = np.sort(held_out)
    for span, both in zip(pool.spans, turned, strict=True):
        for side in (pool.sources, pool.targets)[: 1 + both]:
            pool.decide(among(side[span], held_out), OVERLAP, span)


def split_off(pool: Pool, cfg: SplitConfig, splits: Sequence[str], eligible: Mask) -> Prints:
    """Send the first pair of some sources to each split, and return those sources.

    The first split chooses first, so that the size of dev does not move test.
    """
    rows = np.flatnonzero(pool.kept & eligible)
    order = pool.sources[rows] * np.uint64((2 * SHUFFLE * cfg.split_seed + 1) % 2**64)
    firsts = rows[np.unique(order, return_index=True)[1]]
    sizes = {split: _count(getattr(cfg, f"{split}_size"), len(firsts)) for split in splits}
    if sum(sizes.values()) >= len(firsts):
        wanted = " and ".join(f"{size:,} for {split}" for split, size in sizes.items())
        raise InputError(
            f"The training pairs have {len(firsts):,} distinct sources to split: too few to take {wanted}. "
            "Lower data.dev_size and data.test_size, or give more pairs."
        )
    taken = 0
    for split, size in sizes.items():
        pool.decide(firsts[taken : taken + size], split)
        taken += size
    return pool.sources[firsts[:taken]]


def keep_sample(pool: Pool, size: float, seed: int) -> None:
    rows = np.flatnonzero(pool.kept)
    if (count := _count(size, len(rows))) < len(rows):
        pool.decide(np.delete(rows, random.Random(seed).sample(range(len(rows)), count)), BEYOND)


def _count(size: float | None, total: int) -> int:
    if size is None:
        return max(1, min(1000, round(0.05 * total)))
    return max(1, round(size * total if size < 1 else size))
