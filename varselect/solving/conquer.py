"""The tasks that `solve` hands to its workers."""

import tempfile
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from varselect.cnf.formula import Formula
from varselect.cnf.solver import Solver, Status
from varselect.runtime.pool import shared_value
from varselect.solving.proof import lift


class Attempt(NamedTuple):
    status: Status
    conflicts: int
    model: NDArray[np.int32] | None = None  # Literal i - 1 is that of variable i.
    proof: bytes | None = None


NO_ANSWER = Attempt(Status.UNKNOWN, 0)


def attempt(
    formula: Formula,
    cube: tuple[int, ...] = (),
    conflict_budget: int | None = None,
    proof: BinaryIO | None = None,
) -> Attempt:
    """Solve with a fresh solver. As units, the cube simplifies more than assumptions would."""
    with Solver(formula.each_clause(), cube, proof) as solver:
        work = solver.run(conflict_budget)
        model = np.array(solver.model(), dtype=np.int32) if work.status is Status.SAT else None
    return Attempt(work.status, work.conflicts, model)


def attempt_whole(formula: Formula, conflict_budget: int | None, proof: Path | None) -> Attempt:
    with proof.open("w+b") if proof else nullcontext() as file:
        return attempt(formula, (), conflict_budget, file)


def solve_whole(key: str, proof: Path | None) -> Attempt:
    """One unbroken run, which takes the very path that CaDiCaL would take by itself."""
    return attempt_whole(shared_value(key), None, proof)


def solve_cube(key: str, cube: tuple[int, ...], conflict_budget: int, proves: bool) -> Attempt:
    if not proves:
        return attempt(shared_value(key), cube, conflict_budget)
    with tempfile.TemporaryFile() as file:
        result = attempt(shared_value(key), cube, conflict_budget, file)
        if result.status is not Status.UNSAT:
            return result
        file.seek(0)
        return result._replace(proof=lift(file.read(), cube))
