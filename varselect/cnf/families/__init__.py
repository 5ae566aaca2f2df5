"""Seeded formula families, each with one size knob.

They lean towards unsatisfiable formulas, on which the cost of a split is not a matter of luck.
"""

from collections.abc import Callable
from random import Random

from varselect.cnf.families import (
    allocation,
    arrangements,
    circuits,
    designs,
    graphs,
    puzzles,
    randomised,
)
from varselect.cnf.formula import Formula
from varselect.errors import InputError, unknown_name

MIN_SIZE = 4

FAMILIES: dict[str, Callable[[int, Random], list[list[int]]]] = {
    family.__name__: family
    for family in (
        randomised.random_ksat,
        randomised.power_law,
        randomised.random_csp,
        graphs.colouring,
        graphs.clique,
        graphs.dominating_set,
        graphs.parity,
        graphs.pigeonhole,
        graphs.ramsey,
        graphs.routing,
        puzzles.van_der_waerden,
        puzzles.cardinality,
        puzzles.tiling,
        circuits.miter,
        circuits.factoring,
        circuits.subset_sum,
        circuits.automaton,
        circuits.preimage,
        circuits.pipeline,
        circuits.commutativity,
        allocation.frequencies,
        allocation.job_shop,
        allocation.bin_packing,
        allocation.max_sat,
        allocation.independent_set,
        arrangements.exact_cover,
        arrangements.embedding,
        arrangements.token_swaps,
        arrangements.hypergraph_colouring,
        designs.golomb,
        designs.still_life,
    )
}


def generate(family: str, size: int, seed: int = 0) -> Formula:
    """Build one formula. Each family's docstring says what `size` counts."""
    if family not in FAMILIES:
        raise InputError(unknown_name("family", family, FAMILIES))
    if size < MIN_SIZE:
        raise InputError(f"size {size} is too small for {family}. Use {MIN_SIZE} or more.")
    return Formula.from_clauses(FAMILIES[family](size, Random(f"{family}/{size}/{seed}")))
