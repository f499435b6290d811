"""Listens on a port, and runs the API there until a signal comes."""

import errno
import logging
import signal
import socket
from ipaddress import ip_address
from types import FrameType

import uvicorn

from regraft.base.errors import InputError
from regraft.serving.api import Api

log = logging.getLogger(__name__)


def listen(host: str, port: int) -> socket.socket:
    if not 0 <= port <= 65535:
        raise InputError(f"--port must be from 0 to 65535, not {port}.")
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(f"Port {port} of {host} is in use. Give another with --port.") from None
        raise InputError(f"Cannot listen on port {port} of {host}: {error}. Check --host and --port.") from None


def serve(api: Api, listener: socket.socket) -> None:
    _Server(api).run([listener])


class _Server(uvicorn.Server):
    def __init__(self, api: Api) -> None:
        # No access log, because an address may hold the key.
        super().__init__(uvicorn.Config(api.app, lifespan="off", log_config=None, access_log=False))
        self._api = api

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for host, port, *_ in (listener.getsockname() for listener in sockets or ()):
            if not self._api.key and not ip_address(host).is_loopback:
                log.warning("warning: anyone who reaches this machine can use the server. Give --api-key.")
            address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            log.info("translating %s to %s at http://%s (Ctrl-C stops)", self._api.source, self._api.target, address)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Finish the batch that the model is working on, and refuse the rest. A second signal does not wait."""
        self.should_exit = self._api.stopping = True
        signal.signal(sig, signal.SIG_DFL)
