"""`regraft run`: plans the experiments, and has Snakemake make what is missing."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import psutil

from regraft import PIPELINE
from regraft.base import signals
from regraft.base.errors import InputError
from regraft.base.processes import end_with_parent
from regraft.base.step_folder import FAILED
from regraft.config.schema import Config
from regraft.reports.summary import summary, sweep_summary
from regraft.workflow.graph import Step, pending, read_frozen
from regraft.workflow.job import REPORTED, STOPPED
from regraft.workflow.profiles import profile_flags
from regraft.workflow.slurm import check_cluster
from regraft.workflow.sweep_plan import plan_all, prepare_all

STDERR = 2
IN_PLACE = {"REGRAFT_WORKDIR": "."}


def launch(
    configs: Sequence[Config], results: Path, config_dir: Path | None, dry_run: bool, slurm: bool, own_flags: list[str]
) -> int:
    """Returns the exit status."""
    if slurm:
        check_cluster()
    elif (nodes := max(cfg.train.nodes for cfg in configs)) > 1 and not own_flags and "SLURM_JOB_ID" not in os.environ:
        raise InputError(f"train.nodes={nodes} needs Slurm. Add --slurm, or set train.nodes=1.")
    reports = plan_all(configs, results, config_dir)
    to_run = list({step.key: step for report in reports for step in pending(report, results)}.values())
    if not to_run:
        print("Nothing to be done.", file=sys.stderr)
    if dry_run and not own_flags:
        print("".join(f"{step.name:<10} {results / step.folder}\n" for step in to_run), end="")
        return 0

    targets, sweeps = prepare_all(reports, results), len(reports) > 1
    flags = profile_flags(["default", "slurm"][: 1 + slurm], ["-n"] * dry_run + ["--keep-going"] * sweeps + own_flags)
    command = [sys.executable, "-P", "-m", "snakemake", *map(str, targets), "--snakefile", str(PIPELINE / "Snakefile")]
    command += flags
    failed = (to_run or own_flags) and (
        _on_slurm(command, results, to_run) if slurm else _here(command, results, bool(own_flags))
    )
    if not dry_run and (text := outcome(reports, results)):
        print(text, flush=True)
    if failed:
        print(f"regraft: stopped; the same command goes on from here. Logs: {results / 'steps'}", file=sys.stderr)
    return int(bool(failed))


def outcome(reports: Sequence[Step], results: Path) -> str:
    """What to print at the end."""
    reasons: dict[str, str | None] = {}
    for report in reports:
        marks = [results / step.folder / FAILED for step in pending(report, results)]
        failures = [f"{mark.parts[-3]} failed: {mark.read_text()}" for mark in marks if mark.exists()]
        reasons[report.settings["name"]] = next(iter(failures), "not finished") if marks else None
    if len(reasons) > 1:
        return sweep_summary(results, reasons)
    [(name, reason)] = reasons.items()
    return "" if reason else summary(results / "experiments" / name)


def _here(command: list[str], results: Path, verbose: bool) -> int:
    """The steps speak for themselves, on Snakemake's stdout. Its own words matter only if none says why it ended."""
    with tempfile.TemporaryFile("w+", errors="replace") as words, signals.deferred():
        streams: tuple[int | None, IO[str] | None] = (None, None) if verbose else (STDERR, words)
        snakemake = psutil.Popen(command, cwd=results, env=os.environ | IN_PLACE, stdout=streams[0], stderr=streams[1])
        told, ending = set[psutil.Process](), False
        while snakemake.poll() is None:
            # A signal may have come to this process alone. On SIGTERM, Snakemake starts no more steps.
            with suppress(psutil.NoSuchProcess):
                if signals.received and not ending:
                    snakemake.terminate()
                    ending = True
                for step in set(snakemake.children() if signals.received else ()) - told:
                    told.add(step)
                    step.send_signal(signal.SIGINT)
            time.sleep(0.05)
        if signals.received:
            psutil.wait_procs(told)
            raise KeyboardInterrupt
        words.seek(0)
        said = words.read()
    if snakemake.returncode and not any(f"exit status {code}" in said for code in (REPORTED, STOPPED)):
        killed = "regraft: a step was killed. If memory ran out, lower train.max_tokens or evaluate.max_tokens.\n"
        sys.stderr.write(killed if "SIGKILL" in said else said)
    return int(snakemake.returncode)


def _on_slurm(command: list[str], results: Path, steps: Sequence[Step]) -> int:
    """Show the jobs' logs as they grow. Snakemake cancels its jobs on one SIGINT, and on no other signal."""
    logs = {step: results / step.folder / "log" for step in steps}
    labels = {step: read_frozen(results / step.folder)["label"] for step in steps}
    names = {step: f"{step.name} ({label})" if label else step.name for step, label in labels.items()}
    shown = {step: path.stat().st_size if path.exists() else 0 for step, path in logs.items()}
    with signals.deferred():
        snakemake = subprocess.Popen(
            command, cwd=results, env=os.environ | IN_PLACE, start_new_session=True, preexec_fn=end_with_parent
        )
        running, told = True, False
        while running:
            time.sleep(0.5)
            running = snakemake.poll() is None
            if running and signals.received and not told:
                os.killpg(snakemake.pid, signal.SIGINT)
                told = True
            for step, path in logs.items():
                shown[step] += _show(names[step], path, shown[step])
    if told:
        raise KeyboardInterrupt
    return snakemake.returncode


def _show(step: str, log: Path, start: int) -> int:
    """The whole lines after `start`. Returns how many bytes they had."""
    if not log.exists():
        return 0
    with log.open("rb") as file:
        file.seek(start)
        lines = [line for line in file if line.endswith(b"\n")]
    sys.stderr.writelines(f"{step}: {line.decode(errors='replace')}" for line in lines)
    return sum(map(len, lines))
