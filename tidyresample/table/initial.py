"""Splits that stand alone, and their methods as functions, the way rsample spells them."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Generic, NoReturn

from tidyresample import hints
from tidyresample.arrays.rows import Array
from tidyresample.core.selection import OneSplit, Selection
from tidyresample.frames.adapter import Names
from tidyresample.reports.printing import describe
from tidyresample.storage import saving
from tidyresample.table.resamples import FrameT, Resamples, Split, splits_of


class InitialSplit(Split[FrameT]):
    """One split into training and testing rows. `train, test = split` gives the two frames.

    See Also
    --------
    initial_split : makes one at random
    initial_time_split : makes one that tests on the latest rows
    """

    __slots__ = ()

    @property
    def seed(self) -> int:
        """The seed, given or drawn, that makes this split again."""
        seed = self._split.layout.seed
        return super().seed if seed is None else seed

    def tidy(self, row_id: Names = None) -> FrameT:
        """A frame to save, from which `from_tidy` makes the split again.

        Parameters
        ----------
        row_id : column name, optional
            A column that identifies rows. With it, the split survives a reordering of the data.

        Returns
        -------
        DataFrame
            A row for each row drawn: `split_id`, the position in `row`, its `part`, and any
            `row_id`. The last two columns, `line` and `design`, record how the split was made.
        """
        frame: FrameT = saving.tidy(self._split.alone(), row_id, "initial")
        return frame

    def __repr__(self) -> str:
        sizes = "lazy"
        if self._split.reader.knows_sizes:
            sizes = f"{len(self.analysis_rows):,} training, {len(self.assessment_rows):,} testing"
        return "\n# ".join([f"<Split: {sizes}>", *describe(self._split.alone())])


class ThreeWaySplit(Generic[FrameT]):
    """Training, validation and testing rows. `train, val, test = split` gives the three frames.

    See Also
    --------
    initial_validation_split : makes one at random
    validation_set : its training and validation rows as a table, for tuning
    """

    def __init__(self, splits: Selection) -> None:
        self._splits = splits
        self._validating, self._testing = map(InitialSplit[FrameT], splits)

    def training(self, columns: Names = None, *, ignore_index: bool = False) -> FrameT:
        """The rows to fit on.

        Parameters
        ----------
        columns : name or list of names, optional
            Take only these columns.
        ignore_index : bool
            Renumber a pandas index. By default labels are kept, so a bootstrap repeats some.

        Returns
        -------
        DataFrame
            The training rows, with the data's columns, as the kind of frame that was split.
        """
        return self._validating.analysis(columns, ignore_index=ignore_index)

    def validation(self, columns: Names = None, *, ignore_index: bool = False) -> FrameT:
        """The rows to tune on.

        Parameters
        ----------
        columns : name or list of names, optional
            Take only these columns.
        ignore_index : bool
            Renumber a pandas index. By default labels are kept, so a bootstrap repeats some.

        Returns
        -------
        DataFrame
            The validation rows, with the data's columns, as the kind of frame that was split.
        """
        return self._validating.assessment(columns, ignore_index=ignore_index)

    def testing(self, columns: Names = None, *, ignore_index: bool = False) -> FrameT:
        """The rows for the final estimate.

        Parameters
        ----------
        columns : name or list of names, optional
            Take only these columns.
        ignore_index : bool
            Renumber a pandas index. By default labels are kept, so a bootstrap repeats some.

        Returns
        -------
        DataFrame
            The testing rows, with the data's columns, as the kind of frame that was split.
        """
        return self._testing.assessment(columns, ignore_index=ignore_index)

    @property
    def training_rows(self) -> Array:
        """The positions of the training rows."""
        return self._validating.analysis_rows

    @property
    def validation_rows(self) -> Array:
        """The positions of the validation rows."""
        return self._validating.assessment_rows

    @property
    def testing_rows(self) -> Array:
        """The positions of the testing rows."""
        return self._testing.assessment_rows

    @property
    def seed(self) -> int:
        """The seed, given or drawn, that makes this split again."""
        return self._validating.seed

    def tidy(self, row_id: Names = None) -> FrameT:
        """A frame to save, from which `from_tidy` makes the split again.

        It lists two splits, which assess the validation rows and then the testing rows.

        Parameters
        ----------
        row_id : column name, optional
            A column that identifies rows. With it, the split survives a reordering of the data.

        Returns
        -------
        DataFrame
            A row for each row drawn: `split_id`, the position in `row`, its `part`, and any
            `row_id`. The last two columns, `line` and `design`, record how the split was made.
        """
        frame: FrameT = saving.tidy(self._splits, row_id, "three-way")
        return frame

    def __iter__(self) -> Iterator[FrameT]:
        return iter((self.training(), self.validation(), self.testing()))

    if not TYPE_CHECKING:  # which would then allow any attribute

        def __getattr__(self, name: str) -> NoReturn:
            raise hints.no_attribute(self, name, hints.THREE_WAY_SPLIT)

    def __repr__(self) -> str:
        sizes = "lazy"
        if self._splits.reader.knows_sizes:
            sizes = (
                f"{len(self.training_rows):,} training, {len(self.validation_rows):,} validation, "
                f"{len(self.testing_rows):,} testing"
            )
        return "\n# ".join([f"<ThreeWaySplit: {sizes}>", *describe(self._splits)])


def analysis(split: Split[FrameT], columns: Names = None, *, ignore_index: bool = False) -> FrameT:
    """The rows of a split to fit on, as `split.analysis()` gives them.

    Parameters
    ----------
    split : Split
        One split of a table, such as `rs[0]`.
    columns : name or list of names, optional
        Take only these columns.
    ignore_index : bool
        Renumber a pandas index. By default labels are kept, so a bootstrap repeats some.

    Returns
    -------
    DataFrame
        The analysis rows, with the data's columns, as the kind of frame that was split.

    See Also
    --------
    assessment : the held-out rows
    vfold_cv : a table of splits
    """
    _require(split, "analysis")
    return split.analysis(columns, ignore_index=ignore_index)


def assessment(
    split: Split[FrameT], columns: Names = None, *, ignore_index: bool = False
) -> FrameT:
    """The held-out rows of a split, as `split.assessment()` gives them.

    Parameters
    ----------
    split : Split
        One split of a table, such as `rs[0]`.
    columns : name or list of names, optional
        Take only these columns.
    ignore_index : bool
        Renumber a pandas index. By default labels are kept, so a bootstrap repeats some.

    Returns
    -------
    DataFrame
        The assessment rows, with the data's columns, as the kind of frame that was split.

    See Also
    --------
    analysis : the rows to fit on
    vfold_cv : a table of splits
    """
    _require(split, "assessment")
    return split.assessment(columns, ignore_index=ignore_index)


def training(
    split: Split[FrameT] | ThreeWaySplit[FrameT],
    columns: Names = None,
    *,
    ignore_index: bool = False,
) -> FrameT:
    """The rows of a split to fit on and to resample, as `split.training()` gives them.

    Parameters
    ----------
    split : Split or ThreeWaySplit
    columns : name or list of names, optional
        Take only these columns.
    ignore_index : bool
        Renumber a pandas index. By default labels are kept, so a bootstrap repeats some.

    Returns
    -------
    DataFrame
        The training rows, with the data's columns, as the kind of frame that was split.

    See Also
    --------
    testing : the rows for the final estimate
    initial_split : makes the split
    """
    _require(split, "training")
    return split.training(columns, ignore_index=ignore_index)


def testing(
    split: Split[FrameT] | ThreeWaySplit[FrameT],
    columns: Names = None,
    *,
    ignore_index: bool = False,
) -> FrameT:
    """The rows of a split for the final estimate, as `split.testing()` gives them.

    Parameters
    ----------
    split : Split or ThreeWaySplit
    columns : name or list of names, optional
        Take only these columns.
    ignore_index : bool
        Renumber a pandas index. By default labels are kept, so a bootstrap repeats some.

    Returns
    -------
    DataFrame
        The testing rows, with the data's columns, as the kind of frame that was split.

    See Also
    --------
    training : the rows to fit on
    initial_split : makes the split
    """
    _require(split, "testing")
    return split.testing(columns, ignore_index=ignore_index)


def validation(
    split: ThreeWaySplit[FrameT], columns: Names = None, *, ignore_index: bool = False
) -> FrameT:
    """The rows of a three-way split to tune on, as `split.validation()` gives them.

    Parameters
    ----------
    split : ThreeWaySplit
    columns : name or list of names, optional
        Take only these columns.
    ignore_index : bool
        Renumber a pandas index. By default labels are kept, so a bootstrap repeats some.

    Returns
    -------
    DataFrame
        The validation rows, with the data's columns, as the kind of frame that was split.

    See Also
    --------
    initial_validation_split : makes the split
    validation_set : its training and validation rows as a table, for tuning
    """
    _require(split, "validation")
    return split.validation(columns, ignore_index=ignore_index)


# Otherwise pytest takes it for a test in every module that imports it by name.
testing.__test__ = False  # type: ignore[attr-defined]


def _require(split: Any, part: str) -> None:
    """Refuse anything but a split that has a method for this part."""
    if hasattr(type(split), part):
        return
    if isinstance(split, ThreeWaySplit):
        advice = hints.THREE_WAY_SPLIT.otherwise
    elif part == "validation":
        advice = "Make a three-way split with `initial_validation_split(data)`."
    elif isinstance(split, Resamples):
        advice = "Pick one of the table's splits, as in `rs[0]`."
    else:
        advice = "Make one with `initial_split(data)`."
    raise TypeError(
        f"`split` must be one split with {part} rows, not {type(split).__name__}. {advice}"
    )


def first_split(table: Resamples[FrameT]) -> InitialSplit[FrameT]:
    """The first split of a table, to stand alone."""
    return InitialSplit(splits_of(table).split(0))


def validating(split: ThreeWaySplit[Any]) -> OneSplit:
    """The split that analyses the training rows and assesses the validation rows."""
    return split._splits.split(0)
