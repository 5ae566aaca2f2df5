"""How much the solver takes on. The command reads these before it loads anything heavy."""

from typing import TYPE_CHECKING

from varselect.errors import InputError

if TYPE_CHECKING:
    from varselect.cnf.formula import Formula

DEFAULT_ITERATIONS = 256
# About 6 GB with the shipped network.
MAX_NODES = 2_000_000


def check_size(formula: "Formula") -> None:
    if (nodes := 2 * formula.num_variables + formula.num_clauses) > MAX_NODES:
        raise InputError(
            f"the formula has {nodes:,} literals and clauses, and NeuroSAT takes "
            f'{MAX_NODES:,}. Use "varselect solve".'
        )
