"""What `torchrun.py` starts: torchrun on each `node`, and the step's function on each `rank`."""

import json
import logging
import os
import socket
import sys
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

from regraft.base import signals
from regraft.base.errors import in_plain_words
from regraft.base.logs import log_to
from regraft.base.processes import end_with_parent
from regraft.base.records import Record, RecordFile
from regraft.base.storage import write_text
from regraft.workflow.job import call

LOST_A_PEER = ("Connection closed by peer", "Connection reset by peer", "Broken pipe", "NCCL communicator was aborted")


def node(exchange: Path) -> None:
    task = RecordFile[Record]("task.json").read(exchange)
    os.environ["REGRAFT_TORCHRUN"] = str(os.getpid())
    if task["nodes"] == 1:
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    else:
        own = int(os.environ["SLURM_PROCID"])
        host, port = _first_node(exchange / "address", own)
        meeting = [f"--node-rank={own}", f"--master-addr={host}", f"--master-port={port}"]
    layout = [f"--nnodes={task['nodes']}", f"--nproc-per-node={task['devices']}"]
    python = [sys.executable, "-P", "-m"]
    rank = ["--no-python", *python, "regraft.workflow.worker", "rank", str(exchange)]
    os.execv(sys.executable, [*python, "torch.distributed.run", *meeting, *layout, *rank])


def _first_node(address: Path, own: int) -> list[str]:
    """Its name and a free port."""
    if own == 0:
        with socket.create_server(("", 0)) as probe:
            port = probe.getsockname()[1]
        write_text(address, f"{socket.gethostname()} {port}")
    while not address.exists():
        time.sleep(0.1)
    return address.read_text().split()


def rank(exchange: Path) -> None:
    end_with_parent()
    if os.getppid() != int(os.environ["REGRAFT_TORCHRUN"]):  # it has ended already
        return
    signals.listen()
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # stderr is for torchrun's own words
    task, own = RecordFile[Record]("task.json").read(exchange), int(os.environ["RANK"])
    folder = exchange.absolute().parents[1]
    warnings = log_to(folder / "log", task["frozen"]["step"], task["frozen"].get("label")) if own == 0 else []
    logging.getLogger("regraft").setLevel(logging.CRITICAL if own else logging.DEBUG)
    try:
        threading.Thread(target=_pass_on_signals, args=[exchange], daemon=True).start()
        stats = call(task["function"], task["frozen"], folder, exchange.absolute().parent)
        if own == 0:
            RecordFile[Record]("result.json").write(exchange, stats | {"warnings": warnings})
    except BaseException as error:
        if isinstance(error, RuntimeError) and any(words in str(error) for words in LOST_A_PEER):
            time.sleep(5)  # so that torchrun, or the rank that failed first, gives the real cause
        _report(exchange, own, error)
        os._exit(1)
    sys.stderr.flush()
    os._exit(0)  # the process groups' threads can abort an orderly exit


def _pass_on_signals(exchange: Path) -> None:
    left = set(signals.SIGNALS)
    while left:
        for number in [number for number in left if (exchange / f"signal-{number}").exists()]:
            left.remove(number)
            os.kill(os.getpid(), number)
        time.sleep(0.2)


def _report(exchange: Path, own: int, error: BaseException) -> None:
    """Only the first rank to fail gets its error through."""
    if isinstance(error, signals.Stopped | KeyboardInterrupt):
        kind, message = "stopped" if isinstance(error, signals.Stopped) else "interrupted", str(error)
    elif plain := in_plain_words(error):
        kind, message = "input", plain
    else:
        kind, message = "fault", f"Rank {own} failed:\n{traceback.format_exc()}"
    try:
        write_text(draft := exchange / f"error-{own}", json.dumps({"kind": kind, "message": message}))
        with suppress(FileExistsError):
            os.link(draft, exchange / "error.json")
    except OSError:  # the disk is full
        print(message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    {"node": node, "rank": rank}[sys.argv[1]](Path(sys.argv[2]))
