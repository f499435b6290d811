"""The page of all experiments, and its tables as files."""

import csv
import io
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any
from urllib.parse import quote

from regraft.base.records import Record
from regraft.base.storage import write_text
from regraft.reports import score_table
from regraft.reports.comparison import LEVEL, table
from regraft.reports.experiments import PAGE, Experiment, all_sets, finished, titles_of
from regraft.reports.pages import render
from regraft.reports.pages.charts import chart


def write_overview(results: Path) -> None:
    experiments = {experiment.name: experiment for experiment in finished(results)}
    keys, rows = table(list(experiments.values()), results)
    ordered = [experiments[row["name"]] for row in rows]
    curves = {"Dev loss": "dev_loss", "Training loss": "loss", "Dev chrF, by greedy search": "dev_chrf"}
    names, columns = [row["name"] for row in rows], score_table.columns(ordered)
    tests = all_sets(experiment.metrics for experiment in ordered)
    ranked_by = titles_of(tests, only_first=True)
    has_further_sets = any(experiment.metrics.get("tests") for experiment in ordered)
    on_every_set = columns if has_further_sets else []
    page = render(
        "overview.html",
        keys=keys,
        rows=rows,
        best=_best(rows, experiments),
        metrics=titles_of(tests),
        ranked_by=ranked_by,
        on_dev=[name for name in ranked_by if any(row[f"dev_{name}"] is not None for row in rows)],
        on_every_set=on_every_set,
        level=LEVEL,
        links={
            experiment.name: f"experiments/{quote(experiment.name)}/{PAGE}"
            for experiment in ordered
            if (experiment.folder / PAGE).exists()
        },
        charts={
            title: chart({experiment.name: experiment.curve(name) for experiment in ordered})
            for title, name in curves.items()
        },
    )
    wide_rows = [row | {column.title: column.scores.get(row["name"]) for column in on_every_set} for row in rows]
    write_text(results / "report.csv", _as_csv(wide_rows))
    write_text(results / "report.md", score_table.as_markdown(names, columns))
    write_text(results / "report.tex", score_table.as_latex(names, columns))
    write_text(results / PAGE, page)


def _best(rows: list[Record], experiments: dict[str, Experiment]) -> dict[str, str]:
    """Name the best experiments on each test set that several share, each with the title of the metric that ranks."""
    groups = ([experiments[row["name"]] for row in group] for _, group in groupby(rows, itemgetter("test_set")))
    ranked = (group for group in groups if len(group) > 1 and group[0].score is not None)
    best = (one for group in ranked for one in group if one.score == group[0].score)
    return {experiment.name: next(iter(experiment.scored_by.values())) for experiment in best}


def _as_csv(rows: list[Record]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([*(map(_cell, row) for row in rows[:1]), *(map(_cell, row.values()) for row in rows)])
    return text.getvalue()


def _cell(value: Any) -> Any:
    """A spreadsheet would run a text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
