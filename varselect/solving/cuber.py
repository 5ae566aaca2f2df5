"""Split a formula into cubes, always where the predicted cost is highest.

Each round splits up to a quarter of the leaves, so a selector scores a batch at a time.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile

import numpy as np

from varselect.cnf.dimacs import icnf_lines
from varselect.cnf.formula import Formula
from varselect.errors import InputError
from varselect.files import PathLike, writing_output
from varselect.heuristics.selectors import Selector
from varselect.heuristics.survey import SETTLED, Survey
from varselect.selectors import load_selector
from varselect.solving.splitter import Leaf, SplitEach, Splitter, Surveyed
from varselect.workers import count_workers

MAX_CUBES = 1 << 20
# A batch of states holds up to this many literals.
BATCH_LITERALS = 10_000_000
# Leaves keep their surveys for their own split, up to this many variables in all.
KEPT_VARIABLES = 4_000_000
# The leaves of one round are within this of the costliest, in log2.
ROUND_SPREAD = 1.0
# Measured on timed cubes: the predicted total overshoots the true one by the count to this power.
COST_DRIFT = 0.2
# While the last cubes run, each worker idles for about the time of this many, or of the costliest.
IDLE_CUBES = 3
# At this many cubes for each worker, making them is taken to cost as much as conquering them.
DEAR_CUBES_PER_WORKER = 64
# Cubes of a larger formula take longer to make, so there that count and the least one shrink.
USUAL_LITERALS = 30_000
MIN_CUBES_PER_WORKER, MAX_CUBES_PER_WORKER = 8, 24
# Predictions are noisy, so the search for the best count goes this much past the best so far.
PATIENCE = 1.5
# Unless a count is asked for, a large formula gets careful splits of this many literals in all,
# some ten seconds' worth, and hasty ones after that.
LARGE_LITERALS, CAREFUL_LITERALS, MIN_CAREFUL_SPLITS = 200_000, 40_000_000, 3


def cube(
    formula: Formula,
    model: Selector | PathLike | None = None,
    *,
    cubes: int | None = None,
    workers: int | None = None,
) -> list[tuple[int, ...]]:
    """Return cubes that cover every assignment, in the order to conquer them.

    There are `cubes` of them, unless unit propagation settles them all sooner. Without that,
    their number is the one with which `workers` solvers are predicted to finish soonest.
    """
    check_count(cubes)
    workers = count_workers(1 if cubes and workers is None else workers)
    cuber = Cuber(formula, load_selector(model))
    return _in_conquering_order(cuber.split((), cubes, workers))


def write_icnf(formula: Formula, cubes: Sequence[Sequence[int]], out: PathLike) -> None:
    """Write the clauses and the cubes as CaDiCaL reads them; "-" is standard output."""
    with writing_output(out) as scratch, scratch.open("w", newline="\n") as file:
        file.writelines(icnf_lines(formula, cubes))


def check_count(cubes: int | None) -> None:
    if cubes is not None and not 1 <= cubes <= MAX_CUBES:
        raise InputError(f"cubes is {cubes}. Use 1 to {MAX_CUBES}.")


def log_total(leaves: Sequence[Leaf]) -> float:
    """log2 of the predicted time for one solver to refute all the leaves of a tree."""
    costs = [leaf.log_cost for leaf in leaves if leaf.log_cost > SETTLED]
    return np.logaddexp2.reduce(costs) - COST_DRIFT * math.log2(len(costs)) if costs else SETTLED


def _soonest_done(trees: Iterable[list[Leaf]], workers: int, size: int) -> list[Leaf]:
    """More cubes keep the workers busy to the end, but take time to make and may add work."""
    best: list[Leaf] = []
    best_time, best_with_cubing, best_size = math.inf, math.inf, 0
    slowness = math.sqrt(max(1, size / USUAL_LITERALS))
    dear_cubes = DEAR_CUBES_PER_WORKER * workers / slowness
    least_cubes = max(2, MIN_CUBES_PER_WORKER / slowness) * workers
    for leaves in trees:
        count = sum(leaf.log_cost > SETTLED for leaf in leaves)
        if not count:
            return leaves
        if count < least_cubes:
            best = leaves
            continue
        costliest = 2 ** (leaves[0].log_cost - log_total(leaves)) / count**COST_DRIFT
        time = log_total(leaves) + math.log2(1 + workers * max(IDLE_CUBES / count, costliest))
        # The time spent on cubing is gone, so it decides when to stop, but not which tree to take.
        if time < best_time:
            best, best_time = leaves, time
        if (with_cubing := time + math.log2(1 + len(leaves) / dear_cubes)) < best_with_cubing:
            best_with_cubing, best_size = with_cubing, len(leaves)
        if len(leaves) >= PATIENCE * best_size:
            break
    return best


def _in_conquering_order(leaves: Sequence[Leaf]) -> list[tuple[int, ...]]:
    """Neighbours share an incremental solver's lemmas, and cheap cubes fill the last gaps."""
    cubes = [leaf.literals for leaf in leaves]
    costly = len(cubes) - len(cubes) // 4
    first_visit: dict[tuple[int, ...], int] = {}
    for rank, literals in enumerate(cubes[:costly]):
        for depth in range(len(literals)):
            first_visit.setdefault(literals[: depth + 1], rank)

    def path(literals: tuple[int, ...]) -> list[int]:
        return [first_visit[literals[: depth + 1]] for depth in range(len(literals))]

    return sorted(cubes[:costly], key=path) + cubes[costly:]


class Cuber:
    def __init__(self, formula: Formula, selector: Selector) -> None:
        self._splitter, self._size = Splitter(formula, selector), len(formula.literals)
        self._max_batch = max(1, BATCH_LITERALS // max(1, self._size))
        self._max_kept = KEPT_VARIABLES // max(1, formula.num_variables)

    def split(
        self,
        base: tuple[int, ...],
        cubes: int | None,
        workers: int,
        is_cancelled: Callable[[], bool] = bool,
    ) -> list[Leaf]:
        """The leaves of a tree below `base`, the costliest first. Of no use once cancelled."""
        limit = cubes or min(MAX_CUBES_PER_WORKER * workers, MAX_CUBES)
        careful_splits = limit
        if cubes is None and self._size >= LARGE_LITERALS:
            careful_splits = max(MIN_CAREFUL_SPLITS, CAREFUL_LITERALS // self._size)
        with self._splitter.on_all_cores() as split_each:
            rounds = self._rounds(base, limit, careful_splits, split_each)
            rounds = takewhile(lambda _: not is_cancelled(), rounds)
            if cubes is None:
                return _soonest_done(rounds, workers, self._size)
            return next(iter(deque(rounds, maxlen=1)), [])

    def _rounds(
        self, base: tuple[int, ...], limit: int, careful_splits: int, split_each: SplitEach
    ) -> Iterator[list[Leaf]]:
        """Yield the leaves after each round, up to `limit` of them."""
        kept: dict[Leaf, Survey | None] = {}
        leaves: list[Leaf] = []
        new = [self._splitter.leaf(base)]
        while True:
            kept.update(new[: max(0, self._max_kept - len(kept))])
            leaves = sorted(
                [*leaves, *(leaf for leaf, _ in new)],
                key=lambda leaf: (-leaf.log_cost, not leaf.is_open, len(leaf.literals)),
            )
            yield leaves
            unsettled = sum(leaf.log_cost > SETTLED for leaf in leaves)
            splittable = unsettled or sum(leaf.is_open for leaf in leaves)
            count = min(math.ceil(splittable / 4), limit - len(leaves), self._max_batch)
            if not count:
                return
            # A leaf that towers over the rest, as the all-false end of one-hot choices does, needs
            # many splits in a row. The others wait, or they would use up the cubes first.
            floor = leaves[0].log_cost - ROUND_SPREAD
            count = sum(leaf.log_cost >= floor for leaf in leaves[:count])
            careful = min(count, max(0, careful_splits - (len(leaves) - 1)))
            parents = [Surveyed(leaf, kept.pop(leaf, None)) for leaf in leaves[:count]]
            new = split_each(parents[:careful]) if careful else []
            for parent, _ in parents[careful:]:
                new += self._splitter.split_hastily(parent)
            leaves = leaves[count:]
