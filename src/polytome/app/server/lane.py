"""Work that runs off the event loop, one piece at a time, and can be cancelled."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from polytome.api.frontend import Watch, watched

T = TypeVar("T")


class Lane:
    def __init__(self, name: str) -> None:
        self._thread = ThreadPoolExecutor(1, name)
        self._watches: list[Watch] = []

    async def run(self, work: Callable[[], T]) -> T:
        """If the waiting is cancelled, so is the work."""
        watch = Watch()

        def watched_work() -> T:
            with watched(watch):
                return work()

        self._watches.append(watch)
        try:
            return await asyncio.wrap_future(self._thread.submit(watched_work))
        finally:
            watch.cancelled = True
            self._watches = [each for each in self._watches if each is not watch]

    @property
    def progress(self) -> str:
        return self._watches[0].text if self._watches else ""

    @property
    def is_busy(self) -> bool:
        return bool(self._watches)

    def cancel(self) -> None:
        for watch in self._watches:
            watch.cancelled = True
