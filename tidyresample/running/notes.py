"""Recording errors and warnings, in threads as well as in processes."""

import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any, NamedTuple


class Note(NamedTuple):
    number: int
    step: str
    kind: str
    category: str
    message: str


class Shared:
    """A context that the first thread in opens and the last one out closes.

    `warnings.catch_warnings` swaps state that all threads share, so they must share one catch.
    """

    def __init__(self, context: Callable[..., AbstractContextManager[None]]) -> None:
        self.context, self.lock, self.stack, self.users = context, threading.Lock(), ExitStack(), 0

    @contextmanager
    def __call__(self, *args: Any) -> Iterator[None]:
        with self.lock:
            if not self.users:
                self.stack.enter_context(self.context(*args))
            self.users += 1
        try:
            yield
        finally:
            with self.lock:
                self.users -= 1
                if not self.users:
                    self.stack.close()


class _Inboxes(threading.local):
    def __init__(self) -> None:
        self.open: list[list[Warning]] = []


_inboxes = _Inboxes()


@Shared
@contextmanager
def _delivering() -> Iterator[None]:
    show = warnings.showwarning

    def deliver(message: Any, *where: Any) -> None:
        if _inboxes.open:
            _inboxes.open[-1].append(message)
        else:
            show(message, *where)

    with warnings.catch_warnings(action="always"):
        warnings.showwarning = deliver  # type: ignore[assignment]
        yield


@contextmanager
def listen() -> Iterator[list[Warning]]:
    """Collect this thread's warnings instead of showing them."""
    _inboxes.open.append([])
    try:
        with _delivering():
            yield _inboxes.open[-1]
    finally:
        _inboxes.open.pop()


@contextmanager
def recording(notes: list[Note], number: int, step: str, prefix: str = "") -> Iterator[None]:
    """Add a block's distinct warnings to `notes`, and then any error, which goes no further."""
    errors = []
    with listen() as heard:
        try:
            yield
        except Exception as error:
            errors.append(error)
    notes += dict.fromkeys(
        Note(number, step, kind, type(each).__name__, f"{prefix}{each}")
        for kind, raised in (("warning", heard), ("error", errors))
        for each in raised
    )
