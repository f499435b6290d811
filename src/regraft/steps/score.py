"""The `score` step: scores the text files of an `evaluate` step. It decodes nothing, and needs no torch."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NotRequired, TypedDict, cast

from regraft.base.step_folder import read_stats
from regraft.corpus.fingerprints import seen_lines
from regraft.corpus.store import StoredSet, read_parts
from regraft.inference.decoded_sets import (
    DecodedSet,
    EvaluateStats,
    Texts,
    read_further,
    read_terms,
    read_texts,
    without_tag,
)
from regraft.inference.metrics import Estimates, estimates
from regraft.inference.unseen import UnseenScores, score_unseen, without_lines
from regraft.realtext.measures import Measures, measure


class DeliveredScores(Estimates):
    real_text: NotRequired[Measures]
    flagged: float
    """The share of all the outputs that still fail a check, from 0 to 100."""


class SetScores(UnseenScores):
    name: NotRequired[str]
    outputs_cut: int
    real_text: NotRequired[Measures]
    """It is missing where no sentence is unseen."""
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
    corpus: Path,
    evaluate: Path,
    out: Path,
    bleu_tokenizer: str | None = None,
    metrics: list[str] | None = None,
    parent: Path | None = None,
    teacher: Path | None = None,
    reverse_model: Path | None = None,
) -> ScoreStats:
    """Score each set that `evaluate` has decoded. The statistics are the step's only output.

    Sentences that the `parent`, the `teacher` or the `reverse_model` was trained on are left out, and counted.
    """
    decoded, parts = read_stats(evaluate, EvaluateStats), read_parts(corpus)
    tags = [f"{part.tag} " for part in parts if part.tag]

    def scores_of(part: StoredSet, decoded_set: DecodedSet) -> SetScores:
        texts = read_texts(evaluate, part.stem)
        texts = texts._replace(sources=[without_tag(source, tags) for source in texts.sources])
        seen = _seen_by(parent, [folder for folder in (teacher, reverse_model) if folder], part, texts)
        scorer = partial(score_unseen, bleu_tokenizer=bleu_tokenizer, more=metrics or ())
        return _score_set(evaluate, part.stem, texts, seen, decoded_set, scorer)

    stats: ScoreStats = {"tests": {}}
    for part in parts:
        if part.stem == "test":
            stats["test"] = {"name": part.name, **scores_of(part, decoded["test"])}
        elif part.stem == "dev" and "dev" in decoded:
            stats["dev"] = {"name": part.name, **scores_of(part, decoded["dev"])}
        elif part.stem.startswith("dev.") and "devs" in decoded:
            stats.setdefault("devs", {})[part.name] = scores_of(part, decoded["devs"][part.name])
        elif part.stem.startswith("test."):
            stats["tests"][part.name] = scores_of(part, decoded["tests"][part.name])
    return stats


def _seen_by(parent: Path | None, translators: Sequence[Path], part: StoredSet, texts: Texts) -> set[int]:
    """Return the lines of a set that these models or their ancestors were trained on.

    A parent may have met either side beside another language. A teacher or a reverse model has the experiment's
    languages. A reference that it saw with another source is no more of a leak than in the child's own pairs, so for
    those the source must have been seen.
    """
    sides = texts.sources, texts.references[0]
    seen = set(seen_lines(parent, *sides) if parent else ())
    return seen.union(*(seen_lines(folder, sides[1 if part.is_reversed else 0]) for folder in translators))


def _score_set(
    evaluate: Path, stem: str, texts: Texts, seen: set[int], decoded: DecodedSet, scorer: Callable[..., UnseenScores]
) -> SetScores:
    scores_of = partial(scorer, references=texts.references, seen_lines=seen)
    sources, terms = without_lines(texts.sources, seen), without_lines(read_terms(evaluate, stem), seen)

    def measures_of(outputs: Sequence[str]) -> dict[str, Measures]:
        return {"real_text": measure(sources, without_lines(outputs, seen), terms)} if sources else {}

    scores = {
        **scores_of(texts.outputs),
        "copying_the_source": estimates(scores_of(texts.sources)),
        "outputs_cut": decoded["outputs_cut"],
        **measures_of(texts.outputs),
    }
    if outputs := read_further(evaluate, stem, "mbr"):
        scores["mbr"] = estimates(scores_of(outputs))
    if outputs := read_further(evaluate, stem, "delivered"):
        flagged = 100 * decoded["flagged"] / len(outputs)
        scores["delivered"] = {**estimates(scores_of(outputs)), **measures_of(outputs), "flagged": flagged}
    return cast(SetScores, scores)
