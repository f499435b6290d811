"""`regraft list`: the experiments with their state and scores."""

from datetime import timedelta

from regraft.base.records import Record
from regraft.cli.arguments import results_parser, show_log
from regraft.reports import comparison
from regraft.reports.experiments import finished
from regraft.reports.summary import aligned, with_interval
from regraft.workflow import inventory


def main(arguments: list[str]) -> int:
    results = results_parser("list", "List the experiments with their state and scores.").parse_args(arguments).results
    show_log()
    states = inventory.states(results)
    by_name = {row["name"]: row for row in comparison.table(finished(results), results)[1]}
    rows = [["experiment", "state", "chrF", "BLEU", "dev chrF", "chrF over seeds", "training"]]
    for name, state in states.items():
        earlier = "; scores of an earlier run" if name in by_name and state != "finished" else ""
        rows.append([name, state + earlier, *(_cells(by_name[name]) if name in by_name else [""] * 5)])
    print(aligned(rows))
    return 0


def _cells(row: Record) -> list[str]:
    return [
        *(with_interval(row[name], row[f"{name}_low"], row[f"{name}_high"]) for name in ("chrf", "bleu")),
        "" if row["dev_chrf"] is None else f"{row['dev_chrf']:.1f}",
        f"{row['chrf_mean']:.1f} ± {row['chrf_spread']:.1f} ({row['seeds']})" if row["seeds"] > 1 else "",
        str(timedelta(seconds=round(row["training_seconds"]))),
    ]
