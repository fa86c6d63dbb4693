"""The rows that a learner is given: those to fit on, and those to predict."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import partial

from tidyresample.arrays.rows import Positions
from tidyresample.fitting.task import Remembering, Task
from tidyresample.splitters.inner import AnalysisSet, PartOfAnalysis


@dataclass(eq=False)
class Training(Remembering):
    """The rows of one fit, with the design that inner splits must follow."""

    task: Task
    analysis: AnalysisSet
    assessed: Positions | None = None  # all that the model will predict, unless it is kept
    is_final: bool = False
    cautions: list[str] = field(default_factory=list)  # each is issued once for the whole run

    @property
    def keeps_model(self) -> bool:
        return self.assessed is None

    def part(self, places: Positions) -> "Training":
        """The training of the rows at these places. Learners that ask for the same share it."""
        part = partial(replace, self, analysis=PartOfAnalysis(self.analysis, places))
        return self.once(places.tobytes(), part)


@dataclass(eq=False)
class Sample(Remembering):
    """Rows to predict. It has a `training` if the model was fitted to rows of the same frame."""

    task: Task
    rows: Positions
    training: Training | None = None
    by: tuple[Hashable, ...] = ()  # the columns that chose the model of these rows
    fallbacks: list[str] = field(default_factory=list)  # what to note of rows that fell back
    unrouted: list[str] = field(default_factory=list)  # what to say of segments with no model

    def part(self, places: Positions) -> "Sample":
        """The sample of the rows at these places. Learners that ask for the same share it."""
        return self.once(places.tobytes(), lambda: replace(self, rows=self.rows[places]))

    def routed_by(self, by: tuple[Hashable, ...]) -> "Sample":
        """A twin of the sample, for models of segments, which share no work with other models."""
        return self.once(("by", by), partial(replace, self, by=by))
