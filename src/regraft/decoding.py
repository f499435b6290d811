"""Beam search over sentences of any lengths, in batches of like length."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.nn.utils.rnn import pad_sequence

from regraft.batching import bucket_widths, cut
from regraft.models import Model


class Output(NamedTuple):
    row: int
    text: str
    finished: bool
    """False when the output reached the length limit."""


def decode(
    model: Model, tokenizer: Any, sources: Sequence[list[int]], max_tokens: int, share: slice = slice(None)
) -> Iterator[Output]:
    """By the model's generation config, shortest source first. `max_tokens` counts each beam.

    `share` picks among the batches, so a sentence has the same neighbours on any number of ranks.
    """
    if not sources:
        return
    widths, beams = bucket_widths(np.array([len(ids) for ids in sources])), model.generation_config.num_beams or 1
    pad = tokenizer.pad_token_id
    for rows in cut(np.arange(len(sources)), widths, max(1, max_tokens // beams))[share]:
        ids = pad_sequence([torch.tensor(sources[row]) for row in rows], True, pad).to(model.device)
        generated = model.generate(input_ids=ids, attention_mask=(ids != pad).long())
        # The first token is the start, which in some families is the end token too.
        finished = (generated[:, 1:] == tokenizer.eos_token_id).any(dim=1).tolist()
        yield from map(Output, rows.tolist(), tokenizer.batch_decode(generated, skip_special_tokens=True), finished)


def one_line(text: str) -> str:
    return " ".join(text.splitlines())
