"""The cubes that are still open: which to solve next, and which to split again."""

import heapq
import math
from collections.abc import Iterable, Sequence

import numpy as np

from varselect.cubing.cost import NO_COST, log_total
from varselect.cubing.settings import CuberSettings
from varselect.cubing.splitter import Leaf
from varselect.solving.journal import Cube

# The most that the solver takes. A cube that cannot be split gets it.
UNLIMITED = 2**31 - 1


class Frontier:
    def __init__(self, cubes: Iterable[Cube], overrun: int) -> None:
        self._overrun = overrun
        self._ready: list[tuple[float, Cube]] = []
        # A stack: going depth first keeps the frontier of an enormous formula small.
        self.too_hard: list[Cube] = []
        self._conflicts_seen, self._log_cost_seen = 0, NO_COST
        self.add(cubes)

    @property
    def num_ready(self) -> int:
        return len(self._ready)

    def add(self, cubes: Iterable[Cube]) -> None:
        for cube in cubes:
            heapq.heappush(self._ready, (-cube.log_cost, cube))

    def next_to_solve(self) -> Cube | None:
        """The costliest cube that is predicted to finish within its budget."""
        passed_over, found = [], None
        while self._ready and not found:
            _, cube = heapq.heappop(self._ready)
            if self._is_too_hard(cube):
                passed_over.append(cube)
            else:
                found = cube
        self.too_hard += reversed(passed_over)
        return found

    def observe(self, cube: Cube, conflicts: int, is_finished: bool) -> None:
        """Learn how many conflicts a unit of predicted cost stands for."""
        if cube.log_cost > NO_COST:
            self._conflicts_seen += conflicts if is_finished else self._overrun * conflicts
            self._log_cost_seen = np.logaddexp2(self._log_cost_seen, cube.log_cost)
        if not is_finished:
            self.too_hard.append(cube)

    def _is_too_hard(self, cube: Cube) -> bool:
        if not cube.conflict_budget:
            return True
        if not self._conflicts_seen or cube.conflict_budget == UNLIMITED:
            return False
        log_conflicts = math.log2(self._conflicts_seen) + cube.log_cost - self._log_cost_seen
        return log_conflicts > math.log2(cube.conflict_budget)


# It has no budget, so it is split and never tried.
ROOT = Cube((), NO_COST, 1.0, 0)


def subcubes(parent: Cube, leaves: Sequence[Leaf], settings: CuberSettings) -> list[Cube]:
    saves_work = log_total((leaf.log_cost for leaf in leaves), settings) < parent.log_cost
    growth = settings.budget_growth if saves_work else settings.budget_growth_if_costlier
    budget = min(math.ceil(growth * parent.conflict_budget), settings.max_conflict_budget)
    budget = budget or settings.first_conflict_budget
    log_costs = np.array([max(leaf.log_cost, 0) for leaf in leaves])
    shares = parent.share * np.exp2(log_costs - np.logaddexp2.reduce(log_costs))
    return [
        Cube(leaf.literals, leaf.log_cost, share, budget if leaf.is_open else UNLIMITED)
        for leaf, share in zip(leaves, shares.tolist(), strict=True)
    ]
