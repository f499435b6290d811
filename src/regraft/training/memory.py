"""Finds out at the start how many tokens fit on the device, by trying the largest batches."""

import logging
import resource
from collections.abc import Callable

import numpy as np
import torch

from regraft.base.errors import InputError
from regraft.batches.batching import Integers
from regraft.models.hardware import is_out_of_memory

log = logging.getLogger(__name__)


def try_largest_batches(
    try_batch: Callable[[int, int], None], widths: Integers, tokens: int, max_rows: int | None
) -> None:
    """Try two widths: the longest pairs need the most memory for attention, but shorter ones fill the budget better."""
    for width in dict.fromkeys([int(widths.max()), int(np.median(widths))]):
        try_batch(max(1, min(tokens // width, max_rows or len(widths))), width)


def tokens_that_fit(try_batch: Callable[[int, int], None], widths: Integers, tokens: int, max_rows: int | None) -> int:
    """Halve `tokens` until `try_batch(rows, width)` does not run out of memory, and return the result."""
    longest = int(widths.max())

    def fits(budget: int) -> bool:
        try:
            try_largest_batches(try_batch, widths, budget, max_rows)
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            return False
        return True

    while not fits(tokens):
        torch.cuda.empty_cache()
        if tokens <= longest:
            raise InputError(
                f"One pair of {longest} pieces does not fit into the device's memory. Lower tokenize.max_length, "
                "set train.gradient_checkpointing=true, choose a smaller parent or vocab.size, "
                "or set train.shard=true on several GPUs."
            )
        tokens = max(longest, tokens // 2)
    return tokens


def peak_bytes(device: torch.device) -> int:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
