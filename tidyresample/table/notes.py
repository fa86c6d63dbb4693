"""Recording errors and warnings, in threads as well as in processes."""

import threading
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple


class Note(NamedTuple):
    number: int
    step: str
    kind: str
    category: str
    message: str


class _Listener:
    """`warnings.catch_warnings` swaps state that all threads share, so they share one catch."""

    def __init__(self) -> None:
        self.lock, self.catch = threading.Lock(), ExitStack()
        self.inboxes: dict[int, list[list[Warning]]] = {}

    @contextmanager
    def listen(self) -> Iterator[list[Warning]]:
        heard: list[Warning] = []
        thread = threading.get_ident()
        with self.lock:
            if not self.inboxes:
                self._start()
            self.inboxes.setdefault(thread, []).append(heard)
        try:
            yield heard
        finally:
            with self.lock:
                self.inboxes[thread].pop()
                if not self.inboxes[thread]:
                    del self.inboxes[thread]
                if not self.inboxes:
                    self.catch.close()

    def _start(self) -> None:
        show = warnings.showwarning

        def deliver(message: Any, *where: Any) -> None:
            if inboxes := self.inboxes.get(threading.get_ident()):
                inboxes[-1].append(message)
            else:
                show(message, *where)

        self.catch.enter_context(warnings.catch_warnings(action="always"))
        warnings.showwarning = deliver  # type: ignore[assignment]


listen = _Listener().listen
