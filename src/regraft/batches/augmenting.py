"""Chooses the training pairs that `augment` changes. The choice depends on its seed and the corpus alone."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow.compute as pc

from regraft.base.step_folder import STATS
from regraft.config.schema import AugmentConfig
from regraft.corpus.store import StoredSet, read_parts, sample_pairs
from regraft.realtext.augment import Augmenter
from regraft.realtext.memory import own_memory
from regraft.realtext.stand_ins import Notation

SAMPLE_BYTES = 3_000_000
MOST_PAIRS = 100_000
"""In a large corpus, the shares are lowered until each kind of change is drawn about this often."""
HAS_PLACEHOLDER = r"[<{%`*$_@]|://"
PLACEHOLDER_SHARE = 0.5
"""A corpus's own placeholders teach best. Pairs with some are drawn ten times as often, up to this share.

The others keep the bare model able to copy placeholders.
"""


class Change(NamedTuple):
    row: int
    source: str
    target: str
    kinds: list[str]


class Augmentation(NamedTuple):
    """How the pairs of one direction are changed."""

    augmenter: Augmenter
    shares: Mapping[str, float]
    seed: int
    corpus: Path
    """It has the memory."""

    def changes(self, part: StoredSet, lines: Sequence[bytes], sources: Any) -> Iterator[Change]:
        """Yield the changes to a run of stored pairs. `sources` holds those of the `lines` as an Arrow array."""
        draws = np.random.default_rng([self.seed, part.start])
        rng = Random(draws.bytes(8))
        drawn = {kind: draws.random(len(sources)) < self._chances(kind, sources) for kind in self.shares}
        tag, memory = _tag(part), own_memory(self.corpus, part.languages, part.tag)
        for row in np.flatnonzero(np.any(list(drawn.values()), axis=0)).tolist():
            records = [orjson.loads(line) for line in lines[row : min(row + 2, len(sources))]]
            if "word_weights" in records[0]:
                continue  # they go by the places of the target's words
            pair, *following = (
                (record["source"].removeprefix(tag), record["target"])
                for record in records
                if record.get("weight") == records[0].get("weight") and "word_weights" not in record
            )
            kinds = [kind for kind, is_drawn in drawn.items() if is_drawn[row]]
            (source, target), made = self.augmenter.change(pair, next(iter(following), None), kinds, rng, memory)
            if made:
                yield Change(row, tag + source, target, made)

    def _chances(self, kind: str, sources: Any) -> Any:
        share = self.shares[kind]
        if kind != "placeholders":
            return share
        has_placeholder = pc.match_substring_regex(sources, HAS_PLACEHOLDER).to_numpy(zero_copy_only=False)
        return np.where(has_placeholder, max(share, min(10 * share, PLACEHOLDER_SHARE)), share)


def plan_augmentation(cfg: AugmentConfig, corpus: Path, notation: Notation) -> dict[str, Augmentation]:
    """Learn from a sample of each direction's training pairs, and return what to do by the name of each corpus."""
    highest_share = MOST_PAIRS / STATS.read(corpus)["train"]["pairs"]
    shares = {kind: min(share, highest_share) for kind, share in cfg.shares.items()}
    parts = [part for part in read_parts(corpus, "train") if part.end > part.start]
    plans: dict[str, Augmentation] = {}
    for languages in dict.fromkeys(tuple(part.languages) for part in parts):
        group = [part for part in parts if tuple(part.languages) == languages]
        pairs = [
            (source.removeprefix(_tag(part)), target)
            for part in group
            for source, target in sample_pairs(corpus, SAMPLE_BYTES // len(group), [part])
        ]
        augmentation = Augmentation(Augmenter.learn(pairs, languages, notation), shares, cfg.seed, corpus)
        plans |= dict.fromkeys((part.name for part in group), augmentation)
    return plans


def _tag(part: StoredSet) -> str:
    """Return what stands before each stored source. It is never changed."""
    return f"{part.tag} " if part.tag else ""
