"""Check an assignment against a formula, and give it in the formula's own numbering."""

import numpy as np
from numpy.typing import NDArray

from varselect.cnf.formula import Formula

# Gaps in the numbering are filled in up to this many variables for each literal, and in all.
LISTED_PER_LITERAL, MAX_LISTED = 1000, 1_000_000


class Falsified(RuntimeError):
    pass


def checked_assignment(formula: Formula, is_true: NDArray[np.bool_]) -> list[int]:
    """`is_true` is for each of `formula.variables`. Unused ones are added, as false."""
    is_satisfied = np.zeros(formula.num_clauses, dtype=bool)
    holds = is_true[formula.positions] == (formula.literals > 0)
    is_satisfied[formula.clause_of_literal[holds]] = True
    if not is_satisfied.all():
        raise Falsified(f"a model falsifies clause {is_satisfied.argmin() + 1}")
    literals = np.where(is_true, formula.variables, -formula.variables)
    size = len(formula.literals) + 1
    most = max(2 * size, min(LISTED_PER_LITERAL * size, MAX_LISTED))
    if (largest := int(formula.variables.max(initial=0))) > most:
        return literals.tolist()
    count = formula.max_variable if formula.max_variable <= most else largest
    complete = -np.arange(1, count + 1)
    complete[formula.variables - 1] = literals
    return complete.tolist()
