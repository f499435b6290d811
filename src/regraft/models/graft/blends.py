"""Chooses the parent's pieces whose rows are averaged into the row of a new piece."""

import random
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from itertools import chain, cycle

import numpy as np

from regraft.corpus.store import Pair
from regraft.models.graft.align import align
from regraft.vocabulary.segmenter import BYTES, SPACE
from regraft.vocabulary.tables import Side, Vocabulary

Blend = dict[int, float]
"""Weights by the parent's ids, which sum to 1."""
Ids = Sequence[Sequence[int]]
"""Of each sentence."""

ALIGNED_SHARE = 0.7
"""Of a piece that occurs only in the new language. The rest comes from its spelling."""
MOST_CELLS = 20_000_000
"""Bounds the alignment's memory. A pair has as many cells as the product of its lengths."""


def by_spelling(pieces: Mapping[int, str], parent: Side) -> dict[int, Blend]:
    """The pieces that the parent splits each new piece into. One that it cannot spell at all gets no blend."""
    spellings = {index: Counter(parent.spell(piece)) for index, piece in pieces.items()}
    return {index: _normalised(counts) for index, counts in spellings.items() if counts}


def unspellable(pieces: Mapping[int, str], parent: Side) -> list[int]:
    """The pieces with letters of which the parent has none. It spells them with nothing but a space, and bytes."""
    blanks = {parent.ids.get(piece) for piece in (SPACE, *BYTES)}
    lettered = {index: piece for index, piece in pieces.items() if piece not in BYTES and _has_letter(piece)}
    return [index for index, piece in lettered.items() if set(parent.spell(piece)) <= blanks]


def by_rank(pieces: Mapping[int, str], parent: Side, taken: Container[int]) -> dict[int, Blend]:
    """One of the parent's words or endings for each piece, in the order of both tables, where the common ones lead.

    Those that are `taken` are lent last.
    """
    lenders = [index for index, piece in enumerate(parent.table) if piece.removeprefix(SPACE).isalpha()]
    lenders.sort(key=taken.__contains__)
    blends: dict[int, Blend] = {}
    for starts_word in (True, False):
        borrowers = [index for index, piece in pieces.items() if piece.startswith(SPACE) == starts_word]
        alike = [index for index in lenders if parent.table[index].startswith(SPACE) == starts_word]
        blends |= {index: {lender: 1.0} for index, lender in zip(borrowers, cycle(alike or lenders))}
    return blends


def by_alignment(
    own: Mapping[int, Blend], new_ids: Ids, known_ids: Ids, elsewhere: Mapping[int, int]
) -> dict[int, Blend]:
    """The parent's pieces that each new piece translates, mixed with its `own` blend. Only for pieces that align.

    `known_ids` are the parent's. `elsewhere` counts the child's pieces on that side, where they have the same rows.
    """
    usable = [pair for pair in zip(new_ids, known_ids, strict=True) if 0 < len(pair[0]) * len(pair[1]) <= 256**2]
    share, dice = MOST_CELLS / max(1, sum(len(first) * len(second) for first, second in usable)), random.Random(0)
    if not (usable := [pair for pair in usable if dice.random() < share]):
        return {}

    links = align(usable)
    wanted = np.isin(links.new, list(own)) & (links.weights > 0.01)
    translations: dict[int, Blend] = defaultdict(dict)
    for index, known, count in zip(*(column[wanted].tolist() for column in links), strict=True):
        translations[index][known] = count**2  # squared, so that the few real translations outweigh the noise

    # In the language that the parent knows, a piece is better described by its spelling.
    on_new_side, blends = Counter(chain.from_iterable(new_ids)), {}
    for index, weights in translations.items():
        share = ALIGNED_SHARE * on_new_side[index] / (on_new_side[index] + elsewhere.get(index, 0))
        blend = {known: share * weight for known, weight in _normalised(weights).items()}
        for known, weight in own[index].items():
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


def _has_letter(piece: str) -> bool:
    """In the scripts of India, a vowel is a mark."""
    return any(unicodedata.category(character)[0] in "LM" for character in piece)


def _normalised(weights: Mapping[int, float]) -> Blend:
    total = sum(weights.values())
    return {index: weight / total for index, weight in weights.items()}
