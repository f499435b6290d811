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


def score(corpus: Path, evaluate: Path, out: Path, bleu_tokenizer: str | None = None) -> ScoreStats:
    """Score each set that `evaluate` has decoded. The statistics are the step's only output."""
    decoded, parts = read_stats(evaluate, EvaluateStats), read_parts(corpus)
    tags = [f"{part.tag} " for part in parts if part.tag]
    stats: ScoreStats = {"tests": {}}
    for part in parts:
        if part.stem == "test":
            stats["test"] = {"name": part.name, **_score_set(evaluate, part, tags, decoded["test"], bleu_tokenizer)}
        elif part.stem == "dev" and "dev" in decoded:
            stats["dev"] = {"name": part.name, **_score_set(evaluate, part, tags, decoded["dev"], bleu_tokenizer)}
        elif part.stem not in ("train", "dev"):
            stats["tests"][part.name] = _score_set(evaluate, part, tags, decoded["tests"][part.name], bleu_tokenizer)
    return stats


def _score_set(
    evaluate: Path, part: StoredSet, tags: Sequence[str], decoded: DecodedSet, bleu_tokenizer: str | None
) -> SetScores:
    texts = read_texts(evaluate, part.stem)
    scores = metrics.score(texts.outputs, texts.references, bleu_tokenizer=bleu_tokenizer)
    sources = [without_tag(source, tags) for source in texts.sources]
    copied = metrics.score(sources, texts.references, bleu_tokenizer=bleu_tokenizer)
    return cast(
        SetScores, {**scores, "copying_the_source": metrics.estimates(copied), "outputs_cut": decoded["outputs_cut"]}
    )
