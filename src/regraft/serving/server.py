"""Listens on a port, and runs the API there until a signal comes."""

import asyncio
import errno
import logging
import resource
import signal
import socket
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

import anyio
import hypercorn.asyncio
from hypercorn.config import Config

from regraft.base.errors import InputError
from regraft.serving.access import WebPageGuard
from regraft.serving.api import Api

OPEN_FILES = 65_536
"""Each connection takes one, and a shell's usual limit is 1,024."""
LONGEST_WAIT = 3600
"""The seconds for which a client may wait for its translation."""
LAST_ANSWERS = 2
"""The seconds that clients get to read their answers, once a stopping server has made the last."""

log = logging.getLogger(__name__)


def listen(host: str, port: int, may_be_public: bool) -> socket.socket:
    """Open the port. Unless the server `may_be_public`, refuse an address that other machines can reach."""
    if not 0 <= port <= 65535:
        raise InputError(f"--port must be from 0 to 65535, not {port}.")
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not may_be_public and not ip_address(address[0]).is_loopback:
            raise InputError(
                f"With --host {host}, anyone who reaches this machine could use the server. "
                "Give --api-key, or --allow-anyone if that is meant."
            )
        return socket.create_server(address, family=family)
    except (OSError, UnicodeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(f"Port {port} of {host} is in use. Give another with --port.") from None
        raise InputError(f"Cannot listen on port {port} of {host}: {error}. Check --host and --port.") from None


def serve(api: Api, listener: socket.socket, allows_anyone: bool = False) -> None:
    """Take over `listener`, and answer its clients until a signal comes."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # macOS has a lower limit than it reports
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, OPEN_FILES)), hard))
    asyncio.run(_serve_until_signal(api, api.app if api.key else WebPageGuard(api.app, allows_anyone), listener))


async def _serve_until_signal(api: Api, app: Any, listener: socket.socket) -> None:
    def on_signal(number: int) -> None:
        """Finish the batch that the model is working on, and refuse the rest. A second signal does not wait."""
        stopping.set()
        signal.signal(number, signal.SIG_DFL)

    stopping, loop = asyncio.Event(), asyncio.get_running_loop()
    loop.set_exception_handler(_report_unless_harmless)
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, on_signal, number)
    await anyio.sleep(0)  # Starlette would import its backend on first use, when no file may be free
    host, port, *_ = listener.getsockname()
    address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
    directions = " and ".join(" to ".join(direction.codes) for direction in api.directions)
    log.info("translating %s at http://%s (Ctrl-C stops)", directions, address)

    server = loop.create_task(hypercorn.asyncio.serve(app, _settings(listener, api), shutdown_trigger=stopping.wait))
    server.add_done_callback(lambda _: stopping.set())
    await stopping.wait()
    await api.stop()
    with suppress(TimeoutError):
        await asyncio.wait_for(server, LAST_ANSWERS)


def _settings(listener: socket.socket, api: Api) -> Config:
    """Hypercorn keeps no access log by default, and must not, because an address may hold the key."""
    return Config.from_mapping(
        bind=f"fd://{listener.detach()}",
        backlog=2048,
        keep_alive_timeout=api.limits.seconds_for_header,  # it runs until a request's header is complete
        read_timeout=LONGEST_WAIT,
        graceful_timeout=LONGEST_WAIT,
        max_app_queue_size=0,  # with a bound, a request that is refused before its body is read never ends
        errorlog=logging.getLogger("hypercorn"),
    )


def _report_unless_harmless(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """asyncio logs a traceback for each connection that has to wait for a free file, or that is cut at the end."""
    error = context.get("exception")
    if getattr(error, "errno", None) != errno.EMFILE and not isinstance(error, asyncio.CancelledError):
        loop.default_exception_handler(context)
