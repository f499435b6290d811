"""`regraft free`: deletes the experiments that the user names, or else the steps and checkpoints that none needs."""

import shlex
import sys

from filelock import FileLock
from tqdm import tqdm

from regraft.cli.arguments import results_parser
from regraft.reports.experiments import REPORT_LOCK
from regraft.reports.pages.overview import write_overview
from regraft.reports.summary import aligned
from regraft.workflow import inventory


def main(arguments: list[str]) -> int:
    parser = results_parser("free", "Show the steps and checkpoints that no experiment needs, and then delete them.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="delete these experiments instead, with their steps")
    parser.add_argument("--unfinished", action="store_true", help="also those of stopped, failed and waiting runs")
    parser.add_argument("-y", "--yes", action="store_true", help="delete without asking")
    args = parser.parse_intermixed_args(arguments)
    if args.names and args.unfinished:
        parser.error("--unfinished is for all experiments, and a NAME frees its unfinished runs too. Leave one out.")
    sizes = inventory.sizes(inventory.unneeded(args.results, args.unfinished, args.names))
    for report, name in inventory.unnamed_models(args.results).items():
        command = shlex.join(["regraft", "run", "--resume", report.name, "name=NEW", "--results", str(args.results)])
        print(f"An earlier model of {name} has no name, and its steps stay. To use or free it, name it:\n  {command}")
    if not sizes:
        print("Every step is needed.")
        return 0
    described = inventory.descriptions(args.results, sizes)
    print(aligned([[str(folder), _bytes(size), described[folder]] for folder, size in sizes.items()]))
    if not args.yes:
        print(f"Delete these {len(sizes)} folders, {_bytes(sum(sizes.values()))}? [y/N] ", end="", flush=True)
        if not sys.stdin.isatty() or sys.stdin.readline().strip().lower() not in ("y", "yes"):
            print("Nothing was deleted. --yes deletes without asking.")
            return 0
    deleted = inventory.free(args.results, sizes, args.unfinished, args.names)
    print(f"Deleted {len(deleted)} folders, {_bytes(sum(sizes[folder] for folder in deleted))}.")
    for folder in (folder for folder in deleted if folder.exists()):
        print(f"Your own files stay in {folder}.")
    if args.names:
        with FileLock(args.results / REPORT_LOCK):
            write_overview(args.results)
    return 0


def _bytes(count: int) -> str:
    return str(tqdm.format_sizeof(count, "B"))
