"""Tells a corpus that is small for what it has to teach from one that is merely small."""

from pathlib import Path
from typing import NamedTuple

from regraft.corpus.store import read_parts, untagged_records
from regraft.realtext.scripts import folded_words

MOST_BYTES = 12_000_000
"""Training pairs with more text than this are never scarce. A CPU has the time for about one pass over it."""
MANY_UNSEEN_WORDS = 0.2
"""Where such a share of dev's words is new, a model must learn to spell words from their parts."""
LONG_SENTENCE, FEW_BYTES = 18, 2_200_000
"""In so little text with sentences of so many words, it takes many passes to find out which word translates which."""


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

    # Each different run between spaces is split into words only once.
    known = set(folded_words({run for pair in training for text in pair for run in text.split()}))
    dev_words = [folded_words(side) for side in zip(*dev, strict=True)]
    unseen = max(sum(word not in known for word in words) / max(1, len(words)) for words in dev_words)
    if unseen >= MANY_UNSEEN_WORDS:
        return Scarcity(f"the pairs are few, and lack {unseen:.0%} of dev's words in one language", text_bytes)
    if text_bytes > FEW_BYTES:
        return None
    length = min(len(folded_words(side)) for side in zip(*training, strict=True)) / len(training)
    if length >= LONG_SENTENCE:
        return Scarcity(f"the pairs are few, for sentences of {length:.0f} words", text_bytes)
    return None
