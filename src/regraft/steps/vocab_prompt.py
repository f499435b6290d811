"""Prepares a decoder-only parent's vocabulary for its child: the prompt, and the bytes that it lacks."""

from dataclasses import replace
from pathlib import Path

from regraft.corpus.store import read_pairs
from regraft.vocabulary.chat import SEPARATOR
from regraft.vocabulary.tables import SIDES, Vocabulary


def with_child_prompt(parent: Vocabulary, mode: str | None, corpus: Path) -> Vocabulary:
    """A child that keeps the parent's pieces keeps its chat template. With new pieces, that would only cost time."""
    if not parent.chat:
        return parent
    chat, specials = parent.chat, list(parent.specials)
    if mode == "replace":
        chat, specials = chat.shortest(specials), list(dict.fromkeys([*specials, SEPARATOR]))
    if any("\n" in pair.target for pair in read_pairs(corpus / "train.jsonl")):
        chat = replace(chat, frame={**chat.frame, "is_one_line": False})
    side = parent.sides["source"]
    segmenter = side.segmenter.with_all_bytes()
    side = replace(side, segmenter=segmenter, table=list(dict.fromkeys([*side.table, *segmenter.scores])))
    return replace(parent, chat=chat, specials=specials, sides=dict.fromkeys(SIDES, side))
