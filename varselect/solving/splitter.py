"""Split a batch of leaves once each: in this process, or shared among copies of it."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np

from varselect.cnf.formula import Formula
from varselect.cnf.propagation import Propagator
from varselect.heuristics.selectors import Selector
from varselect.heuristics.survey import SETTLED, Survey, log_cost, recall, survey
from varselect.threads import THREADED_LITERALS, map_in_threads, spare_cores
from varselect.workers import can_fork, forked_pool, shared_value

# Rounds have a few dozen leaves, which more processes could not share.
MAX_PROCESSES = 8
MAX_LOG_SAVING = 0.3
MAX_HEIRS = 40
SHARE_POWER = 0.3


class Leaf(NamedTuple):
    literals: tuple[int, ...]
    log_cost: float
    is_open: bool  # Unit propagation leaves a variable to split on.
    heirs: tuple[int, ...] = ()  # The runners-up of the last pick above it, best first.


class Surveyed(NamedTuple):
    leaf: Leaf
    survey: Survey | None  # Spares the leaf a second one when it is split.


SplitEach = Callable[[Sequence[Surveyed]], list[Surveyed]]


class Splitter:
    def __init__(self, formula: Formula, selector: Selector) -> None:
        self._propagator, self._selector = Propagator(formula), selector
        self._size = len(formula.literals)

    def leaf(self, literals: tuple[int, ...]) -> Surveyed:
        state = self._propagator.state(literals)
        is_open = state.num_variables > 0
        leaf = Leaf(literals, log_cost(state), is_open)
        return Surveyed(leaf, survey(state) if is_open else None)

    def split_each(self, parents: Sequence[Surveyed]) -> list[Surveyed]:
        """The two children of each parent, in order."""
        rankings = self._rank(map_in_threads(self._state, parents, self._size))
        children = [
            (*parent.leaf.literals, literal)
            for parent, (variable, *_) in zip(parents, rankings, strict=True)
            for literal in (variable, -variable)
        ]
        found = map_in_threads(self.leaf, children, self._size)
        families = zip(parents, rankings, found[0::2], found[1::2], strict=True)
        return [
            Surveyed(leaf._replace(heirs=tuple(ranking[1:])), own)
            for parent, ranking, *pair in families
            for leaf, own in _credible(parent.leaf, pair)
        ]

    def split_hastily(self, parent: Leaf) -> list[Surveyed]:
        """Split on the best heir that is still free, with no survey and no selector."""
        settled, free = self._propagator.glance(parent.literals, parent.heirs) or (0, [])
        if not free:
            return self.split_each([Surveyed(parent, None)])
        cubes = [(*parent.literals, literal) for literal in (free[0], -free[0])]
        seen = [self._propagator.glance(cube, ()) for cube in cubes]
        # The half in which propagation settles more is taken to be the easier.
        shares = [(found[0] - settled) ** -SHARE_POWER if found else 0 for found in seen]
        costs = [parent.log_cost + math.log2(s / sum(shares)) if s else SETTLED for s in shares]
        return [
            Surveyed(Leaf(cube, cost, found is not None, tuple(free[1:])), None)
            for cube, cost, found in zip(cubes, costs, seen, strict=True)
        ]

    @contextmanager
    def on_all_cores(self) -> Iterator[SplitEach]:
        """Yield a quicker `split_each`, for formulas that are too small to gain from threads."""
        count = min(spare_cores(), MAX_PROCESSES)
        # Torch's threads do not survive a fork, and a user's own selector may keep a state.
        is_safe = getattr(self._selector, "survives_fork", False) and can_fork()
        if count < 2 or self._size >= THREADED_LITERALS or not is_safe:
            yield self.split_each
            return
        with forked_pool(count, self) as pool:

            def split_each(parents: Sequence[Surveyed]) -> list[Surveyed]:
                if len(parents) == 1:
                    return self.split_each(parents)
                size = -(-len(parents) // count)
                parts = [parents[start : start + size] for start in range(0, len(parents), size)]
                done = pool.executor.map(partial(_split_in_copy, pool.key), parts)
                return [child for part in done for child in part]

            yield split_each

    def _rank(self, states: Sequence[Formula]) -> list[list[int]]:
        """The best variables of each state; the lowest-numbered one wins a tie."""
        rankings = []
        for state, scores in zip(states, self._selector.score(states), strict=True):
            best = np.argsort(-scores, kind="stable")[: 1 + MAX_HEIRS]
            rankings.append(state.variables[best[: max(1, np.isfinite(scores).sum())]].tolist())
        return rankings

    def _state(self, parent: Surveyed) -> Formula:
        # Making it again is quicker than touching the fresh memory that keeping it would take.
        state = self._propagator.state(parent.leaf.literals)
        if parent.survey:
            recall(state, parent.survey)
        return state


def _credible(parent: Leaf, children: Sequence[Surveyed]) -> list[Surveyed]:
    """Raise the children's costs if together they claim too great a saving.

    Surveys are noisy. A leaf that one underrates is never split again, and keeps all the other
    workers waiting, while an overrated one costs only a few more splits.
    """
    total = float(np.logaddexp2.reduce([child.leaf.log_cost for child in children]))
    lift = max(0.0, parent.log_cost - MAX_LOG_SAVING - total) if total > SETTLED else 0.0
    return [
        Surveyed(leaf._replace(log_cost=leaf.log_cost + lift), found) for leaf, found in children
    ]


def _split_in_copy(key: str, parents: Sequence[Surveyed]) -> list[Surveyed]:
    return shared_value(key).split_each(parents)
