"""Sentences end to end, without padding, and the way from there to the padded grid that attention needs."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from regraft.models.hardware import to_device


class Packing:
    def __init__(self, real: NDArray[np.bool_], heads: int, device: torch.device) -> None:
        """`real` is [pairs, length], and false for padding."""
        self.pairs, self.length = real.shape
        self.heads = heads
        pair, place = real.nonzero()
        # A row is one head of one token. The grid is [pairs, heads, length], and the packed order [tokens, heads].
        cells = ((pair[:, None] * heads + np.arange(heads)) * self.length + place[:, None]).ravel()
        rows = np.full(real.size * heads, -1)
        rows[cells] = np.arange(len(cells))
        self.places, self.cells, self.rows, self.spare = (
            to_device(index, device) for index in (place, cells, rows.clip(0), np.flatnonzero(rows < 0))
        )
        self.mask = to_device(np.where(real, 0, -np.inf).astype(np.float32)[:, None, None], device)

    def pad(self, states: torch.Tensor) -> torch.Tensor:
        """[tokens, width] to [pairs, heads, length, size]. Padding holds a copy, which must get no gradient."""
        grid: torch.Tensor = _Reorder.apply(states.view(len(self.cells), -1), self.rows, self.cells, None)
        return grid.view(self.pairs, self.heads, self.length, -1)

    def unpad(self, grid: torch.Tensor) -> torch.Tensor:
        rows: torch.Tensor = _Reorder.apply(grid.reshape(len(self.rows), -1), self.cells, self.rows, self.spare)
        return rows.view(len(self.places), -1)


class _Reorder(torch.autograd.Function):
    """Picks rows. With the way back known, the gradient is picked too, which is far cheaper than adding it up."""

    @staticmethod
    def forward(
        ctx: Any, rows: torch.Tensor, there: torch.Tensor, back: torch.Tensor, unpicked: torch.Tensor | None
    ) -> torch.Tensor:
        ctx.back, ctx.unpicked = back, unpicked
        return rows.index_select(0, there)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        gradient = gradient.index_select(0, ctx.back)
        return gradient if ctx.unpicked is None else gradient.index_fill_(0, ctx.unpicked, 0), None, None, None
