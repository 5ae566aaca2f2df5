"""What `varselect info` says of a formula."""

from varselect.cnf.dimacs import FormulaLike, as_formula


def info(formula: FormulaLike) -> dict[str, int]:
    """Count the variables that occur, and the clauses and literals as written."""
    formula = as_formula(formula)
    lengths = formula.lengths
    return {
        "variables": formula.num_variables,
        "clauses": formula.num_clauses,
        "literals": len(formula.literals),
        "max_variable": int(formula.variables.max(initial=0)),
        "longest_clause": int(lengths.max(initial=0)),
        "unit_clauses": int((lengths == 1).sum()),
        "empty_clauses": int((lengths == 0).sum()),
    }
