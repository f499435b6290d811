"""Translates sentences of any lengths, in batches of similar length."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from regraft.batches.batching import bucket_widths, make_batches
from regraft.inference.search import Search


class Output(NamedTuple):
    row: int
    text: str
    finished: bool
    """This is false if the output reached the length limit."""


def decode(
    search: Search, tokenizer: Any, sources: Sequence[list[int]], max_tokens: int, shard: slice = slice(None)
) -> Iterator[Output]:
    """Yield the translations, shortest source first. A source counts against `max_tokens` once for each beam.

    `shard` selects whole batches, so a sentence has the same neighbours on any number of ranks.
    """
    if not sources:
        return
    widths, beams = bucket_widths(np.array([len(ids) for ids in sources])), search.settings.num_beams or 1
    batches = make_batches(np.arange(len(sources)), widths, max(1, max_tokens // beams))[shard]
    output_ids = search([[sources[row] for row in rows] for rows in batches])
    for row, ids in zip(chain(*batches), output_ids, strict=True):
        yield Output(int(row), tokenizer.decode(ids, skip_special_tokens=True), tokenizer.eos_token_id in ids)
