"""Running tasks through joblib, so that they behave as they would in the caller."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from types import FunctionType
from typing import Any, TypeAlias
from uuid import UUID, uuid4

import numpy as np

from tidyresample.running.notes import FILTERS_ARE_PER_THREAD, Shared, delivering

Work: TypeAlias = Callable[[], Iterable[Any]]

_IMPORT_ID = uuid4()


def in_workers(tasks: Iterable[Work], n_jobs: int | None) -> Iterator[Any]:
    """Everything that the tasks yield, in order."""
    from joblib import Parallel, delayed
    from joblib.parallel import MultiprocessingBackend, get_active_backend

    backend, default_jobs = get_active_backend()
    # The multiprocessing back end cannot send a lambda, and its forks can hang polars and OpenMP.
    forks = isinstance(backend, MultiprocessingBackend)
    can_stream = forks or backend.supports_return_generator
    parallel = Parallel(
        n_jobs or default_jobs,
        backend="loky" if forks else None,
        return_as="generator" if can_stream else "list",
        batch_size=1,
    )
    settings = _Settings()
    try:
        for done in parallel(delayed(_run)(task, settings) for task in tasks):
            yield from done
    except _DismantledError as parts:
        raise parts.rebuilt() from parts.__cause__


def _this_process() -> tuple[UUID, int]:
    """A name for this process. Its id alone may repeat on another machine."""
    return _IMPORT_ID, os.getpid()


def _filters() -> Any:
    """The list of warning filters that is in force for this thread."""
    if FILTERS_ARE_PER_THREAD:
        return warnings._get_filters()  # type: ignore[attr-defined]  # it has no public name
    return warnings.filters


@contextmanager
def _filtering_thread(filters: list[Any]) -> Iterator[None]:
    """Put these warning filters in force for the block, in place of the present ones."""
    with warnings.catch_warnings():
        warnings.resetwarnings()
        _filters()[:] = filters
        yield


_filtering_process = Shared(_filtering_thread)


class _Settings:
    """The caller's state that can change a result, and that a worker does not inherit."""

    def __init__(self) -> None:
        self.process = _this_process()
        self.filters = list(_filters())
        self.numpy: dict[str, Any] = {**np.geterr(), "call": np.geterrcall()}
        sklearn = sys.modules.get("sklearn")
        self.sklearn = sklearn.get_config() if sklearn else None

    @contextmanager
    def applied(self) -> Iterator[None]:
        """Run the block under the caller's NumPy, scikit-learn and warning settings."""
        with np.errstate(**self.numpy), ExitStack() as stack:
            if self.sklearn:
                from sklearn import config_context

                stack.enter_context(config_context(**self.sklearn))
            if FILTERS_ARE_PER_THREAD:
                # This comes first, as leaving a catch resets `showwarning` for every thread.
                stack.enter_context(delivering())
                stack.enter_context(_filtering_thread(self.filters))
            elif self.process != _this_process():  # the caller's threads share its filters
                stack.enter_context(_filtering_process(self.filters))
            yield


class _DismantledError(Exception):
    """Another exception's class, `args` and attributes, which can travel where it cannot."""

    def rebuilt(self) -> Exception:
        """The original exception, made without calling its `__init__`."""
        kind, args, attributes = self.args
        error: Exception = kind.__new__(kind)
        error.__setstate__({**attributes, "args": args})
        return error


def _run(task: Work, settings: _Settings) -> list[Any]:
    """Do a task in a worker, under the caller's settings."""
    from joblib import parallel_config

    # Otherwise a model's own `n_jobs=None` would fan out again, and add up in another order.
    with parallel_config("threading", n_jobs=1), settings.applied():
        try:
            return list(task())
        except Exception as error:
            if _may_not_unpickle(type(error)):
                raise _DismantledError(type(error), error.args, vars(error)) from error
            raise


def _may_not_unpickle(kind: type[Exception]) -> bool:
    """Pickle calls an exception's class with its `args`, which many a custom `__init__` refuses."""
    has_custom_init = isinstance(kind.__init__, FunctionType)
    return has_custom_init and kind.__reduce__ is Exception.__reduce__
