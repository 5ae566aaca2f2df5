"""Read assignments and unsatisfiable cores off a network's state."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from varselect.cnf.formula import Formula
from varselect.cnf.solver import Status, solve
from varselect.neurosat.graph import Graph, by_literal

_POWER_ROUNDS, _MEANS_ROUNDS = 2, 2
# A solver only confirms what the network points at, so it never gets more than this.
MAX_CORE_VARIABLES = 16


def cluster_assignments(graph: Graph, literals: Tensor) -> Tensor:
    """2-means on each formula's literals. Return the two assignments as [variable, 2]."""
    owner, pairs = graph.variable_owner, literals.float().unflatten(0, (-1, 2))
    gaps = pairs[:, 0] - pairs[:, 1]
    # The first cut is across the main axis of the gaps, which no name or sign has a say in.
    axis = gaps.new_ones(len(graph.variable_counts), gaps.shape[1])
    for _ in range(_POWER_ROUNDS):
        axis = normalize(graph.sum_variables(gaps * (gaps * axis[owner]).sum(1, keepdim=True)))
    centres = graph.sum_variables(pairs.mean(1)) / graph.variable_counts[:, None]
    for _ in range(_MEANS_ROUNDS):
        is_ahead = torch.einsum("vsw,vw->vs", pairs - centres[owner, None], axis[owner]) > 0
        members = torch.stack([is_ahead, ~is_ahead], dim=1).float()
        counts = graph.sum_variables(members.sum(2, keepdim=True)).clamp(min=1)
        means = graph.sum_variables(members @ pairs) / counts
        axis, centres = means[:, 0] - means[:, 1], means.mean(1)
    # A variable is true if its literal is nearer the first centre than its negation is.
    is_true = (gaps * axis[owner]).sum(1) > 0
    return torch.stack([is_true, ~is_true], dim=1)


def satisfies(graph: Graph, assignments: Tensor) -> Tensor:
    """[variable, assignment] to [formula, assignment]."""
    true_literals = graph.to_clauses(by_literal(assignments, ~assignments).float())
    return graph.sum_clauses((true_literals == 0).float()) == 0


def core_candidates(votes: NDArray[np.float32]) -> NDArray[np.int64]:
    """The positions below the widest gap among the lowest of the variables' votes."""
    lowest = np.argsort(votes, kind="stable")[: MAX_CORE_VARIABLES + 1]
    return lowest[: np.diff(votes[lowest]).argmax() + 1] if len(lowest) > 1 else lowest


def confirmed_core(formula: Formula, positions: NDArray[np.int64]) -> list[int] | None:
    """The indices of the clauses within those variables, if CaDiCaL refutes them."""
    is_inside = np.ones(formula.num_clauses, dtype=bool)
    is_inside[formula.clause_of_literal[~np.isin(formula.positions, positions)]] = False
    work = solve(formula.select(is_inside).compact().each_clause(), 1 << MAX_CORE_VARIABLES)
    return np.flatnonzero(is_inside).tolist() if work.status is Status.UNSAT else None
