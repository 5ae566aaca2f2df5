"""Where a variable stands in the graph that joins the variables of each clause.

Propagation sees nothing in a parity or tiling formula until it is nearly decided. There a good
split is one that cuts the graph. An edge from a clause of k literals weighs 1 / k^2.
"""

import numpy as np

from varselect.cnf.propagation import ClauseIndex, Int64s
from varselect.heuristics.weights import Floats, sum_by_literal
from varselect.runtime.native import kernel

# A random walk ends at each step with about this probability, so it takes some hundred steps.
WALK_LEAK = 0.01


def centrality(index: ClauseIndex, rounds: int) -> Floats:
    """Each variable's weighted number of walks of `rounds` steps; mean 1."""
    weight = np.ones(len(index.starts) // 2)
    _walk(index, rounds, weight, np.empty_like(weight))
    return weight


@kernel
def _walk(index: ClauseIndex, rounds: int, weight: Floats, received: Floats) -> None:
    codes, offsets = index.codes, index.offsets
    for _ in range(rounds):
        received[:] = 1e-9
        for clause in range(len(offsets) - 1):
            start, end = offsets[clause], offsets[clause + 1]
            total = 0.0
            for position in range(start, end):
                total += weight[codes[position] >> 1]
            share = total / float(end - start) ** 2
            for position in range(start, end):
                received[codes[position] >> 1] += share
        mean = received.sum() / len(received)
        for variable in range(len(weight)):
            weight[variable] = received[variable] / mean


def neighbourhoods(index: ClauseIndex, members: Int64s, count: int) -> dict[str, Floats]:
    """Describe the first `count` of `members`, within the graph of `members` alone."""
    lengths = np.diff(index.offsets).astype(np.int64)
    place = np.full((len(index.starts) - 1) // 2, -1)
    place[members] = np.arange(len(members))
    edges = np.zeros((len(members), len(members)))
    _add_edges(index, place, edges)
    # Degrees count all edges, so a walk that leaves the members is lost.
    degree = sum_by_literal(index, (lengths - 1) / lengths**2).reshape(-1, 2).sum(axis=1)[members]
    visits = np.linalg.solve(np.diag((1 + WALK_LEAK) * degree) - edges, np.eye(len(members), count))
    is_joined = (edges > 0).astype(np.float32)
    neighbours, two_steps = is_joined[:count].sum(axis=1), is_joined[:count] @ is_joined
    return {
        "neighbours": neighbours,
        "second_neighbours": (two_steps > 0).sum(axis=1),
        "clustering": 8 * (two_steps * is_joined[:count]).sum(axis=1) / (1 + neighbours) ** 2,
        # A walk comes back often to a variable in a dead end, and seldom to one on a thoroughfare.
        "returns": visits.diagonal() * degree[:count],
        "meetings": degree @ visits**2 * degree[:count],
    }


@kernel
def _add_edges(index: ClauseIndex, place: Int64s, edges: Floats) -> None:
    codes, offsets = index.codes, index.offsets
    for clause in range(len(offsets) - 1):
        start, end = offsets[clause], offsets[clause + 1]
        weight = 1 / float(end - start) ** 2
        for first in range(start, end):
            row = place[codes[first] >> 1]
            for second in range(start, end if row >= 0 else start):
                column = place[codes[second] >> 1]
                if column >= 0 and column != row:
                    edges[row, column] += weight
