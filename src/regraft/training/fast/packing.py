"""Converts between sentences packed end to end and the padded grid that attention needs."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from regraft.models.hardware import to_device


class Layout:
    """Says where the tokens of one side of a batch stand. This plain form keeps the padding, as if it were tokens."""

    def __init__(self, is_token: NDArray[np.bool_], heads: int, device: torch.device) -> None:
        """`is_token` is [pairs, length], and false for padding."""
        self.pairs, self.length = is_token.shape
        self.heads = heads
        self.is_kept = self._kept(is_token)
        """The layers compute a state for each of these cells."""
        self.positions = to_device(self.is_kept.nonzero()[1], device)
        self.mask = to_device(np.where(is_token, 0, -np.inf).astype(np.float32)[:, None, None], device)

    def _kept(self, is_token: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return np.ones_like(is_token)

    def pad(self, states: torch.Tensor) -> torch.Tensor:
        """Turn [tokens, width] into [pairs, heads, length, head size]."""
        return states.view(self.pairs, self.length, self.heads, -1).transpose(1, 2)

    def unpad(self, grid: torch.Tensor) -> torch.Tensor:
        """Turn [pairs, heads, length, head size] back into [tokens, width]."""
        return grid.transpose(1, 2).reshape(self.pairs * self.length, -1)


class Packing(Layout):
    """Leaves the padding out, and for attention reorders the vectors, of which each token has one for each head."""

    def __init__(self, is_token: NDArray[np.bool_], heads: int, device: torch.device) -> None:
        super().__init__(is_token, heads, device)
        pair, position = is_token.nonzero()
        cell_of_vector = ((pair[:, None] * heads + np.arange(heads)) * self.length + position[:, None]).ravel()
        vector_of_cell = np.full(is_token.size * heads, -1)
        vector_of_cell[cell_of_vector] = np.arange(len(cell_of_vector))
        self.cell_of_vector = to_device(cell_of_vector, device)
        self.vector_of_cell = to_device(vector_of_cell.clip(0), device)
        self.padding_cells = to_device(np.flatnonzero(vector_of_cell < 0), device)

    def _kept(self, is_token: NDArray[np.bool_]) -> NDArray[np.bool_]:
        return is_token

    def pad(self, states: torch.Tensor) -> torch.Tensor:
        """Padding holds a copy of the first vector, and the caller must see to it that it gets no gradient."""
        vectors = states.view(len(self.cell_of_vector), -1)
        grid: torch.Tensor = _Reorder.apply(vectors, self.vector_of_cell, self.cell_of_vector, None)
        return grid.view(self.pairs, self.heads, self.length, -1)

    def unpad(self, grid: torch.Tensor) -> torch.Tensor:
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
