"""What the data steps return, and so what their `stats.json` holds. This module imports nothing heavy.

The job that runs a step adds `seconds`, `provenance`, `warnings` and `outputs` to the file.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NotRequired, TypedDict

from regraft.base.step_folder import read_stats
from regraft.corpus.store import StoredSet
from regraft.models.graft.stats import RowCounts, RowExample
from regraft.vocabulary.stats import SideCoverage


class FetchStats(TypedDict, total=False):
    wheel: str
    """The name of the wheel that the training pairs were taken from."""
    revisions: dict[str, str]
    """The commit of each data set from the hub, by the set's config key."""


class SetStats(TypedDict):
    """The counts of one set. A set that was split off the training pairs has only the required keys."""

    read: NotRequired[int]
    kept: NotRequired[int]
    """The pairs that were not dropped, including those that were then split off for dev and test."""
    pairs: int
    """The pairs that stayed in this set."""
    split_off: bool
    dropped: dict[str, int]
    """The number of dropped pairs, by reason."""
    rewritten: NotRequired[dict[str, int]]
    """The number of pairs whose text was changed, by the kind of change."""
    name: NotRequired[str]
    file: NotRequired[str]
    languages: NotRequired[list[str]]
    tag: NotRequired[str | None]
    parent_task: NotRequired[bool]
    word_weights_fitted: NotRequired[int]
    """The training pairs whose list of word weights was cut or padded to fit the target."""


CorpusStats = dict[str, SetStats | dict[str, SetStats]]
"""The counts by stem (`train`, `dev`, `test`, `test.NAME`), and under `corpora` by the name of each training corpus."""


class MonolingualStats(TypedDict):
    texts: dict[str, SetStats]
    """The keys are `monolingual` and `source_monolingual`. `pairs` counts sentences here."""


class GenerateStats(TypedDict):
    train: SetStats
    corpora: dict[str, SetStats]
    """The counts by the name of each text that was translated."""


class ParentStats(TypedDict):
    """`model`, `revision` and `licence` describe the first ancestor, and are None if that was a new network."""

    model: str | None
    revision: str | None
    licence: str | None
    experiment: NotRequired[str]
    """The name of the finished experiment whose model is the parent."""
    weights: NotRequired[int]
    """The number of parameters. Only a new network, which has no weights yet, lacks this key."""


class VocabStats(TypedDict):
    separate: bool
    """Whether each side has its own table."""
    source: SideCoverage
    target: SideCoverage
    language_tags: dict[str, str]
    """The tag of each language by its code. This is empty for a family without language tags."""


class TableStats(RowCounts):
    examples: list[RowExample]


class RemapStats(TypedDict):
    tables: dict[str, TableStats]
    """The keys are `joint`, or `source` and `target`. A new network has none."""
    new_side: str | None
    """The side whose new rows were made by alignment, if any."""


class TokenizedSetStats(TypedDict):
    pairs: int
    dropped: int
    """The training pairs that were left out as too long."""
    cut: int
    """The dev or test pairs that were truncated to the model's length."""
    source_tokens: int
    target_tokens: int
    buckets: dict[str, int]
    """The number of pairs in each length bucket, by the bucket's width."""
    corpora: NotRequired[dict[str, int]]
    """The number of pairs from each corpus. Only `train` has this key."""
    augmented: NotRequired[dict[str, int]]
    """The number of training pairs that were changed, by the kind of change."""


TokenizeStats = dict[str, TokenizedSetStats]
"""The counts by stem: `train`, `dev`, `test` and `test.NAME`."""


class ExportStats(TypedDict):
    quantization: str
    target_prefix: list[str]
    """The tokens that every output must start with, such as the target language's tag."""
    log_probability_differences: dict[str, float]
    """The mean distance from the torch model's log-probabilities, by quantization."""


def tally(outcomes: Mapping[str, int]) -> SetStats:
    """Sum up the number of pairs with each outcome. Pairs that were split off for dev and test count as kept."""
    dropped = {outcome: count for outcome, count in outcomes.items() if outcome not in ("", "dev", "test")}
    read = sum(outcomes.values())
    kept = read - sum(dropped.values())
    return {"read": read, "kept": kept, "pairs": outcomes.get("", 0), "split_off": False, "dropped": dropped}


def describe_set(part: StoredSet, outcomes: Mapping[str, int]) -> SetStats:
    return {**tally(outcomes), "name": part.name, "file": part.origin, "languages": part.languages, "tag": part.tag}


def is_new_network(parent: Path) -> bool:
    """Tell whether a finished parent step holds only the shape of a network, and no weights.

    `model` cannot tell, because it is None for the trained descendants of a new network too.
    """
    return "weights" not in read_stats(parent, ParentStats)
