"""Runs a step's function on several ranks, and gives its result or the first rank's error."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

from regraft.base import signals
from regraft.base.errors import InputError
from regraft.base.processes import cores, end_with_parent
from regraft.base.records import Record, RecordFile

EXCHANGE = ".ranks"
"""The folder, inside the step's draft, through which the step and its ranks talk. They may be on other nodes."""
STDERR = 2
ERRORS = {"input": InputError, "stopped": signals.Stopped, "interrupted": KeyboardInterrupt, "fault": RuntimeError}


def run_on_ranks(task: Record, devices: int, nodes: int, out: Path) -> Record:
    """`task` is for `worker.py`. Returns the step's statistics and warnings."""
    exchange = (out / EXCHANGE).relative_to(Path.cwd())  # torchrun would read `${` in a path as a macro
    RecordFile[Record]("task.json").write(exchange, task | {"devices": devices, "nodes": nodes})
    command = [sys.executable, "-P", "-m", "regraft.workflow.worker", "node", str(exchange)]
    environment = {"REGRAFT_RANKS": str(devices * nodes), "OMP_NUM_THREADS": str(max(1, cores() // devices))}
    if nodes > 1:
        if "SLURM_JOB_ID" not in os.environ:
            raise InputError(f"train.nodes={nodes} needs Slurm. Add --slurm, or set train.nodes=1.")
        layout = [f"--nodes={nodes}", f"--ntasks={nodes}", "--ntasks-per-node=1", f"--cpus-per-task={cores()}"]
        command = ["srun", *layout, "--kill-on-bad-exit=1", "--unbuffered", *command]
    with (exchange / "torchrun.log").open("wb") as chatter, signals.deferred():
        # In a session of its own, because torchrun answers Ctrl-C by killing its ranks before they have saved.
        process = subprocess.Popen(
            command,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            stdout=STDERR,
            stderr=chatter,
            start_new_session=True,
            preexec_fn=end_with_parent,
        )
        try:
            while process.poll() is None and not (exchange / "error.json").exists():
                for number in signals.received:
                    (exchange / f"signal-{number}").touch()
                time.sleep(0.05)
        finally:
            process.kill()  # and so its ranks, which may be waiting for the one that failed
            process.wait()
        told_to_end = signal.SIGTERM in signals.received
    if (exchange / "error.json").exists():
        error = json.loads((exchange / "error.json").read_bytes())
        raise ERRORS[error["kind"]](error["message"])
    if not (exchange / "result.json").exists():
        if told_to_end:
            raise signals.Stopped("stopped by SIGTERM")
        raise _unexplained((exchange / "torchrun.log").read_text(errors="replace"))
    result = RecordFile[Record]("result.json").read(exchange)
    shutil.rmtree(exchange)
    return result


def _unexplained(chatter: str) -> Exception:
    """No rank has said why it ended."""
    if killed := re.search(r"Root Cause.*?rank *: (\d+).*?exitcode *: -(\d+)", chatter, re.DOTALL):
        name = signal.Signals(int(killed[2])).name
        return InputError(f"Rank {killed[1]} was ended by {name}. If memory ran out, lower train.max_tokens.")
    return RuntimeError(f"The ranks ended without a result:\n{chatter[-3000:]}")
