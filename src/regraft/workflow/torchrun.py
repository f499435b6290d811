"""Runs a step's function on several ranks, and returns its result or raises the first rank's error."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import TypedDict

from regraft.base import signals
from regraft.base.errors import InputError
from regraft.base.processes import cores, end_with_parent
from regraft.base.records import Record, RecordFile
from regraft.workflow.call import Run
from regraft.workflow.launch import Job


class Assignment(TypedDict):
    function: str
    job: Record
    results: str


class KilledRank(TypedDict):
    rank: int
    signal: str


MAILBOX_VARIABLE = "REGRAFT_MAILBOX"
"""Names the folder through which the step and its ranks talk. It is inside the step's draft, which all nodes see."""
TASK: RecordFile[Assignment] = RecordFile("task.json")
RESULT: RecordFile[Record] = RecordFile("result.json")
KILLED: RecordFile[KilledRank] = RecordFile("killed.json")
TORCHRUN_FOLDER = "torchrun"
"""Where torchrun makes a folder for each rank, in which `@record` stores the rank's `error.json`."""
THREAD_VARIABLES = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS")
"""Snakemake sets them all to the job's threads, and in torch MKL's wins over OpenMP's."""
STDERR = 2


def run_on_ranks(run: Run, job: Job, results: Path, out: Path) -> Record:
    """Return the step's statistics and warnings. `worker.py` is the other side, and imports `run` by its name."""
    mailbox, function = out / ".ranks", f"{run.__module__}:{run.__name__}"
    TASK.write(mailbox, {"function": function, "job": asdict(job), "results": str(results)})
    environment = {
        MAILBOX_VARIABLE: str(mailbox),  # not an argument, in which torchrun would read `${` as a macro
        "REGRAFT_RANKS": str(job.devices * job.nodes),
        **dict.fromkeys(THREAD_VARIABLES, str(max(1, cores() // job.devices))),
    }
    with (mailbox / "torchrun.log").open("wb") as torchrun_log, signals.deferred():
        # In a session of its own, because torchrun answers Ctrl-C by killing its ranks before they have saved.
        process = subprocess.Popen(
            _command(job.nodes),
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=STDERR,
            stderr=torchrun_log,
            start_new_session=True,
            preexec_fn=end_with_parent,
        )
        try:
            while process.poll() is None and not _recorded_error(mailbox):
                for number in signals.received:
                    (mailbox / f"signal-{number}").touch()
                time.sleep(0.05)
        finally:
            process.kill()  # and so its ranks, which may be waiting for the one that failed
            process.wait()
        was_terminated = signal.SIGTERM in signals.received
    if error := _recorded_error(mailbox):
        raise error
    if not (mailbox / RESULT).exists():
        raise signals.Stopped("stopped by SIGTERM") if was_terminated else _unrecorded_error(mailbox)
    result = RESULT.read(mailbox)
    shutil.rmtree(mailbox)
    return result


def _command(nodes: int) -> list[str]:
    command = [sys.executable, "-P", "-m", "regraft.workflow.worker", "node"]
    if nodes == 1:
        return command
    if "SLURM_JOB_ID" not in os.environ:
        raise InputError(f"train.nodes={nodes} needs Slurm. Add --slurm, or set train.nodes=1.")
    layout = [f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1", f"--cpus-per-task={cores()}"]
    return ["srun", *layout, "--kill-on-bad-exit=1", "--unbuffered", *command]


def _recorded_error(mailbox: Path) -> Exception | None:
    """Return the oldest error that a rank has recorded."""
    files = (mailbox / TORCHRUN_FOLDER).glob("**/error.json")
    for file in sorted(files, key=lambda file: file.stat().st_mtime_ns):
        with suppress(ValueError):  # it is still being written
            recorded = json.loads(file.read_bytes())["message"]
            kind, _, message = recorded["message"].partition(": ")
            expected = {error.__name__: error for error in (InputError, signals.Stopped)}
            if kind in expected:
                return expected[kind](message)
            return RuntimeError(f"{message}\n{recorded['extraInfo']['py_callstack']}")
    return None


def _unrecorded_error(mailbox: Path) -> Exception:
    if (mailbox / KILLED).exists():
        killed = KILLED.read(mailbox)
        return InputError(
            f"Rank {killed['rank']} was ended by {killed['signal']}. If memory ran out, lower train.max_tokens."
        )
    torchrun_log = (mailbox / "torchrun.log").read_text(errors="replace")
    return RuntimeError(f"The ranks ended without a result:\n{torchrun_log[-3000:]}")
