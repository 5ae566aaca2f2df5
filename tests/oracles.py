"""Slow, plain answers to check the real code against, and strategies for small formulas."""

from functools import reduce
from itertools import product
from operator import or_

import dratify
from hypothesis import strategies as st

literals = st.integers(1, 6).flatmap(lambda v: st.sampled_from([v, -v]))
clause_lists = st.lists(st.lists(literals, min_size=1, max_size=4), max_size=14)


def models(clauses, variables):
    """Every assignment to `variables` that satisfies `clauses`, as a set of true literals."""
    assignments = (frozenset(signs) for signs in product(*([v, -v] for v in variables)))
    return {true for true in assignments if all(true.intersection(clause) for clause in clauses)}


def propagate(clauses):
    """The clauses left by unit propagation, or None after a conflict."""
    clauses = [list(dict.fromkeys(c)) for c in clauses if not any(-x in c for x in c)]
    while unit := next((c[0] for c in clauses if len(c) == 1), None):
        clauses = [[x for x in c if x != -unit] for c in clauses if unit not in c]
    return None if [] in clauses else clauses


def is_satisfiable(clauses):
    """By trying every assignment, all at once: bit i of a column is the i-th assignment's value."""
    variables = sorted({abs(literal) for clause in clauses for literal in clause})
    everything, columns = (1 << (1 << len(variables))) - 1, {}
    for place, variable in enumerate(variables):
        columns[variable] = everything // ((1 << (1 << place)) + 1)
        columns[-variable] = everything ^ columns[variable]
    for clause in clauses:
        everything &= reduce(or_, (columns[literal] for literal in clause), 0)
    return everything != 0


def is_refutation(proof, clauses):
    """The verdict of a DRAT checker that shares no code with us or with CaDiCaL."""
    top = max((abs(literal) for clause in clauses for literal in clause), default=0)
    lines = [f"p cnf {top} {len(clauses)}", *(" ".join(map(str, [*c, 0])) for c in clauses)]
    return dratify.check_proof(dratify.parse_dimacs("\n".join(lines)), proof).ok


def is_partition(cubes):
    """Each two cubes clash, and their sizes add up to the whole space."""
    clash = all(a == b or any(-x in b for x in a) for a, b in product(cubes, repeat=2))
    return clash and len(set(cubes)) == len(cubes) and sum(0.5 ** len(c) for c in cubes) == 1
