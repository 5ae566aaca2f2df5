"""Check an assignment against a formula, and give it in the formula's own numbering."""

import numpy as np
from numpy.typing import NDArray

from varselect.cnf.formula import Formula


class Falsified(RuntimeError):
    pass


def checked_assignment(formula: Formula, is_true: NDArray[np.bool_]) -> list[int]:
    """`is_true` is for each of `formula.variables`. Unused ones are added, if they are few."""
    is_satisfied = np.zeros(formula.num_clauses, dtype=bool)
    holds = is_true[formula.positions] == (formula.literals > 0)
    is_satisfied[formula.clause_of_literal[holds]] = True
    if not is_satisfied.all():
        raise Falsified(f"a model falsifies clause {is_satisfied.argmin() + 1}")
    literals = np.where(is_true, formula.variables, -formula.variables)
    if not formula.is_dense:
        return literals.tolist()
    complete = -np.arange(1, formula.variables.max(initial=0) + 1)
    complete[formula.variables - 1] = literals
    return complete.tolist()
