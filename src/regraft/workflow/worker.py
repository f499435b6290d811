"""What `torchrun.py` starts: torchrun on each `node`, and the step's function on each `rank`."""

import logging
import os
import socket
import sys
import threading
import time
import traceback
from pathlib import Path
from pkgutil import resolve_name

from torch.distributed import run as torchrun
from torch.distributed.elastic.multiprocessing.errors import ChildFailedError, record

from regraft.base import signals
from regraft.base.errors import InputError, in_plain_words
from regraft.base.logs import log_to
from regraft.base.processes import end_with_parent
from regraft.base.storage import write_text
from regraft.models.ranks import wait_for_all_ranks
from regraft.workflow.call import call
from regraft.workflow.launch import Job
from regraft.workflow.torchrun import KILLED, MAILBOX_VARIABLE, RESULT, TASK, TORCHRUN_FOLDER

LOST_A_PEER = ("Connection closed by peer", "Connection reset by peer", "Broken pipe", "NCCL communicator was aborted")
"""gloo and NCCL raise a plain RuntimeError when another rank has ended."""


def node(mailbox: Path) -> None:
    job = Job(**TASK.read(mailbox)["job"])
    os.environ["REGRAFT_TORCHRUN"] = str(os.getpid())
    if job.nodes == 1:
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
        rendezvous = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    else:
        node_rank = int(os.environ["SLURM_PROCID"])
        host, port = _first_node(mailbox / "address", node_rank)
        rendezvous = [f"--node-rank={node_rank}", f"--master-addr={host}", f"--master-port={port}"]
    layout = [f"--nnodes={job.nodes}", f"--nproc-per-node={job.devices}", f"--log-dir={mailbox / TORCHRUN_FOLDER}"]
    command = ["--no-python", sys.executable, "-P", "-m", "regraft.workflow.worker", "rank"]
    try:
        torchrun.run(torchrun.parse_args([*rendezvous, *layout, *command]))
    except ChildFailedError as error:
        first_rank, failure = error.get_first_failure()
        if failure.exitcode < 0:
            KILLED.write(mailbox, {"rank": first_rank, "signal": failure.signal_name()})
        raise


def _first_node(address: Path, node_rank: int) -> list[str]:
    """Return the first node's name and a free port on it."""
    if node_rank == 0:
        with socket.create_server(("", 0)) as probe:
            port = probe.getsockname()[1]
        write_text(address, f"{socket.gethostname()} {port}")
    while not address.exists():
        time.sleep(0.1)
    return address.read_text().split()


def rank(mailbox: Path) -> None:
    end_with_parent()
    if os.getppid() != int(os.environ["REGRAFT_TORCHRUN"]):  # it has ended already
        return
    signals.listen()
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # stderr leads to torchrun's log
    status = 1
    try:
        _work(mailbox, int(os.environ["RANK"]))
        status = 0
    except OSError as error:  # the disk is too full even for the error's record
        print(in_plain_words(error), file=sys.stderr)
    finally:
        sys.stderr.flush()
        os._exit(status)  # the process groups' threads can abort an orderly exit


@record
def _work(mailbox: Path, rank: int) -> None:
    task = TASK.read(mailbox)
    job, results = Job(**task["job"]), Path(task["results"])
    warnings = log_to(results / job.folder, job.step, job.label) if rank == 0 else []
    logging.getLogger("regraft").setLevel(logging.CRITICAL if rank else logging.DEBUG)
    threading.Thread(target=_pass_on_signals, args=[mailbox], daemon=True).start()
    try:
        stats = call(resolve_name(task["function"]), job, results, mailbox.parent)
        if rank == 0:
            RESULT.write(mailbox, stats | {"warnings": warnings})
        wait_for_all_ranks()
    except signals.Stopped:
        raise
    except KeyboardInterrupt:
        raise signals.Stopped("interrupted") from None
    except Exception as error:
        if isinstance(error, RuntimeError) and any(words in str(error) for words in LOST_A_PEER):
            time.sleep(5)  # so that torchrun, or the rank that failed first, gives the real cause
            traceback.print_exc()
            os._exit(1)
        plain = in_plain_words(error)
        raise (InputError(plain) if plain else RuntimeError(f"Rank {rank} failed:")) from error


def _pass_on_signals(mailbox: Path) -> None:
    unsent = set(signals.SIGNALS)
    while unsent:
        for number in [number for number in unsent if (mailbox / f"signal-{number}").exists()]:
            unsent.remove(number)
            os.kill(os.getpid(), number)
        time.sleep(0.2)


if __name__ == "__main__":
    {"node": node, "rank": rank}[sys.argv[1]](Path(os.environ[MAILBOX_VARIABLE]))
