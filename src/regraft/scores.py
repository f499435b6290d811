"""Scores outputs against raw references."""

import re
from collections.abc import Sequence
from typing import Any

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from regraft.storage import Record

# Languages without spaces between words. sacreBLEU's tokenizer for Japanese needs MeCab, so it goes by characters.
BLEU_TOKENIZERS = {
    **dict.fromkeys(["zh", "zho", "cmn", "yue"], "zh"),
    **dict.fromkeys(["ja", "jpn", "th", "tha", "km", "khm", "lo", "lao", "my", "mya", "bo", "bod"], "char"),
}


def score(outputs: Sequence[str], references: Sequence[Sequence[str]], language: str) -> Record:
    """All scores run from 0 to 100. After the first list of `references`, an empty text stands for none."""
    given: list[Any] = [references[0], *([text or None for text in texts] for texts in references[1:])]
    tokenizer = BLEU_TOKENIZERS.get(re.split("[-_]", language.lower())[0], "13a")
    metrics = {"chrf": CHRF(), "bleu": BLEU(tokenize=tokenizer, force=True)}
    matches = sum(output in own for output, *own in zip(outputs, *given, strict=True))
    return {
        **{name: metric.corpus_score(outputs, given).score for name, metric in metrics.items()},
        "exact_match": 100 * matches / len(outputs),
        "sentences": len(outputs),
        "signatures": {name: str(metric.get_signature()) for name, metric in metrics.items()},
    }
