"""Makes a child's own translation memory of the pairs that it was given to train on."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from regraft.base.records import Record
from regraft.corpus.cleaning import DUPLICATE, OVERLAP, RATIO
from regraft.corpus.fillers import FILLER
from regraft.corpus.pool import COPY, TOO_LONG, TOO_SHORT
from regraft.corpus.store import DROPPED, StoredSet, read_jsonl, read_parts, untagged_records
from regraft.corpus.updating import Update
from regraft.realtext.about import TrainedDirection
from regraft.realtext.memory import CONTENTS, MEMORY, SPARE
from regraft.realtext.memory_index import MemoryIndex
from regraft.realtext.translation import Approved

MOST_PAIRS = 2_000_000
"""Of each direction. Indexing so many takes about as much memory as the rest of the step does for ten times as many."""
SOUND = (DUPLICATE, OVERLAP)
"""A pair that is dropped for one of these reasons may still differ in its capitals or its context."""
ODD = (COPY, RATIO, TOO_LONG, TOO_SHORT, FILLER)
"""In a reviewed file, such a pair is a decision and no noise."""

log = logging.getLogger(__name__)


def store_memory(
    corpus: Path, reviewed: Collection[str], splits: Collection[str], updates: Mapping[str, Update]
) -> None:
    """Index the pairs of each direction in `corpus/memory`.

    `reviewed` names the corpora that people have checked pair by pair, and `splits` the sets that were taken from the
    corpora. The `updates` are by the name of the corpus that replays their parent.
    """
    parts, by_direction = read_parts(corpus), defaultdict[tuple[str, str, str | None], list[StoredSet]](list)
    for part in parts:
        if part.stem == "train":
            by_direction[part.languages[0], part.languages[1], part.tag].append(part)
    for place, ((source, target, _), corpora) in enumerate(by_direction.items()):
        inherited = [updates[part.name] for part in corpora if part.name in updates]
        corpora = [part for part in corpora if part.name not in updates]
        kept = (_approved(record, part) for part in corpora for record in untagged_records(corpus, part, parts))
        own = _index(chain(*(update.current() for update in inherited), kept), source, target)
        split_off = (part for part in parts if part.stem in splits and part.languages == [source, target])
        spare = chain(
            *(update.spare() for update in inherited),
            *(_split_off(corpus, part, corpora, parts) for part in split_off),
            _dropped(corpus, corpora, reviewed),
        )
        own.save(corpus / MEMORY / str(place))
        new = (pair for pair in spare if pair not in own.equal(pair.source))
        _index(new, source, target).save(corpus / MEMORY / str(place) / SPARE)
    directions = [TrainedDirection(source=source, target=target, tag=tag) for source, target, tag in by_direction]
    CONTENTS.write(corpus / MEMORY, {"directions": directions})


def _index(pairs: Iterable[Approved], source: str, target: str) -> MemoryIndex:
    index = MemoryIndex.of(islice(pairs := iter(pairs), MOST_PAIRS))
    if next(pairs, None):
        log.info("the memory from %s to %s takes only the first %s pairs", source, target, f"{MOST_PAIRS:,}")
    return index


def _split_off(
    corpus: Path, split: StoredSet, corpora: Sequence[StoredSet], parts: Sequence[StoredSet]
) -> Iterator[Approved]:
    """Yield the pairs of a set that have the tag of these corpora."""
    stored = zip(read_jsonl(corpus / f"{split.stem}.jsonl"), untagged_records(corpus, split, parts), strict=True)
    for tagged, record in stored:
        if any(tagged["source"] == part.tagged(record["source"]) and not part.is_reversed for part in corpora):
            yield _approved(record, split)


def _dropped(corpus: Path, corpora: Sequence[StoredSet], reviewed: Collection[str]) -> Iterator[Approved]:
    by_name = {part.name: part for part in corpora}
    for record in read_jsonl(corpus / DROPPED):
        if (part := by_name.get(record["set"])) and record["reason"] in SOUND + ODD * (part.name in reviewed):
            yield _approved(record | {"source": record["source"].removeprefix(part.tagged(""))}, part)


def _approved(record: Record, part: StoredSet) -> Approved:
    return Approved(record["source"], record["target"], "" if part.is_reversed else record.get("context", ""))
