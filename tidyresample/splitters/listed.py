"""A table of splits whose rows are given, which still knows the design that they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tidyresample import checks
from tidyresample.frames.source import Source
from tidyresample.plans.base import Array, Plan, RowSets
from tidyresample.plans.draws import ListedBootstrap
from tidyresample.plans.listed import Listed
from tidyresample.splitters.bootstraps import plan_bootstraps
from tidyresample.splitters.build import pieces_of
from tidyresample.table.labels import Named
from tidyresample.table.layout import Layout, Segment
from tidyresample.table.reader import Reader
from tidyresample.table.selection import Selection


@dataclass(frozen=True)
class Listing:
    """Splits in the order that the table will have them. Rows are positions in the data."""

    ids: Sequence[str]
    analysis: RowSets
    assessment: RowSets
    numbers: Array  # each split's number in its segment's stream; -1 marks an apparent split
    folds: Array | None = None  # a row of repeat numbers and a row of fold numbers

    def require_sound(self, n: int) -> None:
        if not self.analysis.sizes.all():
            raise ValueError("`analysis` must hold at least one row.")
        analysed = np.full(n, -1)
        for k in np.flatnonzero(self.numbers >= 0).tolist():
            analysed[self.analysis[k]], held = k, self.assessment[k]
            if (shared := analysed[held] == k).any():
                raise ValueError(
                    "`analysis` and `assessment` must not overlap, which would leak, but both hold "
                    f"rows {checks.listing(np.unique(held[shared]).tolist())}. Leave them out of "
                    "one side; for all rows on both, use `apparent`."
                )


def listed_table(
    source: Source, layout: Layout, listing: Listing, order: Array | None = None
) -> Selection:
    """`layout` has no segments yet. `order` lists the rows as they stood when they were split."""
    pieces = list(pieces_of(source, layout.roles, layout.stream, order))
    segment_of, own = np.empty((2, source.n), dtype=np.intp)
    for place, (piece, _, _) in enumerate(pieces):
        segment_of[piece.rows], own[piece.rows] = place, np.arange(piece.n)
    homes = segment_of[listing.analysis.rows[listing.analysis.offsets[:-1]]]
    sides = [RowSets(own[s.rows], s.offsets) for s in (listing.analysis, listing.assessment)]
    apparent = listing.numbers < 0
    drawn = np.flatnonzero(~apparent)
    counts = np.bincount(homes[drawn], minlength=len(pieces))
    members = np.split(drawn[homes[drawn].argsort(kind="stable")], counts.cumsum()[:-1])
    scheme = replace(layout.scheme, apparent=bool(apparent.any()))
    ends = (counts + scheme.apparent).cumsum()
    numbers, segments = ends[homes] - 1, []
    for (piece, key, label), ks, end in zip(pieces, members, ends, strict=True):
        numbers[ks] = end - scheme.apparent - np.arange(len(ks), 0, -1)
        plan: Plan = Listed([(sides[0][k], sides[1][k]) for k in ks], listing.numbers[ks])
        if scheme.design.replicates and len(ks):
            plan = ListedBootstrap(plan, plan_bootstraps(0, scheme.blocks, piece))
        folds = None if listing.folds is None else listing.folds[:, ks].T
        labels = Named([listing.ids[k] for k in ks], folds)
        segments.append(
            Segment(piece.rows, plan, labels, piece.stream, key, label, piece.strata, piece.groups)
        )
    return Selection(Reader(source, replace(layout, scheme=scheme, segments=segments)), numbers)
