"""The scores of all experiments on every test set, as one table for a page, for Markdown and for LaTeX."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from regraft.inference.metrics import task_of, value_of
from regraft.reports.comparison import rankings, with_seen_count
from regraft.reports.experiments import Experiment

LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after the end of a row, these two would be taken for its arguments
    "*": "{*}",
}


class Column(NamedTuple):
    title: str
    scores: dict[str, float]
    """By experiment. One that was not scored on the set is missing."""

    def is_best(self, name: str) -> bool:
        return len(self.scores) > 1 and self.scores.get(name) == max(self.scores.values())


def columns(experiments: Sequence[Experiment]) -> list[Column]:
    """Return a column for each metric on each test set. Different sets of one name are numbered."""
    table, sets_named = [], Counter[str]()
    for ranking in rankings(experiments).values():
        first = next(iter(ranking.values()))
        label = with_seen_count(first.scores["name"], first.scores["seen"])
        sets_named[label] += 1
        if sets_named[label] > 1:
            label += f" ({sets_named[label]})"
        scores = {experiment.name: scored.scores for experiment, scored in ranking.items()}
        table += [
            Column(f"{label} {metric.title}", {name: value_of(own, metric.name) for name, own in scores.items()})
            for metric in task_of(first.scores).metrics
        ]
    return table


def markdown_text(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text)


def as_markdown(names: Sequence[str], table: Sequence[Column]) -> str:
    head, *body = _cells(names, table, markdown_text, "**%s**")
    return "".join(f"| {' | '.join(row)} |\n" for row in (head, ["---", *["---:"] * len(table)], *body))


def as_latex(names: Sequence[str], table: Sequence[Column]) -> str:
    rows = _cells(names, table, lambda text: text.translate(str.maketrans(LATEX)), r"\textbf{%s}")
    head, *body = (" & ".join(row) + r" \\" for row in rows)
    start = rf"\begin{{tabular}}{{l{'r' * len(table)}}}"
    return "\n".join([start, r"\hline", head, r"\hline", *body, r"\hline", r"\end{tabular}", ""])


def _cells(names: Sequence[str], table: Sequence[Column], escape: Callable[[str], str], bold: str) -> list[list[str]]:
    def cell(name: str, column: Column) -> str:
        text = f"{column.scores[name]:.1f}" if name in column.scores else ""
        return bold % text if column.is_best(name) else text

    head = ["Experiment", *(escape(column.title) for column in table)]
    return [head, *([escape(name), *(cell(name, column) for column in table)] for name in names)]
