"""`regraft run`: has Snakemake make what a launch is missing, and shows how it goes."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

import psutil

from regraft import SNAKEFILE
from regraft.base import signals
from regraft.base.errors import InputError
from regraft.base.processes import end_with_parent
from regraft.base.step_folder import FAILED, LOG, attempt_of
from regraft.reports.earlier import place_for_earlier
from regraft.reports.summary import summary, sweep_summary
from regraft.workflow.launch import Job, Launch
from regraft.workflow.options import has_braces
from regraft.workflow.profiles import with_profiles
from regraft.workflow.resume import fresh_start_warnings

PLAN_VARIABLE, RESULTS_VARIABLE = "REGRAFT_PLAN", "REGRAFT_RESULTS"
"""The environment variables that hand the launch's file and the results folder to the Snakefile."""
DISPLAY_FLAGS = {"--dag", "--rulegraph", "--filegraph", "--d3dag", "--summary", "--detailed-summary"}
"""With these, stdout is Snakemake's alone, so that it can go into a pipe."""
STDERR = 2


class Command(NamedTuple):
    arguments: list[str]
    folder: Path
    environment: dict[str, str]


def start(launch: Launch, results: Path, dry_run: bool, slurm: bool, snakemake_flags: Sequence[str]) -> int:
    """Return the exit status."""
    nodes = max(job.nodes for job in launch.jobs.values())
    if nodes > 1 and not (slurm or snakemake_flags or "SLURM_JOB_ID" in os.environ):
        raise InputError(f"train.nodes={nodes} needs Slurm. Add --slurm, or set train.nodes=1.")
    pending = launch.pending(results)
    if not (slurm or snakemake_flags or dry_run):
        _check_memory(max((job.parameter_count for job in pending), default=0))
    announce(launch, results)
    if not pending and not snakemake_flags:
        print("Nothing to be done.", file=sys.stderr)

    failed = False
    if snakemake_flags or (pending and not dry_run):
        with tempfile.TemporaryDirectory() as temporary:
            command = _command(launch, results, Path(temporary), slurm, snakemake_flags, dry_run)
            if slurm:
                failed = _run_on_slurm(command, launch, results)
            else:
                failed = _run_here(command, launch, results, verbose=bool(snakemake_flags))
    elif dry_run:
        print("".join(f"{job.step:<10} {results / job.folder}\n" for job in pending), end="")
    else:
        # Only to record what each name now stands for, which a folder that cannot be written does without.
        with suppress(OSError), launch.live(results):
            pass

    only_shows = dry_run or not DISPLAY_FLAGS.isdisjoint(snakemake_flags)
    if not only_shows and (text := outcome(launch, results)):
        print(text, flush=True)
    if failed:
        print(f"regraft: stopped; the same command goes on from here. Logs: {results / 'steps'}", file=sys.stderr)
    return int(failed)


def _check_memory(parameter_count: int) -> None:
    """Stop before the download. Whether the training fits its device is known only there: see `training/lora.py`."""
    needed, present = 4 * parameter_count, psutil.virtual_memory().total
    if needed > present:
        raise InputError(
            f"The parent has about {parameter_count / 1e9:.1f} billion weights. To evaluate it takes 4 bytes of main "
            f"memory for each, or {needed / 2**30:.0f} GiB, and this machine has {present / 2**30:.0f} GiB. "
            "Choose a smaller parent, or a larger machine."
        )


def announce(launch: Launch, results: Path) -> None:
    """Say, before anything runs, what becomes of the finished and the stopped runs that have this launch's names."""
    for report in (job for job in launch.pending(results) if job.config):
        name, step_keys = report.settings["name"], {role: Path(folder).name for role, folder in report.inputs.items()}
        if earlier := place_for_earlier(results / "experiments" / name, step_keys):
            print(
                f"regraft: {name} already has a result, from other settings, data or methods. When this run finishes, "
                f"it takes that name, and the earlier result is kept as {earlier.name}. name=NEW leaves {name} alone.",
                file=sys.stderr,
            )
    for warning in fresh_start_warnings(launch, results):
        print(warning, file=sys.stderr)


def outcome(launch: Launch, results: Path) -> str:
    """Return what to print at the end: the scores, or why an experiment has none."""
    reasons: dict[str, str | None] = {}
    for target in launch.targets:
        pending = launch.pending(results, [target])
        marks = {job.step: mark for job in pending if (mark := results / job.folder / FAILED).exists()}
        failures = [f"{step} failed: {mark.read_text()}" for step, mark in marks.items()]
        reasons[launch.jobs[target].settings["name"]] = next(iter(failures), "not finished") if pending else None
    if len(reasons) > 1:
        return sweep_summary(results, reasons)
    [(name, reason)] = reasons.items()
    return "" if reason else summary(results / "experiments" / name)


def _command(
    launch: Launch, results: Path, temporary: Path, slurm: bool, flags: Sequence[str], dry_run: bool
) -> Command:
    """Snakemake works in the results folder, unless the user's flags may hold paths that start from here."""
    launch.write(temporary)
    folder, relative = Path.cwd(), Path(os.path.relpath(results.resolve(), Path.cwd().resolve()))
    if not flags or has_braces(relative):
        folder, relative = results, Path()
        results.mkdir(parents=True, exist_ok=True)
    arguments = [sys.executable, "-P", "-m", "snakemake", "--snakefile", SNAKEFILE, *(["-n"] if dry_run else [])]
    arguments += with_profiles(["default", "slurm"] if slurm else ["default"], flags, temporary)
    handed = {PLAN_VARIABLE: str(temporary / f"{launch.id}.json"), RESULTS_VARIABLE: str(relative)}
    return Command(arguments, folder, os.environ | handed)


def _run_here(command: Command, launch: Launch, results: Path, verbose: bool) -> bool:
    """Return whether it failed. The steps print to Snakemake's stdout; its stderr matters only if none says why."""
    with tempfile.TemporaryFile("w+", errors="replace") as snakemake_log, signals.deferred():
        streams: tuple[int | None, IO[str] | None] = (None, None) if verbose else (STDERR, snakemake_log)
        snakemake = psutil.Popen(
            command.arguments, cwd=command.folder, env=command.environment, stdout=streams[0], stderr=streams[1]
        )
        _wait_passing_on_signals(snakemake)
        attempts = filter(None, (attempt_of(launch.id, results / folder) for folder in launch.jobs))
        outcomes = {attempt["outcome"] for attempt in attempts}
        if snakemake.returncode and None in outcomes:
            advice = "If memory ran out, lower train.max_tokens or evaluate.max_tokens."
            print(f"regraft: a step was killed. {advice}", file=sys.stderr)
        elif snakemake.returncode and outcomes <= {"finished"}:
            snakemake_log.seek(0)
            sys.stderr.write(snakemake_log.read())
    return bool(snakemake.returncode)


def _wait_passing_on_signals(snakemake: psutil.Popen) -> None:
    """A signal may have come to this process alone. Snakemake is then told to start no more steps, and each to stop."""
    interrupted, is_ending = set[psutil.Process](), False
    while snakemake.poll() is None:
        with suppress(psutil.NoSuchProcess):
            if signals.received and not is_ending:
                snakemake.terminate()
                is_ending = True
            for step in set(snakemake.children() if signals.received else ()) - interrupted:
                interrupted.add(step)
                step.send_signal(signal.SIGINT)
        time.sleep(0.05)
    if signals.received:
        psutil.wait_procs(interrupted)
        raise KeyboardInterrupt


def _run_on_slurm(command: Command, launch: Launch, results: Path) -> bool:
    """Return whether it failed. Snakemake cancels its jobs on one SIGINT, and on no other signal."""
    tails = [_LogTail(job, results) for job in launch.jobs.values()]
    with signals.deferred():
        snakemake = subprocess.Popen(
            command.arguments,
            cwd=command.folder,
            env=command.environment,
            start_new_session=True,
            preexec_fn=end_with_parent,
        )
        is_running, is_interrupted = True, False
        while is_running:
            time.sleep(0.5)
            is_running = snakemake.poll() is None
            if is_running and signals.received and not is_interrupted:
                os.killpg(snakemake.pid, signal.SIGINT)
                is_interrupted = True
            for tail in tails:
                tail.print_new_lines()
    if is_interrupted:
        raise KeyboardInterrupt
    return bool(snakemake.returncode)


class _LogTail:
    """Follows the log of a job on another node."""

    def __init__(self, job: Job, results: Path) -> None:
        self.path = results / job.folder / LOG
        self.name = f"{job.step} ({job.label})" if job.label else job.step
        self.printed_bytes = self.path.stat().st_size if self.path.exists() else 0

    def print_new_lines(self) -> None:
        with suppress(FileNotFoundError), self.path.open("rb") as file:
            file.seek(self.printed_bytes)
            lines = [line for line in file if line.endswith(b"\n")]
            sys.stderr.writelines(f"{self.name}: {line.decode(errors='replace')}" for line in lines)
            self.printed_bytes += sum(map(len, lines))
