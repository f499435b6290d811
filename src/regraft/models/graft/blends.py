"""Chooses the parent's pieces whose rows are averaged into the row of a new piece."""

import random
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Container, Mapping, Sequence
from functools import partial
from itertools import chain, cycle

import numpy as np

from regraft.base.alignment import align
from regraft.corpus.store import Pair
from regraft.vocabulary.segmenter import BYTES, SPACE
from regraft.vocabulary.tables import Side, Vocabulary

Blend = dict[int, float]
"""A blend maps ids of the parent to weights that sum to 1."""
Sentences = Sequence[Sequence[int]]

ALIGNED_SHARE = 0.7
"""The weight of its translations in the row of a piece that only the new language has. The rest is its spelling."""
MAX_CELLS = 20_000_000
"""This bounds the alignment's memory. A pair has as many cells as the product of its lengths."""
MAX_CELLS_PER_PAIR = 256**2


def by_best_speller(pieces: Mapping[int, str], sides: Sequence[Side]) -> dict[Side, dict[int, str]]:
    """Give each new piece to the one of the parent's `sides` that knows its language best. They share one table.

    That is the side which loses the fewest of its characters, and then finds it likelier. The first side wins a tie.
    """
    if all(side.segmenter is sides[0].segmenter for side in sides):
        return {sides[0]: dict(pieces)}

    def fit(piece: str, side: Side) -> tuple[int, float]:
        parts = [side.table[row] for row in side.spell(piece)]
        return sum(map(len, parts)), sum(side.segmenter.scores[part] for part in parts)

    divided: dict[Side, dict[int, str]] = {side: {} for side in sides}
    for index, piece in pieces.items():
        divided[max(sides, key=partial(fit, piece))][index] = piece
    return divided


def by_spelling(pieces: Mapping[int, str], parent: Side) -> dict[int, Blend]:
    """Blend each new piece from the pieces that the parent splits it into. One that it cannot spell gets no blend."""
    spellings = {index: Counter(parent.spell(piece)) for index, piece in pieces.items()}
    return {index: _normalised(counts) for index, counts in spellings.items() if counts}


def unspellable(pieces: Mapping[int, str], parent: Side) -> list[int]:
    """Return the ids of the pieces that have letters, but that the parent spells with only a space and bytes."""
    if parent.segmenter.byte_level:  # its bytes are pieces like any other, and were trained as such
        return []
    uninformative = {parent.ids.get(piece) for piece in (SPACE, *BYTES)}
    lettered = {index: piece for index, piece in pieces.items() if piece not in BYTES and _has_letter(piece)}
    return [index for index, piece in lettered.items() if set(parent.spell(piece)) <= uninformative]


def by_rank(pieces: Mapping[int, str], parent: Side, taken: Container[int]) -> dict[int, Blend]:
    """Lend each new piece the row of one piece of the parent: a word's start for a start, and an ending for an ending.

    Both tables list common pieces first, so a common piece borrows from a common one. `taken` rows are lent last.
    """
    lenders = [index for index, piece in enumerate(parent.table) if piece.removeprefix(SPACE).isalpha()]
    lenders.sort(key=lambda index: index in taken)
    blends: dict[int, Blend] = {}
    for starts_word in (True, False):
        borrowers = [index for index, piece in pieces.items() if piece.startswith(SPACE) == starts_word]
        alike = [index for index in lenders if parent.table[index].startswith(SPACE) == starts_word]
        blends |= {index: {lender: 1.0} for index, lender in zip(borrowers, cycle(alike or lenders))}
    return blends


def by_alignment(
    spellings: Mapping[int, Blend], new_ids: Sentences, known_ids: Sentences, known_side_counts: Mapping[int, int]
) -> dict[int, Blend]:
    """Mix each new piece's spelling with the parent's pieces that it translates. Unaligned pieces get no blend.

    `new_ids` are the child's ids on the new side, and `known_ids` the parent's on the other.
    `known_side_counts` counts the child's pieces on that other side, if both sides share their rows.
    """
    pairs = _bounded_sample(new_ids, known_ids)
    if not pairs:
        return {}

    links = align(pairs)
    wanted = np.isin(links.new, list(spellings)) & (links.weights > 0.01)
    translations: dict[int, Blend] = defaultdict(dict)
    for index, parent_id, count in zip(*(column[wanted].tolist() for column in links), strict=True):
        translations[index][parent_id] = count**2  # squared, so that the few real translations outweigh the noise

    new_side_counts = Counter(chain.from_iterable(new_ids))
    blends = {}
    for index, weights in translations.items():
        # In the language that the parent knows, a piece is better described by its spelling.
        share = ALIGNED_SHARE * new_side_counts[index] / (new_side_counts[index] + known_side_counts.get(index, 0))
        blend = {parent_id: share * weight for parent_id, weight in _normalised(weights).items()}
        for parent_id, weight in spellings[index].items():
            blend[parent_id] = blend.get(parent_id, 0.0) + (1 - share) * weight
        blends[index] = _normalised(blend)
    return blends


def newer_side(parent: Vocabulary, child: Vocabulary, pairs: Sequence[Pair]) -> str:
    """Return the side that the parent knows less: the one where it needs more pieces for each of the child's."""

    def pieces_per_child_piece(side: str) -> float:
        texts = [getattr(pair, side) for pair in pairs]
        parent_pieces, unknown = parent.sides[side].count(texts)
        child_pieces, _ = child.sides[side].count(texts)
        # One <unk> may cover a whole sentence, so the bytes that it hides count too.
        unknown_bytes = len("".join(unknown.elements()).encode())
        return (parent_pieces + unknown_bytes) / child_pieces

    return max(("target", "source"), key=pieces_per_child_piece)


def _bounded_sample(new_ids: Sentences, known_ids: Sentences) -> list[tuple[Sequence[int], Sequence[int]]]:
    """Draw a repeatable sample of pairs with about `MAX_CELLS` cells, leaving out empty and very long pairs."""
    pairs = zip(new_ids, known_ids, strict=True)
    usable = [(new, known) for new, known in pairs if 0 < len(new) * len(known) <= MAX_CELLS_PER_PAIR]
    share = MAX_CELLS / max(1, sum(len(new) * len(known) for new, known in usable))
    rng = random.Random(0)
    return [pair for pair in usable if rng.random() < share]


def _has_letter(piece: str) -> bool:
    """Tell whether a piece has a letter or a mark. In the scripts of India, a vowel is a mark."""
    return any(unicodedata.category(character)[0] in "LM" for character in piece)


def _normalised(weights: Mapping[int, float]) -> Blend:
    total = sum(weights.values())
    return {index: weight / total for index, weight in weights.items()}
