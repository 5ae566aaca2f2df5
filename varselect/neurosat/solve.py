"""Solve formulas with NeuroSAT. What is not checked is called a guess."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from varselect.cnf.assignment import checked_assignment
from varselect.cnf.dimacs import as_formulas
from varselect.cnf.formula import Formula
from varselect.cnf.solver import Status
from varselect.errors import check_at_least
from varselect.neurosat.checkpoint import load_on_best_device
from varselect.neurosat.decoding import confirmed_core, core_candidates
from varselect.neurosat.inference import Run, run_network
from varselect.neurosat.limits import DEFAULT_ITERATIONS, check_size
from varselect.neurosat.network import PAPER_ITERATIONS, Network
from varselect.runtime.catalogue import SHIPPED_NEUROSAT, SHIPPED_NEUROUNSAT
from varselect.runtime.files import PathLike


class Verdict(NamedTuple):
    """`status` is proved, by `assignment` or by `core`, the indices of some clauses.

    While it is UNKNOWN, `guess` is the mean vote's, and `confidence` the chance that it gives that.
    """

    status: Status
    guess: Status
    confidence: float
    assignment: list[int] | None
    core: list[int] | None
    iterations: int

    def __bool__(self) -> bool:
        return bool(self.status)


class NeuroSatSolver:
    """By default the shipped NeuroSAT looks for assignments, and the shipped NeuroUNSAT for cores.

    A `model` of your own does both.
    """

    def __init__(self, model: PathLike | None = None) -> None:
        self._model, self._network = model, load_on_best_device(model or SHIPPED_NEUROSAT)

    def solve(self, formulas: Sequence[Any], iterations: int = DEFAULT_ITERATIONS) -> list[Verdict]:
        check_at_least(1, iterations=iterations)
        for formula in (formulas := as_formulas(formulas)):
            check_size(formula)
        runs = run_network(self._network, formulas, iterations)
        unsolved = [f for f, run in zip(formulas, runs, strict=True) if run.is_true is None]
        cores = iter(self._find_cores(unsolved, min(iterations, PAPER_ITERATIONS)))
        return [
            _unsolved(run, next(cores)) if run.is_true is None else _solved(formula, run)
            for formula, run in zip(formulas, runs, strict=True)
        ]

    def _find_cores(self, formulas: Sequence[Formula], iterations: int) -> list[list[int] | None]:
        if not formulas:
            return []
        runs = run_network(self._core_network, formulas, iterations, clusters=False, queries=False)
        return [
            confirmed_core(formula, core_candidates(run.votes))
            for formula, run in zip(formulas, runs, strict=True)
        ]

    @cached_property
    def _core_network(self) -> Network:
        return self._network if self._model else load_on_best_device(SHIPPED_NEUROUNSAT)


def _solved(formula: Formula, run: Run) -> Verdict:
    assert run.is_true is not None
    assignment = checked_assignment(formula, run.is_true)
    return Verdict(Status.SAT, Status.SAT, 1.0, assignment, None, run.iterations)


def _unsolved(run: Run, core: list[int] | None) -> Verdict:
    if core is not None:
        return Verdict(Status.UNSAT, Status.UNSAT, 1.0, None, core, run.iterations)
    logit = float(run.votes.mean())
    guess, confidence = Status.SAT if logit > 0 else Status.UNSAT, 1 / (1 + np.exp(-abs(logit)))
    return Verdict(Status.UNKNOWN, guess, float(confidence), None, None, run.iterations)
