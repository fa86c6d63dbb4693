"""The layout of a hashed table, which reads no data from a lazy one."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any, cast

from tidyresample.frames.adapter import FrameAdapter
from tidyresample.plans.arrays import Array, Positions, Rows
from tidyresample.plans.base import PARTS
from tidyresample.plans.hashing import PRIME, HashedKeys
from tidyresample.plans.streams import Stream
from tidyresample.table.labels import Numbered
from tidyresample.table.layout import Layout
from tidyresample.table.scheme import KeyColumns, Scheme
from tidyresample.table.segments import Segments

if TYPE_CHECKING:
    from tidyresample.frames.lazy_adapter import LazyAdapter

_SPLITS_INSPECTED = 10


@dataclass(frozen=True, eq=False, repr=False)
class Uncounted(Segments):
    """One segment of all of a query's rows, which are not counted until positions are needed."""

    order: Rows = field(init=False)
    offsets: Positions = field(init=False)
    source: FrameAdapter = field(kw_only=True)

    def __len__(self) -> int:
        return 1

    def __getattr__(self, name: str) -> Any:
        """Python calls this for the two fields that were never set."""
        if name not in ("order", "offsets"):
            raise AttributeError(name)
        return getattr(Segments.read(self.source, (), self.stream), name)


def hashed_layout(
    source: FrameAdapter, scheme: Scheme, keys: KeyColumns, seed: int, stream: Stream
) -> tuple[Layout, str]:
    """The layout, and a warning if a part is seen to be empty."""
    assert scheme.planner is not None
    if source.lazy:
        for name in keys.group:
            cast("LazyAdapter", source).query.key_kind(name)
        segments: Segments = Uncounted(stream=stream, source=source)
        read: Callable[[], list[Array]] = partial(key_numbers, source, keys)
    else:
        segments, read = Segments.read(source, (), stream), key_numbers(source, keys).copy
    plan = scheme.planner(HashedKeys(read, len(keys.group), seed))
    labels = Numbered(scheme.prefix, segments, plan.starts, plan.repeats)
    layout = Layout(scheme, keys, segments, plan, labels)
    return layout, "" if source.lazy or scheme.design.replicates else _emptiness(layout)


def key_numbers(source: FrameAdapter, keys: KeyColumns) -> list[Array]:
    return [source.key_numbers(name, PRIME) for name in keys.group]


def _emptiness(layout: Layout) -> str:
    one_draw = layout.count // layout.plan.repeats if layout.design.partitions else 1
    numbers = range(min(one_draw, _SPLITS_INSPECTED))
    held = layout.sizes(numbers, "assessment")
    for part, sizes in zip(PARTS, (layout.segments.sizes[0] - held, held), strict=True):
        if not sizes.all():
            return (
                f"{layout.id(int(sizes.argmin()))} has no {part} rows. Either the keys are too "
                "few, or they are one side of a split with the same arguments. Then pass another "
                "`seed`."
            )
    return ""
