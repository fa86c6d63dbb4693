"""A digest of an object, its parts and the user's code in it. Equal digests mean equal work."""

import copyreg
import hashlib
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, fields, is_dataclass
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any, cast

import numpy as np

# What Python adds to a class, and which says nothing about what the class does.
_BOOKKEEPING = {"__dict__", "__weakref__", "__firstlineno__", "__slotnames__", "_abc_impl"}
_SCALARS = (type(None), bool, int, float, complex, str, bytes)


class Unknowable(TypeError):
    """What an object depends on cannot be read from it."""


def digest(value: Any) -> str:
    return Digester()(value)


@dataclass
class Digester:
    """A `lasting` digest holds in another process, as it covers code and not only its identity."""

    lasting: bool = True
    # Candidates all hold the same frozen estimator, which may be large.
    _frozen: dict[Any, str] = field(default_factory=dict)

    def __call__(self, value: Any) -> str:
        hasher = hashlib.sha256()
        self._add(value, hasher, {})
        return hasher.hexdigest()

    def _add(self, value: Any, hasher: Any, open_depths: dict[int, int]) -> None:
        """Feed a value to the hasher. `open_depths` has the id of each value that it lies in."""
        if type(value) in _SCALARS:
            hasher.update(ascii(value).encode() + b",")
        elif isinstance(value, memoryview):
            hasher.update(value)
        elif id(value) in open_depths:  # it holds itself
            self._add(("again", open_depths[id(value)]), hasher, open_depths)
        else:
            open_depths[id(value)] = len(open_depths)
            hasher.update(type(value).__name__.encode() + b"(")
            for part in self._parts(value):
                self._add(part, hasher, open_depths)
            hasher.update(b")")
            del open_depths[id(value)]

    def _parts(self, value: Any) -> Iterable[Any]:
        """What a value is made of, in an order that does not vary."""
        from sklearn.frozen import FrozenEstimator

        if type(value) in (list, tuple):
            return cast(Iterable[Any], value)
        if type(value) in (dict, MappingProxyType):
            return cast(Iterable[Any], value.items())
        if type(value) in (set, frozenset):
            return sorted(map(self, value))
        if type(value) is np.ndarray:
            data = value.tolist() if value.dtype == object else memoryview(value.tobytes())
            return str(value.dtype), value.shape, data
        if type(value) is FrozenEstimator:
            if value not in self._frozen:
                self._frozen[value] = self(value.estimator) if self.lasting else str(id(value))
            return [self._frozen[value]]
        if isinstance(value, type | FunctionType | ModuleType):
            return _parts_of_code(value) if self.lasting else [id(value)]
        if is_dataclass(value) and type(value).__module__.startswith("tidyresample"):
            uncached = [getattr(value, each.name) for each in fields(value) if each.compare]
            return type(value), uncached
        if isinstance(value, CodeType):
            names = value.co_names, value.co_varnames
            return value.co_code, value.co_consts, names, value.co_argcount
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        return self._pickled_parts(value)

    def _pickled_parts(self, value: Any) -> Iterable[Any]:
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            reduced = reducer(value) if reducer else value.__reduce_ex__(4)
        except TypeError as error:
            raise Unknowable(str(error)) from None
        if not isinstance(reduced, str):
            return [list(part) if isinstance(part, Iterator) else part for part in reduced]
        # It pickles by its name alone, as compiled code and a cached function do.
        return [reduced, getattr(value, "__wrapped__", None)] if self.lasting else [id(value)]


def _parts_of_code(value: Any) -> Iterable[Any]:
    """Installed code goes by its name. The user's own goes by what it does, or by its source."""
    if isinstance(value, ModuleType):
        return value.__name__, _source_of(value)
    name = value.__qualname__
    if isinstance(value, type):
        if _is_installed(value.__module__):
            return value.__module__, name
        members = {key: each for key, each in vars(value).items() if key not in _BOOKKEEPING}
        return name, value.__bases__, members
    try:
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
    except ValueError:
        raise Unknowable(f"{name} uses a variable that has no value yet") from None
    # A decorator's wrapper has the name of one module and the globals of another.
    if _is_installed(value.__globals__.get("__name__", "")):
        may_wrap = "<locals>" in name or not _is_installed(value.__module__ or "")
        return value.__module__, name, cells if may_wrap else None
    defaults = value.__defaults__, value.__kwdefaults__
    names = sorted(_names_in(value.__code__) & value.__globals__.keys())
    used_globals = {name: value.__globals__[name] for name in names}
    return value.__code__, cells, defaults, used_globals, vars(value)


def _source_of(module: ModuleType) -> list[bytes]:
    """The text of a user's module, or of each file in a user's package."""
    file = getattr(module, "__file__", None)
    if file is None or _is_installed(module.__name__):
        return []
    is_package = hasattr(module, "__path__")
    files = sorted(Path(file).parent.rglob("*.py")) if is_package else [Path(file)]
    return [each.read_bytes() for each in files]


def _names_in(code: CodeType) -> set[str]:
    inner = (_names_in(each) for each in code.co_consts if isinstance(each, CodeType))
    return set(code.co_names).union(*inner)


@cache
def _is_installed(module: str) -> bool:
    """Whether a module is ours, Python's or a package's, and so is not the user's to edit."""
    if module == "__main__" or module not in sys.modules:
        return False
    file = getattr(sys.modules[module], "__file__", None)
    if file is None or module.partition(".")[0] == "tidyresample":
        return True
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    return any(Path(file).resolve().is_relative_to(Path(each).resolve()) for each in folders)
