"""Split a batch of leaves once each: in this process, or shared among copies of it."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from varselect.cnf.formula import Formula
from varselect.cnf.propagation import Propagator
from varselect.cnf.solver import Status, solve
from varselect.cubing.cost import NO_COST, log_cost
from varselect.cubing.settings import CuberSettings
from varselect.heuristics.probe import Probe, known_probes, probe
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


# Calls a method of the splitter on parts of a list, and joins the results.
ShareOut = Callable[[Callable[..., list[Any]], Sequence[Any]], list[Any]]


class Splitter:
    """Its methods take an `effort`, by which the probes' budget is multiplied."""

    def __init__(self, formula: Formula, selector: Selector, settings: CuberSettings) -> None:
        self._propagator, self._selector = Propagator(formula), selector
        self._size, self._settings = len(formula.literals), settings

    def leaves(self, cubes: Sequence[tuple[int, ...]], effort: int = 1) -> list[ProbedLeaf]:
        def leaf(cube: tuple[int, ...]) -> ProbedLeaf:
            state = self._propagator.state(cube)
            cost = log_cost(state, self._settings, effort)
            return ProbedLeaf(
                Leaf(cube, cost, bool(state.can_split.any())), known_probes.get(state)
            )

        return map_in_threads(leaf, cubes, self._size)

    def outlast(self, cubes: Sequence[tuple[int, ...]], budget: int) -> list[bool]:
        """Whether each cube takes a solver more than `budget` conflicts."""
        states = (self._propagator.state(cube).compact() for cube in cubes)
        return [solve(state.each_clause(), budget).status is Status.UNKNOWN for state in states]

    def split_each(self, parents: Sequence[ProbedLeaf], effort: int = 1) -> list[ProbedLeaf]:
        """The two children of each parent, or the parent closed if the selector has no pick."""
        states = map_in_threads(partial(self._state, effort=effort), parents, self._size)
        rankings = top_k(self._selector, states, 1 + self._settings.max_runners_up)
        del states  # Their memory serves for the children's.
        cubes = [
            (*parent.leaf.literals, sign * variable)
            for parent, ranking in zip(parents, rankings, strict=True)
            for variable in ranking.variables[:1]
            for sign in (1, -1)
        ]
        children, leaves = iter(self.leaves(cubes, effort)), []
        for (parent, _), (variables, _) in zip(parents, rankings, strict=True):
            if variables:
                for leaf, own in (next(children), next(children)):
                    leaves.append(ProbedLeaf(leaf._replace(runners_up=(*variables[1:],)), own))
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
    def on_all_cores(self) -> Iterator[ShareOut]:
        """Copies of this process share the work, where a formula is too small for threads."""

        def alone(method: Callable[..., list[Any]], items: Sequence[Any]) -> list[Any]:
            return method(self, items) if items else []

        count = min(spare_cores(), self._settings.max_processes)
        # Torch's threads do not survive a fork, and a user's own selector may keep a state.
        is_safe = getattr(self._selector, "survives_fork", False) and can_fork()
        if count < 2 or self._size >= THREADED_LITERALS or not is_safe:
            yield alone
            return
        with forked_pool(count, self) as pool:

            def share_out(method: Callable[..., list[Any]], items: Sequence[Any]) -> list[Any]:
                if len(items) < 2:
                    return alone(method, items)
                size = -(-len(items) // count)
                parts = [items[start : start + size] for start in range(0, len(items), size)]
                try:
                    done = pool.executor.map(partial(_call_in_copy, pool.key, method), parts)
                    return [result for part in done for result in part]
                except BrokenExecutor:  # A copy was killed.
                    return alone(method, items)

            yield share_out

    def _state(self, parent: ProbedLeaf, effort: int) -> Formula:
        # Making it again is quicker than touching the fresh memory that keeping it would take.
        state = self._propagator.state(parent.leaf.literals)
        # The selector reads this probe, so its pick must not depend on whether one was kept.
        known_probes[state] = parent.probe or probe(state, *self._settings.probe_budget(effort))
        return state


def _call_in_copy(key: str, method: Callable[..., list[Any]], items: Sequence[Any]) -> list[Any]:
    return method(shared_value(key), items)
