"""The resample table and its splits. Each can hold the other, as a nested split has a table."""

import operator
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import (
    TYPE_CHECKING,
    Any,
    Concatenate,
    Generic,
    NoReturn,
    ParamSpec,
    SupportsIndex,
    TypeAlias,
    TypeVar,
    Union,
    overload,
)

import numpy as np

from tidyresample import checks, hints
from tidyresample.arrays.rows import Array, positions
from tidyresample.core.selection import OneSplit, Selection, SplitHandle
from tidyresample.frames import is_frame
from tidyresample.frames.adapter import Names
from tidyresample.plans.base import Part
from tidyresample.reports import membership, overview, printing
from tidyresample.reports.balance import balance
from tidyresample.reports.collect import collect
from tidyresample.reports.cv import CrossValidator
from tidyresample.running.notes import Note
from tidyresample.running.runner import Function, OnError, Runner, report
from tidyresample.statistics.evaluation import Evaluation
from tidyresample.statistics.named import is_several, read_statistics
from tidyresample.storage import saving

if TYPE_CHECKING:
    from tidyresample.frames.expressions import Expr

FrameT = TypeVar("FrameT")
T = TypeVar("T")
P = ParamSpec("P")


class Split(SplitHandle, Generic[FrameT]):
    """Two sets of rows of one frame: one to fit on, and one to assess the fit on.

    Nothing is copied until you ask for a frame. `train, test = split` gives both frames, and
    `split["name"]` gives the split's value in a result column. `training` and `testing` are other
    names for `analysis` and `assessment`.

    See Also
    --------
    Resamples : a table of splits
    initial_split : one split into training and testing rows
    make_splits : a split from your own positions

    Examples
    --------
    >>> split = tr.vfold_cv(cars, v=4, seed=1)[0]
    >>> split
    <Split Fold1: 6 analysis, 2 assessment>
    >>> split.assessment().shape
    (2, 4)
    """

    __slots__ = ()

    def analysis(self, columns: Names = None, *, ignore_index: bool = False) -> FrameT:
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
            The analysis rows, with the data's columns, as the kind of frame that was split.
        """
        split = self._split
        frame: FrameT = split.reader.view(split.number, "analysis", columns, ignore_index)
        return frame

    def assessment(self, columns: Names = None, *, ignore_index: bool = False) -> FrameT:
        """The held-out rows.

        Parameters
        ----------
        columns : name or list of names, optional
            Take only these columns.
        ignore_index : bool
            Renumber a pandas index. By default labels are kept, so a bootstrap repeats some.

        Returns
        -------
        DataFrame
            The assessment rows, with the data's columns, as the kind of frame that was split.
        """
        split = self._split
        split.layout.design.require_assessment()
        frame: FrameT = split.reader.view(split.number, "assessment", columns, ignore_index)
        return frame

    training = analysis
    testing = assessment

    @property
    def analysis_rows(self) -> Array:
        """The 0-based positions of the analysis rows in the table's data, read-only."""
        return self._rows("analysis")

    @property
    def assessment_rows(self) -> Array:
        """The 0-based positions of the assessment rows in the table's data, read-only."""
        self._split.layout.design.require_assessment()
        return self._rows("assessment")

    @property
    def id(self) -> str:
        """A label that is unique in the table, such as `Fold01` or `Duplex/Repeat1_Fold01`."""
        return self._split.id

    @property
    def key(self) -> dict[Hashable, Any]:
        """The segment's value in each `by` column."""
        return self._split.key

    @property
    def seed(self) -> int:
        """A reproducible number of the split's own, for a model's `random_state`."""
        return self._split.seed

    @property
    def inner(self) -> "Resamples[FrameT]":
        """In a `nested_cv` table, the resamples of `analysis()`. Built anew on each use."""
        if self._split.nesting is None:
            raise hints.no_attribute(self, "inner", hints.SPLIT)
        return Resamples(self._split.nesting(self._split))

    def __getitem__(self, name: str) -> Any:
        if name not in self._split.results:
            raise KeyError(f"The split has no result column {name!r}. {self._instead_of(name)}")
        return self._split.results[name]

    def __iter__(self) -> Iterator[FrameT]:
        yield self.analysis()
        yield self.assessment()

    if not TYPE_CHECKING:  # which would then allow any attribute

        def __getattr__(self, name: str) -> NoReturn:
            raise hints.no_attribute(self, name, hints.SPLIT)

    def __repr__(self) -> str:
        alone = self._split.alone()
        if not self._split.reader.knows_sizes:
            return f"<Split {self.id}: lazy>"
        sizes = (f"{alone.sizes(part)[0]:,} {part}" for part in alone.layout.design.parts)
        return f"<Split {self.id}: {', '.join(sizes)}>"

    def _instead_of(self, name: Hashable) -> str:
        """Advice for `split[name]`, when there is no such result column."""
        if name in self._split.source.places:
            return f"For that column of the data, use `split.analysis()[{name!r}]`."
        if name == "model":
            return hints.KEEP_MODELS
        return checks.near_matches(name, self._split.results) or hints.SPLIT.otherwise

    def _rows(self, part: Part) -> Array:
        rows = self._split.rows(part).view()
        rows.flags.writeable = False
        return rows


# A function of a split (which each of `tr.stats` is), a polars expression or a result column.
OneStatistic: TypeAlias = Union[Callable[[Split[FrameT]], Any], "Expr", str]
StatisticLike: TypeAlias = (
    OneStatistic[FrameT] | Sequence[OneStatistic[FrameT]] | Mapping[str, OneStatistic[FrameT]]
)


class Resamples(Generic[FrameT]):
    """A table with one line for each split. Splitters make it, and it never changes.

    Iterate over it, or pick a split with `rs[0]` or `rs["Fold03"]`. A slice is a smaller table.
    Splits are worked out on demand, so a table is small however many it has.

    Every method that calls your function takes these parameters.

    n_jobs : int, optional
        Workers, through joblib; -1 for all cores. `joblib.parallel_config` chooses the backend.
    progress : bool, optional
        Show a progress bar. By default, only for slow work in a terminal or notebook.
    on_error : {"raise", "record"}
        Raise your exception with the split's id attached, or go on and keep errors and warnings
        for `notes`. A failed split gives None.

    See Also
    --------
    vfold_cv : a table of folds
    bootstraps : a table of bootstrap samples
    fit_resamples : fit and score a model on every split

    Examples
    --------
    >>> tr.vfold_cv(cars, v=4, strata="gearbox", seed=1)
    # 4-fold cross-validation: 4 splits of 8 rows
    # strata: gearbox (2 classes)
    # seed: 1
    split_id  n_analysis  n_assessment
    Fold1              6             2
    Fold2              6             2
    Fold3              6             2
    Fold4              6             2
    """

    __slots__ = ("_notes", "_splits")

    def __init__(self, splits: Selection, notes: Sequence[Note] = ()) -> None:
        self._splits = splits
        self._notes = notes

    @property
    def data(self) -> FrameT:
        """The frame that positions refer to, as it was when it was split.

        For a lazy table it is the query, sorted by `row_id` or else by the splitter's keys.
        """
        data: FrameT = self._splits.source.in_order()
        return data

    @property
    def seed(self) -> int | None:
        """The seed that makes this table again, or None if nothing in it is random."""
        return self._splits.layout.seed

    @property
    def fingerprint(self) -> str:
        """A hash of which positions are in which split. Ids, values and results do not enter it.

        It compares tables over rows in the same order. Otherwise use `fingerprint_by`.
        """
        return membership.fingerprint(self._splits)

    def fingerprint_by(self, columns: Names) -> str:
        """A hash of which values of these columns are in which split, wherever their rows stand.

        Name a row's id, or the groups, to check that a colleague has the same splits as you.

        Returns
        -------
        str
            32 hexadecimal digits.

        Examples
        --------
        >>> mine, theirs = (tr.group_vfold_cv(rows, "maker") for rows in (cars, cars[::-1]))
        >>> mine.fingerprint_by("maker") == theirs.fingerprint_by("maker")
        True
        """
        return membership.fingerprint_by(self._splits, columns)

    def __len__(self) -> int:
        return len(self._splits)

    def __iter__(self) -> Iterator[Split[FrameT]]:
        return map(Split, self._splits)

    @overload
    def __getitem__(self, key: SupportsIndex | str) -> Split[FrameT]: ...
    @overload
    def __getitem__(self, key: slice) -> "Resamples[FrameT]": ...
    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return self._subset(key)
        if isinstance(key, str):
            return Split(self._splits.split(self._place_of(key)))
        if not isinstance(key, int | np.integer):
            raise TypeError(
                f"Pick splits by position, id or slice, not by {type(key).__name__}. "
                "For other choices use `rs.filter`, and for columns `rs.to_frame()`."
            )
        if not -len(self) <= key < len(self):
            raise IndexError(
                f"There is no split {key}: the table has {len(self):,}, counted from 0."
            )
        return Split(self._splits.split(operator.index(key)))

    def map(
        self,
        fn: Callable[[Split[FrameT]], T],
        *,
        n_jobs: int | None = None,
        progress: bool | None = None,
        on_error: OnError = "raise",
    ) -> list[T]:
        """Call a function on each split.

        Parameters
        ----------
        fn : function of a Split
        n_jobs, progress, on_error
            Workers, a progress bar and what to do with errors. See `Resamples`.

        Returns
        -------
        list
            `fn(split)` for each split, in order.

        Examples
        --------
        >>> tr.vfold_cv(cars, v=3, seed=1).map(lambda split: len(split.assessment()))
        [3, 3, 2]
        """
        return Runner(n_jobs, progress, on_error).values(self._splits, of_inside("fn", fn))

    def assign(
        self,
        *,
        n_jobs: int | None = None,
        progress: bool | None = None,
        on_error: OnError = "raise",
        **columns: Callable[[Split[FrameT]], Any],
    ) -> "Resamples[FrameT]":
        """Add a result column for each `name=function`. A column holds any object.

        Parameters
        ----------
        **columns : functions of a Split
            A function reads earlier columns as `split["name"]`. Under `on_error="record"`, a split
            that has failed is not passed to the later functions of the same call.
        n_jobs, progress, on_error
            Workers, a progress bar and what to do with errors. See `Resamples`.

        Returns
        -------
        Resamples
            A new table. Read a column with `collect("name")`.

        Examples
        --------
        >>> folds = tr.vfold_cv(cars, v=2, seed=1).assign(
        ...     n=lambda split: len(split.analysis()), twice=lambda split: 2 * split["n"]
        ... )
        >>> folds[0]["twice"]
        8
        """
        runner = Runner(n_jobs, progress, on_error)
        functions = {name: of_inside(name, function) for name, function in columns.items()}
        splits = self._splits
        notes: list[Note] = []
        for name, function in functions.items():
            # A split that failed for an earlier column is not run for the later ones.
            failed = [note.number for note in notes if note.kind == "error"]
            column, new_notes = _run_except(failed, runner, splits, function, name)
            splits = replace(splits, results={**splits.results, name: column})
            notes += new_notes
        report(splits, notes)
        # A column that is assigned again loses its old notes.
        earlier_notes = [note for note in self._notes if note.step not in columns]
        return Resamples(splits, [*earlier_notes, *notes])

    def filter(
        self, fn: Callable[[Split[FrameT]], Any] | None = None, /, **equals: Any
    ) -> "Resamples[FrameT]":
        """Keep the splits for which `fn(split)` is true, and whose columns have these values.

        Parameters
        ----------
        fn : function of a Split, optional
        **equals
            A value for an id column or a result column. A list means any of its values. `n_jobs`,
            `progress` and `on_error` apply to `fn`, unless the table has a column of that name.

        Returns
        -------
        Resamples
            A smaller table, whose splits keep their ids and results.

        Examples
        --------
        >>> len(tr.vfold_cv(cars, v=4, repeats=3, seed=1).filter(repeat=[1, 3]))
        8
        """
        if fn is not None and not callable(fn):
            raise TypeError(
                "`fn` must be a function of a split, or else name a column, as in "
                f"`rs.filter(fold=[1, 2])`. It cannot be {checks.shown(fn)}."
            )
        columns = overview.filterable(self._splits)
        # These keywords say how to run `fn`, unless the table has a column of that name.
        options = {
            name: equals.pop(name)
            for name in ("n_jobs", "progress", "on_error")
            if name in equals and name not in columns
        }
        runner = Runner(**options)
        table = self
        for name, wanted in equals.items():
            table = table._subset(np.flatnonzero(overview.matches(table._splits, name, wanted)))
        if fn is not None:
            kept = runner.values(table._splits, of_inside("fn", fn))
            table = table._subset(np.flatnonzero([bool(value) for value in kept]))
        return table

    def collect(
        self,
        fn_or_name: StatisticLike[FrameT],
        *,
        n_jobs: int | None = None,
        progress: bool | None = None,
        on_error: OnError = "raise",
    ) -> FrameT:
        """Gather a function's results, or a result column, into one tidy frame.

        Parameters
        ----------
        fn_or_name : function of a Split, name of a result column, or statistics
            A statistic is one of `tr.stats` or a polars expression, and several go in a list or a
            dict. On bootstraps, permutations and sign flips they run on many splits at once.
        n_jobs, progress, on_error
            Workers, a progress bar and what to do with errors. See `Resamples`.

        Returns
        -------
        DataFrame
            Any `by` columns, `split_id`, and for folds `repeat` and `fold`. Then each split's
            result, of which None gives no rows:

            - A scalar gives one column, and a dict of scalars one row.
            - A frame, a list of dicts or a dict of arrays gives several rows.
            - Statistics and a labelled pandas Series give `term` and `estimate`. A fitted
              statsmodels model adds `std_error`.

        Examples
        --------
        >>> tr.vfold_cv(cars, v=2, seed=1).collect(lambda split: {"n": len(split.analysis())})
          split_id  repeat  fold  n
        0    Fold1       1     1  4
        1    Fold2       1     2  4
        """
        splits = self._splits
        runner = Runner(n_jobs, progress, on_error)
        _refuse_two_arguments("fn_or_name", fn_or_name)
        if isinstance(fn_or_name, str) and fn_or_name == "model" and "model" not in splits.results:
            raise ValueError(f"The table has no result column 'model'. {hints.KEEP_MODELS}")
        statistics = read_statistics(fn_or_name, splits, Split, "fn_or_name")
        frame: FrameT = collect(splits, runner, statistics, is_several(fn_or_name))
        return frame

    def to_frame(self) -> FrameT:
        """The table as an ordinary frame, with a row for each split.

        Returns
        -------
        DataFrame
            Any `by` columns, `split_id`, for folds `repeat` and `fold`, `n_analysis` and
            `n_assessment`, any result columns, and the `Split` itself in `splits`. Time splits
            with an index add their first and last times, such as `assessment_start`.
        """
        frame: FrameT = overview.to_frame(self._splits, self)
        return frame

    def stack(self, part: Part = "analysis", columns: Names = None) -> FrameT:
        """One part of every split in one long frame, to group by `split_id`.

        Parameters
        ----------
        part : {"analysis", "assessment"}
        columns : name or list of names, optional
            Take only these columns of the data.

        Returns
        -------
        DataFrame
            Any `by` columns, `split_id`, for folds `repeat` and `fold`, and the data's columns.
        """
        frame: FrameT = membership.stack(self._splits, part, columns)
        return frame

    def tidy(self, row_id: Names = None) -> FrameT:
        """List which rows are in which part of each split.

        Save this frame to keep or share splits, and give it to `from_tidy` to get them back.

        Parameters
        ----------
        row_id : column name, optional
            A column that identifies rows. With it, the splits survive a reordering of the data.

        Returns
        -------
        DataFrame
            A row for each row drawn: any `by` columns, `split_id`, for folds `repeat` and `fold`,
            the position in `row`, its `part`, and any `row_id`. The last two columns, `line` and
            `design`, record how the splits were made.
        """
        frame: FrameT = saving.tidy(self._splits, row_id)
        return frame

    def balance(self, strata: Names = None) -> FrameT:
        """Count the strata in each part of each split.

        Parameters
        ----------
        strata : name or list of names, optional
            The columns to inspect. By default, those that the table is stratified on.

        Returns
        -------
        DataFrame
            Any `by` columns, `split_id`, and for folds `repeat` and `fold`. Then the `part`, the
            strata `column` and its `level`, and that level's `count` and `share` of the part.
        """
        frame: FrameT = balance(self._splits, strata)
        return frame

    def fold_column(self, repeat: int = 1) -> Any:
        """Each row's fold in one repeat. `group_vfold_cv` on it gives the folds back.

        Returns
        -------
        Series
            The fold's number, from 1. It is missing for a segment that `skip_small` left out.
        """
        self._splits.source.require_eager("`fold_column`")
        return membership.fold_column(self._splits, repeat)

    def with_fold(self, name: str = "fold", repeat: int = 1) -> FrameT:
        """The data with each row's fold in one repeat.

        Returns
        -------
        DataFrame
            The data's columns, and last the fold's number, from 1, under `name`. For hashed folds
            of a lazy table, it is still a query.

        Examples
        --------
        >>> tr.vfold_cv(cars, v=2, seed=1).with_fold().columns[-1]
        'fold'
        """
        frame: FrameT = membership.with_fold(self._splits, name, repeat)
        return frame

    def as_cv(self) -> CrossValidator:
        """The splits for scikit-learn's `cv=`, without the data or the apparent split.

        Returns
        -------
        CrossValidator
            It checks that `X` has the length, and any pandas index, of the frame that was split.
        """
        self._splits.source.require_eager("`as_cv`")
        return CrossValidator.of(self._splits)

    def notes(self) -> FrameT:
        """What `on_error="record"` kept, and the segments that `skip_small` left out.

        Returns
        -------
        DataFrame
            Any `by` columns, `split_id`, and for folds `repeat` and `fold`. Then the `step` that
            was running, the `kind` ("error", "warning" or "skipped"), its `category` and `message`.
        """
        frame: FrameT = overview.notes_frame(self._splits, self._notes)
        return frame

    def pipe(
        self,
        fn: Callable[Concatenate["Resamples[FrameT]", P], T],
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Pass the table to a function, to keep a chain of calls going.

        Returns
        -------
        object
            `fn(rs, *args, **kwargs)`.
        """
        return fn(self, *args, **kwargs)

    def split(self, *args: Any, **kwargs: Any) -> NoReturn:
        """:meta private:"""
        raise TypeError(
            "Write `cv=rs.as_cv()`, not `cv=rs`: a table holds your data, which would end up "
            "inside the fitted model."
        )

    get_n_splits = split

    if not TYPE_CHECKING:  # which would then allow any attribute

        def __getattr__(self, name: str) -> NoReturn:
            raise hints.no_attribute(self, name, hints.TABLE)

    def __dir__(self) -> list[str]:
        # These two exist only to turn scikit-learn away.
        return [name for name in super().__dir__() if name not in ("split", "get_n_splits")]

    def __repr__(self) -> str:
        return printing.as_text(self._splits, self._notes)

    def _repr_html_(self) -> str:
        return printing.as_html(self._splits, self._notes)

    def _subset(self, places: slice | Array) -> "Resamples[FrameT]":
        """The splits at these places, with their notes."""
        splits = self._splits[places]
        kept = splits.numbers if isinstance(splits.numbers, range) else set(splits.numbers.tolist())
        return Resamples(splits, [note for note in self._notes if note.number in kept])

    def _place_of(self, split_id: str) -> int:
        """Where the split with this id stands in the table."""
        number = self._splits.layout.labels.find(split_id)
        numbers = self._splits.numbers
        if number is not None and number in numbers:
            if isinstance(numbers, range):
                return numbers.index(number)
            return int(np.flatnonzero(numbers == number)[0])
        raise KeyError(f"No split has the id {split_id!r}. {self._instead_of(split_id)}")

    def _instead_of(self, name: str) -> str:
        """Advice for `rs[name]`, when no split has that id."""
        splits = self._splits
        if name in splits.results:
            return f"It is a result column. Read it with `rs.collect({name!r})`."
        if name in splits.source.places:
            return f"For that column of the data, use `rs.data[{name!r}]`."
        # An id column, such as "fold", gets the same advice as "splits".
        if name in overview.filterable(splits):
            return hints.TABLE_COLUMNS["splits"]
        return hints.TABLE_COLUMNS.get(name) or checks.suggestion(name, splits[:1000].ids())


def _run_except(
    failed: Sequence[int], runner: Runner, splits: Selection, function: Function, step: str
) -> tuple[list[Any], list[Note]]:
    """Each split's value, and any notes. The splits with these numbers get None, and no call."""
    if not failed:
        return runner.run(splits, function, step)
    places = np.flatnonzero(~np.isin(positions(splits.numbers), failed))
    values, notes = runner.run(splits[places], function, step)
    by_place = dict(zip(places.tolist(), values, strict=True))
    return [by_place.get(place) for place in range(len(splits))], notes


def splits_of(rs: Resamples[Any], argument: str = "rs") -> Selection:
    """The selection inside a table, after checking that `argument` is one."""
    if not isinstance(rs, Resamples):
        raise TypeError(
            f"`{argument}` must be a resample table, not {type(rs).__name__}. "
            f"{_way_to_a_table(rs, argument)}"
        )
    return rs._splits


def _way_to_a_table(value: object, argument: str) -> str:
    """Advice for a value that was passed where a table belongs."""
    if argument in hints.TABLE_ARGUMENTS:
        return hints.TABLE_ARGUMENTS[argument]
    if isinstance(value, Split):
        return "Wrap one split with `manual_rset([split])`."
    if hasattr(type(value), "validation_rows"):  # this class and the next import this module
        return "Make one of a three-way split with `validation_set(split)`."
    if hasattr(type(value), "models"):
        return "To score a final model, use `final.score(frame)`."
    if argument == "rs" and not is_frame(value):
        return (
            'The table comes first, as in `fit_resamples(folds, model, "y")`. '
            "Make one with a splitter, such as `vfold_cv(data)`."
        )
    return "Make one with a splitter, such as `vfold_cv(data)`."


def notes_of(rs: Resamples[Any]) -> Sequence[Note]:
    return rs._notes


def of_inside(argument: str, function: Callable[[Split[Any]], T]) -> Callable[[OneSplit], T]:
    """Wrap a user's function of a `Split` for the runner, which has only a `OneSplit`."""
    checks.function(argument, function)
    _refuse_two_arguments(argument, function)
    return lambda split: function(Split(split))


def _refuse_two_arguments(argument: str, function: Any) -> None:
    """Refuse a function that needs two arguments, which was probably meant as a model."""
    if not checks.takes(function, 1) and checks.takes(function, 2):
        raise TypeError(
            f"`{argument}` must take one argument, the split, and `train, test = split` gives its "
            "frames. A function of (train, new) that predicts is a model, for `fit_resamples`."
        )


def evaluation_of(splits: Selection, statistic: StatisticLike[Any], runner: Runner) -> Evaluation:
    """The user's statistic or statistics, ready to be worked out on these splits."""
    return Evaluation(splits, read_statistics(statistic, splits, Split), runner)
