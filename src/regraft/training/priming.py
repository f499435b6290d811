"""Lets a grafted decoder-only model start with the frequencies that its pieces have in the targets.

Its output layer has no bias. But its last states share one large direction, and a step along that acts as one.
"""

import numpy as np
import torch

from regraft.base.spacing import evenly_spaced
from regraft.batches.token_store import TokenizedPairs
from regraft.models.io import IGNORED_LABEL, Model, logits_for, padded, padded_sources

SAMPLED_PAIRS, PAIRS_AT_ONCE = 64, 4
COUNTED_PIECES = 10_000_000
UNSEEN_COUNT, RIDGE = 0.1, 0.004


@torch.no_grad()
def prime_output_layer(model: Model, pairs: TokenizedPairs) -> None:
    """Shift each row, so that the model's mean prediction on some `pairs` comes near its piece's share of them all.

    The model is still whole and on the CPU, so every rank and every device starts alike.
    """
    head, rows = model.get_output_embeddings(), evenly_spaced(len(pairs.widths), SAMPLED_PAIRS)
    states, predicted = list[torch.Tensor](), head.weight.new_zeros(len(head.weight))
    model.eval()
    with head.register_forward_pre_hook(lambda _, inputs: states.append(inputs[0])):
        for first in range(0, len(rows), PAIRS_AT_ONCE):
            batch = rows[first : first + PAIRS_AT_ONCE]
            labels = padded([pairs.target[row] for row in batch], IGNORED_LABEL)
            logits = logits_for(model, padded_sources(model, [pairs.source[row] for row in batch]), labels)
            predicted += logits[labels != IGNORED_LABEL].softmax(dim=1).sum(dim=0)
            states[-1] = states[-1][labels != IGNORED_LABEL]

    counts = sum(
        np.bincount(ids[:: len(ids) // COUNTED_PIECES + 1], minlength=len(predicted)) for ids in pairs.target.ids
    )
    bias = predicted.new_tensor(counts + UNSEEN_COUNT).log() - predicted.clamp(min=1e-12).log()
    head.weight += torch.outer(bias - bias.mean(), _steady_direction(torch.cat(states)))


def _steady_direction(states: torch.Tensor) -> torch.Tensor:
    """Return a short vector whose product with each state is about 1, by ridge regression."""
    mean, moments = states.mean(dim=0), states.T @ states / len(states)
    moments.diagonal().add_(RIDGE * moments.trace())
    direction: torch.Tensor = torch.linalg.solve(moments, mean)
    return direction / (direction @ mean)
