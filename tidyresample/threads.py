"""Sharing batches of array work between threads."""

import contextvars
import os
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any, Generic, TypeVar

import numpy as np

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)

_MOST_THREADS = 4
_QUEUED_A_THREAD = 4


def thread_count(n_jobs: int | None) -> int:
    """How many threads `n_jobs` means. As in joblib, -1 is all cores, and -2 is all but one."""
    cores = os.cpu_count() or 1
    wanted = int(n_jobs or min(cores, _MOST_THREADS))
    return wanted if wanted > 0 else max(cores + 1 + wanted, 1)


def start(pool: ThreadPoolExecutor, task: Callable[[], T]) -> Future[T] | None:
    """Begin a task with the caller's settings. None means that there is no thread for it."""
    context = contextvars.copy_context()
    numpy_errors: dict[str, Any] = {**np.geterr(), "call": np.geterrcall()}

    def run() -> T:
        with np.errstate(**numpy_errors):  # before NumPy 2, this is not part of the context
            return task()

    try:
        return pool.submit(context.run, run)
    except RuntimeError:  # Python is shutting down, or has no more threads
        pool.shutdown(wait=False)  # so that no more tasks pile up in its queue
        return None


def in_threads(tasks: Iterable[Callable[[], T]], threads: int) -> Iterator[T]:
    """The tasks' results in order. Few are queued, so memory is bounded and Ctrl-C is prompt."""
    if threads <= 1:
        yield from (task() for task in tasks)
        return
    pool = ThreadPoolExecutor(threads)
    queued: deque[Callable[[], T]] = deque()  # each waits for a result, or else runs the task here
    try:
        for task in tasks:
            started = start(pool, task)
            queued.append(started.result if started else task)
            if len(queued) > _QUEUED_A_THREAD * threads:
                get_result = queued.popleft()
                yield get_result()
        while queued:
            get_result = queued.popleft()
            yield get_result()
    finally:
        pool.shutdown(cancel_futures=True)


class Prefetched(Generic[Key, T]):
    """A function that can be told which argument it will be called with next."""

    def __init__(self, compute: Callable[[Key], T]) -> None:
        self._compute = compute
        self._started: dict[tuple[int, Key], Future[T] | None] = {}

    def start(self, key: Key) -> None:
        """Begin on this argument in the background, and forget any earlier one."""
        process = os.getpid()
        future = start(_thread(process), partial(self._compute, key))
        self._started = {(process, key): future}

    def __call__(self, key: Key) -> T:
        future = self._started.pop((os.getpid(), key), None)
        if future is None or future.cancel():  # a task can be cancelled only until it begins
            return self._compute(key)
        return future.result()


@cache
def _thread(process: int) -> ThreadPoolExecutor:
    """A process's background thread. A forked child has none of its parent's threads."""
    return ThreadPoolExecutor(1, "tidyresample")
