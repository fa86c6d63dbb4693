"""Working out the next batch on a thread, while the caller uses this one."""

import os
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Result = TypeVar("Result")


class Prefetched(Generic[Key, Result]):
    """A function that can be told which argument it will be called with next."""

    def __init__(self, compute: Callable[[Key], Result]) -> None:
        self._compute = compute
        self._started: dict[tuple[int, Key], Future[Result]] = {}

    def start(self, key: Key) -> None:
        self._started = {(os.getpid(), key): _thread(os.getpid()).submit(self._compute, key)}

    def __call__(self, key: Key) -> Result:
        started = self._started.pop((os.getpid(), key), None)
        return self._compute(key) if started is None or started.cancel() else started.result()


@cache
def _thread(process: int) -> ThreadPoolExecutor:
    """One for each process, because a forked child has none of its parent's threads."""
    return ThreadPoolExecutor(1, "tidyresample")
