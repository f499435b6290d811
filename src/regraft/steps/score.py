"""The `score` step: scores the text files of an `evaluate` step. It decodes nothing, and needs no torch."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NotRequired, TypedDict, cast

from regraft.base.step_folder import read_stats
from regraft.corpus.store import StoredSet, read_parts
from regraft.inference.decoded_sets import (
    DecodedSet,
    EvaluateStats,
    read_further,
    read_terms,
    read_texts,
    without_tag,
)
from regraft.inference.metrics import Estimates, Scores, estimates
from regraft.inference.metrics import score as score_outputs
from regraft.realtext.measures import Measures, measure


class DeliveredScores(Estimates):
    real_text: Measures
    flagged: float
    """The share of the outputs that still fail a check, from 0 to 100."""


class SetScores(Scores):
    name: NotRequired[str]
    outputs_cut: int
    real_text: Measures
    delivered: NotRequired[DeliveredScores]
    """The scores of what `regraft translate` gives. All the others are the bare model's."""
    mbr: NotRequired[Estimates]
    """The scores of the outputs that were chosen among samples."""
    copying_the_source: Estimates
    """A system that returns each source unchanged would get these scores."""


class ScoreStats(TypedDict):
    test: NotRequired[SetScores]
    dev: NotRequired[SetScores]
    tests: dict[str, SetScores]
    """The further test sets are keyed by name."""
    devs: NotRequired[dict[str, SetScores]]


def score(
    corpus: Path, evaluate: Path, out: Path, bleu_tokenizer: str | None = None, metrics: list[str] | None = None
) -> ScoreStats:
    """Score each set that `evaluate` has decoded. The statistics are the step's only output."""
    decoded, parts = read_stats(evaluate, EvaluateStats), read_parts(corpus)
    tags = [f"{part.tag} " for part in parts if part.tag]
    scorer = partial(score_outputs, bleu_tokenizer=bleu_tokenizer, more=metrics or ())
    stats: ScoreStats = {"tests": {}}
    for part in parts:
        if part.stem == "test":
            stats["test"] = {"name": part.name, **_score_set(evaluate, part, tags, decoded["test"], scorer)}
        elif part.stem == "dev" and "dev" in decoded:
            stats["dev"] = {"name": part.name, **_score_set(evaluate, part, tags, decoded["dev"], scorer)}
        elif part.stem.startswith("dev.") and "devs" in decoded:
            scores = _score_set(evaluate, part, tags, decoded["devs"][part.name], scorer)
            stats.setdefault("devs", {})[part.name] = scores
        elif part.stem.startswith("test."):
            stats["tests"][part.name] = _score_set(evaluate, part, tags, decoded["tests"][part.name], scorer)
    return stats


def _score_set(
    evaluate: Path, part: StoredSet, tags: Sequence[str], decoded: DecodedSet, scorer: Callable[..., Scores]
) -> SetScores:
    texts, terms = read_texts(evaluate, part.stem), read_terms(evaluate, part.stem)
    sources = [without_tag(source, tags) for source in texts.sources]
    scores_of = partial(scorer, references=texts.references)
    entries = {
        **scores_of(texts.outputs),
        "copying_the_source": estimates(scores_of(sources)),
        "outputs_cut": decoded["outputs_cut"],
        "real_text": measure(sources, texts.outputs, terms),
    }
    scores = cast(SetScores, entries)
    if outputs := read_further(evaluate, part.stem, "mbr"):
        scores["mbr"] = estimates(scores_of(outputs))
    if outputs := read_further(evaluate, part.stem, "delivered"):
        scores["delivered"] = {
            **estimates(scores_of(outputs)),
            "real_text": measure(sources, outputs, terms),
            "flagged": 100 * decoded["flagged"] / len(outputs),
        }
    return scores
