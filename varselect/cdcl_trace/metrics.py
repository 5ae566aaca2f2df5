"""The paper's figures, from free-running generations, and the share of formulas solved."""

from collections import Counter
from collections.abc import Sequence
from copy import deepcopy
from itertools import count
from operator import eq
from typing import Any

from varselect.cdcl_trace.environment import AutoregressiveCDCLEnvironment
from varselect.cdcl_trace.episode import Episode
from varselect.cdcl_trace.formulas import random_3sat, seeded
from varselect.cdcl_trace.language import Token, segments
from varselect.cdcl_trace.scratchpad import CDCLScratchpad
from varselect.cdcl_trace.solve import checked_answer, start_episode
from varselect.cdcl_trace.solver import TracedSolver
from varselect.cnf.formula import Formula
from varselect.cnf.solver import Status, solve

Call = tuple[CDCLScratchpad, list[int]]  # The memory before it, and its trace.


def token_accuracy(generated: Sequence[int], reference: Sequence[int]) -> float:
    return sum(map(eq, generated, reference)) / max(len(generated), len(reference))


def reference_calls(procedure: int, sizes: Sequence[int], number: int, seed: int) -> list[Call]:
    """One call from each of `number` fresh formulas."""
    found: list[Call] = []
    for index in count():
        rng = seeded("test", seed, procedure, sizes[0], index)
        clauses = random_3sat(rng.choice(sizes), rng)
        solver = TracedSolver(CDCLScratchpad(clauses))
        solver.call(Token.SOLVE_BEGIN)
        if calls := [at for at, trace in enumerate(solver.traces) if trace[1] == procedure]:
            chosen = rng.choice(calls)
            found.append((_memory_before(clauses, chosen), solver.traces[chosen]))
        if len(found) == number:
            break
    return found


def _memory_before(clauses: list[list[int]], call: int) -> CDCLScratchpad:
    copies = []
    solver: TracedSolver = TracedSolver(
        CDCLScratchpad(clauses),
        lambda: len(solver.traces) == call and copies.append(deepcopy(solver.pad)),  # type: ignore[func-returns-value]
    )
    solver.call(Token.SOLVE_BEGIN)
    return copies[0]


def imitation(environment: AutoregressiveCDCLEnvironment, calls: Sequence[Call]) -> dict[str, Any]:
    """A trace that exceeds the context stays in, and counts as the failure that it is."""
    episodes = [
        Episode(deepcopy(pad), trace[1], max_tokens=2 * len(trace), delegates=True)
        for pad, trace in calls
    ]
    environment.run(episodes)
    pairs = [(e.traces[0], trace) for e, (_, trace) in zip(episodes, calls, strict=True)]
    longest = [max(len(p.tokens) for p in segments(t, environment.by_step)) for _, t in calls]
    return {
        "token_accuracy": sum(token_accuracy(*pair) for pair in pairs) / len(pairs),
        "exact_match": sum(eq(*pair) for pair in pairs) / len(pairs),
        "mean_tokens": sum(len(trace) for _, trace in calls) / len(calls),
        "over_context": sum(length > environment.context for length in longest),
    }


def end_to_end(
    environment: AutoregressiveCDCLEnvironment, sizes: Sequence[int], number: int, seed: int
) -> dict[str, Any]:
    """By size: CaDiCaL's verdicts on `number` formulas, and how many of them the model matched."""
    drawn = [
        (size, Formula.from_clauses(random_3sat(size, seeded("end to end", seed, size, index))))
        for size in sorted(sizes, reverse=True)  # The long runs first, to keep the batch full.
        for index in range(number)
    ]
    episodes = [start_episode(formula) for _, formula in drawn]
    environment.run(episodes)
    keys = ("SAT", "UNSAT", "solved_SAT", "solved_UNSAT", "wrong", "tokens")
    rows, reasons = {str(size): dict.fromkeys(keys, 0) for size in sizes}, Counter[str]()
    for (size, formula), episode in zip(drawn, episodes, strict=True):
        truth = solve(formula.each_clause()).status
        answer, row = checked_answer(formula, episode), rows[str(size)]
        row[truth] += 1
        row[f"solved_{truth}"] += answer.status is truth
        row["wrong"] += answer.status not in (truth, Status.UNKNOWN)
        row["tokens"] += answer.tokens
        reasons.update([answer.reason.split(":")[0]] if answer.reason else [])
    return {"by_size": rows, "unknown": dict(reasons)}
