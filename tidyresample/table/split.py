"""One split."""

from collections.abc import Hashable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

from tidyresample import checks
from tidyresample.frames.adapter import FrameAdapter, Names
from tidyresample.plans.arrays import Array, positions
from tidyresample.plans.base import Part
from tidyresample.table.layout import Segment
from tidyresample.table.queries import lazy_frame, part_source
from tidyresample.table.reader import Reader

if TYPE_CHECKING:
    from tidyresample.interface.resamples import Resamples

FrameT = TypeVar("FrameT")


class Split(Generic[FrameT]):
    """Two sets of rows of one frame: one to fit on, and one to assess the fit on.

    Nothing is copied until you ask for a frame. `train, test = split` gives both frames, and
    `split["name"]` gives the split's value in a result column.

    Examples
    --------
    >>> split = tr.vfold_cv(cars, v=4, seed=1)[0]
    >>> split
    <Split Fold1: 6 analysis, 2 assessment>
    >>> split.assessment().shape
    (2, 4)
    """

    __slots__ = ("_number", "_reader", "_results")

    def __init__(self, reader: Reader, number: int, results: Mapping[str, Any]) -> None:
        self._reader, self._number, self._results = reader, number, results

    def analysis(self, columns: Names = None, *, ignore_index: bool = False) -> FrameT:
        """The rows to fit on, as the same kind of frame that was split.

        Parameters
        ----------
        columns : name or list of names, optional
            Take only these columns.
        ignore_index : bool
            Renumber a pandas index. By default labels are kept, so a bootstrap repeats some.
        """
        return self._frame("analysis", columns, ignore_index)

    def assessment(self, columns: Names = None, *, ignore_index: bool = False) -> FrameT:
        """The held-out rows. The parameters are those of `analysis`."""
        self._require_assessment()
        return self._frame("assessment", columns, ignore_index)

    training = analysis
    testing = assessment

    @property
    def analysis_rows(self) -> Array:
        """The 0-based positions of the analysis rows in the table's data, read-only."""
        return self._rows("analysis")

    @property
    def assessment_rows(self) -> Array:
        """The 0-based positions of the assessment rows in the table's data, read-only."""
        self._require_assessment()
        return self._rows("assessment")

    @property
    def id(self) -> str:
        """A label that is unique in the table, such as `Fold01` or `Duplex/Repeat1_Fold01`."""
        return self._reader.layout.id(self._number)

    @property
    def key(self) -> dict[Hashable, Any]:
        """The segment's value in each `by` column."""
        return dict(zip(self._reader.layout.keys.by, self._located[0].key, strict=True))

    @property
    def seed(self) -> int:
        """A reproducible number of the split's own, for a model's `random_state`."""
        (own,) = self._reader.layout.own_numbers(range(self._number, self._number + 1))
        return self._located[0].stream.child("split", own).seed()

    @property
    def inner(self) -> "Resamples[FrameT]":
        """In a `nested_cv` table, the resamples of `analysis()`. Built anew on each use."""
        build = self._reader.layout.scheme.inner
        if build is None:
            raise AttributeError("Only splits from `nested_cv` have an `inner` table.")
        return cast("Resamples[FrameT]", build(self))

    def __getitem__(self, name: str) -> Any:
        if name not in self._results:
            raise KeyError(
                f"The split has no result column {name!r}. {checks.suggestion(name, self._results)}"
                " For a column of the data, use `split.analysis()[name]`."
            )
        return self._results[name]

    def __iter__(self) -> Iterator[FrameT]:
        yield self.analysis()
        yield self.assessment()

    def __repr__(self) -> str:
        layout, numbers = self._reader.layout, range(self._number, self._number + 1)
        if not self._reader.knows_sizes:
            return f"<Split {self.id}: lazy>"
        sizes = (f"{layout.sizes(numbers, part)[0]:,} {part}" for part in layout.design.parts)
        return f"<Split {self.id}: {', '.join(sizes)}>"

    @property
    def _located(self) -> tuple[Segment, int]:
        return self._reader.layout.locate(self._number)

    def _frame(self, part: Part, columns: Names, ignore_index: bool) -> FrameT:
        if self._reader.source.lazy:
            return cast(FrameT, lazy_frame(self._reader, self._number, part, columns))
        frame: FrameT = self._reader.frame(self._number, part, columns)
        return self._reader.source.renumbered(frame) if ignore_index else frame

    def _rows(self, part: Part) -> Array:
        rows = positions(self._reader.rows(self._number, part)).view()
        rows.flags.writeable = False
        return rows

    def _require_assessment(self) -> None:
        self._reader.layout.design.require_assessment()


def analysis_source(split: Split[Any]) -> FrameAdapter:
    """The analysis set, to be split again. Its rows are those of `analysis_rows`, in order."""
    return part_source(split._reader, split._number, "analysis")
