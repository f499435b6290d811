"""Keeps web pages from using a server that has no key."""

from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send


@dataclass(frozen=True)
class WebPageGuard:
    """Refuses the requests that a browser sends for a page from another machine.

    A browser names the page in `Origin`. A page whose own name was made to resolve to this machine shows in `Host`.
    """

    app: ASGIApp
    allows_any_host: bool

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = self._refusal(Headers(scope=scope)) if scope["type"] == "http" else None
        await (JSONResponse({"error": refusal}, 403) if refusal else self.app)(scope, receive, send)

    def _refusal(self, headers: Headers) -> str | None:
        if not all(map(_is_this_machine, headers.getlist("origin"))):
            return "Without a key, this server answers no web page. Start it with --api-key."
        if not self.allows_any_host and not all(_is_this_machine(f"//{host}") for host in headers.getlist("host")):
            return "Without a key, this server answers only as localhost. Start it with --api-key or --allow-anyone."
        return None


def _is_this_machine(url: str) -> bool:
    with suppress(ValueError):
        name = urlsplit(url).hostname or ""
        return name == "localhost" or ip_address(name).is_loopback
    return False
