"""`regraft compare`: the paired test of two experiments."""

from pathlib import Path

from regraft.base.errors import InputError, suggest
from regraft.cli.arguments import results_parser
from regraft.reports import comparison
from regraft.reports.experiments import METRICS, Experiment, finished_folders
from regraft.reports.summary import aligned


def main(arguments: list[str]) -> int:
    parser = results_parser("compare", "Test whether two experiments differ by more than chance.")
    parser.add_argument("names", nargs=2, metavar="EXPERIMENT", help="a name, or a folder")
    args = parser.parse_args(arguments)
    first, second = (_find(name, args.results) for name in args.names)
    print(aligned(comparison.compare(first, second, first.folder.absolute().parents[1])))
    return 0


def _find(name: str, results: Path) -> Experiment:
    for folder in (results / "experiments" / name, Path(name)):
        if (folder / METRICS).exists():
            return Experiment(folder)
    names = list(finished_folders(results))
    raise InputError(f"{name} is not a finished experiment. {suggest(name, names, 'regraft list shows them.')}")
