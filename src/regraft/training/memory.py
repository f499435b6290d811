"""Finds out at the start how many tokens fit on the device, by trying the largest batches."""

import resource
from collections.abc import Callable

import numpy as np
import torch

from regraft.base.errors import InputError
from regraft.batches.batching import Integers
from regraft.models.hardware import is_out_of_memory


def fits(try_batch: Callable[[int, int], None], widths: Integers, tokens: int, max_rows: int | None) -> bool:
    """Tell whether `try_batch(rows, width)` has the memory for batches of this many tokens."""
    try:
        # The longest pairs need the most memory for attention, but shorter ones fill the budget better.
        for width in dict.fromkeys([int(widths.max()), int(np.median(widths))]):
            try_batch(max(1, min(tokens // width, max_rows or len(widths))), width)
    except (RuntimeError, MemoryError) as error:
        if not is_out_of_memory(error):
            raise
        return False
    return True


def tokens_that_fit(try_batch: Callable[[int, int], None], widths: Integers, tokens: int, max_rows: int | None) -> int:
    """Halve `tokens` until batches of that many fit, and return the result."""
    longest = int(widths.max())
    while not fits(try_batch, widths, tokens, max_rows):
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
