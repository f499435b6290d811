"""Which pairs make up each epoch, when several corpora are mixed."""

from collections.abc import Sequence

import numpy as np

from regraft.base.errors import InputError
from regraft.batches.batching import Numbers
from regraft.config.schema import MixConfig

MOST_REPEATS = 100_000_000
"""Pairs in an epoch beyond those that the corpora have. An epoch's order is held in memory."""


def draws_per_epoch(cfg: MixConfig, sizes: Sequence[int], weights: Sequence[float]) -> list[int]:
    """The pairs that each corpus gives to an epoch."""
    power = {"concat": 1.0, "weights": 0.0, "temperature": 1 / cfg.temperature}[cfg.mode]
    shares = [weight * size**power if size else 0.0 for size, weight in zip(sizes, weights, strict=True)]
    exhausted_at = [size / share for size, share in zip(sizes, shares, strict=True) if share]
    scale = 1.0 if cfg.mode == "concat" else (min if cfg.epoch_end == "first" else max)(exhausted_at)
    draws = [max(1, round(scale * share)) if share else 0 for share in shares]
    if sum(draws) - sum(sizes) > MOST_REPEATS:
        raise InputError(
            f"This mix makes an epoch of {sum(draws):,} pairs out of {sum(sizes):,}. "
            "Bring the weights nearer to the corpora's sizes, or set mix.epoch_end=first."
        )
    return draws


def epoch_rows(sizes: Sequence[int], draws: Sequence[int], seed: int, epoch: int) -> Numbers:
    """Each corpus goes on where the last epoch left it, so none of its pairs comes twice before all have come once."""
    rows, first_row = [], 0
    for corpus, (size, count) in enumerate(zip(sizes, draws, strict=True), 1):
        start, end = epoch * count, (epoch + 1) * count
        for lap in range(start // size, -(-end // size)) if count else ():
            low, high = max(0, start - lap * size), min(size, end - lap * size)
            dice = np.random.default_rng([seed, lap, corpus]) if high - low < size else None
            rows.append(first_row + (dice.permutation(size)[low:high] if dice else np.arange(size)))
        first_row += size
    return np.concatenate(rows)
