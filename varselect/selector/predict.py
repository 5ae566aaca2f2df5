"""Choose the variable to split a formula on."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from varselect.cnf.dimacs import FormulaLike, as_formula
from varselect.cnf.formula import checked_literals
from varselect.cnf.propagation import simplify
from varselect.cnf.solver import Status
from varselect.cnf.variable_set import Variables
from varselect.errors import check_at_least
from varselect.runtime.files import PathLike
from varselect.selector.loading import load_selector
from varselect.selector.protocol import Selector, top_k


class Prediction(NamedTuple):
    """Variables in the formula's own numbering, best first, with the selector's scores.

    `variable` is None if none may be picked, or if unit propagation gives the formula's `status`.
    """

    variable: int | None
    top: list[int]
    scores: list[float]
    status: Status


def predict(
    formula: FormulaLike,
    selector: Selector | PathLike,
    *,
    cube: Sequence[int] = (),
    top: int = 5,
    split_on: Variables | None = None,
) -> Prediction:
    """Rank the variables that are still free after `cube` and unit propagation."""
    check_at_least(1, top=top)
    formula, cube = as_formula(formula).splitting(split_on), checked_literals(cube)
    state = simplify(formula, cube)
    if not state.num_variables:
        return Prediction(None, [], [], Status.UNSAT if state.has_empty_clause else Status.SAT)
    shown = state if cube else dataclasses.replace(state, text=formula.text)
    [(variables, scores)] = top_k(load_selector(selector), [shown], top)
    return Prediction(variables[0] if variables else None, variables, scores, Status.UNKNOWN)
