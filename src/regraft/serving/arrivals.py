"""Bounds the requests whose bodies are still on their way."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from regraft.serving.limits import Limits


class Arrivals:
    """Where there are too many, the oldest is given up. So clients that stall never keep out one that does not."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._deadlines: list[asyncio.Timeout] = []

    @asynccontextmanager
    async def deadline(self) -> AsyncIterator[None]:
        """Raise `TimeoutError` if the block takes too long, or is given up."""
        self.give_up(keep=self._limits.arriving - 1)
        async with asyncio.timeout(self._limits.seconds_to_send) as deadline:
            self._deadlines.append(deadline)
            try:
                yield
            finally:
                if deadline in self._deadlines:
                    self._deadlines.remove(deadline)

    def give_up(self, keep: int = 0) -> None:
        """End all but the newest `keep`."""
        while len(self._deadlines) > keep:
            if not (oldest := self._deadlines.pop(0)).expired():
                oldest.reschedule(0)
