"""Solve formulas with a CDCL-trace model. Only what passes a check is an answer."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from varselect.cdcl_trace.environment import AutoregressiveCDCLEnvironment
from varselect.cdcl_trace.episode import Episode
from varselect.cdcl_trace.language import Token, check_size, to_literal, to_text
from varselect.cdcl_trace.scratchpad import CDCLScratchpad
from varselect.cnf.assignment import Falsified, checked_assignment
from varselect.cnf.dimacs import as_formulas
from varselect.cnf.formula import Formula
from varselect.cnf.propagation import simplify
from varselect.cnf.solver import Status
from varselect.runtime.catalogue import SHIPPED_TRACE
from varselect.runtime.files import PathLike

MAX_TOKENS = 2_000_000


class TraceAnswer(NamedTuple):
    status: Status
    assignment: list[int] | None = None
    reason: str | None = None  # Why the status is UNKNOWN.
    tokens: int = 0

    def __bool__(self) -> bool:
        return bool(self.status)


class TraceSolver:
    def __init__(self, model: PathLike | None = None) -> None:
        self._environment = AutoregressiveCDCLEnvironment(model or SHIPPED_TRACE)

    def solve(
        self, formulas: Sequence[Any], show: Callable[[str], object] | None = None
    ) -> list[TraceAnswer]:
        """`show` is given each step as it ends, and formulas then run one after the other."""
        for formula in (formulas := as_formulas(formulas)):
            check_size(formula)

        def watch(depth: int, tokens: Sequence[int]) -> None:
            assert show
            show("  " * depth + to_text(tokens))

        episodes = [start_episode(formula, watch if show else None) for formula in formulas]
        for batch in [[episode] for episode in episodes] if show else [episodes]:
            self._environment.run(batch)
        return [*map(checked_answer, formulas, episodes)]


def start_episode(
    formula: Formula, watcher: Callable[[int, Sequence[int]], object] | None = None
) -> Episode:
    """The model gets variables 1 to n, in clauses that name none of them twice."""
    clauses = [[*dict.fromkeys(clause)] for clause in formula.compact().each_clause()]
    pad = CDCLScratchpad(c for c in clauses if len({*map(abs, c)}) == len(c))
    return Episode(pad, max_tokens=MAX_TOKENS, watcher=watcher)


def checked_answer(formula: Formula, episode: Episode) -> TraceAnswer:
    claim, pad = episode.traces[0][-2], episode.pad
    unknown = TraceAnswer(Status.UNKNOWN, tokens=episode.num_tokens)
    if episode.failure or claim not in (Token.SAT, Token.UNSAT):
        return unknown._replace(reason=episode.failure or "the model returned with no verdict")
    if claim == Token.UNSAT:
        lemmas = [[*map(to_literal, clause)] for clause in pad.clauses[pad.num_given :]]
        if not is_refutation(formula.compact().clauses(), lemmas):
            return unknown._replace(reason="the learned clauses do not refute the formula")
        return unknown._replace(status=Status.UNSAT)
    is_true = np.isin(np.arange(formula.num_variables) + 1, [*map(to_literal, pad.assignments)])
    try:
        return unknown._replace(status=Status.SAT, assignment=checked_assignment(formula, is_true))
    except Falsified:
        return unknown._replace(reason="the assignment does not satisfy the formula")


def is_refutation(clauses: list[list[int]], lemmas: list[list[int]]) -> bool:
    """Whether unit propagation gives each lemma from those before it, and then the empty clause."""
    return all(
        simplify(Formula.from_clauses(clauses + lemmas[:at]), [-x for x in lemma]).has_empty_clause
        for at, lemma in enumerate([*lemmas, []])
    )
