"""Solve a formula, and check the answer."""

import logging
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from varselect.cnf.assignment import checked_assignment
from varselect.cnf.dimacs import FormulaLike, as_formula
from varselect.cnf.formula import Formula
from varselect.cnf.outputs import claim_output
from varselect.cnf.solver import Status
from varselect.cnf.variable_set import Variables
from varselect.cubing.cuber import check_count
from varselect.cubing.settings import DEFAULT_SETTINGS, CuberSettings
from varselect.errors import InputError, check_seconds
from varselect.runtime.files import PathLike
from varselect.runtime.workers import count_workers
from varselect.selector.loading import load_selector
from varselect.selector.protocol import Selector
from varselect.solving import proof as drat
from varselect.solving.conquer import NO_ANSWER, attempt_whole
from varselect.solving.journal import Journal, UnfitJournal, default_path, open_journal
from varselect.solving.race import Race
from varselect.solving.scheduler import Cubing

log = logging.getLogger(__name__)

# A small formula is first tried here, for about a third of the time that a worker takes to start.
QUICK_LITERALS, QUICK_CONFLICTS = 100_000, 2000
# A run that stops sooner than this leaves no journal behind, unless it was asked for one.
WORTH_RESUMING_S = 10.0


class Answer(NamedTuple):
    """For SAT, `assignment` has a literal for each variable, checked against the clauses."""

    status: Status
    assignment: list[int] | None = None

    def __bool__(self) -> bool:
        return bool(self.status)


def solve(
    formula: FormulaLike,
    model: Selector | PathLike | None = None,
    *,
    workers: int | None = None,
    timeout_s: float | None = None,
    proof: PathLike | None = None,
    journal: PathLike | None = None,
    scheduler: str | None = None,
    cubes: int | None = None,
    whole: bool = True,
    split_on: Variables | None = None,
    settings: CuberSettings = DEFAULT_SETTINGS,
) -> Answer:
    """Cube and conquer. The status is UNKNOWN after `timeout_s`, or if a cube was lost.

    An UNSAT answer replaces the file `proof` with a DRAT proof. `cubes` is how many to start
    with. Without `whole`, no worker is kept on the whole formula.
    """
    started = time.monotonic()
    check_seconds(timeout=timeout_s)
    check_count(cubes)
    if journal and proof and Path(journal).resolve() == Path(proof).resolve():
        raise InputError(f"{proof}: is the journal too. Give the proof another file.")
    workers, formula = count_workers(workers), as_formula(formula).splitting(split_on)
    # The user's choice is loaded at once, so that a wrong one is refused on easy formulas too.
    selector = None if model is None else load_selector(model)
    # CaDiCaL's memory follows the largest variable.
    given = formula if formula.is_dense else formula.compact()
    # The journal outlasts the proof's file, so that it is not deleted before the proof is whole.
    with (
        ExitStack() as journals,
        nullcontext() if proof is None else claim_output(proof) as scratch,
    ):
        result = NO_ANSWER
        if whole and len(given.literals) <= QUICK_LITERALS:
            result = attempt_whole(given, QUICK_CONFLICTS, scratch)
        if result.status is Status.UNKNOWN:
            race = Race(given, scratch, started, timeout_s)
            if whole and workers == 1 and scheduler is None:
                result = race.run_whole_alone()
            else:
                opened = journals.enter_context(_journal(given, journal, proof))
                cubing = Cubing(given, selector, cubes, settings)
                result = race.run(opened, cubing, workers, scheduler, whole)
        if scratch and result.status is not Status.UNSAT:
            scratch.unlink(missing_ok=True)
        elif scratch and given is not formula:
            drat.renumber(scratch, formula.variables)
        if result.model is None:
            return Answer(result.status)
        is_true = np.isin(given.variables, result.model)
        return Answer(result.status, checked_assignment(formula, is_true))


@contextmanager
def _journal(formula: Formula, path: PathLike | None, proof: PathLike | None) -> Iterator[Journal]:
    """The user's journal, or one of our own, which is kept only while it is of use."""
    has_proofs = proof is not None
    if path is not None:
        with open_journal(Path(path), formula, has_proofs) as journal:
            yield journal
        return
    own, started = default_path(formula, proof), time.monotonic()
    is_resumed = own.exists()
    with ExitStack() as stack:
        stack.callback(_remove_orphan, own)
        try:
            own.parent.mkdir(parents=True, exist_ok=True)
            try:
                journal = stack.enter_context(open_journal(own, formula, has_proofs))
            except UnfitJournal:
                aside, is_resumed = own.replace(f"{own}.damaged"), False
                log.warning("The journal is damaged, so it is set aside as %s.", aside)
                _remove_orphan(own)
                journal = stack.enter_context(open_journal(own, formula, has_proofs))
        except (OSError, InputError) as error:
            log.warning("This run cannot be resumed: %s", error)
            yield stack.enter_context(open_journal(None, formula, has_proofs))
            return
        try:
            yield journal
        finally:
            is_long = is_resumed or time.monotonic() - started >= WORTH_RESUMING_S
            if is_long and not journal.is_answered:
                log.info("The same command resumes this run, from %s.", own)
            else:
                own.unlink(missing_ok=True)


def _remove_orphan(journal: Path) -> None:
    """SQLite removes a killed run's rollback file only if the next run writes."""
    if not journal.exists():
        with suppress(OSError):
            Path(f"{journal}-journal").unlink()
