"""Scores outputs against raw references, with bootstrap intervals and significance tests.

Both are put into NFC first, because a letter and its decomposed form are the same text to a reader.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from statistics import fmean
from typing import Any, NamedTuple, TypedDict, cast
from unicodedata import normalize

import numpy as np
import regex
from numpy.typing import NDArray
from sacrebleu.metrics.base import Metric as SacreMetric
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF
from sacrebleu.metrics.ter import TER
from sacrebleu.significance import PairedTest

from regraft.inference.frame_accuracy import FrameAccuracy

HAN = regex.compile(r"\p{Han}")
OTHERS_WITHOUT_SPACES = regex.compile(
    r"[\p{Line_Break=Complex_Context}\p{Hiragana}\p{Katakana}\p{Tibetan}\p{Javanese}\p{Balinese}\p{Yi}]"
)
"""The other scripts that put no spaces between words. The first class is Thai, Lao, Khmer, Burmese and their kin."""
RESAMPLES, FEW_RESAMPLES = 1000, 300
MAX_DRAWS = 10_000_000
"""sacreBLEU holds all resamples in memory at once, so a large test set gets fewer: at most this many sentences."""

References = Sequence[Sequence[str]]
"""There is one list of texts for each reference. After the first list, an empty text means that a sentence has none."""


class Metric(NamedTuple):
    name: str
    """The name is the metric's key in stored scores."""
    title: str
    build: Callable[[str], SacreMetric]
    """Builds the sacreBLEU metric for the name of a BLEU tokenizer."""
    highest: float | None = 100
    """None where the score has no upper limit."""


def _ter(tokenizer: str) -> TER:
    has_no_spaces = tokenizer in ("zh", "char")
    return TER(normalized=has_no_spaces, asian_support=has_no_spaces)


class Scoring(NamedTuple):
    """All that the scores, tables and summaries need to know of a task."""

    metrics: Sequence[Metric]
    """Each is given an interval and a signature, and tested for significance. The first ranks the experiments."""
    unit: str
    """What the lines of a scored set stand for."""
    further_figures: Mapping[str, str]
    """The layout of each figure that a summary prints after the metrics, by its name."""
    output_keys: tuple[str, ...] = ()
    """Its own config keys that only ask for further outputs, and so cannot change a score."""


TRANSLATION = Scoring(
    metrics=[
        Metric("chrf", "chrF", lambda tokenizer: CHRF()),
        Metric("bleu", "BLEU", lambda tokenizer: BLEU(tokenize=tokenizer, force=True)),
    ],
    unit="sentences",
    further_figures={"exact_match": "exact match {:.1f}%"},
)
FRAMES = Scoring(
    metrics=[Metric("frame_accuracy", "frame accuracy", lambda tokenizer: FrameAccuracy())],
    unit="utterances",
    further_figures={"loss": "loss {:.3f}"},
    output_keys=("frames.write_posteriors",),
)
TASKS = (TRANSLATION, FRAMES)
OPTIONAL_METRICS = (
    Metric("chrf++", "chrF++", lambda tokenizer: CHRF(word_order=2)),
    Metric("ter", "TER", _ter, highest=None),
)
"""These are added where `score.metrics` names them. The functions below take such names as `wanted`."""


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.1f} ({self.low:.1f} to {self.high:.1f})"


class Estimates(TypedDict):
    """Holds scores from 0 to 100. At run time every metric that was scored has a key here, declared or not."""

    chrf: float
    bleu: float
    exact_match: float
    intervals: dict[str, list[float]]
    """Each score has the two ends of its 95% bootstrap interval here."""


class Scores(Estimates):
    sentences: int
    signatures: dict[str, str]


def bleu_tokenizer_for(references: Sequence[str]) -> str:
    """Choose sacreBLEU's tokenizer by the script of the references.

    Sentences are counted and not letters, because names, markup and code in Latin letters can outweigh the rest.
    """
    with_han = sum(bool(HAN.search(text)) for text in references)
    with_others = sum(bool(OTHERS_WITHOUT_SPACES.search(text)) for text in references)
    if max(with_han, with_others) <= sum(map(bool, references)) / 4:
        return "13a"
    # Japanese has both. Its own tokenizer needs MeCab, so it goes by characters.
    return "char" if with_others > with_han / 4 else "zh"


def bleu_tokenizer_in(signatures: Mapping[str, str]) -> str:
    """Return the tokenizer that a stored BLEU score was computed with."""
    return signatures.get("bleu", "").partition("|tok:")[2].partition("|")[0]


def task_of(names: Collection[str]) -> Scoring:
    """Return the task that has a metric of one of these names, or else translation."""
    return next((task for task in TASKS if any(metric.name in names for metric in task.metrics)), TRANSLATION)


def chosen(wanted: Collection[str]) -> list[Metric]:
    return [*task_of(wanted).metrics, *(metric for metric in OPTIONAL_METRICS if metric.name in wanted)]


def score(
    outputs: Sequence[str], references: References, *, bleu_tokenizer: str | None = None, wanted: Collection[str] = ()
) -> Scores:
    """Score the outputs by each metric, and by the share that equals a reference."""
    results, signatures = _bootstrap([outputs], references, bleu_tokenizer, chosen(wanted))
    values, intervals = {}, {}
    for metric in chosen(wanted):
        [result] = results[metric.name]
        values[metric.name] = result.score
        ends = [result.score - float(result.ci), result.score + float(result.ci)]
        intervals[metric.name] = np.clip(ends, 0, metric.highest).tolist()
    values["exact_match"], intervals["exact_match"] = _exact_match(outputs, references)
    return cast(Scores, {**values, "intervals": intervals, "sentences": len(outputs), "signatures": signatures})


def value_of(scores: Mapping[str, Any], name: str) -> float:
    """Return a figure by a name that is known only at run time, and that the type of its record cannot declare."""
    return float(scores[name])


def estimate_of(scores: Estimates | None, name: str) -> Estimate | None:
    """Return a score with its interval. There is none without such a set or metric, or without unseen sentences."""
    if not scores or name not in scores["intervals"]:
        return None
    return Estimate(value_of(scores, name), *scores["intervals"][name])


def estimates(scores: Scores) -> Estimates:
    """Return only the scores and their intervals."""
    kept = {"exact_match", "intervals", *scores["signatures"]}
    return cast(Estimates, {key: value for key, value in scores.items() if key in kept})


def chrf(outputs: Sequence[str], references: References) -> float:
    return float(CHRF().corpus_score(_composed(outputs), _for_sacrebleu(references)).score)


def paired_test(
    first: Sequence[str],
    second: Sequence[str],
    references: References,
    *,
    bleu_tokenizer: str | None = None,
    wanted: Collection[str] = (),
    only_first: bool = False,
) -> dict[str, float]:
    """Return the p-value of sacreBLEU's paired bootstrap test for each metric, or only for the one that ranks."""
    results, _ = _bootstrap([first, second], references, bleu_tokenizer, chosen(wanted)[: 1 if only_first else None])
    # sacreBLEU gives its smallest p-value where there is no difference at all.
    p_values = {name: 1.0 if a.score == b.score else b.p_value for name, (a, b) in results.items()}
    return _no_surer_than_coin_tosses(p_values, len(first))


def _no_surer_than_coin_tosses(p_values: dict[str, float], sentences: int) -> dict[str, float]:
    """Resampling very few sentences shows little variation. But chance alone lets one system win them all so often."""
    return {name: max(p, 0.5 ** (sentences - 1)) for name, p in p_values.items()}


def paired_test_over_seeds(
    first: Sequence[Sequence[str]],
    second: Sequence[Sequence[str]],
    references: References,
    *,
    bleu_tokenizer: str,
    wanted: Collection[str] = (),
) -> dict[str, float]:
    """Return the p-value of the difference between two groups' mean scores. A group has the outputs of each seed.

    Each resample draws the sentences once for both groups, and the seeds within each (Sellam et al., 2022).
    """
    p_values, sentences, accepted = {}, len(references[0]), _for_sacrebleu(references)
    for metric in chosen(wanted):
        random, scorer = np.random.default_rng(0), metric.build(bleu_tokenizer)
        # sacreBLEU has no public way to the statistics of single sentences, from which its own test resamples.
        groups = [
            np.array([scorer._extract_corpus_statistics(_composed(outputs), accepted) for outputs in group])
            for group in (first, second)
        ]
        observed = _difference(scorer, groups, np.ones(sentences))
        resampled = [
            _difference(
                scorer,
                [random.choice(group, len(group)) for group in groups],
                np.bincount(random.integers(sentences, size=sentences), minlength=sentences),
            )
            for _ in range(RESAMPLES)
        ]
        as_large = np.abs(np.array(resampled) - observed) >= abs(observed)
        p_values[metric.name] = float(as_large.sum() + 1) / (RESAMPLES + 1)
    return _no_surer_than_coin_tosses(p_values, sentences)


def resampled_gains(usual: Sequence[str], systems: Sequence[Sequence[str]], references: References) -> NDArray[Any]:
    """Return how far each system is above the `usual` outputs, as [systems, chrF and BLEU, resamples].

    The first resample is the set itself. An output that several systems share is counted once, which saves most time.
    """
    count, distinct = len(usual), dict[tuple[int, str], int]()
    places = [[distinct.setdefault(found, len(distinct)) for found in enumerate(each)] for each in (usual, *systems)]
    rows, outputs = zip(*distinct, strict=True)
    accepted = [[column[row] for row in rows] for column in _for_sacrebleu(references)]
    draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), FEW_RESAMPLES)
    draws[0] = 1
    scores = np.empty((len(places), len(TRANSLATION.metrics), len(draws)))
    for index, metric in enumerate(TRANSLATION.metrics):
        scorer = metric.build(bleu_tokenizer_for(references[0]))
        totals = draws @ np.array(scorer._extract_corpus_statistics(_composed(outputs), accepted))[places]
        scores[:, index] = [[scorer._compute_score_from_stats(row).score for row in each] for each in totals.tolist()]
    return np.asarray(scores[1:] - scores[0])


def _difference(scorer: SacreMetric, groups: Sequence[NDArray[Any]], draws: NDArray[Any]) -> float:
    """Return how far the second group's mean score is above the first's, when each sentence counts `draws` times."""
    first, second = (
        fmean(scorer._compute_score_from_stats((draws @ seed).tolist()).score for seed in group) for group in groups
    )
    return second - first


def _exact_match(outputs: Sequence[str], references: References) -> tuple[float, list[float]]:
    """Return the percentage of outputs that equal one of their references, and its interval."""
    count, rows = len(outputs), zip(_composed(outputs), *_for_sacrebleu(references), strict=True)
    matches = sum(output in accepted for output, *accepted in rows)
    resampled = 100 * np.random.default_rng(0).binomial(count, matches / count, RESAMPLES) / count
    return 100 * matches / count, np.percentile(resampled, [2.5, 97.5]).tolist()


def _bootstrap(
    systems: Sequence[Sequence[str]], references: References, bleu_tokenizer: str | None, wanted: Sequence[Metric]
) -> tuple[dict[str, Any], dict[str, str]]:
    """Return, by metric, each system's result and the signature.

    This uses `PairedTest` even for one system, because `corpus_score` fails where only some resamples score 0.
    """
    bleu_tokenizer = bleu_tokenizer or bleu_tokenizer_for(references[0])
    metrics = {metric.name: metric.build(bleu_tokenizer) for metric in wanted}
    resamples = max(100, min(RESAMPLES, MAX_DRAWS // len(systems[0])))
    named = [(str(number), _composed(outputs)) for number, outputs in enumerate(systems)]
    signatures, results = PairedTest(named, metrics, _for_sacrebleu(references), "bs", resamples)()
    sacrebleu_names = dict(zip(metrics, signatures, strict=True))
    return (
        {name: results[key] for name, key in sacrebleu_names.items()},
        {name: str(signatures[key]) for name, key in sacrebleu_names.items()},
    )


def _for_sacrebleu(references: References) -> list[Any]:
    """Compose the references, and mark each missing further one with None, as sacreBLEU expects."""
    first, *further = map(_composed, references)
    return [first, *([text or None for text in texts] for texts in further)]


def _composed(texts: Sequence[str]) -> Sequence[str]:
    return [normalize("NFC", text) for text in texts]
