"""The `tokenize` step: the ids that the saved tokenizer gives for each split, and their length buckets."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from regraft.errors import InputError
from regraft.locate import SPLITS
from regraft.pairs import Pair, read_pairs
from regraft.schema import TokenizeConfig
from regraft.storage import Record
from regraft.tokenizer import encode, load_tokenizer
from regraft.tokens import TokenizedPairs, write_tokens

Ids = tuple[list[int], list[int]]

log = logging.getLogger(__name__)


def tokenize(cfg: TokenizeConfig, prefix: str, corpus: Path, vocab: Path, out: Path) -> Record:
    tokenizer = load_tokenizer(vocab / "tokenizer")
    stats, longest = {}, tokenizer.model_max_length
    limit = min(cfg.max_length, longest)
    for split in SPLITS:
        counts = Counter(dropped=0, cut=0)
        encoded = _encode(tokenizer, prefix, read_pairs(corpus / f"{split}.jsonl"))
        fitted = _drop_long(encoded, limit, counts) if split == "train" else _cut_long(encoded, longest, counts)
        lengths = write_tokens(out, split, fitted)
        if not len(lengths):
            raise InputError(f"Every training pair is longer than tokenize.max_length={limit}. Raise it.")
        if counts["dropped"]:
            log.warning("Training pairs dropped as longer than tokenize.max_length=%d: %d.", limit, counts["dropped"])
        if counts["cut"]:
            log.warning("Pairs of %s of which the model sees only %d pieces: %d.", split, longest, counts["cut"])
        widths, sizes = np.unique(TokenizedPairs(out, split).widths, return_counts=True)
        source, target = lengths.sum(axis=0).tolist()
        stats[split] = {
            "pairs": len(lengths),
            **counts,
            "source_tokens": source,
            "target_tokens": target,
            "buckets": dict(zip(widths.tolist(), sizes.tolist(), strict=True)),
        }
    return stats


def _encode(tokenizer: Any, prefix: str, pairs: Iterator[Pair]) -> Iterator[Ids]:
    while chunk := list(islice(pairs, 10_000)):
        sources = encode(tokenizer, [prefix + pair.source for pair in chunk], "source")
        targets = encode(tokenizer, [pair.target for pair in chunk], "target")
        yield from zip(sources, targets, strict=True)


def _drop_long(pairs: Iterable[Ids], limit: int, counts: Counter[str]) -> Iterator[Ids]:
    for source, target in pairs:
        if max(len(source), len(target)) > limit:
            counts["dropped"] += 1
        else:
            yield source, target


def _cut_long(pairs: Iterable[Ids], limit: int, counts: Counter[str]) -> Iterator[Ids]:
    """As the tokenizer's own `truncation=True` does: the end-of-sentence token stays."""
    for pair in pairs:
        counts["cut"] += max(map(len, pair)) > limit
        source, target = (ids[:-1][: limit - 1] + ids[-1:] for ids in pair)
        yield source, target
