"""formulaic's transforms, guarded so that no row spoils another and none fills the memory."""

from collections.abc import Callable, Mapping, Sized
from functools import cache, partial
from typing import Any, Protocol

import numpy as np

from tidyresample.arrays.rows import Array, Mask
from tidyresample.frames.formulas import code
from tidyresample.frames.formulas.columns import as_floats, missing_rows

# The parameters, after the first, by which a transform is asked for a number of columns.
WIDTH_PARAMETERS = {
    **dict.fromkeys(code.SPLINES, ("df", "knots")),
    "bs": ("df", "knots", "degree"),
    "poly": ("degree",),
    "hashed": ("levels",),
    "C": (),
    "factor": (),
}


class Context(Protocol):
    """What a transform may ask of the `Evaluation` that calls it."""

    @property
    def complete(self) -> Mask: ...

    def note_unknown(self, rows: Mask) -> None: ...


def width_asked(name: str, args: tuple[Any, ...], options: Mapping[str, Any]) -> int:
    """About how many columns a call of a transform asks for, before it makes them."""
    parameters = WIDTH_PARAMETERS[name]
    arguments = dict(zip(parameters, args[1:], strict=False)) | dict(options)
    widths = [0]
    for parameter in (*parameters, "levels"):
        value = arguments.get(parameter)
        if isinstance(value, Sized):
            widths.append(len(value))
        elif isinstance(value, int | float | np.number):
            widths.append(int(value))
    return max(widths)


@cache
def functions() -> dict[str, Callable[..., Any]]:
    """The namespace, with the transforms that would let one row spoil the others replaced."""
    from formulaic.transforms import stateful_transform

    guarded = dict(code.namespace())
    for name in code.SCALERS:
        guarded[name] = stateful_transform(partial(_scaled, guarded[name]))
    for name in ("cc", "cr", "cs"):
        guarded[name] = stateful_transform(partial(_cubic_spline, guarded[name]))
    guarded["bs"] = stateful_transform(_basis_spline)
    guarded["hashed"] = _hashed
    return guarded


def _scaled(
    scaler: Callable[..., Any],
    data: Any,
    *args: Any,
    _state: dict[str, Any],
    _context: Context,
    **options: Any,
) -> Any:
    """formulaic's scalers spread one missing value to all rows. This learns from complete rows."""
    is_series = hasattr(data, "to_numpy") and data.ndim == 1
    values = as_floats(data if is_series else np.asarray(data))
    if not _state:
        missing = missing_rows(values)
        if missing.any():
            scaler(values[_context.complete & ~missing], *args, _state=_state, **options)
    return scaler(values, *args, _state=_state, **options)


def _cubic_spline(
    spline: Callable[..., Any],
    data: Any,
    *args: Any,
    _state: dict[str, Any],
    _context: Context,
    **options: Any,
) -> Any:
    """A spline that is centred takes means, as a scaler does, and so needs the same guard."""
    if options.get("constraints") is None:
        return spline(data, *args, _state=_state, **options)
    return _scaled(spline, data, *args, _state=_state, _context=_context, **options)


def _basis_spline(
    data: Any, *args: Any, _state: dict[str, Any], _context: Context, **options: Any
) -> Any:
    """A new row outside the knots goes missing, where in formulaic it would stop all the others."""
    if _state:
        options.setdefault("extrapolation", "na")
    values: Array = as_floats(data)
    basis = code.namespace()["bs"](values, *args, _state=_state, **options)
    # A spline of degree 0 is all zeros in such rows, which would pass for its baseline.
    _context.note_unknown(np.isnan(values))
    if options.get("extrapolation") == "na":
        _context.note_unknown((values < _state["lower_bound"]) | (values > _state["upper_bound"]))
    return basis


def _hashed(data: Any, *args: Any, **options: Any) -> Any:
    """formulaic hashes a value's text. Here a gap has one text, and changes no other value's."""
    import pandas as pd

    series = pd.Series(data)
    if series.hasnans and series.dtype.kind in "biuO":
        series = series.astype(object).where(series.notna(), "nan")
    return code.namespace()["hashed"](series, *args, **options)
