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
from regraft.reports.comparison import LEVEL, METRICS, table
from regraft.reports.experiments import PAGE, finished
from regraft.reports.pages import render
from regraft.reports.pages.charts import chart


def write_overview(results: Path) -> None:
    experiments = {experiment.name: experiment for experiment in finished(results)}
    keys, rows = table(list(experiments.values()), results)
    ordered = [experiments[row["name"]] for row in rows]
    curves = {"Dev loss": "dev_loss", "Training loss": "loss", "Dev chrF, by greedy search": "dev_chrf"}
    names, columns = [row["name"] for row in rows], score_table.columns(ordered)
    has_further_sets = any(experiment.metrics.get("tests") for experiment in ordered)
    on_every_set = columns if has_further_sets else []
    page = render(
        "overview.html",
        keys=keys,
        rows=rows,
        best=_best(rows),
        metrics=METRICS,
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


def _best(rows: list[Record]) -> set[str]:
    """Name the experiments with the highest chrF on each test set that several share. Such rows stand together."""
    groups = (list(group) for _, group in groupby(rows, itemgetter("test_set")))
    return {row["name"] for group in groups if len(group) > 1 for row in group if row["chrf"] == group[0]["chrf"]}


def _as_csv(rows: list[Record]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([*(map(_cell, row) for row in rows[:1]), *(map(_cell, row.values()) for row in rows)])
    return text.getvalue()


def _cell(value: Any) -> Any:
    """A spreadsheet would run a text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
