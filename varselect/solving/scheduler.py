"""Keep the workers supplied with cubes, while a thread splits those that are too hard."""

import logging
import math
from concurrent.futures import BrokenExecutor, Future, ThreadPoolExecutor
from functools import cache, partial
from typing import Any, NamedTuple

from varselect.cnf.formula import Formula
from varselect.cnf.solver import Status
from varselect.cubing.cuber import Cuber
from varselect.cubing.settings import CuberSettings
from varselect.cubing.splitter import Leaf
from varselect.runtime.pool import Pool
from varselect.selector.loading import load_selector
from varselect.selector.protocol import Selector
from varselect.solving.conquer import Attempt, solve_cube
from varselect.solving.frontier import ROOT, Frontier, subcubes
from varselect.solving.journal import Cube, Journal
from varselect.solving.proof import inner_nodes

log = logging.getLogger(__name__)


class Cubing(NamedTuple):
    formula: Formula
    selector: Selector | None
    first_count: int | None
    settings: CuberSettings

    def make_cuber(self) -> Cuber:
        return Cuber(self.formula, load_selector(self.selector), self.settings)


class Scheduler:
    """Call `advance` whenever one of `pending` is done. It never blocks."""

    def __init__(self, pool: Pool, journal: Journal, cubing: Cubing) -> None:
        self._pool, self._journal, self._first_count = pool, journal, cubing.first_count
        self._make_cuber, self._settings = cache(cubing.make_cuber), cubing.settings
        self._splitter, self._is_stopped = ThreadPoolExecutor(1), False
        self._solving: dict[Future[Attempt], Cube] = {}
        self._splitting: dict[Future[list[Leaf]], Cube] = {}
        refuted, open_cubes = journal.cubes(is_refuted=True), journal.cubes(is_refuted=False)
        first = open_cubes if refuted or open_cubes else [ROOT]
        self._frontier = Frontier(first, self._settings.overrun)
        self.num_refuted, self.share_refuted = len(refuted), sum(cube.share for cube in refuted)
        self.num_cubes = len(refuted) + len(open_cubes) or 1
        self.num_lost = 0
        self.closing_nodes: list[tuple[int, ...]] | None = None  # Set when the cubes give UNSAT.
        if refuted or open_cubes:
            log.info("Resuming, with %d of %d cubes refuted.", self.num_refuted, self.num_cubes)
            if cubing.first_count:
                log.warning("The run resumes with its own cubes, so --cubes is ignored.")
            if cubing.selector:
                log.info("--model applies only to the cubes that are split from now on.")

    @property
    def pending(self) -> list[Future[Any]]:
        return [*self._solving, *self._splitting]

    @property
    def progress(self) -> str:
        return (
            f"{self.num_refuted} of {self.num_cubes} cubes refuted, "
            f"about {self.share_refuted:.0%} of the work"
        )

    def advance(self) -> Attempt | None:
        """Take in what is done and hand out more. Return the answer, once there is one."""
        for split in [future for future in self._splitting if future.done()]:
            parent = self._splitting.pop(split)
            children = subcubes(parent, split.result(), self._settings)
            self._journal.split(parent, children)
            self._frontier.add(children)
            self.num_cubes += len(children) - 1
        for future in [future for future in self._solving if future.done()]:
            result = self._take(future)
            if result and result.status is Status.SAT:
                return result
        self._hand_out()
        self._journal.commit()
        # The answer rests on the journal's own cubes, not on the counts that are kept here.
        if not self.pending and not self.num_lost:
            refuted = self._journal.cubes(is_refuted=True)
            self.closing_nodes = inner_nodes(cube.literals for cube in refuted)
        return None if self.closing_nodes is None else Attempt(Status.UNSAT, 0)

    def stop(self) -> None:
        self._is_stopped = True
        self._splitter.shutdown(wait=False, cancel_futures=True)

    def _take(self, future: Future[Attempt]) -> Attempt | None:
        cube = self._solving.pop(future)
        try:
            result = future.result()
        except Exception as error:
            self._lose(error)
            return None
        self._frontier.observe(cube, result.conflicts, result.status is not Status.UNKNOWN)
        if result.status is Status.UNSAT:
            self._journal.refute(cube, result.proof)
            self.num_refuted += 1
            self.share_refuted += cube.share
        return result

    def _lose(self, error: BaseException) -> None:
        """The cube stays open in the journal, so the other cubes can at most find a model."""
        if not self.num_lost:
            log.warning("A cube was lost (%s). The same command tries it again.", summary(error))
        self.num_lost += 1

    def _hand_out(self) -> None:
        frontier, workers = self._frontier, self._pool.count_workers()
        while len(self._solving) < self._settings.submitted_per_worker * workers:
            if not (cube := frontier.next_to_solve()):
                break
            task = (self._pool.key, cube.literals, cube.conflict_budget, self._journal.has_proofs)
            self._solving[self._pool.executor.submit(solve_cube, *task)] = cube
        is_short = frontier.num_ready < self._settings.ready_per_worker * workers
        if frontier.too_hard and is_short and not self._splitting:
            cube = frontier.too_hard.pop()
            share_left = max(1 - self.share_refuted, cube.share, 1e-9)
            own_workers = max(1, math.ceil(workers * cube.share / share_left))
            self._splitting[self._splitter.submit(self._split, cube, own_workers)] = cube

    def _split(self, cube: Cube, workers: int) -> list[Leaf]:
        split = partial(self._make_cuber().split, is_cancelled=lambda: self._is_stopped)
        if cube == ROOT:
            return split((), self._first_count, max(workers, self._settings.first_split_workers))
        leaves = split(cube.literals, None, workers)
        # A cube that the probe solves, and the solver did not, must still get smaller.
        return leaves if len(leaves) > 1 else split(cube.literals, 2, workers)


def summary(error: BaseException) -> str:
    return (
        "it killed several workers" if isinstance(error, BrokenExecutor) else type(error).__name__
    )
