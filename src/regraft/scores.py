"""Scores outputs against raw references."""

import re
from collections.abc import Sequence

from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from regraft.storage import Record

# Languages without spaces between words. sacreBLEU's tokenizer for Japanese needs MeCab, so it goes by characters.
BLEU_TOKENIZERS = {
    **dict.fromkeys(["zh", "zho", "cmn", "yue"], "zh"),
    **dict.fromkeys(["ja", "jpn", "th", "tha", "km", "khm", "lo", "lao", "my", "mya", "bo", "bod"], "char"),
}


def score(outputs: Sequence[str], references: Sequence[str], language: str) -> Record:
    """All scores run from 0 to 100."""
    tokenizer = BLEU_TOKENIZERS.get(re.split("[-_]", language.lower())[0], "13a")
    metrics = {"chrf": CHRF(), "bleu": BLEU(tokenize=tokenizer, force=True)}
    matches = sum(output == reference for output, reference in zip(outputs, references, strict=True))
    return {
        **{name: metric.corpus_score(outputs, [references]).score for name, metric in metrics.items()},
        "exact_match": 100 * matches / len(outputs),
        "sentences": len(outputs),
        "signatures": {name: str(metric.get_signature()) for name, metric in metrics.items()},
    }
