"""Scores outputs against raw references, and says how far chance could move the scores."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.significance import PairedTest

from regraft.storage import Record

# Languages without spaces between words. sacreBLEU's tokenizer for Japanese needs MeCab, so it goes by characters.
BLEU_TOKENIZERS = {
    **dict.fromkeys(["zh", "zho", "cmn", "yue"], "zh"),
    **dict.fromkeys(["ja", "jpn", "th", "tha", "km", "khm", "lo", "lao", "my", "mya", "bo", "bod"], "char"),
}
RESAMPLES = 1000
MOST_DRAWS = 10_000_000
"""sacreBLEU holds all resamples at once, so a larger test set gets fewer."""

References = Sequence[Sequence[str]]
"""A list of texts for each reference. After the first list, an empty text stands for none."""


def score(outputs: Sequence[str], references: References, language: str) -> Record:
    """All scores run from 0 to 100, and each has its 95% bootstrap interval."""
    given, metrics, count = _given(references), _metrics(language), len(outputs)
    found = {name: metric.corpus_score(outputs, given, _resamples(count)) for name, metric in metrics.items()}
    matches = sum(output in own for output, *own in zip(outputs, *given, strict=True))
    intervals = {name: [own.score - float(own._ci), own.score + float(own._ci)] for name, own in found.items()}
    resampled = 100 * np.random.default_rng(0).binomial(count, matches / count, RESAMPLES) / count
    intervals["exact_match"] = np.percentile(resampled, [2.5, 97.5]).tolist()
    return {
        **{name: own.score for name, own in found.items()},
        "exact_match": 100 * matches / count,
        "intervals": {name: np.clip(ends, 0, 100).tolist() for name, ends in intervals.items()},
        "sentences": count,
        "signatures": {name: str(metric.get_signature()) for name, metric in metrics.items()},
    }


def chrf(outputs: Sequence[str], references: References) -> float:
    return float(CHRF().corpus_score(outputs, _given(references)).score)


def paired_test(first: Sequence[str], second: Sequence[str], references: References, language: str) -> dict[str, float]:
    """For each metric, the p-value of sacreBLEU's paired bootstrap test."""
    metrics = _metrics(language)
    test = PairedTest([("a", first), ("b", second)], metrics, _given(references), "bs", _resamples(len(first)))
    results: list[Any] = list(test()[1].values())[1:]
    # It gives its smallest p-value where there is no difference at all.
    return {name: 1.0 if a.score == b.score else b.p_value for name, (a, b) in zip(metrics, results, strict=True)}


def _metrics(language: str) -> dict[str, Any]:
    tokenizer = BLEU_TOKENIZERS.get(re.split("[-_]", language.lower())[0], "13a")
    return {"chrf": CHRF(), "bleu": BLEU(tokenize=tokenizer, force=True)}


def _given(references: References) -> list[Any]:
    return [references[0], *([text or None for text in texts] for texts in references[1:])]


def _resamples(sentences: int) -> int:
    return max(100, min(RESAMPLES, MOST_DRAWS // sentences))
