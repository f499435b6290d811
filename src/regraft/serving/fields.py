"""Reads a request's fields from its JSON, form or multipart body, and from its address."""

import asyncio
from collections.abc import AsyncGenerator, Iterable
from typing import Any
from urllib.parse import parse_qsl

import orjson
from starlette.exceptions import HTTPException
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import ClientDisconnect, Request

from regraft.serving.batcher import Abandoned
from regraft.serving.limits import Limits


class FieldReader:
    """Of too many bodies on their way, the oldest is given up. So clients that stall keep out none that does not."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._deadlines: list[asyncio.Timeout] = []

    async def read(self, request: Request) -> dict[str, Any]:
        """Raise `Abandoned` if the body takes too long, or is given up."""
        self.give_up(keep=self._limits.arriving - 1)
        self._deadlines.append(deadline := asyncio.timeout(self._limits.seconds_to_send))
        try:
            async with deadline:
                return _form(request.scope["query_string"]) | await _body_fields(request, self._limits)
        except (TimeoutError, ClientDisconnect):
            raise Abandoned from None
        except UnicodeDecodeError:
            raise HTTPException(400, "The request is not in UTF-8.") from None
        except orjson.JSONDecodeError as error:
            raise HTTPException(400, f"The body is not valid JSON: {error}.") from None
        except MultiPartException as error:
            raise HTTPException(400, f"The multipart body cannot be read: {error.message}") from None
        finally:
            if deadline in self._deadlines:
                self._deadlines.remove(deadline)

    def give_up(self, keep: int = 0) -> None:
        """Stop waiting for all bodies but the newest `keep`."""
        while len(self._deadlines) > keep:
            if not (oldest := self._deadlines.pop(0)).expired():
                oldest.reschedule(0)


async def _body_fields(request: Request, limits: Limits) -> dict[str, Any]:
    content_type, chunks = request.headers.get("content-type", "").lower(), _chunks(request, limits)
    if content_type.startswith("multipart/form-data"):
        form = await MultiPartParser(request.headers, chunks, max_files=0, max_part_size=limits.body_bytes).parse()
        return _by_name(form.multi_items())
    body = b"".join([chunk async for chunk in chunks])
    if "json" not in content_type and not body.startswith(b"{"):  # `curl -d` calls any body a form
        return _form(body)
    if not isinstance(fields := orjson.loads(body.decode("utf-8-sig")), dict):
        raise HTTPException(400, 'The body must be a JSON object, such as {"q": "Hello"}.')
    return fields


async def _chunks(request: Request, limits: Limits) -> AsyncGenerator[bytes, None]:
    """Yield the body. One that is too large is refused by its stated length, or else as soon as it passes the limit."""
    refusal = HTTPException(
        413, f"The body has over {limits.body_bytes:,} bytes. Send less, or raise --max-characters."
    )
    if int(request.headers.get("content-length", 0)) > limits.body_bytes:
        raise refusal
    size = 0
    async for chunk in request.stream():
        size += len(chunk)
        if size > limits.body_bytes:
            raise refusal
        yield chunk


def _form(encoded: bytes) -> dict[str, Any]:
    """Starlette's parser would read unescaped bytes as Latin-1, and replace those that are not UTF-8."""
    return _by_name(parse_qsl(encoded.decode(), keep_blank_values=True, errors="strict"))


def _by_name(items: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """A field that is repeated becomes a list."""
    values: dict[str, list[Any]] = {}
    for name, value in items:
        values.setdefault(name, []).append(value)
    return {name: given if given[1:] else given[0] for name, given in values.items()}
