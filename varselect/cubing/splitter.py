"""Split a batch of leaves once each: in this process, or shared among copies of it."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from varselect.cnf.formula import Formula
from varselect.cnf.propagation import Propagator
from varselect.cubing.cost import NO_COST, log_cost
from varselect.cubing.settings import CuberSettings
from varselect.heuristics.probe import Probe, known_probes
from varselect.runtime.pool import shared_value
from varselect.runtime.threads import THREADED_LITERALS, map_in_threads, spare_cores
from varselect.runtime.workers import can_fork, forked_pool
from varselect.selector.protocol import Selector, top_k


class Leaf(NamedTuple):
    literals: tuple[int, ...]
    log_cost: float
    is_open: bool  # It may have a variable to split on.
    runners_up: tuple[int, ...] = ()  # Of the last pick above it, best first.


class ProbedLeaf(NamedTuple):
    leaf: Leaf
    probe: Probe | None  # Spares the leaf a second one when it is split.


SplitEach = Callable[[Sequence[ProbedLeaf]], list[ProbedLeaf]]


class Splitter:
    def __init__(self, formula: Formula, selector: Selector, settings: CuberSettings) -> None:
        self._propagator, self._selector = Propagator(formula), selector
        self._size, self._settings = len(formula.literals), settings

    def leaf(self, literals: tuple[int, ...]) -> ProbedLeaf:
        state = self._propagator.state(literals)
        leaf = Leaf(literals, log_cost(state, self._settings), bool(state.can_split.any()))
        return ProbedLeaf(leaf, known_probes.get(state))

    def split_each(self, parents: Sequence[ProbedLeaf]) -> list[ProbedLeaf]:
        """The two children of each parent, or the parent closed if the selector has no pick."""
        states = map_in_threads(self._state, parents, self._size)
        rankings = top_k(self._selector, states, 1 + self._settings.max_runners_up)
        del states  # Their memory serves for the children's.
        cubes = [
            (*parent.leaf.literals, sign * variable)
            for parent, ranking in zip(parents, rankings, strict=True)
            for variable in ranking.variables[:1]
            for sign in (1, -1)
        ]
        children, leaves = iter(map_in_threads(self.leaf, cubes, self._size)), []
        for (parent, _), (variables, _) in zip(parents, rankings, strict=True):
            if variables:
                leaves += self._adopt(parent, [next(children), next(children)], variables[1:])
            else:
                leaves.append(ProbedLeaf(parent._replace(is_open=False), None))
        return leaves

    def split_by_parent_ranking(self, parent: Leaf) -> list[ProbedLeaf]:
        """Split on the best runner-up that is still free, with no probe and no selector."""
        assigned, free = self._propagator.free_after(parent.literals, parent.runners_up) or (0, [])
        if not free:
            return self.split_each([ProbedLeaf(parent, None)])
        cubes = [(*parent.literals, literal) for literal in (free[0], -free[0])]
        seen = [self._propagator.free_after(cube, ()) for cube in cubes]
        # The half in which propagation assigns more is taken to be the easier.
        power = self._settings.share_power
        shares = [(found[0] - assigned) ** -power if found else 0 for found in seen]
        costs = [parent.log_cost + math.log2(s / sum(shares)) if s else NO_COST for s in shares]
        return [
            ProbedLeaf(Leaf(cube, cost, found is not None, tuple(free[1:])), None)
            for cube, cost, found in zip(cubes, costs, seen, strict=True)
        ]

    @contextmanager
    def on_all_cores(self) -> Iterator[SplitEach]:
        """Yield a quicker `split_each`, for formulas that are too small to gain from threads."""
        count = min(spare_cores(), self._settings.max_processes)
        # Torch's threads do not survive a fork, and a user's own selector may keep a state.
        is_safe = getattr(self._selector, "survives_fork", False) and can_fork()
        if count < 2 or self._size >= THREADED_LITERALS or not is_safe:
            yield self.split_each
            return
        with forked_pool(count, self) as pool:

            def split_each(parents: Sequence[ProbedLeaf]) -> list[ProbedLeaf]:
                if len(parents) == 1:
                    return self.split_each(parents)
                size = -(-len(parents) // count)
                parts = [parents[start : start + size] for start in range(0, len(parents), size)]
                try:
                    done = pool.executor.map(partial(_split_in_copy, pool.key), parts)
                    return [child for part in done for child in part]
                except BrokenExecutor:  # A copy was killed.
                    return self.split_each(parents)

            yield split_each

    def _state(self, parent: ProbedLeaf) -> Formula:
        # Making it again is quicker than touching the fresh memory that keeping it would take.
        state = self._propagator.state(parent.leaf.literals)
        if parent.probe:
            known_probes[state] = parent.probe
        return state

    def _adopt(
        self, parent: Leaf, children: Sequence[ProbedLeaf], runners_up: Sequence[int]
    ) -> list[ProbedLeaf]:
        """Hand on the runners-up, and raise the costs if together they claim too great a saving.

        Probes are noisy. An underrated leaf is never split again and keeps the other workers
        waiting, while an overrated one costs only a few more splits.
        """
        total = float(np.logaddexp2.reduce([child.leaf.log_cost for child in children]))
        least = parent.log_cost - self._settings.max_log_saving
        lift = max(0.0, least - total) if total > NO_COST else 0.0
        return [
            ProbedLeaf(leaf._replace(log_cost=leaf.log_cost + lift, runners_up=(*runners_up,)), own)
            for leaf, own in children
        ]


def _split_in_copy(key: str, parents: Sequence[ProbedLeaf]) -> list[ProbedLeaf]:
    return shared_value(key).split_each(parents)
