"""One worker takes the formula whole, the others take its cubes, and the first answer wins."""

import logging
import math
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from pathlib import Path

from varselect.cnf.formula import Formula
from varselect.cnf.solver import Status
from varselect.errors import full_disk
from varselect.runtime.workers import open_pool
from varselect.solving.conquer import NO_ANSWER, Attempt, solve_whole
from varselect.solving.journal import COMMIT_EVERY_S, Journal
from varselect.solving.proof import joined
from varselect.solving.scheduler import Cubing, Scheduler, summary

log = logging.getLogger(__name__)

PROGRESS_EVERY_S = 5.0


class Race:
    """Leaves the proof of an UNSAT answer in `proof`."""

    def __init__(
        self, formula: Formula, proof: Path | None, started: float, timeout_s: float | None
    ) -> None:
        self._formula, self._proof, self._started = formula, proof, started
        self._deadline = started + (timeout_s or math.inf)
        self._whole: Future[Attempt] | None = None
        self._next_report = started + PROGRESS_EVERY_S

    def run_whole_alone(self) -> Attempt:
        with ExitStack() as pools:
            self._start_whole(pools)
            return self._wait(None)

    def run(
        self, journal: Journal, cubing: Cubing, workers: int, address: str | None, whole: bool
    ) -> Attempt:
        with ExitStack() as pools:
            if whole:
                self._start_whole(pools)
            pool = pools.enter_context(open_pool(workers - whole, address, self._formula))
            scheduler = Scheduler(pool, journal, cubing)
            pools.callback(scheduler.stop)
            result = self._wait(scheduler)
            journal.commit(at_once=True)
        # Only now has the whole formula's worker stopped writing its own proof there.
        if self._proof and (nodes := scheduler.closing_nodes) is not None:
            with self._proof.open("wb") as file:
                file.writelines(joined(journal.proofs(), nodes))
        journal.is_answered = result.status is not Status.UNKNOWN
        return result

    def _start_whole(self, pools: ExitStack) -> None:
        """It is always a local process: a run without a budget can only be ended by a kill."""
        pool = pools.enter_context(open_pool(1, shared=self._formula))
        self._whole = pool.executor.submit(solve_whole, pool.key, self._proof)

    def _wait(self, scheduler: Scheduler | None) -> Attempt:
        while True:
            if result := self._whole_answer() or (scheduler and scheduler.advance()):
                return result
            pending = [*filter(None, [self._whole]), *(scheduler.pending if scheduler else ())]
            now = time.monotonic()
            if not pending or now >= self._deadline:
                return NO_ANSWER
            if now >= self._next_report:
                self._next_report = now + PROGRESS_EVERY_S
                progress = scheduler.progress if scheduler else "solving the whole formula"
                log.info("%.0f s: %s", now - self._started, progress)
            wait(pending, min(self._deadline - now, COMMIT_EVERY_S), FIRST_COMPLETED)

    def _whole_answer(self) -> Attempt | None:
        if not self._whole or not self._whole.done():
            return None
        done, self._whole = self._whole, None
        if error := done.exception():
            if full_disk(error):
                raise error
            log.warning("The run on the whole formula was lost (%s).", summary(error))
            return None
        return done.result()
