"""Chooses the parent's pieces whose rows are averaged into the row of a new piece."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from regraft.align import align
from regraft.pairs import Pair
from regraft.vocabulary import Side, Vocabulary

Blend = dict[int, float]
"""Weights by the parent's ids, which sum to 1."""

ALIGNED_SHARE = 0.7
"""Of a piece that occurs only in the new language. The rest comes from its spelling."""
MOST_CELLS = 20_000_000
"""Bounds the alignment's memory. A pair has as many cells as the product of its lengths."""


def by_spelling(pieces: Mapping[int, str], parent: Side) -> dict[int, Blend]:
    """The pieces that the parent splits each new piece into. One that it cannot spell at all gets no blend."""
    spellings = {index: Counter(parent.spell(piece)) for index, piece in pieces.items()}
    return {index: _normalised(counts) for index, counts in spellings.items() if counts}


def by_alignment(
    pieces: Mapping[int, str], old: Vocabulary, new: Vocabulary, pairs: Sequence[Pair], new_side: str
) -> dict[int, Blend]:
    """The parent's pieces that each new piece translates, mixed with its spelling. Only for pieces that align."""
    known_side = "source" if new_side == "target" else "target"
    new_texts, known_texts = ([getattr(pair, side) for pair in pairs] for side in (new_side, known_side))
    new_ids, known_ids = new.sides[new_side].encode(new_texts), old.sides[known_side].encode(known_texts)
    usable = [pair for pair in zip(new_ids, known_ids, strict=True) if 0 < len(pair[0]) * len(pair[1]) <= 256**2]
    share, dice = MOST_CELLS / max(1, sum(len(first) * len(second) for first, second in usable)), random.Random(0)
    if not (usable := [pair for pair in usable if dice.random() < share]):
        return {}

    links = align(usable)
    wanted = np.isin(links.new, list(pieces)) & (links.weights > 0.01)
    translations: dict[int, Blend] = defaultdict(dict)
    for index, known, count in zip(*(column[wanted].tolist() for column in links), strict=True):
        translations[index][known] = count**2  # squared, so that the few real translations outweigh the noise

    # In the language that the parent knows, a piece is better described by its spelling.
    on_new_side = Counter(chain.from_iterable(new_ids))
    on_known_side = Counter(chain.from_iterable([] if new.separate else new.sides[known_side].encode(known_texts)))
    spellings, blends = by_spelling(pieces, old.sides[new_side]), {}
    for index, weights in translations.items():
        share = ALIGNED_SHARE * on_new_side[index] / (on_new_side[index] + on_known_side[index])
        blend = {known: share * weight for known, weight in _normalised(weights).items()}
        for known, weight in spellings.get(index, {}).items():
            blend[known] = blend.get(known, 0.0) + (1 - share) * weight
        blends[index] = _normalised(blend)
    return blends


def newer_side(old: Vocabulary, new: Vocabulary, pairs: Sequence[Pair]) -> str:
    """The side on which the parent needs more pieces for each of the child's."""

    def strain(side: str) -> float:
        texts = [getattr(pair, side) for pair in pairs]
        pieces, unknown = old.sides[side].count(texts)
        # One <unk> may cover a whole sentence, so the bytes that it hides count too.
        return (pieces + len("".join(unknown.elements()).encode())) / new.sides[side].count(texts)[0]

    return max(("target", "source"), key=strain)


def _normalised(weights: Mapping[int, float]) -> Blend:
    total = sum(weights.values())
    return {index: weight / total for index, weight in weights.items()}
