"""The cube score: how much work a split saves, and how evenly it shares out the rest.

Work is a count and not a time, because times vary with the machine and its load.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from varselect.cnf.formula import Formula
from varselect.cnf.propagation import Propagator
from varselect.cnf.solver import Status, Work, solve
from varselect.cnf.symmetry import shuffle
from varselect.data.options import BRANCH_BUDGET_FACTOR, LabelOptions
from varselect.heuristics.selectors import HEURISTICS
from varselect.selector.protocol import pick

DEFAULT_MARGIN = 0.3


def cube_score(conflicts: float, branch_conflicts: Sequence[float]) -> float:
    """log2(W / sqrt(W0^2 + W1^2)), where work is conflicts + 1."""
    return math.log2((conflicts + 1) / math.hypot(*(count + 1 for count in branch_conflicts)))


def preferences(
    scores: NDArray[np.float64], out_of_budget: NDArray[np.bool_], margin: float
) -> NDArray[np.bool_]:
    """[chosen, rejected]. A score that ran out of budget is an upper bound, so it cannot win."""
    return (scores[:, None] - scores[None, :] >= margin) & ~out_of_budget[:, None]


def pair_accuracy(lead_signs: float, pairs: int) -> float:
    """From the summed signs of the chosen variables' leads, so a tie counts as half."""
    return 0.5 + lead_signs / (2 * max(1, pairs))


class Split(NamedTuple):
    """The work on a variable's two branches."""

    positive: Work
    negative: Work

    @property
    def is_out_of_budget(self) -> bool:
        return Status.UNKNOWN in (self.positive.status, self.negative.status)

    def score(self, state_conflicts: int) -> float:
        return cube_score(state_conflicts, [branch.conflicts for branch in self])


class WorkCounter:
    """Measures one state and its branches, each with a fresh solver.

    The first order is the state's own. Further ones are shuffles, and the counts are their means.
    """

    def __init__(self, state: Formula, options: LabelOptions) -> None:
        self._variables = state.variables
        self._propagator = Propagator(state) if options.subtree_depth else None
        self._options = options
        orders = [(state.compact(), np.arange(1, state.num_variables + 1, dtype=np.int32))]
        orders += [shuffle(state, state.rng(options.seed, n)) for n in range(1, options.shuffles)]
        self._orders = [(formula.clauses(), images) for formula, images in orders]

    def whole(self) -> Work:
        return self._measure([], self._options.conflict_budget)

    def split(self, variable: int) -> Split:
        depth = self._options.subtree_depth or 0
        return Split(self._subtree([variable], depth), self._subtree([-variable], depth))

    def _subtree(self, cube: list[int], depth: int) -> Work:
        """The total work on the leaves. A heuristic splits, so that a dataset needs no model."""
        state = self._propagator.state(cube) if self._propagator and depth else None
        if state is None or not state.can_split.any():
            return self._measure(cube, BRANCH_BUDGET_FACTOR * self._options.conflict_budget)
        [variable] = pick(HEURISTICS["backbone"], [state])
        return _combined([self._subtree([*cube, x], depth - 1) for x in (variable, -variable)], 1)

    def _measure(self, cube: list[int], budget: int) -> Work:
        places = np.searchsorted(self._variables, np.abs(cube)).tolist()
        units = [(at, 1 if literal > 0 else -1) for at, literal in zip(places, cube, strict=True)]
        timeout_s = self._options.timeout_ms and self._options.timeout_ms / 1000
        runs = [
            solve([[sign * int(images[at])] for at, sign in units] + clauses, budget, timeout_s)
            for clauses, images in self._orders
        ]
        return _combined(runs, len(runs))


def _combined(runs: Sequence[Work], divisor: int) -> Work:
    statuses, *counts = zip(*runs, strict=True)
    status = next(s for s in (Status.UNKNOWN, Status.SAT, Status.UNSAT) if s in statuses)
    return Work(status, *(round(sum(column) / divisor) for column in counts))


def measure_split(state: Formula, variable: int, options: LabelOptions) -> tuple[int, int]:
    """The conflicts of one variable's branches, as labelling would have counted them."""
    positive, negative = WorkCounter(state, options).split(variable)
    return positive.conflicts, negative.conflicts
