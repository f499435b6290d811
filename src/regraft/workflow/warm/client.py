"""Stands in for a step's script: `python -m regraft.workflow.warm.client SCRIPT --job FOLDER`."""

import json
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

from regraft.base.signals import SIGNALS
from regraft.workflow.warm import READY, START, STREAMS, Request, address, is_same_user

KILLED = 128 + signal.SIGKILL


def run_on_server(argv: list[str]) -> int | None:
    """Return the step's exit status, or None if the server has not started it."""
    request: Request = {"argv": argv, "cwd": str(Path.cwd()), "environment": dict(os.environ)}
    with socket.socket(socket.AF_UNIX) as server, server.makefile("rb") as answers:
        try:
            server.connect(address())
            if not is_same_user(server):
                return None
            socket.send_fds(server, [b" "], STREAMS)
            server.sendall(json.dumps(request).encode() + b"\n")
            if answers.readline() != READY:
                return None
        except OSError:
            return None

        def pass_on(number: int, _: object = None) -> None:
            with suppress(OSError):  # the step has just ended
                server.send(bytes([number]))

        for number in SIGNALS:
            signal.signal(number, pass_on)
        pass_on(START)
        with suppress(OSError, ValueError):
            return int(answers.readline())
        return KILLED


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # until the step starts, there is nothing to save
    if (status := run_on_server(sys.argv[1:])) is None:
        os.execv(sys.executable, [sys.executable, "-P", *sys.argv[1:]])
    sys.exit(status)
