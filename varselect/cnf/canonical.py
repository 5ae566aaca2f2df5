"""A hash that a formula shares with its renamed copies.

Literals are coloured by the colours of their clauses, round after round. Where that leaves ties,
one of the tied literals is marked and the rounds go on. In a symmetric formula it is all the same
which. In one that only looks symmetric, such as a parity formula on a regular graph, it is not, and
a copy may go unrecognised.
"""

import hashlib

import numpy as np
from numpy.typing import NDArray

from varselect.cnf.formula import Formula, scramble, segment_sums

# The rounds visit about this many literals in all, within these bounds on their number.
LITERAL_VISITS, MIN_ROUNDS, MAX_ROUNDS = 20_000_000, 8, 1000


def canonical_id(formula: Formula) -> str:
    """It ignores the names and signs of variables, and the order of clauses and literals."""
    clauses, codes = formula.edges().T
    by_code = np.argsort(codes, kind="stable")
    clause_ends = np.searchsorted(clauses, np.arange(formula.num_clauses + 1))
    code_ends = np.searchsorted(codes[by_code], np.arange(2 * formula.num_variables + 1))
    occurrences, negations = clauses[by_code], np.arange(2 * formula.num_variables) ^ 1

    def clause_colours() -> NDArray[np.uint64]:
        return scramble(segment_sums(colours[codes], clause_ends) + np.uint64(1))

    colours, kinds = np.ones(len(negations), dtype=np.uint64), 1
    for _ in range(min(max(LITERAL_VISITS // (1 + len(codes)), MIN_ROUNDS), MAX_ROUNDS)):
        received = segment_sums(clause_colours()[occurrences], code_ends)
        colours = scramble(colours + scramble(received + scramble(colours[negations])))
        _, firsts, sizes = np.unique(colours, return_index=True, return_counts=True)
        if len(sizes) == len(colours):
            break
        if len(sizes) == kinds:
            colours[firsts[sizes.argmax()]] ^= np.uint64(1)
        kinds = len(sizes)
    return hashlib.sha256(np.sort(clause_colours()).astype("<u8").tobytes()).hexdigest()[:16]
