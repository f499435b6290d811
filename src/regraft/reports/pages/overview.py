"""The page of all experiments, and its tables as files."""

import csv
import io
from pathlib import Path
from typing import Any
from urllib.parse import quote

from regraft.base.records import Record
from regraft.base.storage import write_text
from regraft.reports import score_table
from regraft.reports.comparison import LEVEL, Row, leads, table
from regraft.reports.experiments import PAGE, finished, titles_of
from regraft.reports.pages import render
from regraft.reports.pages.charts import chart


def write_overview(results: Path) -> None:
    keys, rows = table(finished(results), results)
    ordered = [row.experiment for row in rows]
    curves = {"Dev loss": "dev_loss", "Training loss": "loss", "Dev chrF, by greedy search": "dev_chrf"}
    names, columns = [experiment.name for experiment in ordered], score_table.columns(ordered)
    ranked_by = titles_of(ordered, only_first=True)
    has_further_sets = any(stem.startswith("test.") for experiment in ordered for stem in experiment.scores)
    on_every_set = columns if has_further_sets else []
    page = render(
        "overview.html",
        keys=keys,
        rows=rows,
        metrics=titles_of(ordered),
        ranked_by=ranked_by,
        on_dev=[name for name in ranked_by if any(row.results[name].dev for row in rows)],
        on_every_set=on_every_set,
        level=LEVEL,
        leads=list(leads(rows)),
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
    write_text(results / "report.csv", _as_csv([_cells(row, keys, ranked_by, on_every_set) for row in rows]))
    write_text(results / "report.md", score_table.as_markdown(names, columns))
    write_text(results / "report.tex", score_table.as_latex(names, columns))
    write_text(results / PAGE, page)


def _cells(row: Row, keys: list[str], ranked_by: dict[str, str], columns: list[score_table.Column]) -> Record:
    """Return a row of the CSV file, by heading."""
    experiment, train = row.experiment, row.experiment.metrics["train"]
    cells = {"name": experiment.name, "test_set": row.test_set} | {key: experiment.used.get(key) for key in keys}
    cells |= {f"dev_{name}": dev.value if (dev := row.results[name].dev) else None for name in ranked_by}
    for name, result in row.results.items():
        headings = name, *(f"{name}_{figure}" for figure in ("low", "high", "p", "mean", "spread"))
        figures = *(result.test or [None] * 3), result.p, *(result.over_seeds or [None] * 2)
        cells |= zip(headings, figures, strict=True)
    cells |= {"seeds": row.seeds, "updates": train["steps"], "training_seconds": train["seconds"]}
    cells |= {"tested_against": row.tested_against, "seen": row.seen}
    return cells | {column.title: column.scores.get(experiment.name) for column in columns}


def _as_csv(rows: list[Record]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([*(map(_cell, row) for row in rows[:1]), *(map(_cell, row.values()) for row in rows)])
    return text.getvalue()


def _cell(value: Any) -> Any:
    """A spreadsheet would run a text that starts like a formula."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(tuple("=+-@")) else value
