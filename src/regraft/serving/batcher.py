"""Lets one model serve many requests. Those that arrive while it is busy are translated together."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import islice

from regraft.realtext.translation import Translation

BATCH_CHARACTERS = 5000
"""No further request joins a batch beyond this, because the batch's first request waits for its last."""

Translate = Callable[[list[str]], list[Translation]]


class Abandoned(Exception):
    """The request was not translated, as its client has gone or the server is stopping."""


@dataclass(eq=False)
class _Job:
    texts: list[str]
    is_abandoned: Callable[[], Awaitable[bool]]
    translations: list[Translation] | None = None


class Batcher:
    def __init__(self, translate: Translate) -> None:
        self._translate = translate
        self._model_turn = asyncio.Lock()
        self._waiting: list[_Job] = []

    async def translate(self, texts: list[str], is_abandoned: Callable[[], Awaitable[bool]]) -> list[Translation]:
        """Wait for the model. Then translate the texts and those that wait behind them, unless an earlier turn has."""
        self._waiting.append(job := _Job(texts, is_abandoned))
        try:
            async with self._model_turn:
                if job.translations is None and not await is_abandoned():
                    await self._run(await self._batch_of(job))
        finally:
            if job in self._waiting:
                self._waiting.remove(job)
        if job.translations is None:
            raise Abandoned
        return job.translations

    async def finish(self) -> None:
        """Wait until every request so far has had its turn."""
        async with self._model_turn:
            pass

    async def _batch_of(self, first: _Job) -> list[_Job]:
        """Take `first` out of the queue, and with it the waiting jobs that fit."""
        batch, room = [first], BATCH_CHARACTERS - sum(map(len, first.texts))
        for job in self._waiting.copy():
            size = sum(map(len, job.texts))
            if job is not first and size <= room and not await job.is_abandoned():
                batch.append(job)
                room -= size
        self._waiting = [job for job in self._waiting if job not in batch]
        return batch

    async def _run(self, batch: list[_Job]) -> None:
        try:
            translations = iter(await asyncio.to_thread(self._translate, [text for job in batch for text in job.texts]))
        except Exception:
            if len(batch) == 1:
                raise
            # One request must not fail the others. Each of them is tried again when its own turn comes.
            await self._run(batch[:1])
        else:
            for job in batch:
                job.translations = list(islice(translations, len(job.texts)))
