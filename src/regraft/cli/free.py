"""`regraft free`: deletes the steps and checkpoints that no experiment needs."""

import sys

from tqdm import tqdm

from regraft.cli.arguments import results_parser
from regraft.reports.summary import aligned
from regraft.workflow import inventory


def main(arguments: list[str]) -> int:
    parser = results_parser("free", "Show the steps and checkpoints that no experiment needs, and then delete them.")
    parser.add_argument("--unfinished", action="store_true", help="also those of stopped, failed and waiting runs")
    parser.add_argument("-y", "--yes", action="store_true", help="delete without asking")
    args = parser.parse_args(arguments)
    sizes = inventory.sizes(inventory.unneeded(args.results, args.unfinished))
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


def _bytes(count: int) -> str:
    return str(tqdm.format_sizeof(count, "B"))
