"""Scores outputs against raw references, and says how far chance could move the scores."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.significance import PairedTest

from regraft.base.records import Record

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
    count, (found, signatures) = len(outputs), _bootstrap([outputs], references, language)
    matches = sum(output in own for output, *own in zip(outputs, *_given(references), strict=True))
    intervals = {name: [own.score - float(own.ci), own.score + float(own.ci)] for name, [own] in found.items()}
    resampled = 100 * np.random.default_rng(0).binomial(count, matches / count, RESAMPLES) / count
    intervals["exact_match"] = np.percentile(resampled, [2.5, 97.5]).tolist()
    return {
        **{name: own.score for name, [own] in found.items()},
        "exact_match": 100 * matches / count,
        "intervals": {name: np.clip(ends, 0, 100).tolist() for name, ends in intervals.items()},
        "sentences": count,
        "signatures": signatures,
    }


def chrf(outputs: Sequence[str], references: References) -> float:
    return float(CHRF().corpus_score(outputs, _given(references)).score)


def paired_test(first: Sequence[str], second: Sequence[str], references: References, language: str) -> dict[str, float]:
    """For each metric, the p-value of sacreBLEU's paired bootstrap test."""
    found, _ = _bootstrap([first, second], references, language)
    # It gives its smallest p-value where there is no difference at all.
    return {name: 1.0 if a.score == b.score else b.p_value for name, (a, b) in found.items()}


def _bootstrap(systems: Sequence[Sequence[str]], references: References, language: str) -> tuple[Record, Record]:
    """By metric: each system's result, and the signature. `corpus_score` fails where only some resamples score 0."""
    tokenizer = BLEU_TOKENIZERS.get(re.split("[-_]", language.lower())[0], "13a")
    metrics = {"chrf": CHRF(), "bleu": BLEU(tokenize=tokenizer, force=True)}
    resamples = max(100, min(RESAMPLES, MOST_DRAWS // len(systems[0])))
    named = [(str(number), outputs) for number, outputs in enumerate(systems)]
    signatures, results = PairedTest(named, metrics, _given(references), "bs", resamples)()
    return (
        {name: results[own] for name, own in zip(metrics, signatures, strict=True)},
        dict(zip(metrics, map(str, signatures.values()), strict=True)),
    )


def _given(references: References) -> list[Any]:
    return [references[0], *([text or None for text in texts] for texts in references[1:])]
