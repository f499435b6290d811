"""Lets one model serve many requests. Those that arrive while it is busy are translated together."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import islice

from regraft.realtext.translation import Translate, Translation

BATCH_CHARACTERS = 5000
"""No further request joins a batch beyond this, because the batch's first request waits for its last."""


class Abandoned(Exception):
    """The request was not translated, as its client has gone or was too slow, or the server is stopping."""


@dataclass(eq=False)
class PendingRequest:
    translate: Translate
    texts: list[str]
    is_abandoned: Callable[[], Awaitable[bool]]
    translations: list[Translation] | None = None


class Batcher:
    def __init__(self) -> None:
        self.unanswered = 0
        self._model_turn = asyncio.Lock()
        self._waiting: list[PendingRequest] = []

    async def translate(self, request: PendingRequest) -> list[Translation]:
        """Wait for the model. Then translate this request and those that wait behind it, unless an earlier turn has."""
        self._waiting.append(request)
        self.unanswered += 1
        try:
            async with self._model_turn:
                if request.translations is None and not await request.is_abandoned():
                    await self._run(await self._batch_of(request))
        finally:
            self.unanswered -= 1
            if request in self._waiting:
                self._waiting.remove(request)
        if request.translations is None:
            raise Abandoned
        return request.translations

    async def finish(self) -> None:
        """Wait until every request so far has had its turn."""
        async with self._model_turn:
            pass

    async def _batch_of(self, first: PendingRequest) -> list[PendingRequest]:
        """Take `first` out of the queue, and with it the waiting requests of its direction that fit."""
        batch, room = [first], BATCH_CHARACTERS - sum(map(len, first.texts))
        for request in self._waiting.copy():
            size, is_alike = sum(map(len, request.texts)), request.translate == first.translate
            if request is not first and is_alike and size <= room and not await request.is_abandoned():
                batch.append(request)
                room -= size
        self._waiting = [request for request in self._waiting if request not in batch]
        return batch

    async def _run(self, batch: list[PendingRequest]) -> None:
        texts = [text for request in batch for text in request.texts]
        try:
            translations = iter(await asyncio.to_thread(batch[0].translate, texts))
        except Exception:
            if len(batch) == 1:
                raise
            # One request must not fail the others. Each of them is tried again when its own turn comes.
            await self._run(batch[:1])
        else:
            for request in batch:
                request.translations = list(islice(translations, len(request.texts)))
