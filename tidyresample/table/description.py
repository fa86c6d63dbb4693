"""How a layout was made, in words."""

from collections.abc import Hashable, Sequence

from tidyresample import checks
from tidyresample.plans.strata import Levels
from tidyresample.table.layout import Layout


def describe(layout: Layout) -> list[str]:
    roles, segments, lines = layout.roles, layout.segments, []
    if roles.by:
        lines.append(f"by: {_names(roles.by)} ({checks.counted(len(segments), 'segment')})")
    if roles.strata:
        readings = (_readings(layout, place) for place in range(len(roles.strata)))
        lines.append(f"strata: {', '.join(readings)}")
    if roles.group:
        n_groups = sum(len(segment.groups.sizes) for segment in segments if segment.groups)
        count = f" ({checks.counted(n_groups, 'group')})" if n_groups else ""
        lines.append(f"group: {_names(roles.group)}{count}")
    if roles.index or layout.design.ordered:
        lines.append(f"ordered by: {_names(roles.index) or 'row order'}")
    if layout.seed is not None:
        lines.append(f"seed: {layout.seed}")
    return lines


def _names(names: Sequence[Hashable]) -> str:
    return ", ".join(map(str, names))


def _readings(layout: Layout, place: int) -> str:
    readings = list(dict.fromkeys(_reading(segment.strata[place]) for segment in layout.segments))
    text = " or ".join(readings[:3]) + " or others" * (len(readings) > 3)
    return f"{layout.roles.strata[place]} ({text}{', by segment' * (len(readings) > 1)})"


def _reading(levels: Levels) -> str:
    count = len(levels.codes.sizes) - levels.missing - levels.pooled
    extras = " + missing" * levels.missing + " + pooled" * levels.pooled
    return checks.counted(count, "quantile bin" if levels.binned else "class") + extras
