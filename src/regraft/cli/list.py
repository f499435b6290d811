"""`regraft list`: the experiments with their state and scores."""

from collections.abc import Iterable
from datetime import timedelta

from regraft.cli.arguments import results_parser, show_log
from regraft.reports import comparison
from regraft.reports.experiments import finished, titles_of
from regraft.reports.summary import aligned
from regraft.workflow import inventory


def main(arguments: list[str]) -> int:
    results = results_parser("list", "List the experiments with their state and scores.").parse_args(arguments).results
    show_log()
    states = inventory.states(results)
    experiments = finished(results)
    by_name = {row.experiment.name: row for row in comparison.table(experiments, results)[1]}
    scored_by, ranked_by = titles_of(experiments), titles_of(experiments, only_first=True)
    further = (heading for title in ranked_by.values() for heading in (f"dev {title}", f"{title} over seeds"))
    rows = [["experiment", "state", *scored_by.values(), *further, "training"]]
    for name, state in states.items():
        earlier = "; scores of an earlier run" if name in by_name and state != "finished" else ""
        cells = _cells(by_name[name], ranked_by) if name in by_name else [""] * (len(rows[0]) - 2)
        rows.append([name, state + earlier, *cells])
    print(aligned(rows))
    return 0


def _cells(row: comparison.Row, ranked_by: Iterable[str]) -> list[str]:
    cells = [str(result.test or "") for result in row.results.values()]
    cells[0] = comparison.with_seen_count(cells[0], row.seen)
    for result in (row.results[name] for name in ranked_by):
        cells.append(f"{result.dev.value:.1f}" if result.dev else "")
        cells.append("{:.1f} ± {:.1f} ({})".format(*result.over_seeds, row.seeds) if result.over_seeds else "")
    return [*cells, str(timedelta(seconds=round(row.experiment.metrics["train"]["seconds"])))]
