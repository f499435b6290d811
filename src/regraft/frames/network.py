"""An LSTM or BLSTM with projections (Sak et al., 2014), and the folder in which it is stored."""

import warnings
from pathlib import Path
from typing import Self, TypedDict

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from regraft.base.errors import InputError, gist
from regraft.base.records import RecordFile
from regraft.frames.symbols import SYMBOLS, Symbols, read_symbols, write_symbols
from regraft.training.fast.dropout import DropoutMasks

WEIGHTS = "model.safetensors"

# cuDNN would like the weights in one block, but the recurrent matrix is computed anew for each batch.
warnings.filterwarnings("ignore", "RNN module weights are not part of single contiguous chunk")


class Shape(TypedDict):
    width: int
    """The number of features in a frame."""
    layers: int
    cells: int
    projection: int
    bidirectional: bool


SHAPE: RecordFile[Shape] = RecordFile("network.json")


class ProjectedLSTM(nn.Module):
    """One direction of one layer. The projected state is both its output and its recurrent input."""

    def __init__(self, inputs: int, cells: int, projection: int) -> None:
        super().__init__()

        def uniform(*shape: int) -> nn.Parameter:
            return nn.Parameter(torch.empty(shape).uniform_(-1, 1) * shape[-1] ** -0.5)

        self.input, self.recurrent = uniform(4 * cells, inputs), uniform(4 * cells, projection)
        self.projection = uniform(projection, cells)
        self.bias = nn.Parameter(torch.tensor([0.0, 1.0, 0.0, 0.0]).repeat_interleave(cells))  # the forget gate is open

    def forward(self, frames: Tensor) -> Tensor:
        """Map [length, streams, inputs] to [length, streams, projection].

        torch's fused CPU kernel knows no projection. With that folded into the recurrent matrix, it needs none.
        """
        start = frames.new_zeros(1, frames.shape[1], self.projection.shape[1])
        weights = [self.input, self.recurrent @ self.projection, self.bias, torch.zeros_like(self.bias)]
        states = torch.lstm(frames, (start, start), weights, True, 1, 0.0, self.training, False, False)[0]
        return states @ self.projection.T


class Network(nn.Module):
    mean: Tensor
    deviation: Tensor
    """Both are those of the features on which the network was first trained."""

    def __init__(self, shape: Shape, symbols: Symbols, dropout: float = 0.0) -> None:
        super().__init__()
        self.shape, self.symbols, self.dropout, self.masks = shape, symbols, dropout, DropoutMasks()
        self.register_buffer("mean", torch.zeros(shape["width"]))
        self.register_buffer("deviation", torch.ones(shape["width"]))
        directions = 2 if shape["bidirectional"] else 1
        outputs = directions * shape["projection"]
        self.layers = nn.ModuleList(
            nn.ModuleList(ProjectedLSTM(inputs, shape["cells"], shape["projection"]) for _ in range(directions))
            for inputs in [shape["width"], *[outputs] * (shape["layers"] - 1)]
        )
        self.output = nn.Linear(outputs, len(symbols))

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """Map [length, streams, width] to the log-probabilities of [length, streams, classes]."""
        # Each stream is reversed within its own length, so that its padding comes last in both directions.
        times, streams = (torch.arange(size, device=features.device) for size in features.shape[:2])
        mirrored = ((lengths - 1 - times[:, None]) % len(times) * len(streams) + streams).ravel()

        def reverse(frames: Tensor) -> Tensor:
            return frames.flatten(0, 1).index_select(0, mirrored).view_as(frames)

        states = (features - self.mean) / self.deviation
        for layer in self.layers:
            forward, *backward = layer.children()
            outputs = [forward(states), *(reverse(direction(reverse(states))) for direction in backward)]
            states = torch.cat(outputs, dim=2)
            if self.training and self.dropout:
                states = states * self.masks.like(states, self.dropout)
        logits: Tensor = self.output(states)
        return logits.log_softmax(dim=2)

    def save(self, folder: Path) -> None:
        folder.mkdir()
        SHAPE.write(folder, self.shape)
        write_symbols(self.symbols, folder / SYMBOLS)
        save_file(self.state_dict(), folder / WEIGHTS)

    @classmethod
    def load(cls, folder: Path, dropout: float = 0.0) -> Self:
        try:
            with torch.device("meta"):
                network = cls(SHAPE.read(folder), read_symbols(folder / SYMBOLS), dropout)
            tensors = {name: tensor.float().clone() for name, tensor in load_file(folder / WEIGHTS).items()}
            network.load_state_dict(tensors, assign=True)
        except (SafetensorError, RuntimeError, KeyError, TypeError) as error:
            raise InputError(f"{folder} does not load ({gist(error)}). Copy its files again.") from None
        return network
