"""Unit propagation, and the state that a cube leaves behind.

Kernels work on literal codes: 2i for the i-th variable and 2i + 1 for its negation, so that
`code ^ 1` negates. Each clause counts its false literals. Watched literals would visit fewer
clauses, but lookahead needs to see every clause that shrinks. Arrays of indices are unsigned,
which spares numba its test for a negative index.
"""

from collections.abc import Callable, Sequence
from copy import copy
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from varselect.cnf.dimacs import FormulaLike, as_formula
from varselect.cnf.formula import Formula, checked_literals
from varselect.runtime.native import kernel

type Indices = NDArray[np.uint32]
type Flags = NDArray[np.bool_]
type Int32s = NDArray[np.int32]
type Int64s = NDArray[np.int64]

NO_CLAUSE = -1
REFUTED = -1
# numba makes a float of a sum of signed and unsigned integers, and its `int` keeps them unsigned.
signed = cast(Callable[[Any], int], np.int64)
# The size of an empty trail. Given a plain 0, numba would compile each callee again for it.
EMPTY = signed(0)


class ClauseIndex(NamedTuple):
    """Clauses as codes. The clauses with code l are `occurrences[starts[l]:starts[l + 1]]`."""

    codes: Indices
    offsets: Indices
    starts: Indices
    occurrences: Indices


class Trail(NamedTuple):
    """A partial assignment: the true codes in order, and what follows from them."""

    codes: Indices
    is_true: Flags
    false_count: Int32s
    reason: Int32s


def index_clauses(formula: Formula, with_occurrences: bool = True) -> ClauseIndex:
    """On a large formula the occurrences take most of the time, and only propagation needs them."""
    codes = np.empty(len(formula.literals), dtype=np.uint32)
    occurrences = np.empty(len(codes) * with_occurrences, dtype=np.uint32)
    starts = np.zeros(2 * formula.num_variables + 1, dtype=np.uint32)
    index = ClauseIndex(codes, formula.offsets.astype(np.uint32), starts, occurrences)
    _fill_index(np.ascontiguousarray(formula.literals), formula.positions, index)
    return index


def empty_trail(formula: Formula) -> Trail:
    count = formula.num_variables
    return Trail(
        np.zeros(count, dtype=np.uint32),
        np.zeros(2 * count, dtype=np.bool_),
        np.zeros(formula.num_clauses, dtype=np.int32),
        np.zeros(count, dtype=np.int32),
    )


def simplify(formula: FormulaLike, cube: Sequence[int] = ()) -> Formula:
    """Return the state: `formula` after `cube` and unit propagation, in its own numbering.

    A state has no unit clause, repeated literal or tautology. A refuted state is one empty
    clause, and a satisfied one has no clause.
    """
    return Propagator(as_formula(formula)).state(checked_literals(cube))


class Propagator:
    """Gives the states of many cubes of one formula, to any number of threads."""

    def __init__(self, formula: Formula) -> None:
        index, self._split_on, self._seed = index_clauses(formula), formula.split_on, formula.seed
        keep_clause = np.ones(formula.num_clauses, dtype=np.bool_)
        keep_literal = np.ones(len(formula.literals), dtype=np.bool_)
        last_clause = np.full(2 * formula.num_variables, NO_CLAUSE)
        if _mark_redundant(index, keep_clause, keep_literal, last_clause):
            formula = formula.select(keep_clause, keep_literal)
            index = index_clauses(formula)
        self._formula, self._index, self._trail = formula, index, empty_trail(formula)
        units = index.codes[index.offsets[:-1][formula.lengths == 1]]
        self._size = (
            REFUTED if formula.has_empty_clause else _assume_all(index, self._trail, 0, units)
        )

    def state(self, cube: Sequence[int] = ()) -> Formula:
        formula, trail = self._formula, self._propagate(cube)
        if trail is None:
            return Formula.from_clauses([[]])
        rest = _Rest(
            np.empty(len(formula.literals), dtype=np.int32),
            np.empty(len(formula.literals), dtype=np.int32),
            np.zeros(formula.num_clauses + 1, dtype=np.int64),
            np.zeros(formula.num_variables, dtype=np.int32),
        )
        count = _copy_open_clauses(self._index, trail.is_true, formula.variables, rest)
        end = rest.offsets[count]
        literals, offsets = rest.literals[:end].copy(), rest.offsets[: count + 1].copy()
        state = Formula(literals, offsets, split_on=self._split_on, seed=self._seed)
        return state.knowing(formula.variables[rest.places > 0], rest.positions[:end].copy())

    def free_after(self, cube: Sequence[int], among: Sequence[int]) -> tuple[int, list[int]] | None:
        """How many variables the cube assigns, and which of `among` stay free. None if refuted.

        On a large formula this takes a small part of the time of `state`.
        """
        if (trail := self._propagate(cube)) is None:
            return None
        codes = self._codes(among)
        is_free = ~(trail.is_true[codes] | trail.is_true[codes ^ 1])
        free = self._formula.variables[codes[is_free] >> 1]
        return int(np.count_nonzero(trail.is_true)), free.tolist()

    def _propagate(self, cube: Sequence[int]) -> Trail | None:
        if self._size == REFUTED or not set(cube).isdisjoint(-literal for literal in cube):
            return None
        trail = Trail._make(map(copy, self._trail))
        size = _assume_all(self._index, trail, self._size, self._codes(cube))
        return None if size == REFUTED else trail

    def _codes(self, cube: Sequence[int]) -> Indices:
        """The codes of the cube's literals, leaving out those whose variable does not occur."""
        variables, literals = self._formula.variables, np.array(cube, dtype=np.int32)
        first, last = (variables.searchsorted(abs(literals), side) for side in ("left", "right"))
        return (2 * first + (literals < 0))[first < last].astype(np.uint32)


class _Rest(NamedTuple):
    literals: Int32s
    positions: Int32s
    offsets: Int64s
    places: Int32s  # For each old variable, its new position + 1, or 0 if it is gone.


@kernel
def assume(index: ClauseIndex, trail: Trail, size: int, code: int) -> tuple[int, int]:
    """Make the free literal `code` true and propagate. Return the size and the failed clause."""
    codes, offsets, starts, occurrences = index
    order, is_true, false_count, reason = trail
    head, conflict = size, NO_CLAUSE
    order[size], is_true[code], reason[code >> 1] = code, True, NO_CLAUSE
    size += 1
    while head < size:
        falsified = order[head] ^ 1
        head += 1
        for slot in range(starts[falsified], starts[falsified + 1]):
            clause = signed(occurrences[slot])
            # Counting goes on after a conflict, so that `undo` can treat all literals alike.
            false_count[clause] += 1
            start, end = signed(offsets[clause]), signed(offsets[clause + 1])
            if false_count[clause] < end - start - 1 or conflict != NO_CLAUSE:
                continue
            while start < end and is_true[codes[start] ^ 1]:
                start += 1
            if start == end:
                conflict = signed(clause)
            elif not is_true[codes[start]]:
                unit = codes[start]
                order[size], is_true[unit], reason[unit >> 1] = unit, True, clause
                size += 1
    return size, conflict


@kernel
def undo(index: ClauseIndex, trail: Trail, size: int, new_size: int) -> None:
    """Take back the trail's literals from `new_size` on."""
    starts, occurrences, false_count = index.starts, index.occurrences, trail.false_count
    for position in range(new_size, size):
        code = trail.codes[position]
        trail.is_true[code] = False
        for slot in range(starts[code ^ 1], starts[(code ^ 1) + 1]):
            false_count[occurrences[slot]] -= 1


@kernel
def _assume_all(index: ClauseIndex, trail: Trail, size: int, units: Indices) -> int:
    for code in units:
        if trail.is_true[code ^ 1]:
            return REFUTED
        if not trail.is_true[code]:
            size, conflict = assume(index, trail, size, signed(code))
            if conflict != NO_CLAUSE:
                return REFUTED
    return size


@kernel
def _fill_index(literals: Int32s, positions: Int32s, index: ClauseIndex) -> None:
    codes, offsets, starts, occurrences = index
    for at in range(len(codes)):
        codes[at] = 2 * positions[at] + (literals[at] < 0)
    if not len(occurrences):
        return
    for code in codes:
        starts[code] += 1
    for code in range(1, len(starts)):
        starts[code] += starts[code - 1]
    for clause in range(len(offsets) - 2, -1, -1):
        for at in range(offsets[clause], offsets[clause + 1]):
            starts[codes[at]] -= 1
            occurrences[starts[codes[at]]] = clause


@kernel
def _copy_open_clauses(index: ClauseIndex, is_true: Flags, variables: Int32s, rest: _Rest) -> int:
    """Fill `rest` with what is free in the clauses that are not satisfied; return their number."""
    codes, offsets = index.codes, index.offsets
    literals, positions, new_offsets, places = rest
    count = end = 0
    for clause in range(len(offsets) - 1):
        start, is_satisfied = end, False
        for at in range(offsets[clause], offsets[clause + 1]):
            code = codes[at]
            is_satisfied |= is_true[code]
            positions[end] = code
            end += not is_true[code ^ 1]
        end = start if is_satisfied else end
        new_offsets[count + 1] = end
        count += not is_satisfied
    for at in range(end):
        places[positions[at] >> 1] = 1
    seen = 0
    for old in range(len(places)):
        seen += places[old]
        places[old] *= seen
    for at in range(end):
        code = np.uint32(positions[at])
        literals[at] = variables[code >> 1] * (1 - 2 * (code & 1))
        positions[at] = places[code >> 1] - 1
    return count


@kernel
def _mark_redundant(
    index: ClauseIndex,
    keep_clause: Flags,
    keep_literal: Flags,
    last_clause: Int64s,
) -> int:
    """Unmark the tautologies and the repeated literals, and count them."""
    count = 0
    for clause in range(len(keep_clause)):
        for position in range(index.offsets[clause], index.offsets[clause + 1]):
            code = index.codes[position]
            if last_clause[code] == clause:
                keep_literal[position], count = False, count + 1
            last_clause[code] = clause
            if last_clause[code ^ 1] == clause:
                keep_clause[clause], count = False, count + 1
    return count
