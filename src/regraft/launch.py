"""`regraft run`: plans an experiment, and has Snakemake make what is missing."""

import subprocess
import sys
from pathlib import Path

import yaml

from regraft import PIPELINE
from regraft.job import REPORTED
from regraft.plan import plan
from regraft.schema import Config
from regraft.steps import pending, prepare
from regraft.summary import summary

STDERR = 2


def launch(cfg: Config, results: Path, config_dir: Path | None, dry_run: bool, snakemake_flags: list[str]) -> int:
    """Returns the exit status."""
    report = plan(cfg, results, config_dir)["report"]
    to_run = pending(report, results)
    if not to_run:
        print("Nothing to be done.", file=sys.stderr)
    if dry_run and not snakemake_flags:
        print("".join(f"{step.name:<10} {results / step.folder}\n" for step in to_run), end="")
        return 0

    target = prepare(report, results)
    if (to_run or snakemake_flags) and _snakemake(target, results, ["-n"] * dry_run + snakemake_flags):
        print(f"regraft: stopped; the same command goes on from here. Logs: {results / 'steps'}", file=sys.stderr)
        return 1
    if not dry_run and not pending(report, results):
        print(summary(results / "experiments" / str(cfg.name)))
    return 0


def _snakemake(target: Path, results: Path, flags: list[str]) -> int:
    command = [sys.executable, "-P", "-m", "snakemake", str(target), "--snakefile", str(PIPELINE / "Snakefile")]
    # As flags, because Snakemake silently ignores a profile that has brackets in its path.
    for flag, value in yaml.safe_load((PIPELINE / "profiles" / "default" / "config.yaml").read_bytes()).items():
        command += [f"--{flag}"] if value is True else [f"--{flag}", value]
    command += ["--workflow-profile", "none", "--directory", "."]
    if flags:
        return subprocess.run(command + flags, cwd=results).returncode
    # The steps speak for themselves, on Snakemake's stdout. Its own words matter only if no step has said why it ended.
    ended = subprocess.run(command, cwd=results, stdout=STDERR, stderr=subprocess.PIPE, text=True, errors="replace")
    if ended.returncode and f"exit status {REPORTED}" not in ended.stderr:
        sys.stderr.write(ended.stderr)
    return ended.returncode
