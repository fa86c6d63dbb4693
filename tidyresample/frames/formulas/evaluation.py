"""Working out a formula's factors, which are columns or code such as `np.log(x)`, on some rows."""

import ast
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from tidyresample import checks
from tidyresample.arrays.rows import Mask
from tidyresample.frames.formulas import code
from tidyresample.frames.formulas.columns import missing_rows
from tidyresample.frames.formulas.compiling import compiled
from tidyresample.frames.formulas.syntax import POWER_HINT
from tidyresample.frames.formulas.transforms import WIDTH_PARAMETERS, functions, width_asked

MAX_TERMS = 5000

# What each call of a transform learned, such as a mean or knots, under the call's `state_key`.
Learned: TypeAlias = dict[str, dict[str, Any]]


class TooManyTerms(ValueError):
    """A refusal of ours, which is not reported as a fault in the user's code."""


class Evaluated(NamedTuple):
    """A factor on some rows."""

    factor: Any
    values: Any  # an array or a pandas object with a row each, or a dict of such columns
    metadata: Any  # what a transform of formulaic's says about them, or else None
    unknown: Mask  # the rows that have no value, even if `values` shows one
    width_asked: int = 0  # the most columns or levels that a transform in it was asked for


class Evaluation:
    """Evaluates factors on `n` rows of some columns. Without `learned`, it learns from them."""

    def __init__(
        self, text: str, columns: Mapping[str, Any], n: int, learned: Learned | None = None
    ) -> None:
        self.text = text
        self.columns = columns
        self.n = n
        self._is_learning = learned is None
        self.learned: Learned = {} if learned is None else learned
        # What is noted while one factor's code runs:
        self._unknown: Mask = np.zeros(n, dtype=bool)  # the rows in which it has no value
        self._width_asked = 0  # the most columns that it asked of a transform, as by `df=`

    def __call__(self, factor: Any) -> Evaluated:
        if not code.is_code(factor) and factor.expr in self.columns:
            values = self.columns[factor.expr]
            return Evaluated(factor, values, None, missing_rows(values))
        try:
            return self._run(factor)
        except TooManyTerms:
            raise
        except Exception as error:  # the code is the user's, and may raise anything
            raise self.failure(factor, error) from error

    def failure(self, factor: Any, error: Exception) -> ValueError:
        """The error to raise for a factor that could not be worked out, with any true hint."""
        start = f"`formula` {self.text!r} cannot be evaluated:"
        if undefined := sorted(code.free_names(factor) - self.columns.keys()):
            return ValueError(f"{start} {undefined[0]!r} is not a column. Check its spelling.")
        cause = code.with_backticks(str(error).partition("\n")[0]).removesuffix(".")
        read = sorted(code.variables(factor) & self.columns.keys())
        gappy = [name for name in read if missing_rows(self.columns[name]).any()]
        advice = "Correct it. Columns can be terms if they hold numbers or classes."
        if any(isinstance(node, ast.BitXor) for node in code.nodes_of(factor)):
            advice = POWER_HINT
        elif gappy:
            advice += f" Note that {checks.listing(gappy)} has missing values."
        return ValueError(f"{start} in the term {factor.expr!r}, {cause}. {advice}")

    @cached_property
    def complete(self) -> Mask:
        """The rows in which no column is missing."""
        missing = np.zeros(self.n, dtype=bool)
        for values in self.columns.values():
            missing |= missing_rows(values)
        return ~missing

    def note_unknown(self, rows: Mask) -> None:
        """Say that the factor whose code is running has no value in these rows."""
        self._unknown |= rows

    def _run(self, factor: Any) -> Evaluated:
        """Run a factor's code, with a Series for each column that it names."""
        if not code.is_code(factor):  # a plain name comes here only if it is no column
            raise NameError(factor.expr)
        self._unknown = np.zeros(self.n, dtype=bool)
        self._width_asked = 0
        bytecode, identifiers = compiled(factor.expr)
        hooks = {"_call_": self._call, "_compared_": self._compared, "_whole_": self._whole}
        scope = {**code.namespace(), **hooks}
        for identifier, name in identifiers.items():
            if name in self.columns:
                scope[identifier] = self._series(name)
        result = eval(bytecode, scope)
        metadata = getattr(result, "__formulaic_metadata__", None)
        values = self._one_for_each_row(result if metadata is None else result.__wrapped__)
        unknown = self._unknown | missing_rows(values)
        return Evaluated(factor, values, metadata, unknown, self._width_asked)

    def _series(self, name: str) -> Any:
        import pandas as pd

        return pd.Series(self.columns[name], name=name, copy=True)  # code might write to it

    def _one_for_each_row(self, result: Any) -> Any:
        """What code returned, with a constant repeated. Any other length is an error."""
        import pandas as pd

        if isinstance(result, dict):
            return {key: self._one_for_each_row(column) for key, column in result.items()}
        if np.ndim(result) == 0:
            return np.full(self.n, result)
        if len(result) != self.n:
            raise ValueError(f"there are {len(result):,} values for {self.n:,} rows")
        return pd.Series(result) if isinstance(result, list) else result

    def _call(self, name: str, key: str, /, *args: Any, **options: Any) -> Any:
        """Make a call that is in a factor's code, and give a transform the state that it learns.

        `name` is the function's, and `key` is the text of the whole call.
        """
        if name == "Q":  # `Q("a b")` reads a column
            return self._series(*args, **options)
        if self._is_learning and name in WIDTH_PARAMETERS:
            self._require_room(key, width_asked(name, args, options))
        if name in code.LEARNERS:
            state = self.learned.setdefault(key, {}) if self._is_learning else self.learned[key]
            options |= {"_state": state, "_context": self}
        return functions()[name](*args, **options)

    def _compared(self, operand: Any) -> Any:
        """Pass on one side of a comparison, and note the rows in which it is missing.

        The comparison would give False there, which would pass for a value.
        """
        if np.shape(operand) != (self.n,) or isinstance(operand, list | tuple):
            return operand
        missing = missing_rows(operand)
        self.note_unknown(missing)
        # Integers with gaps would give pandas' NA, which NumPy's functions refuse.
        return operand.astype(float) if missing.any() and operand.dtype.kind in "iu" else operand

    def _whole(self, counts: Any) -> Any:
        """Turn back into integers a Series that a missing value made floats of."""
        if getattr(counts, "dtype", None) != np.float64:
            return counts
        self.note_unknown(missing_rows(counts))
        return counts.astype("Int64")

    def _require_room(self, call: str, width: int) -> None:
        self._width_asked = max(self._width_asked, width)
        if width > most_terms(self.n):
            raise TooManyTerms(
                f"`formula` {self.text!r} would have about {width:,} terms from {call!r}. That is "
                f"too many to fit: the limit is {most_terms(self.n):,}. Ask it for fewer."
            )


def most_terms(n: int) -> int:
    """How many columns a design of `n` rows may have."""
    return min(MAX_TERMS, checks.MAX_CELLS // max(n, 1))
