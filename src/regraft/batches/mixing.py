"""Decides which pairs make up each epoch when several corpora are mixed."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from regraft.base.errors import InputError
from regraft.batches.batching import Integers
from regraft.config.schema import MixConfig

MAX_REPEATS = 100_000_000
"""An epoch may have this many pairs more than the corpora together. Its order is held in memory."""


def draws_per_epoch(cfg: MixConfig, sizes: Sequence[int], weights: Sequence[float]) -> list[int]:
    """Return how many pairs each corpus contributes to an epoch."""
    power = {"concat": 1.0, "weights": 0.0, "temperature": 1 / cfg.temperature}[cfg.mode]
    shares = [weight * size**power if size else 0.0 for size, weight in zip(sizes, weights, strict=True)]
    scale = 1.0
    if cfg.mode != "concat":
        exhausted_at = [size / share for size, share in zip(sizes, shares, strict=True) if share]
        scale = min(exhausted_at) if cfg.epoch_end == "first" else max(exhausted_at)
    draws = [max(1, round(scale * share)) if share else 0 for share in shares]
    if sum(draws) - sum(sizes) > MAX_REPEATS:
        raise InputError(
            f"This mix makes an epoch of {sum(draws):,} pairs out of {sum(sizes):,}. "
            "Bring the weights nearer to the corpora's sizes, or set mix.epoch_end=first."
        )
    return draws


def filled_to_share(
    share: float, is_added: NDArray[np.bool_], draws: Sequence[int], sizes: Sequence[int], widths: Integers
) -> list[int]:
    """Add draws from some corpora until they have this share of an epoch's tokens, or each of their pairs once."""
    tokens = np.array([part.sum() for part in np.split(widths, np.cumsum(sizes)[:-1])])
    drawn_tokens = np.sum(tokens * np.array(draws) / np.maximum(sizes, 1))
    passes = min(1.0, share / (1 - share) * drawn_tokens / tokens[is_added].sum())
    return [int(count) for count in np.where(is_added, np.ceil(passes * np.array(sizes)), draws)]


def epoch_rows(sizes: Sequence[int], draws: Sequence[int], seed: int, epoch: int) -> Integers:
    """Return an epoch's rows. Each corpus continues where the last epoch left it, so no pair is repeated early."""
    rows, first_row = [], 0
    for corpus, (size, count) in enumerate(zip(sizes, draws, strict=True), 1):
        if count:
            rows += [first_row + drawn for drawn in _draw(size, epoch * count, (epoch + 1) * count, seed, corpus)]
        first_row += size
    return np.concatenate(rows)


def _draw(size: int, start: int, end: int, seed: int, corpus: int) -> Iterator[Integers]:
    """Yield the rows from `start` to `end` of an endless series of shuffled passes over one corpus."""
    for lap in range(start // size, (end - 1) // size + 1):
        low, high = max(0, start - lap * size), min(size, end - lap * size)
        if high - low == size:  # the epoch is shuffled later, so a whole pass needs no order
            yield np.arange(size)
        else:
            yield np.random.default_rng([seed, lap, corpus]).permutation(size)[low:high]
