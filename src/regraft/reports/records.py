"""The types of what the steps return, and of the `metrics.json` that gathers it.

An optional key is one that some settings leave out. `base/migrations.py` adds those that older files lack.
"""

from typing import Literal, NotRequired, TypedDict, TypeVar, cast

from regraft.base.choices import Choice
from regraft.base.records import Record
from regraft.base.stems import Splits
from regraft.config.datasets import PARENTS_TEST
from regraft.inference.metrics import Estimates
from regraft.inference.unseen import UnseenScores
from regraft.models.graft.stats import RowCounts, RowExample
from regraft.realtext.labels import Limits
from regraft.realtext.measures import Measures
from regraft.training.stats import TranslationTrainingStats
from regraft.vocabulary.stats import SideCoverage

Stats = TypeVar("Stats")
Skill = Literal["translates", "some", "none"]


class JobStats(TypedDict):
    """What the job that runs a step adds to its `stats.json`, beside the `seconds` that it took."""

    provenance: Record
    warnings: list[str]
    outputs: list[str]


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
    borrowed: NotRequired[bool]
    """In a small update, dev has the new training pairs, and test those of the parent's test set."""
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


class CorpusStats(TypedDict):
    """Each further test or dev set has its counts here too, under its stem."""

    train: SetStats
    dev: SetStats
    test: SetStats
    corpora: dict[str, SetStats]
    """The counts by the name of each training corpus."""


class MonolingualStats(TypedDict):
    texts: dict[str, SetStats]
    """The keys are `monolingual` and `source_monolingual`. `pairs` counts sentences here."""


class DenoisingStats(TypedDict):
    sentences: dict[str, int]
    """By the name of the text."""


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


class ProbeStats(TypedDict):
    skill: Skill
    """How well the untouched parent translates the experiment's pair."""
    finding: str
    """The same in words."""
    prefix: str
    """What it was asked with."""
    sentences: int
    chrf: float
    copying_chrf: float


class VocabStats(TypedDict):
    choices: NotRequired[dict[str, Choice]]
    separate: bool
    """Whether each side has its own table."""
    source: SideCoverage
    target: SideCoverage
    language_tags: dict[str, str]
    """The tag of each language by its code. This is empty for a family without language tags."""
    taught: NotRequired[list[str]]
    """What the parent was taught, such as `terms`, and can still do with this vocabulary."""
    confidence: NotRequired[Limits | None]
    """The parent's."""


class TableStats(RowCounts):
    examples: list[RowExample]


class RemapStats(TypedDict):
    tables: dict[str, TableStats]
    """The keys are `joint`, or `source` and `target`. A new network has none."""
    new_side: str | None
    """The side whose new rows were made by alignment, if any."""
    choices: NotRequired[dict[str, Choice]]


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
    taught_before: NotRequired[list[str]]
    """The kinds of change that the parent was taught already."""
    confidence_before: NotRequired[Limits]
    augmented: NotRequired[dict[str, int]]
    """The number of training pairs that were changed, by the kind of change."""


TokenizeStats = dict[str, TokenizedSetStats]
"""The counts by stem: `train`, `dev`, `test` and `test.NAME`."""


class Band(TypedDict):
    """The sentences whose nearest match in the memory has a similarity in one range."""

    least: float
    """It is 0 for those without a match."""
    sentences: int
    chrf: float
    bare_chrf: float


class LabelScores(TypedDict):
    sentences: int
    right: float
    """The share of them whose chrF bears the label out."""
    chrf: float
    """The mean over the sentences."""


class DeliveredScores(Estimates):
    real_text: NotRequired[Measures]
    flagged: float
    """The share of all the outputs that still fail a check, from 0 to 100."""
    retried: NotRequired[float]
    """The share for which the first search was not enough."""
    bands: NotRequired[list[Band]]
    labels: NotRequired[dict[str, LabelScores]]


class SetScores(UnseenScores):
    name: str
    outputs_cut: int
    cut_lines: list[int]
    """The lines of those outputs, counted from 1."""
    real_text: NotRequired[Measures]
    """It is missing where no sentence is unseen."""
    delivered: NotRequired[DeliveredScores]
    """The scores of what `regraft translate` gives. All the others are the bare model's."""
    mbr: NotRequired[Estimates]
    """The scores of the outputs that were chosen among samples."""
    copying_the_source: Estimates
    """A system that returns each source unchanged would get these scores."""


class ExportStats(TypedDict):
    quantization: str
    target_prefix: list[str]
    """The tokens that every output must start with, such as the target language's tag."""
    log_probability_differences: dict[str, float]
    """The mean distance from the torch model's log-probabilities, by quantization."""


class ReportStats(TypedDict):
    name: str
    published: list[str]
    """The files that it put into the experiment's folder."""
    earlier: str | None
    """The name under which the result that it replaced is kept."""


class Change(TypedDict):
    parent: float
    child: float
    change: float


class TestedChange(TypedDict):
    change: float
    p: float


class NearRepeats(TypedDict):
    lines: list[int]
    """The scored sources of `test` that differ from a training source in at most one word."""
    chrf_without: float | None


class Metrics(Splits[SetScores]):
    """The content of `metrics.json`. Each step's statistics stand under its role, also where that is not declared here.

    Another task than translation has scores and steps' statistics of its own types.
    """

    baselines: dict[str, Splits[SetScores]]
    forgetting: dict[str, dict[str, Change]]
    """For each set of the parent's task, by its stem and then by metric."""
    against_parent: dict[str, TestedChange]
    """Each set's change in chrF from the untouched parent, by its stem."""
    against_copying: dict[str, TestedChange]
    """The same from a copy of the source, for the test sets."""
    near_repeats: NearRepeats | None
    verdict: list[str]
    """See `reports/verdict.py`."""
    choices: dict[str, Choice]
    """What the steps chose for keys that the user left unset, by dotted key."""
    fetch: NotRequired[FetchStats]
    corpus: CorpusStats
    monolingual: NotRequired[MonolingualStats]
    denoising: NotRequired[DenoisingStats]
    parent: ParentStats
    probe: NotRequired[ProbeStats]
    teacher: NotRequired[ParentStats]
    reverse_model: NotRequired[ParentStats]
    vocab: VocabStats
    remap: RemapStats
    tokenize: TokenizeStats
    train: TranslationTrainingStats
    export: NotRequired[ExportStats]
    warnings: list[str]
    outputs: list[str]
    """The files of the scored sets."""
    steps: dict[str, str]
    """The key of each step's folder, by its role."""


def stats_by_role(metrics: Metrics, step: str, kind: type[Stats]) -> dict[str, Stats]:
    """Return the statistics of each run of a step, such as `train` and `train_round1`."""
    return {role: cast(Record, metrics)[role] for role in metrics["steps"] if role.partition("_")[0] == step}


def parent_won(metrics: Metrics) -> bool:
    """Tell whether the result is the untouched parent, because that was better on dev than the trained model."""
    return bool((contest := metrics["train"].get("contest")) and contest["parent_won"])


def is_trained(metrics: Metrics) -> bool:
    trainings = stats_by_role(metrics, "train", TranslationTrainingStats).values()
    return any(stats["best_step"] for stats in trainings) and not parent_won(metrics)


def dropped_pairs(metrics: Metrics, but_for: tuple[str, ...] = ()) -> tuple[int, int]:
    """Count the training pairs that were read, and those that were dropped, `but_for` reasons with these ends."""
    corpora = metrics["corpus"]["corpora"].values()
    dropped = (count for each in corpora for reason, count in each["dropped"].items() if not reason.endswith(but_for))
    return sum(each["read"] for each in corpora), sum(dropped) + metrics["tokenize"]["train"]["dropped"]


def is_repeated(metrics: Metrics, stem: str) -> bool:
    """A small update has its parent's test set as `test` too."""
    return stem == PARENTS_TEST and bool(metrics["corpus"]["test"].get("borrowed"))


def counts_by_stem(corpus: CorpusStats) -> dict[str, SetStats]:
    """Return the counts of the dev and test sets."""
    return {stem: cast(SetStats, counts) for stem, counts in corpus.items() if stem.startswith(("dev", "test"))}
