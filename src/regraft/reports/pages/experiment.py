"""The page of one experiment."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from regraft.base.records import Record
from regraft.batches.token_store import Sentences, TokenizedPairs
from regraft.inference.metrics import Estimates, chosen, chrf
from regraft.inference.unseen import without_lines
from regraft.realtext.checks import is_loop
from regraft.reports.experiments import Experiment, ScoredSet
from regraft.reports.learning import MEANINGS, trend
from regraft.reports.pages import render
from regraft.reports.pages.charts import chart
from regraft.reports.records import GenerateStats, Metrics, SetStats, dropped_pairs, is_trained, stats_by_role
from regraft.reports.summary import BASELINES, change_from_start, seen_note

MOST_SENTENCES = 5000
"""Of a set. Beyond that, a browser becomes slow."""
LENGTH_GROUPS = 5


class ScoreRow(NamedTuple):
    """A row of the page's tables of scores. Its title says what gave the outputs."""

    title: str
    scores: Estimates
    is_baseline: bool = False


def experiment_page(experiment: Experiment, tokenize: Path) -> str:
    metrics, baselines, curve = experiment.metrics, experiment.baselines, experiment.curve
    return render(
        "experiment.html",
        settings=experiment.used,
        metrics=metrics,
        sets=experiment.sets,
        scored_by={metric.name: metric.title for metric in chosen(metrics["test"])},
        amounts=_amounts(metrics),
        further_data=_further_data(metrics),
        is_trained=is_trained(metrics),
        seen_notes={stem: note for stem, scored in experiment.sets.items() if (note := seen_note(scored.scores))},
        change=change_from_start(experiment),
        meaning=MEANINGS[trend(experiment)],
        baselines=baselines,
        systems={stem: _systems(experiment, scored) for stem, scored in experiment.sets.items()},
        losses=chart({"training": curve("loss"), "dev": curve("dev_loss")}),
        dev_chrf=chart({"dev": curve("dev_chrf")}),
        buckets=_buckets(TokenizedPairs(tokenize, "train")),
        lengths=_by_length(experiment.sets["test"], Sentences(tokenize, "test.source")),
        sentences={stem: rows[:MOST_SENTENCES] for stem, rows in experiment.sentences.items()},
        kinds={stem: _kinds(experiment, stem) for stem in experiment.sets},
    )


def _systems(experiment: Experiment, scored: ScoredSet) -> list[ScoreRow]:
    child, baselines = "the child" if is_trained(experiment.metrics) else "the untrained model", experiment.baselines
    of_child: dict[str, Estimates | None] = {
        f"{child}, through regraft translate": scored.scores.get("delivered"),
        f"{child}, bare" if "delivered" in scored.scores else child: scored.scores,
        f"{child}, choosing among samples": scored.scores.get("mbr"),
    }
    return [
        *(ScoreRow(title, scores) for title, scores in of_child.items() if scores),
        *(ScoreRow(BASELINES[name], by_stem[scored.stem], is_baseline=True) for name, by_stem in baselines.items()),
        ScoreRow("copying the source", scored.scores["copying_the_source"], is_baseline=True),
    ]


def _amounts(metrics: Metrics) -> Record:
    """Count the training pairs. `train.pairs` counts a pair once for each time that it was seen."""
    (read, dropped), tokenized = dropped_pairs(metrics), metrics["tokenize"]["train"]
    in_epoch = sum(metrics["train"]["pairs_per_epoch"].values())
    return {
        "read": read,
        "dropped": dropped,
        "in_epoch": in_epoch,
        "is_mix": in_epoch != tokenized["pairs"],
        "epochs": metrics["train"]["pairs"] / in_epoch,
    }


def _further_data(metrics: Metrics) -> list[tuple[str, SetStats]]:
    """Return the counts of each monolingual text and each run of synthetic pairs, with a title."""
    texts = metrics["monolingual"]["texts"] if "monolingual" in metrics else {}
    generated = stats_by_role(metrics, "generate", GenerateStats)
    synthetic = {f"synthetic, {role.removeprefix('generate_')}": stats["train"] for role, stats in generated.items()}
    return list((texts | synthetic).items())


def _buckets(pairs: TokenizedPairs) -> list[Record]:
    """The padding is that of a batch which holds the bucket's longest source and its longest target."""
    lengths, table = [np.diff(side.offsets) for side in (pairs.source, pairs.target)], []
    for width in np.unique(pairs.widths):
        in_bucket = [side[pairs.widths == width] for side in lengths]
        padding = 1 - sum(side.sum() for side in in_bucket) / sum(side.max() * len(side) for side in in_bucket)
        table.append(
            {"shortest": np.maximum(*in_bucket).min(), "width": width, "pairs": len(in_bucket[0]), "padding": padding}
        )
    return table


def _by_length(test: ScoredSet, sources: Sentences) -> list[Record]:
    lengths, table = np.diff(sources.offsets), []
    unseen = np.array(without_lines(range(len(lengths)), test.seen_lines), int)
    groups = np.searchsorted(np.quantile(lengths, np.arange(1, LENGTH_GROUPS) / LENGTH_GROUPS), lengths[unseen])
    for rows in (unseen[groups == group] for group in np.unique(groups)):
        outputs, *references = ([texts[row] for row in rows] for texts in (test.outputs, *test.references))
        ends = {"shortest": lengths[rows].min(), "longest": lengths[rows].max()}
        ratio = sum(map(len, outputs)) / max(1, sum(map(len, references[0])))
        table.append(ends | {"sentences": len(rows), "chrf": chrf(outputs, references), "ratio": ratio})
    return table


def _kinds(experiment: Experiment, stem: str) -> dict[str, list[int]]:
    """Return the lines of each kind of sentence that can be listed alone, where the page has any."""
    rows, near = experiment.sentences[stem][:MOST_SENTENCES], experiment.metrics["near_repeats"]
    kinds = {
        "outputs that loop": [row.line for row in rows if is_loop(row.output, row.source)],
        "outputs that were cut": experiment.scores[stem]["cut_lines"],
        "near repeats of training sentences": near["lines"] if near and stem == "test" else [],
    }
    shown = {row.line for row in rows}
    return {title: listed for title, lines in kinds.items() if (listed := sorted(shown.intersection(lines)))}
