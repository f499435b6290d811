"""The scores of all experiments on every test set, as one table for a page, for Markdown and for LaTeX."""

import re
from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import count
from typing import NamedTuple

from regraft.base.stems import is_dev
from regraft.inference.metrics import task_of, value_of
from regraft.reports.comparison import scored_like, scored_sentences, with_seen_count
from regraft.reports.experiments import Experiment, ScoredSet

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
    by_sentences: dict[Hashable, dict[str, ScoredSet]] = {}
    for experiment in experiments:
        for scored in experiment.sets.values():
            if not is_dev(scored.stem) and scored.scores["sentences"]:
                by_sentences.setdefault(scored_sentences(scored), {})[experiment.name] = scored
    table, labels = [], set()
    for by_experiment in by_sentences.values():
        first = next(iter(by_experiment.values()))
        name = with_seen_count(first.scores["name"], first.scores["seen"])
        labels.add(label := next(label for label in _numbered(name) if label not in labels))
        scores = {name: scored_like(first, scored).scores for name, scored in by_experiment.items()}
        table += [
            Column(f"{label} {metric.title}", {name: value_of(own, metric.name) for name, own in scores.items()})
            for metric in task_of(first.scores).metrics
        ]
    return table


def as_markdown(names: Sequence[str], table: Sequence[Column]) -> str:
    head, *body = _cells(names, table, lambda text: re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", text), "**%s**")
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


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name} ({number})" for number in count(2))
