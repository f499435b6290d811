"""The subcommands that look after a results folder: `list`, `compare` and `free`."""

import argparse
import logging
import sys
from datetime import timedelta
from pathlib import Path

from tqdm import tqdm

from regraft.base.errors import InputError, suggest
from regraft.base.records import Record
from regraft.reports.experiments import METRICS, Experiment, finished, finished_folders
from regraft.reports.summary import aligned, with_interval
from regraft.workflow import inventory


def list_experiments(arguments: list[str]) -> int:
    results = _parser("list", "List the experiments with their state and scores.").parse_args(arguments).results
    logging.basicConfig(format="regraft: %(message)s")
    logging.getLogger("regraft").setLevel(logging.INFO)
    states = inventory.states(results)
    from regraft.reports.comparison import table

    by_name = {row["name"]: row for row in table(finished(results), results)[1]}
    rows = [["experiment", "state", "chrF", "BLEU", "dev chrF", "chrF over seeds", "training"]]
    for name, state in states.items():
        earlier = "; scores of an earlier run" * (name in by_name and state != "finished")
        rows.append([name, state + earlier, *(_cells(by_name[name]) if name in by_name else [""] * 5)])
    print(aligned(rows))
    return 0


def compare(arguments: list[str]) -> int:
    parser = _parser("compare", "Test whether two experiments differ by more than chance.")
    parser.add_argument("names", nargs=2, metavar="EXPERIMENT", help="a name, or a folder")
    args = parser.parse_args(arguments)
    from regraft.reports import comparison

    first, second = (_find(name, args.results) for name in args.names)
    print(aligned(comparison.compare(first, second, first.folder.absolute().parents[1])))
    return 0


def free(arguments: list[str]) -> int:
    parser = _parser("free", "Show the step folders that no experiment needs, and then delete them.")
    parser.add_argument("--unfinished", action="store_true", help="also those of stopped, failed and waiting runs")
    parser.add_argument("-y", "--yes", action="store_true", help="delete without asking")
    args = parser.parse_args(arguments)
    sizes = {folder: inventory.size_of(folder) for folder in inventory.unneeded(args.results, args.unfinished)}
    if not sizes:
        print("Every step is needed.")
        return 0
    print(aligned([[str(folder), _bytes(size)] for folder, size in sizes.items()]))
    if not args.yes:
        print(f"Delete these {len(sizes)} folders, {_bytes(sum(sizes.values()))}? [y/N] ", end="", flush=True)
        if not sys.stdin.isatty() or sys.stdin.readline().strip().lower() not in ("y", "yes"):
            print("Nothing was deleted. --yes deletes without asking.")
            return 0
    deleted = inventory.free(args.results, sizes, args.unfinished)
    print(f"Deleted {len(deleted)} folders, {_bytes(sum(sizes[folder] for folder in deleted))}.")
    return 0


def _parser(command: str, description: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"regraft {command}", description=description)
    parser.add_argument(
        "--results",
        metavar="DIR",
        type=lambda text: Path(text).expanduser(),
        default="results",
        help="default: results",
    )
    return parser


def _find(name: str, results: Path) -> Experiment:
    for folder in (results / "experiments" / name, Path(name)):
        if (folder / METRICS).exists():
            return Experiment(folder)
    names = list(finished_folders(results))
    raise InputError(f"{name} is not a finished experiment. {suggest(name, names, 'regraft list shows them.')}")


def _cells(row: Record) -> list[str]:
    return [
        *(with_interval(row[name], row[f"{name}_low"], row[f"{name}_high"]) for name in ("chrf", "bleu")),
        "" if row["dev_chrf"] is None else f"{row['dev_chrf']:.1f}",
        f"{row['chrf_mean']:.1f} ± {row['chrf_spread']:.1f} ({row['seeds']})" if row["seeds"] > 1 else "",
        str(timedelta(seconds=round(row["training_seconds"]))),
    ]


def _bytes(count: int) -> str:
    return str(tqdm.format_sizeof(count, "B"))
