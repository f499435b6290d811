"""The `frames_score` step: cross-validation on dev and any test set, and their posteriors for Kaldi."""

import logging
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypedDict

import numpy as np
import torch
from numpy.typing import NDArray

from regraft.base.step_folder import STATS
from regraft.batches.batching import bucket_widths, make_batches
from regraft.frames.network import Network
from regraft.frames.store import Utterances
from regraft.frames.tables import write_matrices
from regraft.frames.trainer import SCORED_FRAMES, log_posteriors
from regraft.inference import metrics
from regraft.models.hardware import require_device

SORTED_AT_ONCE = 200
"""So many utterances are batched by their lengths, and then put back in their order."""

log = logging.getLogger(__name__)


class ClassScores(TypedDict):
    frames: int
    loss: float
    frame_accuracy: float | None
    """None for a class that has some probability in the targets, but never the highest."""


class FrameScores(TypedDict):
    frame_accuracy: float
    loss: float
    intervals: dict[str, list[float]]
    signatures: dict[str, str]
    sentences: int
    """The number of utterances, under the name that every task's scores have for their lines."""
    unit: str
    frames: int
    classes: dict[str, ClassScores]


def score_frames(write_posteriors: bool, frames_data: Path, frames_train: Path, out: Path) -> dict[str, FrameScores]:
    network = Network.load(frames_train / "model").to(require_device()).eval()
    stats: dict[str, FrameScores] = {}
    for stem in (stem for stem in ("test", "dev") if stem in STATS.read(frames_data)):
        tally = Tally(network, Utterances(frames_data, stem))
        if write_posteriors:
            write_matrices(out / f"{stem}.ark", tally.posteriors())
        else:
            deque(tally.posteriors(), maxlen=0)
        for suffix, lines in {"src": tally.data.names, "ref": tally.references, "hyp": tally.outputs}.items():
            (out / f"{stem}.{suffix}").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        stats[stem] = scores = tally.scores()
        log.info("%s: loss %.3f, frame accuracy %.1f", stem, scores["loss"], scores["frame_accuracy"])
    return stats


class Tally:
    """Runs a set through the network, and adds up how it does on each class."""

    def __init__(self, network: Network, data: Utterances) -> None:
        self.network, self.data = network, data
        self.names = np.array([symbol or f"<{number}>" for number, symbol in enumerate(network.symbols)])
        self.references: list[str] = []
        self.outputs: list[str] = []
        """Both have a line for each utterance, with a symbol for each frame that has a target."""
        self.frames, self.correct, self.mass, self.loss = np.zeros((4, len(self.names)))

    @torch.no_grad()
    def posteriors(self) -> Iterator[tuple[str, NDArray[np.float32]]]:
        """Yield each utterance's [frames, classes], in the set's order."""
        data, widths = self.data, bucket_widths(self.data.lengths)
        for rows in np.array_split(np.arange(len(widths)), len(widths) // SORTED_AT_ONCE + 1):
            by_row: dict[int, NDArray[np.float32]] = {}
            for batch in make_batches(rows, widths, SCORED_FRAMES):
                by_stream = log_posteriors(self.network, data.batch(batch)).transpose(0, 1).cpu().numpy()
                by_row |= {row: padded[: data.lengths[row]] for row, padded in zip(batch, by_stream, strict=True)}
            for row in rows:
                self._add(by_row[row], data.targets(row))
                yield data.names[row], np.ascontiguousarray(np.exp(by_row[row]))

    def scores(self) -> FrameScores:
        scored: Any = metrics.score(self.outputs, [self.references], wanted=["frame_accuracy"])
        return {
            "frame_accuracy": scored["frame_accuracy"],
            "loss": self.loss.sum() / self.mass.sum(),
            "intervals": {"frame_accuracy": scored["intervals"]["frame_accuracy"]},
            "signatures": scored["signatures"],
            "sentences": len(self.outputs),
            "unit": "utterances",
            "frames": int(self.frames.sum()),
            "classes": {
                str(self.names[label]): {
                    "frames": int(self.frames[label]),
                    "loss": self.loss[label] / self.mass[label],
                    "frame_accuracy": 100 * self.correct[label] / self.frames[label] if self.frames[label] else None,
                }
                for label in np.flatnonzero(self.mass)
            },
        }

    def _add(self, log_probabilities: NDArray[np.float32], targets: NDArray[Any]) -> None:
        np.add.at(self.mass, targets["label"], targets["mass"])
        np.add.at(self.loss, targets["label"], -targets["mass"] * log_probabilities[targets["frame"], targets["label"]])
        heaviest_first = targets[np.argsort(-targets["mass"], kind="stable")]
        best = heaviest_first[np.unique(heaviest_first["frame"], return_index=True)[1]]
        predicted = log_probabilities[best["frame"]].argmax(axis=1)
        np.add.at(self.frames, best["label"], 1)
        np.add.at(self.correct, best["label"], predicted == best["label"])
        self.references.append(" ".join(self.names[best["label"]]))
        self.outputs.append(" ".join(self.names[predicted]))
