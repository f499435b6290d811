"""Makes a child's own translation memory of its training pairs."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np

from regraft.base.equal_text import fold
from regraft.base.records import Record
from regraft.corpus.cleaning import DUPLICATE
from regraft.corpus.fingerprints import TRAINED_ON, fingerprint, is_among
from regraft.corpus.pool import COPY
from regraft.corpus.store import DROPPED, StoredSet, read_jsonl, read_parts, untagged_records
from regraft.realtext.memory import CONTENTS, MEMORY
from regraft.realtext.memory_index import MemoryIndex
from regraft.realtext.translation import Approved

MOST_PAIRS = 2_000_000
"""Of each direction. Indexing so many takes about as much memory as the rest of the step does for ten times as many."""

log = logging.getLogger(__name__)


def store_memory(corpus: Path, catalogues: Collection[str]) -> None:
    """Index the pairs of each direction in `corpus/memory`. `catalogues` are the names of the corpora of messages."""
    parts, by_direction = read_parts(corpus), defaultdict[tuple[str, str, str | None], list[StoredSet]](list)
    for part in parts:
        if part.stem == "train" and part.end > part.start:
            by_direction[part.languages[0], part.languages[1], part.tag].append(part)
    held_out = {
        fold(record["source"])
        for part in parts
        if part.stem != "train"
        for record in untagged_records(corpus, part, parts)
    }
    for place, ((source, target, _), corpora) in enumerate(by_direction.items()):
        kept = (_approved(record, part) for part in corpora for record in untagged_records(corpus, part, parts))
        pairs = chain(kept, _approved_but_dropped(corpus, corpora, catalogues, held_out))
        MemoryIndex.of(islice(pairs, MOST_PAIRS)).save(corpus / MEMORY / str(place))
        if next(pairs, None):
            log.info("the memory from %s to %s takes only the first %s pairs", source, target, f"{MOST_PAIRS:,}")
    CONTENTS.write(
        corpus / MEMORY, {"directions": [{"source": s, "target": t, "tag": tag} for s, t, tag in by_direction]}
    )


def _approved_but_dropped(
    corpus: Path, corpora: Sequence[StoredSet], catalogues: Collection[str], held_out: Collection[str]
) -> Iterator[Approved]:
    """Yield the pairs that teach nothing new, but must come back as they were.

    A duplicate may differ from a kept pair in its capitals or its context, and in a catalogue, a copy is a decision.
    """
    by_name, trained_on = {part.name: part for part in corpora}, np.load(corpus / TRAINED_ON, mmap_mode="r")
    for record in read_jsonl(corpus / DROPPED):
        if record["reason"] not in (DUPLICATE, COPY) or not (part := by_name.get(record["set"])):
            continue
        pair = _approved(record | {"source": record["source"].removeprefix(part.tagged(""))}, part)
        if (source := fold(pair.source)) in held_out:
            continue
        if record["reason"] == COPY:
            yield from [pair] if part.name in catalogues else []
        elif is_among(np.array([fingerprint(source)], np.uint64), trained_on)[0]:
            yield pair


def _approved(record: Record, part: StoredSet) -> Approved:
    return Approved(record["source"], record["target"], "" if part.is_reversed else record.get("context", ""))
