"""Translates sentences of any lengths, in batches of like length."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from regraft.batches.batching import bucket_widths, cut
from regraft.inference.search import Search
from regraft.models.io import Model


class Output(NamedTuple):
    row: int
    text: str
    finished: bool
    """False when the output reached the length limit."""


def decode(
    search: Search, tokenizer: Any, sources: Sequence[list[int]], max_tokens: int, share: slice = slice(None)
) -> Iterator[Output]:
    """Shortest source first. `max_tokens` counts each beam.

    `share` picks among the batches, so a sentence has the same neighbours on any number of ranks.
    """
    if not sources:
        return
    widths, beams = bucket_widths(np.array([len(ids) for ids in sources])), search.settings.num_beams or 1
    batches = [rows.tolist() for rows in cut(np.arange(len(sources)), widths, max(1, max_tokens // beams))[share]]
    for row, ids in zip(chain(*batches), search([[sources[row] for row in rows] for rows in batches]), strict=True):
        yield Output(row, tokenizer.decode(ids, skip_special_tokens=True), tokenizer.eos_token_id in ids)


def aim_at(model: Model, target: list[int]) -> None:
    """Where a model is told its target language, tell it that of `target`. A set may have one of its own."""
    if model.generation_config.forced_bos_token_id is not None:
        model.generation_config.update(forced_bos_token_id=target[0], bad_words_ids=[[target[0], target[0]]])
