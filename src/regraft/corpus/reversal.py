"""Stores a set once more with its sides swapped, so that a model learns or is measured in the other direction."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from regraft.config.datasets import DataSet
from regraft.corpus.held_out import HeldOut
from regraft.corpus.pool import OpenSet, Pool
from regraft.corpus.store import StoredSet, untagged_records
from regraft.formats.entry import Entry


def store_reversed(wanted: Sequence[DataSet], corpus: Path, parts: Sequence[StoredSet]) -> list[OpenSet]:
    """Store each `wanted` set from the one of `parts` that it reverses.

    Pairs are swapped after the split, so that both directions have the same pairs in dev and in test.
    """
    held_out = HeldOut(corpus, parts)

    def swapped(original: StoredSet) -> Iterator[Entry]:
        for record in untagged_records(corpus, original, parts):
            source, target = record["target"], record["source"]
            reason = held_out.reason_to_drop(source, target) if original.stem == "train" else ""
            # Word weights and further references belong to the former target, and so are left behind.
            yield Entry(record["line"], source, target, reason, weight=record.get("weight"))

    by_name, sets = {part.name if part.stem == "train" else part.stem: part for part in parts}, []
    for data in wanted:
        original = by_name[str(data.reverses)]
        stem = "train" if data.is_training else f"{original.stem}.{data.name}"
        origin, languages = f"{original.origin or original.name}, reversed", original.languages[::-1]
        part = StoredSet(data.name, stem, origin, languages, data.tag, original.weighted, is_reversed=True)
        sets.append(OpenSet(data, part, swapped(original)))
    Pool(sets, None, corpus).store()
    return sets
