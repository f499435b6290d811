"""The `regraft` command."""

import argparse
import subprocess
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from regraft import PIPELINE
from regraft.compose import compose
from regraft.errors import InputError, suggest
from regraft.locate import SPLITS
from regraft.plan import pending, plan, prepare
from regraft.summary import summary

EXAMPLES = """\
examples:
  regraft run
  regraft run --train data/train data.source_lang=en data.target_lang=cs train.epochs=1
  regraft run --config-dir configs experiment=mine -- --cores 4

A data PATH is a PO file, or the stem of two line-aligned files (train for train.en
and train.cs); either may be gzip. Arguments after -- go to Snakemake.
"""


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("regraft", description="Move a translation model to a new language or domain.")
    parser.add_argument("--version", action="version", version=version("regraft"))
    parser.add_argument("command", choices=["run"], help="run: train and score a child model")
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser.parse_args(arguments[:1])
    try:
        return _run(arguments[1:])
    except (InputError, OSError) as error:
        print(f"regraft: error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nregraft: interrupted. The same command goes on from the last checkpoint.", file=sys.stderr)
        return 130


def _run_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "regraft run",
        description="Train and score a child model. Without data or an experiment, run the example.",
        epilog=EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE", help="a config key or group to set")
    parser.add_argument("--train", metavar="PATH", help="the training pairs")
    parser.add_argument("--dev", metavar="PATH", help="the dev pairs (default: split off)")
    parser.add_argument("--test", metavar="PATH", help="the test pairs (default: split off)")
    parser.add_argument("--parent", metavar="MODEL", help="a folder or hub name (default: google-t5/t5-small)")
    parser.add_argument("--results", metavar="DIR", type=_path, default="results", help="default: results")
    parser.add_argument("--config-dir", metavar="DIR", type=_path, help="a folder of your own config groups")
    parser.add_argument("-n", "--dry-run", action="store_true", help="list the steps that would run")
    return parser


def _path(text: str) -> Path:
    return Path(text).expanduser().absolute()


def _run(arguments: list[str]) -> int:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    parser = _run_parser()
    args, unknown = parser.parse_known_intermixed_args(arguments[:end])
    if unknown:
        names = [f"--{name.replace('_', '-')}" for name in vars(args)]
        raise InputError(
            f"{unknown[0]} is not a flag. {suggest(unknown[0], names, 'Flags for Snakemake go after --.')}"
        )
    flags = {f"data.{split}": str(_path(given)) for split in SPLITS if (given := getattr(args, split)) is not None}
    if args.parent is not None:
        flags["parent.model"] = args.parent
    cfg = compose(args.overrides, flags, args.config_dir)
    steps, snakemake_flags = plan(cfg, args.results), arguments[end + 1 :]
    to_run = pending(steps, args.results)
    if not to_run:
        print("Nothing to be done.", file=sys.stderr)
    if args.dry_run and not snakemake_flags:
        print("".join(f"{step.name:<10} {args.results / step.folder}\n" for step in to_run), end="")
        return 0

    target = prepare(cfg, steps, args.results)
    if (to_run or snakemake_flags) and _snakemake(target, args.results, ["-n"] * args.dry_run + snakemake_flags):
        print(f"regraft: stopped; the same command goes on from here. Logs: {args.results / 'steps'}", file=sys.stderr)
        return 1
    if not args.dry_run and not pending(steps, args.results):
        print(summary(args.results / "experiments" / str(cfg.name)))
    return 0


def _snakemake(target: Path, results: Path, flags: list[str]) -> int:
    """The steps report for themselves, so Snakemake stays quiet unless the user has flags for it."""
    command = [sys.executable, "-P", "-m", "snakemake", str(target), "--snakefile", str(PIPELINE / "Snakefile")]
    command += ["--workflow-profile", str(PIPELINE / "profiles" / "default"), "--directory", "."]
    return subprocess.run(command + (flags or ["--quiet", "all"]), cwd=results).returncode
