"""`regraft compare`: the paired test of two systems. Each is an experiment, a group of seeds, or a file of outputs."""

import re
from itertools import chain
from pathlib import Path

from regraft.base.errors import InputError, suggest
from regraft.cli.arguments import results_parser
from regraft.formats.text import read_lines
from regraft.reports import comparison
from regraft.reports.comparison import System
from regraft.reports.experiments import METRICS, Experiment, finished_folders
from regraft.reports.summary import aligned

SEED = re.compile(r"\+seed=\d+(?=\+|$)")
"""A sweep puts this into the name of each of its points."""


def main(arguments: list[str]) -> int:
    parser = results_parser("compare", "Test whether two systems differ by more than chance.")
    parser.add_argument(
        "names",
        nargs=2,
        metavar="SYSTEM",
        help="an experiment's name or folder, a name without its +seed=N for all seeds, or a file of outputs",
    )
    parser.add_argument("--set", help="what a file translates: test (default), dev or test.NAME")
    args = parser.parse_args(arguments)
    groups = [_experiments(name, args.results) for name in args.names]
    files = [Path(name) for name, group in zip(args.names, groups, strict=True) if not group]
    # A file in an experiment's folder, such as dev.mbr, has its references there, and may be named after its set.
    homes = {file: Experiment(file.absolute().parent) for file in files if (file.parent / METRICS).exists()}
    if not (some := next(chain(*groups, homes.values()), None)):
        raise InputError("Both are files, so there are no references. Compare each with an experiment.")
    own_outputs = {file: home for file, home in homes.items() if file.stem in home.sets}
    stem = args.set or next(chain((file.stem for file in own_outputs), some.sets))
    first, second = (
        System(group[0].name if len(group) == 1 else f"{name} ({len(group)} seeds)", [run.sets for run in group])
        if group
        else _outputs(Path(name), own_outputs.get(Path(name), some), stem)
        for name, group in zip(args.names, groups, strict=True)
    )
    print(aligned(comparison.compare(first, second, some.folder.absolute().parents[1])))
    return 0


def _experiments(name: str, results: Path) -> list[Experiment]:
    """Return the experiments that a name stands for. There are none if it is a file's."""
    for folder in (results / "experiments" / name, Path(name)):
        if (folder / METRICS).exists():
            return [Experiment(folder)]
    folders = finished_folders(results)
    seeds = [Experiment(folder) for known, folder in folders.items() if SEED.sub("", known) == name]
    if seeds or (Path(name).exists() and not Path(name).is_dir()):
        return seeds
    hint = suggest(name, list(folders), "regraft list shows them.")
    raise InputError(f"{name} is not a finished experiment or a file. {hint}")


def _outputs(path: Path, experiment: Experiment, stem: str) -> System:
    """Read a file with a line for each source of one of the experiment's sets."""
    if stem not in experiment.sets:
        raise InputError(f"--set {stem}: {experiment.name} was scored only on {', '.join(experiment.sets)}.")
    scored, outputs = experiment.sets[stem], list(read_lines(path))
    count = len(scored.sources)
    if len(outputs) < count or any(outputs[count:]):
        raise InputError(
            f"{path} has {len(outputs):,} lines, and {stem} has {count:,} sentences. Give a line for each line of "
            f"{experiment.folder / f'{stem}.src'}, or name another set with --set."
        )
    return System(str(path), [{stem: scored._replace(outputs=outputs[:count])}])
