"""Sharing batches of array work between threads."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from tidyresample.running.runner import Runner

T = TypeVar("T")

_MOST_THREADS = 4


def thread_count(runner: Runner) -> int:
    cores = os.cpu_count() or 1
    wanted = runner.n_jobs or min(cores, _MOST_THREADS)
    return int(wanted) if wanted > 0 else cores


def in_threads(tasks: Iterable[Callable[[], T]], threads: int) -> Iterator[T]:
    """The tasks' results in order. Few are queued, so memory is bounded and Ctrl-C is prompt."""
    if threads <= 1:
        yield from (task() for task in tasks)
        return
    pool, queued = ThreadPoolExecutor(threads), deque[Future[T]]()
    try:
        for task in tasks:
            queued.append(pool.submit(task))
            if len(queued) > 4 * threads:
                yield queued.popleft().result()
        while queued:
            yield queued.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
