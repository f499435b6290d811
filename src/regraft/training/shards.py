"""Reads a tensor alike whether it is divided among the ranks or not."""

import math

from torch import Tensor
from torch.distributed.tensor import DTensor


def whole(tensor: Tensor) -> Tensor:
    """Return all of a tensor. If it is sharded, every rank must call this."""
    return tensor.full_tensor() if isinstance(tensor, DTensor) else tensor


def local(tensor: Tensor) -> Tensor:
    """Return the rows that this rank holds, which share the tensor's memory."""
    return tensor.to_local() if isinstance(tensor, DTensor) else tensor


def local_rows(tensor: Tensor) -> range:
    """Return which rows of the whole tensor this rank holds."""
    if not isinstance(tensor, DTensor):
        return range(len(tensor))
    first = tensor.device_mesh.get_local_rank() * math.ceil(len(tensor) / tensor.device_mesh.size())
    return range(first, first + len(local(tensor)))


def zero_rows(tensor: Tensor, mask: Tensor) -> None:
    """Zero the rows that a [rows, 1] mask of the whole tensor selects."""
    rows = local_rows(tensor)
    local(tensor).masked_fill_(mask[rows.start : rows.stop], 0)
