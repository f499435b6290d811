"""The `score` step: scores the text files of an `evaluate` step. It decodes nothing, and needs no torch."""

from collections.abc import Sequence
from pathlib import Path
from typing import NotRequired, TypedDict, cast

from regraft.base.step_folder import read_stats
from regraft.corpus.store import StoredSet, read_parts
from regraft.inference import metrics
from regraft.inference.decoded_sets import DecodedSet, EvaluateStats, read_texts, without_tag


class SetScores(DecodedSet, metrics.Scores):
    copying_the_source: metrics.Estimates
    """A system that returns each source unchanged would get these scores."""


class ScoreStats(TypedDict):
    test: NotRequired[SetScores]
    dev: NotRequired[SetScores]
    tests: dict[str, SetScores]
    """The further test sets are keyed by name."""


def score(corpus: Path, evaluate: Path, out: Path) -> ScoreStats:
    """Score each set that `evaluate` has decoded. The statistics are the step's only output."""
    decoded, parts = read_stats(evaluate, EvaluateStats), read_parts(corpus)
    tags = [f"{part.tag} " for part in parts if part.tag]
    stats: ScoreStats = {"tests": {}}
    for part in parts:
        if part.stem == "test":
            stats["test"] = {"name": part.name, **_score_set(evaluate, part, tags, decoded["test"])}
        elif part.stem == "dev" and "dev" in decoded:
            stats["dev"] = {"name": part.name, **_score_set(evaluate, part, tags, decoded["dev"])}
        elif part.stem not in ("train", "dev"):
            stats["tests"][part.name] = _score_set(evaluate, part, tags, decoded["tests"][part.name])
    return stats


def _score_set(evaluate: Path, part: StoredSet, tags: Sequence[str], decoded: DecodedSet) -> SetScores:
    texts, language = read_texts(evaluate, part.stem), part.languages[1]
    scores = metrics.score(texts.outputs, texts.references, language)
    copied = metrics.score([without_tag(source, tags) for source in texts.sources], texts.references, language)
    return cast(
        SetScores, {**scores, "copying_the_source": metrics.estimates(copied), "outputs_cut": decoded["outputs_cut"]}
    )
