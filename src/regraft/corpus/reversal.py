"""Stores a set once more with its sides swapped, so that a model learns or is measured in the other direction."""

from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from regraft.config.datasets import DataSet
from regraft.corpus.held_out import HeldOut
from regraft.corpus.store import DROPPED, StoredSet, as_line, untagged_records


def store_reversed(
    corpus: Path, parts: Sequence[StoredSet], wanted: Sequence[DataSet]
) -> Iterator[tuple[StoredSet, Counter[str]]]:
    """Store each `wanted` set from the one of `parts` that it reverses. Yield it, and its pairs by their outcome.

    Pairs are swapped after the split, so that both directions have the same pairs in dev and in test.
    """
    held_out = HeldOut(corpus, parts)
    by_name = {part.name if part.stem == "train" else part.stem: part for part in parts}
    for data in wanted:
        original = by_name[str(data.reverses)]
        stem = "train" if data.is_training else f"{original.stem}.{data.name}"
        origin = f"{original.origin or original.name}, reversed"
        part = StoredSet(data.name, stem, origin, original.languages[::-1], data.tag, original.weighted)
        part.is_reversed = True
        outcomes = Counter[str]()
        with (corpus / f"{stem}.jsonl").open("ab") as file, (corpus / DROPPED).open("ab") as dropped:
            part.start = file.tell()
            for record in untagged_records(corpus, original, parts):
                source, target = record["target"], record["source"]
                # Word weights and further references belong to the former target, and so are left behind.
                swapped = {"source": part.tagged(source), "target": target, "line": record["line"]}
                swapped |= {"weight": record["weight"]} if "weight" in record else {}
                outcomes[reason := held_out.reason_to_drop(source, target) if data.is_training else ""] += 1
                if reason:
                    dropped.write(part.dropped(swapped, reason))
                else:
                    file.write(as_line(swapped))
            part.end = file.tell()
        yield part, outcomes
