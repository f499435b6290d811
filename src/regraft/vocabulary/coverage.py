"""Measures how well the parent's vocabulary and the child's fit a corpus."""

import logging
from collections.abc import Sequence

from regraft.base.records import Record
from regraft.corpus.store import Pair
from regraft.vocabulary.tables import SIDES, Side, Vocabulary

log = logging.getLogger(__name__)


def measure_fit(old: Vocabulary, new: Vocabulary, pairs: Sequence[Pair]) -> Record:
    stats = {}
    for side in SIDES:
        texts = [getattr(pair, side) for pair in pairs]
        before, after = _fit(old.sides[side], texts), _fit(new.sides[side], texts)
        stats[side] = {"parent": before, "child": after}
        log.info("%s: %s pieces, %.2f to a word", side, f"{after['pieces']:,}", after["pieces_per_word"])
        if after["unknown_share"]:
            log.warning(
                "The vocabulary cannot spell %.3g%% of the %s text, such as %s. vocab.mode=merge can.",
                100 * after["unknown_share"],
                side,
                " ".join(after["unknown_characters"]),
            )
    return {"separate": new.separate} | stats


def _fit(side: Side, texts: Sequence[str]) -> Record:
    """The unknown share is of the characters that are not white space."""
    pieces, unknown = side.count(texts)
    words = [word for text in texts for word in text.split()]
    return {
        "pieces": len(side.table),
        "pieces_per_word": pieces / max(1, len(words)),
        "unknown_share": unknown.total() / max(1, sum(map(len, words))),
        "unknown_characters": [character for character, _ in unknown.most_common(8)],
    }
