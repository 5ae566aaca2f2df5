"""Split a formula into cubes, always where the predicted cost is highest.

Each round splits several leaves, so a selector scores a batch at a time.
"""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import takewhile

from varselect.cnf.dimacs import FormulaLike, as_formula, icnf_lines
from varselect.cnf.formula import Formula, checked_literals
from varselect.cnf.outputs import writing_output
from varselect.cnf.variable_set import Variables
from varselect.cubing.cost import NO_COST, log_total
from varselect.cubing.settings import DEFAULT_SETTINGS, CuberSettings
from varselect.cubing.splitter import Leaf, ProbedLeaf, SplitEach, Splitter
from varselect.errors import InputError, check_at_least
from varselect.heuristics.probe import Probe
from varselect.runtime.files import PathLike
from varselect.runtime.workers import count_workers
from varselect.selector.loading import load_selector
from varselect.selector.protocol import Selector

MAX_CUBES = 1 << 20


def cube(
    formula: FormulaLike,
    model: Selector | PathLike | None = None,
    *,
    cubes: int | None = None,
    workers: int | None = None,
    split_on: Variables | None = None,
    seed: int = 0,
    settings: CuberSettings = DEFAULT_SETTINGS,
) -> list[tuple[int, ...]]:
    """Return cubes that cover every assignment, in the order to conquer them.

    There are `cubes` of them, unless no cube has a variable left to split on. Without that,
    their number is the one with which `workers` solvers are predicted to finish soonest.
    """
    workers = count_workers(1 if cubes and workers is None else workers)
    formula = as_formula(formula).splitting(split_on, seed)
    return [leaf.literals for leaf in leaves_of(formula, model, cubes, workers, settings)]


def leaves_of(
    formula: Formula,
    model: Selector | PathLike | None,
    cubes: int | None,
    workers: int,
    settings: CuberSettings,
) -> list[Leaf]:
    """The cubes with their predicted costs, in the order to conquer them."""
    check_count(cubes)
    cuber = Cuber(formula, load_selector(model), settings)
    return _in_conquering_order(cuber.split((), cubes, workers), settings.tail_share)


def write_icnf(formula: FormulaLike, cubes: Sequence[Sequence[int]], out: PathLike) -> None:
    """Write the clauses and the cubes as CaDiCaL reads them; "-" is standard output."""
    lines = icnf_lines(as_formula(formula), map(checked_literals, cubes))
    with writing_output(out, is_icnf=True) as scratch, scratch.open("w", newline="\n") as file:
        file.writelines(lines)


def check_count(cubes: int | None) -> None:
    check_at_least(1, cubes=cubes)
    if cubes is not None and cubes > MAX_CUBES:
        raise InputError(f"cubes is {cubes}. Use 1 to {MAX_CUBES}.")


def _in_conquering_order(leaves: Sequence[Leaf], tail_share: float) -> list[Leaf]:
    """Neighbours share an incremental solver's lemmas, and cheap cubes fill the last gaps."""
    costly = len(leaves) - int(tail_share * len(leaves))
    first_visit: dict[tuple[int, ...], int] = {}
    for rank, leaf in enumerate(leaves[:costly]):
        for depth in range(len(leaf.literals)):
            first_visit.setdefault(leaf.literals[: depth + 1], rank)

    def path(leaf: Leaf) -> list[int]:
        return [first_visit[leaf.literals[: depth + 1]] for depth in range(len(leaf.literals))]

    return [*sorted(leaves[:costly], key=path), *leaves[costly:]]


class Cuber:
    def __init__(self, formula: Formula, selector: Selector, settings: CuberSettings) -> None:
        self._splitter, self._settings = Splitter(formula, selector, settings), settings
        self._size = len(formula.literals)
        self._max_batch = max(1, settings.batch_literals // max(1, self._size))
        self._max_kept = settings.kept_variables // max(1, formula.num_variables)

    def split(
        self,
        base: tuple[int, ...],
        cubes: int | None,
        workers: int,
        is_cancelled: Callable[[], bool] = bool,
    ) -> list[Leaf]:
        """The leaves of a tree below `base`, the costliest first. Of no use once cancelled."""
        settings = self._settings
        limit = probed_splits = cubes or min(settings.max_cubes_per_worker * workers, MAX_CUBES)
        if cubes is None and self._size >= settings.large_literals:
            probed_splits = max(settings.min_probed_splits, settings.probed_literals // self._size)
        with self._splitter.on_all_cores() as split_each:
            rounds = self._rounds(base, limit, probed_splits, split_each)
            rounds = takewhile(lambda _: not is_cancelled(), rounds)
            if cubes is None:
                return self._fastest_tree(rounds, workers)
            return next(iter(deque(rounds, maxlen=1)), [])

    def _rounds(
        self, base: tuple[int, ...], limit: int, probed_splits: int, split_each: SplitEach
    ) -> Iterator[list[Leaf]]:
        """Yield the leaves after each round, up to `limit` of them."""
        kept: dict[Leaf, Probe | None] = {}
        leaves: list[Leaf] = []
        new = [self._splitter.leaf(base)]
        while True:
            kept.update(new[: max(0, self._max_kept - len(kept))])
            leaves = sorted(
                [*leaves, *(leaf for leaf, _ in new)],
                key=lambda leaf: (-leaf.log_cost, not leaf.is_open, len(leaf.literals)),
            )
            yield leaves
            opened = [leaf for leaf in leaves if leaf.is_open]
            splittable = sum(leaf.log_cost > NO_COST for leaf in opened) or len(opened)
            wanted = math.ceil(self._settings.round_share * splittable)
            if not (count := min(wanted, limit - len(leaves), self._max_batch)):
                return
            # A leaf that towers over the rest, as the all-false end of one-hot choices does, needs
            # many splits in a row. The others wait, or they would use up the cubes first.
            floor = opened[0].log_cost - self._settings.round_spread
            count = sum(leaf.log_cost >= floor for leaf in opened[:count])
            probed = min(count, max(0, probed_splits - (len(leaves) - 1)))
            parents = [ProbedLeaf(leaf, kept.pop(leaf, None)) for leaf in opened[:count]]
            new = split_each(parents[:probed]) if probed else []
            for parent, _ in parents[probed:]:
                new += self._splitter.split_by_parent_ranking(parent)
            leaves = opened[count:] + [leaf for leaf in leaves if not leaf.is_open]

    def _fastest_tree(self, trees: Iterable[list[Leaf]], workers: int) -> list[Leaf]:
        """More cubes keep the workers busy to the end, but take time to make and may add work."""
        settings, best = self._settings, list[Leaf]()
        best_time, best_with_cubing, best_size = math.inf, math.inf, 0
        slowness = math.sqrt(max(1, self._size / settings.usual_literals))
        break_even = settings.break_even_cubes_per_worker * workers / slowness
        least_cubes = max(2, settings.min_cubes_per_worker / slowness) * workers
        for leaves in trees:
            if not (count := sum(leaf.log_cost > NO_COST for leaf in leaves)):
                return leaves
            if count < least_cubes:
                best = leaves
                continue
            total = log_total((leaf.log_cost for leaf in leaves), settings)
            costliest = 2 ** (leaves[0].log_cost - total) / count**settings.cost_drift
            time = total + math.log2(1 + workers * max(settings.idle_cubes / count, costliest))
            # Time spent on cubing is gone, so it decides when to stop, but not which tree to take.
            if time < best_time:
                best, best_time = leaves, time
            if (with_cubing := time + math.log2(1 + len(leaves) / break_even)) < best_with_cubing:
                best_with_cubing, best_size = with_cubing, len(leaves)
            if len(leaves) >= settings.patience * best_size:
                break
        return best
