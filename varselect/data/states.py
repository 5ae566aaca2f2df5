"""Choose the states of a formula that are worth labelling.

A walk makes random splits down from the root. Its useful stretch starts at the first state that
the solver finishes within the budget, and ends where states get too easy to rank their variables.
"""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from numpy.random import Generator

from varselect.cnf.formula import Formula
from varselect.cnf.propagation import simplify
from varselect.cnf.solver import Status, Work
from varselect.data.options import LabelOptions
from varselect.data.scores import WorkCounter
from varselect.selector.loading import load_once
from varselect.selector.protocol import top_k

WALKS_PER_STATE = 2
# Walks split on one of the best few variables, so that they meet states as a cuber would.
SPLIT_CHOICES, GUIDED_CHOICES = 8, 2


class State(NamedTuple):
    cube: tuple[int, ...]
    formula: Formula
    work: Work


def find_states(formula: Formula, options: LabelOptions) -> list[State]:
    """Return up to `states_per_formula` different states, shallowest first."""
    root, rng = simplify(formula), formula.rng(options.seed)
    if not root.can_split.any():
        return []
    measured: dict[str, Work] = {}
    found: dict[str, State] = {}
    for _ in range(WALKS_PER_STATE * options.states_per_formula):
        for state in _Walk(root, options, rng, measured).useful_states():
            found.setdefault(state.formula.fingerprint(), state)
        if len(found) >= options.states_per_formula:
            break
    states = list(found.values())[: options.states_per_formula]
    if not states:
        # A formula that is easy throughout still gives its root.
        whole = _Walk(root, options, rng, measured).state_at(0)
        states = [whole] if _is_wanted(whole.work, options) else []
    return sorted(states, key=lambda state: len(state.cube))


def _is_wanted(work: Work, options: LabelOptions) -> bool:
    return work.status is Status.UNSAT or (work.status is Status.SAT and not options.unsat_only)


class _Walk:
    def __init__(
        self, root: Formula, options: LabelOptions, rng: Generator, measured: dict[str, Work]
    ) -> None:
        self.root, self.options, self.rng, self.measured = root, options, rng, measured
        self.cube, self.deepest = list[int](), root

    def useful_states(self) -> Iterator[State]:
        """Yield a few states spread over the useful stretch, at gaps that double."""
        depth = self._first_finished_depth()
        for gap in (2**n for n in count()):
            state = self.state_at(depth)
            is_easy = state.work.conflicts < self.options.min_conflicts
            if is_easy or not state.formula.can_split.any():
                return
            if _is_wanted(state.work, self.options):
                yield state
            depth += int(self.rng.integers(gap, 2 * gap + 1))

    def state_at(self, depth: int) -> State:
        """The state after `depth` splits, or the walk's end if that comes sooner."""
        while len(self.cube) < depth and self.deepest.can_split.any():
            self._descend()
        cube = tuple(self.cube[:depth])
        formula = self.deepest if depth >= len(self.cube) else simplify(self.root, cube)
        key = formula.fingerprint()
        if key not in self.measured:
            self.measured[key] = WorkCounter(formula, self.options).whole()
        return State(cube, formula, self.measured[key])

    def _descend(self) -> None:
        guide = self.options.guide
        count = GUIDED_CHOICES if guide else SPLIT_CHOICES
        [(best, _)] = top_k(load_once(guide or "jeroslow_wang"), [self.deepest], count)
        literal = int(self.rng.choice(best) * self.rng.choice([-1, 1]))
        child = simplify(self.deepest, [literal])
        if child.has_empty_clause:
            literal, child = -literal, simplify(self.deepest, [-literal])
        self.cube.append(literal)
        self.deepest = child

    def _first_finished_depth(self) -> int:
        """Double the depth, then bisect: each state that is too hard costs a full budget."""

        def finishes(depth: int) -> bool:
            state = self.state_at(depth)
            return state.work.status is not Status.UNKNOWN or not state.formula.can_split.any()

        low, high = 0, 0
        while not finishes(high):
            low, high = high + 1, 2 * high + 1
        return bisect_left(range(high), True, lo=low, key=finishes)
