"""A split's methods as functions, the way rsample spells them."""

from typing import Any

from tidyresample.frames.adapter import Names
from tidyresample.interface.initial import ThreeWaySplit
from tidyresample.table.split import FrameT, Split


def analysis(split: Split[FrameT], columns: Names = None, *, ignore_index: bool = False) -> FrameT:
    """The same as `split.analysis()`."""
    _require(split, "analysis")
    return split.analysis(columns, ignore_index=ignore_index)


def assessment(
    split: Split[FrameT], columns: Names = None, *, ignore_index: bool = False
) -> FrameT:
    """The same as `split.assessment()`."""
    _require(split, "assessment")
    return split.assessment(columns, ignore_index=ignore_index)


def training(
    split: Split[FrameT] | ThreeWaySplit[FrameT],
    columns: Names = None,
    *,
    ignore_index: bool = False,
) -> FrameT:
    """The same as `split.training()`."""
    _require(split, "training")
    return split.training(columns, ignore_index=ignore_index)


def testing(
    split: Split[FrameT] | ThreeWaySplit[FrameT],
    columns: Names = None,
    *,
    ignore_index: bool = False,
) -> FrameT:
    """The same as `split.testing()`."""
    _require(split, "testing")
    return split.testing(columns, ignore_index=ignore_index)


def validation(
    split: ThreeWaySplit[FrameT], columns: Names = None, *, ignore_index: bool = False
) -> FrameT:
    """The same as `split.validation()`."""
    _require(split, "validation")
    return split.validation(columns, ignore_index=ignore_index)


# Otherwise pytest takes it for a test in every module that imports it by name.
testing.__test__ = False  # type: ignore[attr-defined]


def _require(split: Any, part: str) -> None:
    if not hasattr(split, part):
        raise TypeError(
            f"`split` must be one split that has a {part} set, not {type(split).__name__}. "
            "Pick a table's split with `rs[0]`; only a three-way split has a validation set."
        )
