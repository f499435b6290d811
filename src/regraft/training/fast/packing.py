"""Converts between sentences packed end to end and the padded grid that attention needs."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from regraft.models.hardware import to_device


class Packing:
    """Reorders vectors, one for each head of each token, between [tokens, heads] and [pairs, heads, length]."""

    def __init__(self, is_token: NDArray[np.bool_], heads: int, device: torch.device) -> None:
        """Build the indices from `is_token`, which is [pairs, length] and false for padding."""
        self.pairs, self.length = is_token.shape
        self.heads = heads
        pair, position = is_token.nonzero()
        cell_of_vector = ((pair[:, None] * heads + np.arange(heads)) * self.length + position[:, None]).ravel()
        vector_of_cell = np.full(is_token.size * heads, -1)
        vector_of_cell[cell_of_vector] = np.arange(len(cell_of_vector))
        self.positions = to_device(position, device)
        self.cell_of_vector = to_device(cell_of_vector, device)
        self.vector_of_cell = to_device(vector_of_cell.clip(0), device)
        self.padding_cells = to_device(np.flatnonzero(vector_of_cell < 0), device)
        self.mask = to_device(np.where(is_token, 0, -np.inf).astype(np.float32)[:, None, None], device)

    def pad(self, states: torch.Tensor) -> torch.Tensor:
        """Turn [tokens, width] into [pairs, heads, length, head size].

        Padding holds a copy of the first vector, and the caller must see to it that it gets no gradient.
        """
        vectors = states.view(len(self.cell_of_vector), -1)
        grid: torch.Tensor = _Reorder.apply(vectors, self.vector_of_cell, self.cell_of_vector, None)
        return grid.view(self.pairs, self.heads, self.length, -1)

    def unpad(self, grid: torch.Tensor) -> torch.Tensor:
        """Turn [pairs, heads, length, head size] back into [tokens, width]."""
        cells = grid.reshape(len(self.vector_of_cell), -1)
        vectors: torch.Tensor = _Reorder.apply(cells, self.cell_of_vector, self.vector_of_cell, self.padding_cells)
        return vectors.view(len(self.positions), -1)


class _Reorder(torch.autograd.Function):
    """Gathers rows. Given the inverse index, it gathers the gradient too, which is far cheaper than a scatter-add."""

    @staticmethod
    def forward(
        ctx: Any, rows: torch.Tensor, index: torch.Tensor, inverse: torch.Tensor, unused_rows: torch.Tensor | None
    ) -> torch.Tensor:
        ctx.inverse, ctx.unused_rows = inverse, unused_rows
        return rows.index_select(0, index)

    @staticmethod
    def backward(ctx: Any, gradient: torch.Tensor) -> Any:
        gradient = gradient.index_select(0, ctx.inverse)
        if ctx.unused_rows is not None:
            gradient.index_fill_(0, ctx.unused_rows, 0)
        return gradient, None, None, None
