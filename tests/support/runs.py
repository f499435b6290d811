"""Starts regraft as a user does."""

import json
import logging
import os
import signal
import subprocess
import sys
from collections import Counter
from contextlib import chdir, contextmanager

import psutil

from regraft.config.compose import compose
from regraft.workflow import job
from regraft.workflow.plan import plan
from regraft.workflow.sweep_plan import launch_for

AWKWARD = '[CS] it\'s, "ž" ${x} {y}'


def run_here(launch, results, last=None):
    """Run what the step `last` needs, or all that is pending, in this process and without Snakemake."""
    with launch.live(results):
        for pending in launch.pending(results, last and [str(last.folder)]):
            job.run(pending, launch, results)


def run_ahead(folder, overrides, *last):
    """Finish some steps of a command that is to start in `folder`. Each would take seconds to import torch there."""
    with chdir(folder), restoring_signals_and_logs():
        steps = plan(compose(overrides), folder / "results")
        for name in last:
            run_here(launch_for([steps["report"]]), folder / "results", steps[name])


@contextmanager
def restoring_signals_and_logs():
    """A job takes both over."""
    interrupt = signal.getsignal(signal.SIGINT)
    yield
    signal.signal(signal.SIGINT, interrupt)
    logger = logging.getLogger("regraft")
    logger.handlers, logger.propagate = [], True


def read_record(path):
    """One of regraft's JSON files, without its format number."""
    return {key: value for key, value in json.loads(path.read_bytes()).items() if key != "format"}


def start(module, *arguments, cwd, **variables):
    """In a process group of its own, and with the virtual environment not activated."""
    return subprocess.Popen(
        [sys.executable, "-m", module, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | {"HF_HUB_OFFLINE": "1", "PATH": os.defpath} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        start_new_session=True,
    )


def finish(process, code=0):
    output = process.communicate()[0]
    assert process.returncode == code, output
    assert "Traceback" not in output
    return output


def read_until(process, text):
    seen = []
    for line in process.stdout:
        seen.append(line)
        if text in line:
            return "".join(seen)
    raise AssertionError(f"{text!r} never came:\n{''.join(seen)}")


def left_behind(folder, seconds=0):
    """The processes that still work in `folder` after some time."""
    processes = psutil.process_iter(["cwd"])
    working = [process for process in processes if (process.info["cwd"] or "").startswith(str(folder))]
    return psutil.wait_procs(working, seconds)[1]


def snapshot(folder):
    """Every path under `folder`, with its modification time."""
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def finished_steps(results):
    """How often each step's folder has been finished."""
    return Counter({log.parent: log.read_bytes().count(b"finished in") for log in results.glob("steps/*/*/log")})
