"""The command line of the scripts in `workflow/scripts`, by which a step runs by hand or as a job of a launch."""

import argparse
import sys
from pathlib import Path
from typing import Any

from regraft.base.errors import InputError, in_plain_words
from regraft.config.saving import as_yaml, plain
from regraft.planning.graph import StepKind
from regraft.workflow import job
from regraft.workflow.call import Run
from regraft.workflow.launch import launch_of_job


def main(kind: StepKind[Any], run: Run) -> None:
    args = _parser(kind).parse_intermixed_args()
    try:
        if args.job:
            results = args.job.parent.parent.parent
            launch = launch_of_job(results)
            job.run(launch.jobs[f"steps/{kind.name}/{args.job.name}"], launch, results, run)
        else:
            _run_by_hand(kind, run, args)
    except (InputError, OSError) as error:
        print(f"{kind.script}: error: {in_plain_words(error)}", file=sys.stderr)
        sys.exit(2)


def _run_by_hand(kind: StepKind[Any], run: Run, args: argparse.Namespace) -> None:
    from regraft.workflow.by_hand import HandRun  # a job plans nothing, and starts sooner without it

    config_dir, *others = dict.fromkeys(args.config_dir or [None])
    if others:
        raise InputError("--config-dir is given twice, and takes one value. Leave one out.")
    hand_run = HandRun.parse(kind, args.overrides, config_dir)
    if args.cfg:
        folders = {"inputs": {role: str(folder) for role, folder in hand_run.inputs.items()}}
        print(as_yaml(folders | {"out": hand_run.out and str(hand_run.out)} | plain(hand_run.cfg)), end="")
    else:
        hand_run.run(run)


def _parser(kind: StepKind[Any]) -> argparse.ArgumentParser:
    inputs = [f"inputs.{role}=FOLDER" for role in kind.inputs]
    inputs += [f"[inputs.{role}=FOLDER]" for role in (*kind.optional_inputs, *kind.inputs_if_present)]
    inputs += ["[inputs.ROLE=FOLDER ...]"] if kind.takes_more_inputs else []
    parser = argparse.ArgumentParser(
        kind.script,
        usage=" ".join(["%(prog)s", *inputs, "out=FOLDER [KEY=VALUE ...]"]),
        description=kind.summary,
        epilog="An input is the `out` folder of the script of that name. docs/config.md lists the keys.",
        allow_abbrev=False,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="a config key or group to set; ~KEY unsets")
    parser.add_argument("-c", "--cfg", choices=["job"], help="print the composed config, and run nothing")
    parser.add_argument(
        "--config-dir", metavar="DIR", type=Path, action="append", help="a folder of your own config groups"
    )
    parser.add_argument("--job", type=Path, help=argparse.SUPPRESS)  # how Snakemake names a step's folder
    return parser
