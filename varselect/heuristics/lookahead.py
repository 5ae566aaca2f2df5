"""Lookahead: assume a literal, propagate, measure what changed, and take it back."""

from typing import NamedTuple

import numpy as np

from varselect.cnf.propagation import (
    EMPTY,
    NO_CLAUSE,
    ClauseIndex,
    Flags,
    Int32s,
    Int64s,
    Trail,
    assume,
    undo,
)
from varselect.heuristics.weights import LENGTH_DECAY, Floats
from varselect.runtime.native import kernel


class Lookahead(NamedTuple):
    """One row per probed literal, and one column per kind of literal weight."""

    has_failed: Flags
    assigned: Floats  # Total weight of the literals made true.
    shrunk: Floats  # Open clauses that lost a literal; short ones of heavy literals count most.


def probe_codes(positions: Int64s) -> Int64s:
    """The codes of both literals of each variable, side by side."""
    return np.stack([2 * positions, 2 * positions + 1], axis=1).ravel()


def look_ahead(index: ClauseIndex, trail: Trail, probes: Int64s, weights: Floats) -> Lookahead:
    """Probe each code in `probes`. `weights` is [literal code, kind]."""
    kinds = weights.shape[1]
    seen = Lookahead(np.zeros(len(probes), dtype=np.bool_), *np.zeros((2, len(probes), kinds)))
    last_probe = np.full(len(index.offsets) - 1, -1, dtype=np.int32)
    _probe_each(index, trail, probes, weights, seen, last_probe, np.zeros(kinds))
    return seen


@kernel
def _probe_each(
    index: ClauseIndex,
    trail: Trail,
    probes: Int64s,
    weights: Floats,
    seen: Lookahead,
    last_probe: Int32s,
    product: Floats,
) -> None:
    codes, offsets, starts, occurrences = index
    order, is_true = trail.codes, trail.is_true
    kinds = weights.shape[1]
    has_failed, assigned, shrunk = seen
    for probe in range(len(probes)):
        size, conflict = assume(index, trail, EMPTY, probes[probe])
        has_failed[probe] = conflict != NO_CLAUSE
        for step in range(0 if has_failed[probe] else size):
            code = order[step]
            for kind in range(kinds):
                assigned[probe, kind] += weights[code, kind]
            for slot in range(starts[code ^ 1], starts[(code ^ 1) + 1]):
                clause = occurrences[slot]
                if last_probe[clause] == probe:
                    continue
                last_probe[clause] = probe
                product[:] = 1 / LENGTH_DECAY**2
                for position in range(offsets[clause], offsets[clause + 1]):
                    other = codes[position]
                    if is_true[other]:
                        product[:] = 0
                        break
                    if not is_true[other ^ 1]:
                        for kind in range(kinds):
                            factor = LENGTH_DECAY * weights[other ^ 1, kind]
                            product[kind] = min(1e12, product[kind] * factor)
                for kind in range(kinds):
                    shrunk[probe, kind] += product[kind]
        undo(index, trail, size, EMPTY)
