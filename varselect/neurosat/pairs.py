"""SR(n) and SRC(n, u): pairs of formulas that differ in one literal, and only one satisfiable."""

from collections.abc import Iterator
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from varselect.cnf.formula import Formula
from varselect.cnf.solver import Solver, Status

Clauses = list[list[int]]
_DRAWN_AT_ONCE = 128
# The first seed of each generator, which keeps the three kinds of formula apart.
TRAINING, VALIDATION, TEST = range(3)


class FormulaPair(NamedTuple):
    satisfiable: Formula
    unsatisfiable: Formula
    solution: list[int]  # Of the satisfiable one. Literal i - 1 is that of variable i.
    core: list[int]  # The variables of the planted core, if there is one.


def sr(size: int, rng: np.random.Generator) -> FormulaPair:
    """Add random clauses until there is no solution. Its partner negates a literal of the last."""
    clauses, last, solution = _grow([], size, rng)
    return _pair(clauses, last, solution, [])


def src(size: int, core: Clauses, rng: np.random.Generator) -> FormulaPair:
    """SR's satisfiable formula, grown from `core` with one literal negated, and one with `core`."""
    images = (rng.permutation(size) + 1) * rng.choice([-1, 1], size)
    placed = [[int(images[abs(x) - 1]) * (1 if x > 0 else -1) for x in clause] for clause in core]
    last = rng.permutation(placed.pop(rng.integers(len(placed)))).tolist()
    clauses, final, solution = _grow([[-last[0], *last[1:]], *placed], size, rng)
    clauses.append([-final[0], *final[1:]])
    variables = sorted({abs(literal) for clause in placed for literal in clause})
    return _pair(clauses[1:], last, solution, variables)


def draw(problems: str, size: int, rng: np.random.Generator) -> FormulaPair:
    """A pair of "sr", or of "src" with any of the `CORES`."""
    if problems == "sr":
        return sr(size, rng)
    return src(size, [*CORES.values()][rng.integers(len(CORES))], rng)


def _pair(clauses: Clauses, last: list[int], solution: list[int], core: list[int]) -> FormulaPair:
    unsatisfiable = Formula.from_clauses([*clauses, last])
    literals = unsatisfiable.literals.copy()
    literals[-len(last)] *= -1
    return FormulaPair(Formula(literals, unsatisfiable.offsets), unsatisfiable, solution, core)


def _grow(
    clauses: Clauses, size: int, rng: np.random.Generator
) -> tuple[Clauses, list[int], list[int]]:
    """Return the clauses while satisfiable, the one that would end that, and their solution."""
    with Solver([[size, -size], *clauses]) as solver:
        solver.run()
        solution, draws = solver.model(), _random_clauses(size, rng)
        holds = set(solution)
        while True:
            solver.add(clause := next(draws))
            if holds.isdisjoint(clause):  # Most clauses leave the last solution standing.
                if solver.run().status is Status.UNSAT:
                    return clauses, clause, solution
                holds = set(solution := solver.model())
            clauses.append(clause)


def _random_clauses(size: int, rng: np.random.Generator) -> Iterator[list[int]]:
    while True:
        lengths = 1 + rng.binomial(1, 0.7, _DRAWN_AT_ONCE) + rng.geometric(0.4, _DRAWN_AT_ONCE)
        variables = rng.random((_DRAWN_AT_ONCE, size)).argsort()[:, : lengths.max()] + 1
        literals = variables * (2 * rng.integers(2, size=variables.shape) - 1)
        yield from (
            row[:length] for row, length in zip(literals.tolist(), lengths.tolist(), strict=True)
        )


def _pigeonhole(holes: int) -> Clauses:
    seats = np.arange(1, (holes + 1) * holes + 1).reshape(holes + 1, holes)
    return seats.tolist() + [
        [-a, -b] for hole in seats.T.tolist() for a, b in combinations(hole, 2)
    ]


def _odd_parity(nodes: int) -> Clauses:
    """Tseitin's formula on a complete graph in which one node has an odd charge."""
    edges = list(combinations(range(nodes), 2))
    return [
        [sign * edge for sign, edge in zip(signs, touching, strict=True)]
        for node in range(nodes)
        for touching in [[number for number, edge in enumerate(edges, 1) if node in edge]]
        for signs in product((1, -1), repeat=nodes - 1)
        if signs.count(-1) % 2 != (node == 0)
    ]


def _all_signs(variables: int) -> Clauses:
    return [list(clause) for clause in product(*((v, -v) for v in range(1, variables + 1)))]


# Each is minimally unsatisfiable, so negating any one literal makes it satisfiable.
CORES = {"pigeonhole": _pigeonhole(3), "parity": _odd_parity(4), "all_signs": _all_signs(3)}
LARGEST_CORE = max(Formula.from_clauses(core).num_variables for core in CORES.values())
