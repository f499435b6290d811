"""Forks the steps of a run from one process that has imported torch and transformers, which takes seconds.

Snakemake starts a `client` in place of a step's script. That hands its arguments, environment and streams to the
`server`, passes signals on, and exits as the step does. If the server declines or is gone, it runs the script itself.
"""

import os
import socket
import struct
from typing import TypedDict

ADDRESS_VARIABLE = "REGRAFT_WARM"
"""The environment variable that names the server's socket."""
STREAMS = 1, 2
READY, START = b"ready\n", 0
"""The server accepts a request with `READY`, and later sends a line with the step's exit status. The client answers
with the byte `START` once it can pass signals on, and then sends a byte for each signal."""


class Request(TypedDict):
    argv: list[str]
    cwd: str
    environment: dict[str, str]


def address() -> str:
    """An abstract socket has no file that a kill could leave behind."""
    return f"\0{os.environ[ADDRESS_VARIABLE]}"


def is_same_user(connection: socket.socket) -> bool:
    """An abstract socket has no permissions either, so each side checks the other."""
    credentials = struct.Struct("iII")
    _, user, _ = credentials.unpack(connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, credentials.size))
    return bool(user == os.geteuid())
