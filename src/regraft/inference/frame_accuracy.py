"""Frame accuracy as a metric of sacreBLEU's, which gives it the same intervals and paired tests as the others."""

from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics.base import Metric, Score


class FrameAccuracy(Metric):
    """A line stands for an utterance, and has a label for each frame."""

    def _preprocess_segment(self, sent: str) -> str:
        return sent

    def _extract_reference_info(self, refs: Sequence[str]) -> dict[str, Any]:
        return {"labels": refs[0].split()}

    def _compute_segment_statistics(self, hypothesis: str, ref_kwargs: dict[str, Any]) -> list[int]:
        labels = ref_kwargs["labels"]
        return [sum(map(str.__eq__, hypothesis.split(), labels)), len(labels)]

    def _aggregate_and_compute(self, stats: list[list[int]]) -> Score:
        return self._compute_score_from_stats([sum(column) for column in zip(*stats, strict=True)])

    def _compute_score_from_stats(self, stats: list[int]) -> Score:
        correct, frames = stats
        return Score("frame accuracy", float(100 * correct / frames))
