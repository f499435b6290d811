"""`regraft list`: the experiments with their state and scores."""

from collections.abc import Iterable
from datetime import timedelta

from regraft.base.records import Record
from regraft.cli.arguments import results_parser, show_log
from regraft.reports import comparison
from regraft.reports.experiments import all_sets, finished, titles_of
from regraft.reports.summary import aligned, with_interval
from regraft.workflow import inventory


def main(arguments: list[str]) -> int:
    results = results_parser("list", "List the experiments with their state and scores.").parse_args(arguments).results
    show_log()
    states = inventory.states(results)
    experiments = finished(results)
    by_name = {row["name"]: row for row in comparison.table(experiments, results)[1]}
    tests = all_sets(experiment.metrics for experiment in experiments)
    scored_by, ranked_by = titles_of(tests), titles_of(tests, only_first=True)
    further = (heading for title in ranked_by.values() for heading in (f"dev {title}", f"{title} over seeds"))
    rows = [["experiment", "state", *scored_by.values(), *further, "training"]]
    for name, state in states.items():
        earlier = "; scores of an earlier run" if name in by_name and state != "finished" else ""
        cells = _cells(by_name[name], scored_by, ranked_by) if name in by_name else [""] * (len(rows[0]) - 2)
        rows.append([name, state + earlier, *cells])
    print(aligned(rows))
    return 0


def _cells(row: Record, scored_by: Iterable[str], ranked_by: Iterable[str]) -> list[str]:
    cells = [with_interval(row[name], row[f"{name}_low"], row[f"{name}_high"]) for name in scored_by]
    cells[0] = comparison.with_seen_count(cells[0], row["seen"])
    for name in ranked_by:
        mean, spread = row[f"{name}_mean"], row[f"{name}_spread"]
        cells += [
            with_interval(row[f"dev_{name}"]),
            "" if mean is None else f"{mean:.1f} ± {spread:.1f} ({row['seeds']})",
        ]
    return [*cells, str(timedelta(seconds=round(row["training_seconds"])))]
