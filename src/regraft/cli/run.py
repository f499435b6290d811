"""`regraft run`: trains and scores a child."""

import argparse
import os
import re
from collections.abc import Iterator, Sequence

from regraft.base.errors import InputError, suggest
from regraft.cli.arguments import absolute_path, data_path
from regraft.cli.parser import Parser
from regraft.config.data_schema import SPLITS
from regraft.config.sweeps import compose_sweep
from regraft.workflow import launcher
from regraft.workflow.resume import resumed
from regraft.workflow.slurm import check_cluster
from regraft.workflow.sweep_plan import plan_all

RUN_EXAMPLES = """\
examples:
  regraft run
  regraft run --train data/train data.source_lang=en data.target_lang=cs train.epochs=1
  regraft run --train locale/cs/*.po memory.tmx data.source_lang=en data.target_lang=cs
  regraft run --train new.tsv parent.experiment=en-cs
  regraft run train.lr=0.005,0.01 seed=1,2
  regraft run --config-dir configs experiment=mine -- --cores 4

A data PATH is a file (TSV, CSV, xlsx, JSON, Parquet, TMX, XLIFF or PO), the stem of two
line-aligned files (train for train.en and train.cs), a saved Hugging Face data set, or
hf:NAME. Each PATH becomes a set of its own. Arguments after -- go to Snakemake.
"""
OVERRIDE = re.compile(r"[^/]*=|~[^/]+$")
"""Matches the start of `KEY=VALUE`, and `~KEY`."""


def main(arguments: list[str]) -> int:
    parser = Parser(
        "regraft run",
        description="Train and score a child model. Without data or an experiment, run the example.",
        epilog=RUN_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="a config key or group to set")
    for split, meaning in zip(SPLITS, ("training pairs", "dev pairs", "test pairs"), strict=True):
        default = "" if split == "train" else " (default: split off)"
        parser.add_argument(
            f"--{split}", metavar="PATH ...", type=data_path, action="append", help=f"the {meaning}{default}"
        )
    parser.add_argument(
        "--parent", metavar="MODEL", help="a folder, an experiment or a hub name (default: google-t5/t5-small)"
    )
    parser.add_argument("--results", metavar="DIR", type=absolute_path, default="results", help="default: results")
    parser.add_argument("--config-dir", metavar="DIR", type=absolute_path, help="a folder of your own config groups")
    parser.add_argument("--resume", metavar="KEY", help="finish the stopped run that a warning has named")
    parser.add_argument("--slurm", action="store_true", help="run each step as a job on a Slurm cluster")
    parser.add_argument("-n", "--dry-run", action="store_true", help="list the steps that would run")
    end = arguments.index("--") if "--" in arguments else len(arguments)
    args, unknown = parser.parse_known_intermixed_args(list(_with_a_flag_for_each_path(arguments[:end])))
    if unknown:
        names = [f"--{name.replace('_', '-')}" for name in vars(args)]
        raise InputError(
            f"{unknown[0]} is not a flag. {suggest(unknown[0], names, 'Flags for Snakemake go after --.')}"
        )
    given = {f"data.{split}": getattr(args, split) for split in SPLITS} | {"parent.model": args.parent}
    flags = {key: value for key, value in given.items() if value is not None}
    if args.resume and (flags or args.config_dir):
        raise InputError("--resume takes the data, the parent and the config of the stopped run. Leave those out.")
    configs = [] if args.resume else compose_sweep(args.overrides, flags, args.config_dir, args.results)
    if args.slurm:
        check_cluster()
    if args.resume:
        launch = resumed(args.resume, args.overrides, args.results)
    else:
        launch = plan_all(configs, args.results, args.config_dir)
    return launcher.start(launch, args.results, args.dry_run, args.slurm, arguments[end + 1 :])


def _with_a_flag_for_each_path(arguments: Sequence[str]) -> Iterator[str]:
    """Turn `--train A B seed=2` into `--train A --train B seed=2`. argparse would take the override for a path too."""
    data_flags, flag, previous = [f"--{split}" for split in SPLITS], None, None
    for argument in arguments:
        if argument.startswith("-"):
            flag = name if (name := argument.partition("=")[0]) in data_flags else None
        elif flag and previous != flag:
            if OVERRIDE.match(argument) and not os.path.lexists(argument):
                flag = None
            else:
                yield flag
        yield (previous := argument)
