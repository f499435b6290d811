"""The `report` step of a frame labeller: gathers its model, outputs and figures, and writes its page."""

import shutil
from collections.abc import Mapping
from functools import partial
from importlib.resources import files
from pathlib import Path
from typing import Any

from regraft.base.records import Record
from regraft.base.stems import Splits, by_stem
from regraft.base.step_folder import read_stats
from regraft.corpus.store import DROPPED
from regraft.reports.experiments import METRICS, PAGE, Experiment
from regraft.reports.learning import MEANINGS, trend
from regraft.reports.pages import render_text
from regraft.reports.pages.charts import chart
from regraft.reports.records import ReportStats, SetScores
from regraft.reports.summary import change_from_start
from regraft.steps.report import gather_metrics, publish, write_config

COPIED = {"log.jsonl": "train", "layers.json": "train", DROPPED: "corpus"}


def report(name: str, config: Record, more: dict[str, Path], folder: Path, results: Path, out: Path) -> ReportStats:
    steps = {role: path for role, path in more.items() if role != "report"}
    return publish(name, partial(_write_files, steps=steps, config=config, folder=folder), folder, results)


def _write_files(draft: Path, steps: dict[str, Path], config: Record, folder: Path) -> None:
    scores = by_stem(read_stats(steps["score"], Splits[SetScores]))
    for stem, of_set in scores.items():
        of_set.update({"name": stem, "seen": 0, "seen_lines": []})  # no utterance is left out of a score
    metrics = gather_metrics(scores, steps, "score", folder)
    write_config(draft, steps, config, metrics)
    for file, role in (COPIED | dict.fromkeys(metrics["outputs"], "score")).items():
        shutil.copyfile(steps[role] / file, draft / file)
    shutil.copytree(steps["train"] / "model", draft / "model", copy_function=shutil.copyfile)
    METRICS.write(draft, metrics)
    experiment = Experiment(draft)
    metrics["verdict"] = [_accuracy(*next(iter(scores.items()))), MEANINGS[trend(experiment)]]
    METRICS.write(draft, metrics)
    page = render_text(
        (files(__package__) / "page.html").read_text(encoding="utf-8"),
        settings=experiment.settings,
        metrics=metrics,
        sets=experiment.sets,
        change=change_from_start(experiment),
        losses=chart({"training": experiment.curve("loss"), "dev": experiment.curve("dev_loss")}),
    )
    (draft / PAGE).write_text(page, encoding="utf-8")


def _accuracy(stem: str, scores: Mapping[str, Any]) -> str:
    commonest = 100 * max(of_class["frames"] for of_class in scores["classes"].values()) / scores["frames"]
    return (
        f"The model labels {scores['frame_accuracy']:.1f}% of the {scores['frames']:,} frames of {stem} rightly. "
        f"Always giving the commonest label would get {commonest:.1f}% right."
    )
