"""Unbiased rounding of a flow through a network (Gandhi and others, 2006)."""

from collections import defaultdict
from typing import TypeAlias

import numpy as np

from tidyresample.arrays.rows import Array
from tidyresample.plans.streams import Bits

_Step: TypeAlias = tuple[int, bool]  # an edge, and whether it is walked forward, from tail to head


def round_flow(tails: Array, heads: Array, amounts: Array, unit: int, bits: Bits) -> Array:
    """Round each edge's `amount / unit` up or down, without changing its expectation.

    Edge i runs from node `tails[i]` to node `heads[i]`. What enters a node must equal what leaves
    it, up to whole units, and stays so. A node then never has just one fractional edge, so a walk
    along such edges must close a cycle. Pushing flow around it makes at least one of them whole.
    """
    network = _Network(tails, heads, amounts % unit, unit)
    for node in list(network.edges_at):
        network.round_from(node, bits)
    rounded: Array = amounts // unit + np.array(network.remainders) // unit
    return rounded


class _Network:
    """The edges' `remainders`. An edge is fractional until its remainder is 0 or `unit`."""

    def __init__(self, tails: Array, heads: Array, remainders: Array, unit: int) -> None:
        self.tails: list[int] = tails.tolist()
        self.heads: list[int] = heads.tolist()
        self.remainders: list[int] = remainders.tolist()
        self.unit = unit
        self.edges_at: defaultdict[int, list[int]] = defaultdict(list)
        for edge in np.flatnonzero(remainders).tolist():
            self.edges_at[self.tails[edge]].append(edge)
            self.edges_at[self.heads[edge]].append(edge)

    def round_from(self, node: int, bits: Bits) -> None:
        """Walk along fractional edges while there are any, and round each cycle that closes."""
        walk: list[_Step] = []
        steps_to = {node: 0}  # for the nodes on the walk, in order
        while True:
            edge = self._way_out(node, way_in=walk[-1][0] if walk else None)
            if edge is None:
                return
            forward = self.tails[edge] == node
            walk.append((edge, forward))
            node = self.heads[edge] if forward else self.tails[edge]
            if node not in steps_to:
                steps_to[node] = len(walk)
                continue
            # The walk has met itself. Round the cycle, and go on from where it began.
            self._push(walk[steps_to[node] :], bits)
            del walk[steps_to[node] :]
            while len(steps_to) > len(walk) + 1:
                steps_to.popitem()

    def _way_out(self, node: int, way_in: int | None) -> int | None:
        """The node's last fractional edge other than `way_in`. Whole ones are dropped as met."""
        edges = self.edges_at[node]
        for place in range(len(edges) - 1, -1, -1):
            edge = edges[place]
            if not 0 < self.remainders[edge] < self.unit:
                del edges[place]
            elif edge != way_in:
                return edge
        return None

    def _push(self, cycle: list[_Step], bits: Bits) -> None:
        """Send flow one way or the other around a cycle, until one of its edges is whole.

        The odds of the two ways are such that the expected change is 0.
        """
        remainders = self.remainders
        unit = self.unit
        room = [unit - remainders[edge] if forward else remainders[edge] for edge, forward in cycle]
        most_ahead = min(room)
        most_back = unit - max(room)
        goes_ahead = bits.one_below(most_ahead + most_back) < most_back
        flow = most_ahead if goes_ahead else -most_back
        for edge, forward in cycle:
            remainders[edge] += flow if forward else -flow
