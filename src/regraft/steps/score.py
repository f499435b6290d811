"""The `score` step: scores the text files of an `evaluate` step. It decodes nothing, and needs no torch."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import cast

from regraft.base.stems import Splits, by_split, by_stem
from regraft.base.step_folder import read_stats
from regraft.corpus.fingerprints import seen_lines
from regraft.corpus.store import StoredSet, read_parts
from regraft.inference.decoded_sets import (
    DecodedSet,
    EvaluateStats,
    Texts,
    read_further,
    read_matches,
    read_terms,
    read_texts,
    without_tag,
)
from regraft.inference.metrics import chrf, estimates
from regraft.inference.unseen import UnseenScores, score_unseen, without_lines
from regraft.realtext.labels import LABELS, right_label
from regraft.realtext.measures import Measures, measure
from regraft.realtext.memory import BANDS
from regraft.reports.records import Band, LabelScores, SetScores


def score(
    corpus: Path,
    evaluate: Path,
    out: Path,
    bleu_tokenizer: str | None = None,
    metrics: list[str] | None = None,
    parent: Path | None = None,
    teacher: Path | None = None,
    reverse_model: Path | None = None,
) -> Splits[SetScores]:
    """Score each set that `evaluate` has decoded. The statistics are the step's only output.

    Sentences that the `parent`, the `teacher` or the `reverse_model` was trained on are left out, and counted.
    """
    decoded, parts = by_stem(read_stats(evaluate, EvaluateStats)), read_parts(corpus)
    tags = [f"{part.tag} " for part in parts if part.tag]
    scorer = partial(score_unseen, bleu_tokenizer=bleu_tokenizer, wanted=metrics or ())
    scores = {}
    for part in (part for part in parts if part.stem in decoded):
        texts = read_texts(evaluate, part.stem)
        texts = texts._replace(sources=[without_tag(source, tags) for source in texts.sources])
        seen = _seen_by(parent, [folder for folder in (teacher, reverse_model) if folder], part, texts)
        scores[part.stem] = _score_set(evaluate, part, texts, seen, decoded[part.stem], scorer)
    return by_split(scores)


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
    evaluate: Path,
    part: StoredSet,
    texts: Texts,
    seen: set[int],
    decoded: DecodedSet,
    scorer: Callable[..., UnseenScores],
) -> SetScores:
    scores_of = partial(scorer, references=texts.references, seen_lines=seen)
    sources, terms = without_lines(texts.sources, seen), without_lines(read_terms(evaluate, part.stem), seen)

    def measures_of(outputs: Sequence[str]) -> dict[str, Measures]:
        return {"real_text": measure(sources, without_lines(outputs, seen), terms)} if sources else {}

    scores = {
        "name": part.name,
        **scores_of(texts.outputs),
        "copying_the_source": estimates(scores_of(texts.sources)),
        "outputs_cut": decoded["outputs_cut"],
        "cut_lines": decoded["cut_lines"],
        **measures_of(texts.outputs),
    }
    if outputs := read_further(evaluate, part.stem, "mbr"):
        scores["mbr"] = estimates(scores_of(outputs))
    if outputs := read_further(evaluate, part.stem, "delivered"):
        scores["delivered"] = {
            **estimates(scores_of(outputs)),
            **measures_of(outputs),
            "flagged": 100 * decoded["flagged"] / len(outputs),
            "retried": 100 * decoded.get("retried", 0) / len(outputs),
            "bands": _by_band(read_matches(evaluate, part.stem), outputs, texts, seen),
            "labels": _by_label(read_further(evaluate, part.stem, "labels") or [], outputs, texts, seen),
        }
    return cast(SetScores, scores)


def _by_label(labels: Sequence[str], delivered: Sequence[str], texts: Texts, seen: set[int]) -> dict[str, LabelScores]:
    by_label = defaultdict[str, list[float]](list)
    for row, label in without_lines([*enumerate(labels)], seen):
        by_label[label].append(chrf([delivered[row]], [[column[row]] for column in texts.references]))
    return {
        label: {
            "sentences": len(scores),
            "right": 100 * fmean(right_label(each) == label for each in scores),
            "chrf": fmean(scores),
        }
        for label in LABELS
        if (scores := by_label[label])
    }


def _by_band(similarities: Sequence[float], delivered: Sequence[str], texts: Texts, seen: set[int]) -> list[Band]:
    rows_by_band = defaultdict[float, list[int]](list)
    for row, similarity in without_lines([*enumerate(similarities)], seen):
        rows_by_band[max(least for least in BANDS if least <= similarity)].append(row)
    bands = list[Band]()
    for least, rows in sorted(rows_by_band.items()):
        own, bare, *references = (
            [column[row] for row in rows] for column in (delivered, texts.outputs, *texts.references)
        )
        bands.append(
            Band(least=least, sentences=len(rows), chrf=chrf(own, references), bare_chrf=chrf(bare, references))
        )
    return bands
