"""Tells a corpus that is small for what it has to teach from one that is merely small."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from regraft.corpus.store import read_parts, untagged_records
from regraft.realtext.scripts import WORD

MOST_BYTES = 2_200_000
"""Training pairs with more text than this are never scarce."""
MANY_UNSEEN_WORDS = 0.2
"""Where such a share of dev's words is new, a model must learn to spell words from their parts."""
LONG_SENTENCE = 18
"""In sentences of so many words, it takes many passes to find out which word translates which."""


class Scarcity(NamedTuple):
    reason: str
    text_bytes: int


def find_scarcity(corpus: Path) -> Scarcity | None:
    """Return the evidence that the training pairs are scarce, or None. docs/choices.md has corpora of each kind."""
    parts, text_bytes = read_parts(corpus, "train"), 0
    training: list[tuple[str, str]] = []
    for part in (part for part in parts if not part.is_reversed):
        for record in untagged_records(corpus, part, parts):
            training.append((record["source"], record["target"]))
            if (text_bytes := text_bytes + len("".join(training[-1]).encode())) > MOST_BYTES:
                return None
    [part] = read_parts(corpus, "dev")
    dev = [(record["source"], record["target"]) for record in untagged_records(corpus, part, parts)]

    training_words, dev_words = _words_by_side(training), _words_by_side(dev)
    known = {word for words in training_words for word in words}
    unseen = max(sum(word not in known for word in words) / max(1, len(words)) for words in dev_words)
    length = min(map(len, training_words)) / len(training)
    if unseen >= MANY_UNSEEN_WORDS:
        return Scarcity(f"the pairs are few, and lack {unseen:.0%} of dev's words in one language", text_bytes)
    if length >= LONG_SENTENCE:
        return Scarcity(f"the pairs are few, for sentences of {length:.0f} words", text_bytes)
    return None


def _words_by_side(pairs: Sequence[tuple[str, str]]) -> list[list[str]]:
    return [WORD.findall(" ".join(side).casefold()) for side in zip(*pairs, strict=True)]
