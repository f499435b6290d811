"""Drops the pairs of a corpus that are clearly no translations, or are in another language."""

import logging
from collections.abc import Iterable

import numpy as np

from regraft.base.spacing import evenly_spaced
from regraft.corpus.pool import OpenSet, Pool
from regraft.parallel.noise import judge
from regraft.parallel.stems import Integers

UNRELATED, FOREIGN = "no translation", "wrong language"
FEWEST_PAIRS = 500
"""Fewer pairs show too little of their languages to be judged by."""
BLOCK_PAIRS, BLOCK_BYTES = 30_000, 8_000_000
"""A corpus is judged in blocks of at most about this size, each by itself."""
TRIED_BLOCKS, CLEAN_SHARE = 3, 0.005
"""If each of so many blocks has less noise than this, the others are not judged."""

log = logging.getLogger(__name__)


def drop_noise(pool: Pool, corpus: OpenSet) -> None:
    rows = np.flatnonzero(corpus.pairs.kept & corpus.pairs.lengths.all(axis=1))
    if len(rows) < FEWEST_PAIRS:
        return
    count = max(len(rows) // BLOCK_PAIRS, int(corpus.pairs.lengths[rows].sum()) // BLOCK_BYTES) + 1
    blocks = np.array_split(rows, min(count, len(rows) // FEWEST_PAIRS))
    tried = evenly_spaced(len(blocks), TRIED_BLOCKS)
    others = [block for index, block in enumerate(blocks) if index not in tried]
    if _drop_in_blocks(pool, corpus, [blocks[index] for index in tried]) >= CLEAN_SHARE and others:
        log.info("%s has noise, so all of its pairs are judged", corpus.part.origin)
        _drop_in_blocks(pool, corpus, others)


def _drop_in_blocks(pool: Pool, corpus: OpenSet, blocks: Iterable[Integers]) -> float:
    """Return the highest share of noise in a block."""
    shares = []
    with pool.reader(corpus) as read:
        for rows in blocks:
            found = judge(*zip(*read(rows), strict=True))
            corpus.pairs.assign(rows[found.is_foreign], FOREIGN)
            corpus.pairs.assign(rows[found.is_unrelated], UNRELATED)
            shares.append(float(np.mean(found.is_foreign | found.is_unrelated)))
    return max(shares)
