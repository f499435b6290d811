"""Chooses the parent's pieces whose rows are averaged into the row of a new piece."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, chain
from typing import Any

import numpy as np

from regraft.align import align
from regraft.pairs import Pair
from regraft.tokenizer import BYTES

Blend = dict[int, float]
"""Weights by the parent's ids, which sum to 1."""

ALIGNED_SHARE = 0.7
"""Of a piece that occurs only in the new language. The rest comes from its spelling."""
MOST_CELLS = 20_000_000
"""Bounds the alignment's memory. A pair has as many cells as the product of its lengths."""


def by_spelling(pieces: Mapping[int, str], parent: Any) -> dict[int, Blend]:
    """The pieces that the parent splits each new piece into. One that it cannot spell at all gets no blend."""
    split, unusable, blends = parent.backend_tokenizer.model.tokenize, set(parent.all_special_ids), {}
    for index, piece in pieces.items():
        # The model alone: the whole tokenizer would put a space before a piece from inside a word.
        parts = [] if piece in BYTES else split(unicodedata.normalize("NFKC", piece))
        if counts := Counter(part.id for part in parts if part.id not in unusable):
            blends[index] = _normalised(counts)
    return blends


def by_alignment(
    pieces: Mapping[int, str], parent: Any, child: Any, pairs: Sequence[Pair], new_side: str
) -> dict[int, Blend]:
    """The parent's pieces that each new piece translates, mixed with its spelling. Only for pieces that align."""
    new_texts = [getattr(pair, new_side) for pair in pairs]
    known_texts = [pair.source if new_side == "target" else pair.target for pair in pairs]
    new_ids, known_ids = _encode(child, new_texts), _encode(parent, known_texts)
    usable = [pair for pair in zip(new_ids, known_ids, strict=True) if 0 < len(pair[0]) * len(pair[1]) <= 256**2]
    cells = accumulate(len(new) * len(known) for new, known in usable)
    if not (usable := [pair for pair, total in zip(usable, cells, strict=True) if total <= MOST_CELLS]):
        return {}

    links = align(usable)
    wanted = np.isin(links.new, list(pieces)) & ~np.isin(links.known, parent.all_special_ids) & (links.weights > 0.01)
    translations: dict[int, Blend] = defaultdict(dict)
    for index, known, count in zip(*(column[wanted].tolist() for column in links), strict=True):
        translations[index][known] = count**2  # squared, so that the few real translations outweigh the noise

    # In the language that the parent knows, a piece is better described by its spelling.
    on_new_side, on_known_side = Counter(chain(*new_ids)), Counter(chain(*_encode(child, known_texts)))
    spellings, blends = by_spelling(pieces, parent), {}
    for index, weights in translations.items():
        share = ALIGNED_SHARE * on_new_side[index] / (on_new_side[index] + on_known_side[index])
        blend = {known: share * weight for known, weight in _normalised(weights).items()}
        for known, weight in spellings.get(index, {}).items():
            blend[known] = blend.get(known, 0.0) + (1 - share) * weight
        blends[index] = _normalised(blend)
    return blends


def newer_side(parent: Any, child: Any, pairs: Sequence[Pair]) -> str:
    """The side on which the parent needs more pieces for each of the child's."""

    def strain(side: str) -> float:
        texts = [getattr(pair, side) for pair in pairs]
        encoded = parent(texts, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        # One <unk> may cover a whole sentence, so it counts as the bytes that it hides.
        unknown = parent.unk_token_id
        cost = sum(
            len(text[start:end].encode()) if piece == unknown else 1
            for text, ids, spans in zip(texts, encoded["input_ids"], encoded["offset_mapping"], strict=True)
            for piece, (start, end) in zip(ids, spans, strict=True)
        )
        return cost / sum(map(len, _encode(child, texts)))

    return max(("target", "source"), key=strain)


def _encode(vocabulary: Any, texts: list[str]) -> list[list[int]]:
    ids: list[list[int]] = vocabulary(texts, add_special_tokens=False, verbose=False)["input_ids"]
    return ids


def _normalised(weights: Mapping[int, float]) -> Blend:
    total = sum(weights.values())
    return {index: weight / total for index, weight in weights.items()}
