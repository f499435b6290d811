"""Imports the modules of a launch's steps, and forks a process for each step that a client asks for."""

import json
import multiprocessing
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from multiprocessing.connection import wait
from pathlib import Path

from regraft.base.processes import cores, end_with_parent, let_threads_sleep
from regraft.base.signals import SIGNALS
from regraft.workflow.call import quick_import
from regraft.workflow.launch import Job
from regraft.workflow.warm import ADDRESS_VARIABLE, READY, START, STREAMS, Request, address, is_same_user

MODULES = {
    **{step: f"regraft.steps.{step}" for step in ("parent", "probe", "vocab", "remap", "tokenize", "generate")},
    **{step: f"regraft.steps.{step}" for step in ("trials", "train", "evaluate", "export")},
    **{f"frames_{step}": f"regraft.frames.{step}" for step in ("remap", "train", "score")},
}
"""The module of each step that imports torch. The other steps start sooner without the server."""
SAFE_TO_FORK = {"OPENBLAS_NUM_THREADS": "1", "PYTORCH_NVML_BASED_CUDA_CHECK": "1"}
"""With these, the imports start neither a pool of threads nor CUDA."""


@contextmanager
def serving(jobs: Collection[Job]) -> Iterator[None]:
    """Start a server for these jobs. Clients can connect at once, and wait until it has made its imports."""
    modules = list(dict.fromkeys(MODULES[job.step] for job in jobs))
    on_gpus = [job.key for job in jobs if job.uses_gpus]
    os.environ[ADDRESS_VARIABLE] = f"regraft-{uuid.uuid4().hex}"
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address())
        listener.listen()
        server = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, ",".join(modules), *on_gpus],
            stdin=listener.fileno(),
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,  # if an import fails, each step fails by itself and says why
            env=os.environ | SAFE_TO_FORK,
            preexec_fn=_live_as_long_as_parent,
        )
    try:
        yield
    finally:
        server.kill()
        server.wait()


def _live_as_long_as_parent() -> None:
    """Signals are blocked and not ignored, so that a step gets one that comes just after its fork."""
    end_with_parent()
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)


def _serve(listener: socket.socket, modules: list[str], on_gpus: list[str]) -> None:
    """A step that gets a GPU is declined: it must claim that before anything has looked at the devices."""
    let_threads_sleep()
    with quick_import():
        for module in ("regraft.workflow.script", "regraft.workflow.catalog", *modules):
            import_module(module)
    declined = on_gpus if sys.modules["torch"].cuda.device_count() else []
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so no child has to be waited for
    while True:
        with listener.accept()[0] as client:
            if is_same_user(client) and not os.fork():
                try:
                    listener.close()
                    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                    _supervise(client, declined)
                finally:
                    os._exit(0)


def _supervise(client: socket.socket, declined: list[str]) -> None:
    """Run a client's step, and pass its signals on. The step outlives the server, but not its client."""
    _, streams, *_ = socket.recv_fds(client, 1, len(STREAMS))
    request: Request = json.loads(client.makefile("rb").readline())
    if Path(request["argv"][-1]).name in declined:
        return
    client.sendall(READY)
    if client.recv(1) != bytes([START]):
        return
    step = multiprocessing.get_context("fork").Process(target=_run_script, args=[request, streams, client])
    step.start()
    assert step.pid
    while step.sentinel not in wait([client, step.sentinel]):
        if not (numbers := client.recv(1)):
            return
        with suppress(ProcessLookupError):
            os.kill(step.pid, numbers[0])
    step.join()
    assert step.exitcode is not None
    client.sendall(b"%d\n" % (step.exitcode if step.exitcode >= 0 else 128 - step.exitcode))


def _run_script(request: Request, streams: list[int], client: socket.socket) -> None:
    """Become the process that the client would have been."""
    end_with_parent()
    client.close()
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # until the script listens, there is nothing to save
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
    for stream, own in zip(streams, STREAMS, strict=True):
        os.dup2(stream, own)
        os.close(stream)
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["environment"])
    tempfile.tempdir = None
    sys.modules["torch"].set_num_threads(cores())
    sys.argv = request["argv"]
    with suppress(OSError):
        Path("/proc/self/comm").write_text(Path(sys.argv[0]).name)  # what `top` shows
    runpy.run_path(sys.argv[0], run_name="__main__")


if __name__ == "__main__":
    listener = socket.socket(fileno=os.dup(0))
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    _serve(listener, sys.argv[1].split(","), sys.argv[2:])
