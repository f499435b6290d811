"""Translates sentences of any lengths, in batches of similar length."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from regraft.batches.batching import Integers, bucket_widths, make_batches

if TYPE_CHECKING:  # it imports torch, and an export is decoded without that
    from regraft.inference.search import Search

Ids = list[int]
Beam = list[tuple[Ids, float]]
"""A source's outputs, the best first, each with the mean log-probability of its pieces."""

MAX_TOKENS = {"cpu": 2048, "cuda": 16384}


class Output(NamedTuple):
    row: int
    text: str
    finished: bool
    """This is false if the output reached the length limit."""


def decode(
    search: "Search", tokenizer: Any, sources: Sequence[list[int]], max_tokens: int, shard: slice = slice(None)
) -> Iterator[Output]:
    """Yield the translations, shortest source first.

    `shard` selects whole batches, so a sentence has the same neighbours on any number of ranks.
    """
    batches = batches_by_length(sources, max_tokens, search.settings.num_beams or 1)[shard]
    output_ids = search([[sources[row] for row in rows] for rows in batches])
    for row, ids in zip(chain(*batches), output_ids, strict=True):
        yield Output(int(row), tokenizer.decode(ids, skip_special_tokens=True), tokenizer.eos_token_id in ids)


def batches_by_length(sources: Sequence[Ids], max_tokens: int, beam: int) -> list[Integers]:
    """Return the rows of each batch. A source counts against `max_tokens` once for each beam."""
    if not sources:
        return []
    widths = bucket_widths(np.array([len(ids) for ids in sources]))
    return make_batches(np.arange(len(sources)), widths, max(1, max_tokens // beam))
