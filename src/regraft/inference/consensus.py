"""Minimum-Bayes-risk choice: of many samples, the best is the one that agrees most with them all."""

from collections.abc import Sequence

from fastchrf import aggregate_chrf

from regraft.realtext.sentence_translator import Hypothesis


def by_consensus(samples: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Sort the samples by their chrF against the mean n-gram counts of all (Vamvas and Sennrich, 2024)."""
    texts = [sample.text for sample in samples]
    [agreement] = aggregate_chrf([texts], [texts])
    ranked = sorted(zip(agreement, samples, strict=True), key=lambda pair: (-pair[0], -pair[1].log_probability))
    return [sample for _, sample in ranked]
