"""Recording errors and warnings, in threads as well as in processes."""

import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from typing import Any, NamedTuple

# In free-threaded Python, `catch_warnings` acts on one thread. Elsewhere it acts on them all.
FILTERS_ARE_PER_THREAD = bool(getattr(sys.flags, "context_aware_warnings", False))


class Note(NamedTuple):
    """An error or a warning from the split with this number."""

    number: int
    step: str
    kind: str
    category: str
    message: str


class Shared:
    """A context that the first thread in opens and the last one out closes.

    It is for state that all threads share, which they would otherwise restore in the wrong order.
    """

    def __init__(self, context: Callable[..., AbstractContextManager[None]]) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._stack = ExitStack()
        self._users = 0

    @contextmanager
    def __call__(self, *args: Any) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._stack.enter_context(self._context(*args))
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    self._stack.close()


class _Inboxes(threading.local):
    """A thread's lists of warnings, one for each `listen` that it is inside."""

    def __init__(self) -> None:
        self.open: list[list[Warning]] = []


_inboxes = _Inboxes()


@Shared
@contextmanager
def delivering() -> Iterator[None]:
    """Send every warning to the latest inbox of its thread, if that has one."""
    show = warnings.showwarning

    def deliver(message: Any, *where: Any) -> None:
        if _inboxes.open:
            _inboxes.open[-1].append(message)
        else:
            show(message, *where)

    with nullcontext() if FILTERS_ARE_PER_THREAD else warnings.catch_warnings(action="always"):
        warnings.showwarning = deliver  # type: ignore[assignment]
        try:
            yield
        finally:
            warnings.showwarning = show


@contextmanager
def listen() -> Iterator[list[Warning]]:
    """Collect this thread's warnings instead of showing them."""
    # Filters must let every warning through. If threads share them, `delivering` sees to that.
    unfiltered = (
        warnings.catch_warnings(action="always") if FILTERS_ARE_PER_THREAD else nullcontext()
    )
    _inboxes.open.append([])
    try:
        with delivering(), unfiltered:
            yield _inboxes.open[-1]
    finally:
        _inboxes.open.pop()


@contextmanager
def recording(notes: list[Note], number: int, step: str, prefix: str = "") -> Iterator[None]:
    """Add a block's distinct warnings to `notes`, and then any error, which goes no further."""

    def note(kind: str, raised: Exception) -> Note:
        return Note(number, step, kind, type(raised).__name__, f"{prefix}{raised}")

    errors = []
    with listen() as heard:
        try:
            yield
        except Exception as error:
            errors.append(error)
    notes += dict.fromkeys(note("warning", warning) for warning in heard)
    notes += [note("error", error) for error in errors]
