"""Measures how well the parent's vocabulary and the child's fit a corpus."""

import logging
from collections.abc import Sequence

from regraft.corpus.store import Pair
from regraft.vocabulary.stats import Coverage, SideCoverage
from regraft.vocabulary.tables import Side, Vocabulary

log = logging.getLogger(__name__)


def compare_coverage(parent: Vocabulary, child: Vocabulary, side: str, pairs: Sequence[Pair]) -> SideCoverage:
    """Measure both vocabularies on one side of the pairs, and warn of text that the child cannot spell."""
    texts = [getattr(pair, side) for pair in pairs]
    before, after = _measure(parent.sides[side], texts), _measure(child.sides[side], texts)
    log.info("%s: %s pieces, %.2f to a word", side, f"{after['pieces']:,}", after["pieces_per_word"])
    if after["unknown_share"]:
        log.warning(
            "The vocabulary cannot spell %.3g%% of the %s text, such as %s. vocab.mode=merge can.",
            100 * after["unknown_share"],
            side,
            " ".join(after["unknown_characters"]),
        )
    return {"parent": before, "child": after}


def _measure(side: Side, texts: Sequence[str]) -> Coverage:
    piece_count, unknown = side.count(texts)
    words = [word for text in texts for word in text.split()]
    return {
        "pieces": len(side.table),
        "pieces_per_word": piece_count / max(1, len(words)),
        "unknown_share": unknown.total() / max(1, sum(map(len, words))),
        "unknown_characters": [character for character, _ in unknown.most_common(8)],
    }
