"""Split a formula into cubes, always where the predicted cost is highest.

Each round splits several leaves, so a selector scores a batch at a time. A hard formula repays
more cubes and longer probes than an easy one, so both double while sampled cubes prove hard.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

from varselect.cnf.dimacs import FormulaLike, as_formula, icnf_lines
from varselect.cnf.formula import Formula, checked_literals
from varselect.cnf.outputs import writing_output
from varselect.cnf.variable_set import Variables
from varselect.cubing.cost import NO_COST
from varselect.cubing.settings import DEFAULT_SETTINGS, CuberSettings
from varselect.cubing.splitter import Leaf, ProbedLeaf, ShareOut, Splitter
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
    their number follows `workers`, the solvers that will conquer them, and how hard they are.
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
    return _in_conquering_order(cuber.split((), cubes, workers, refines=True), settings.tail_share)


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
        self._size = max(1, len(formula.literals))
        self._slowness = math.sqrt(max(1, self._size / settings.usual_literals))
        self._max_batch = max(1, settings.batch_literals // self._size)
        self._max_kept = settings.kept_variables // max(1, formula.num_variables)

    def split(
        self,
        base: tuple[int, ...],
        cubes: int | None,
        workers: int,
        is_cancelled: Callable[[], bool] = bool,
        refines: bool = False,
    ) -> list[Leaf]:
        """The leaves of a tree below `base`, the costliest first. Of no use once cancelled.

        Without `cubes`, and if it `refines`, the leaves double for as long as they prove hard.
        """
        settings = self._settings
        count = probed_splits = cubes or self._first_count(workers)
        is_large = self._size >= settings.large_literals
        if cubes is None and is_large:
            probed_splits = max(settings.min_probed_splits, settings.probed_literals // self._size)
        with self._splitter.on_all_cores() as share_out:
            grow = partial(self._grow, share_out, is_cancelled, is_count_exact=bool(cubes))
            leaves = grow(self._splitter.leaves([base]), count, probed_splits, effort=1)
            # On a large formula, the samples alone would take longer than a doubling saves.
            doublings = settings.max_doublings if refines and not (cubes or is_large) else 0
            for effort in (2 << step for step in range(doublings)):
                limit = effort * count
                if limit > MAX_CUBES or not self._are_hard(leaves, effort, share_out):
                    break
                unsolved = [leaf.literals for leaf in leaves if leaf.log_cost > NO_COST]
                probed = share_out(partial(Splitter.leaves, effort=effort), unsolved)
                solved = [ProbedLeaf(leaf, None) for leaf in leaves[len(unsolved) :]]
                leaves = grow([*probed, *solved], limit, limit, effort=effort)
        return leaves

    def _first_count(self, workers: int) -> int:
        return min(
            int(max(2, self._settings.cubes_per_worker / self._slowness) * workers), MAX_CUBES
        )

    def _are_hard(self, leaves: Sequence[Leaf], effort: int, share_out: ShareOut) -> bool:
        """Whether a typical cube of the costlier half takes long enough to repay that effort.

        The probe ranks one formula's cubes, but only a solver can tell how hard they all are.
        """
        settings, unsolved = self._settings, sum(leaf.log_cost > NO_COST for leaf in leaves)
        places = {unsolved * n // (2 * settings.samples) for n in range(settings.samples)}
        if not unsolved or not any(leaf.is_open for leaf in leaves):
            return False
        budget = int(effort * settings.hard_conflicts * self._slowness)
        sampled = [leaves[place].literals for place in sorted(places)]
        return 2 * sum(share_out(partial(Splitter.outlast, budget=budget), sampled)) > len(sampled)

    def _grow(
        self,
        share_out: ShareOut,
        is_cancelled: Callable[[], bool],
        new: list[ProbedLeaf],
        limit: int,
        probed_splits: int,
        effort: int,
        is_count_exact: bool,
    ) -> list[Leaf]:
        """Split the `new` leaves in rounds, until there are `limit` of them."""
        kept: dict[Leaf, Probe | None] = {}
        leaves: list[Leaf] = []
        while True:
            kept.update(new[: max(0, self._max_kept - len(kept))])
            leaves = sorted(
                [*leaves, *(leaf for leaf, _ in new)],
                key=lambda leaf: (-leaf.log_cost, not leaf.is_open, len(leaf.literals)),
            )
            opened = [leaf for leaf in leaves if leaf.is_open]
            unsolved = sum(leaf.log_cost > NO_COST for leaf in opened)
            wanted = self._settings.round_share * (unsolved or is_count_exact * len(opened))
            count = min(math.ceil(wanted), limit - len(leaves), self._max_batch)
            if not count or is_cancelled():
                return leaves
            # A leaf that towers over the rest, as the all-false end of one-hot choices does, needs
            # many splits in a row. The others wait, or they would use up the cubes first.
            floor = opened[0].log_cost - self._settings.round_spread
            count = sum(leaf.log_cost >= floor for leaf in opened[:count])
            probed = min(count, max(0, probed_splits - (len(leaves) - 1)))
            parents = [ProbedLeaf(leaf, kept.pop(leaf, None)) for leaf in opened[:count]]
            new = share_out(partial(Splitter.split_each, effort=effort), parents[:probed])
            for parent, _ in parents[probed:]:
                new += self._splitter.split_by_parent_ranking(parent)
            leaves = opened[count:] + [leaf for leaf in leaves if not leaf.is_open]
