"""A short run of clause learning, to see where a solver's work will lie and how deep it goes.

The literals of its lemmas mark a cut through the formula, which neither propagation nor counting
can find. It restarts often and with random signs, so that its few conflicts are spread over the
whole search space. It works on a copy that is numbered by rank and sorted, so that the file's
names, signs and order do not steer it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from varselect.cnf.propagation import EMPTY, NO_CLAUSE, ClauseIndex, Indices, signed
from varselect.heuristics.weights import Floats, both_sides, ranking
from varselect.native import kernel

CONFLICTS_PER_RESTART = 2
# It goes past its steps for this many conflicts, but on a huge formula only by so many steps.
MIN_CONFLICTS, MAX_OVERRUN_STEPS = 16, 400_000
# Decisions go to the best-ranked variables, and to those that have been in a lemma.
FIRST_CHOICES, MAX_CHOICES = 96, 256
BUMP = 0.3
# A step is a visit to a watch. An assigned literal takes as long as this many.
STEPS_PER_LITERAL = 4
# Longer lemmas are used once and not kept, which bounds the memory.
MAX_LEMMA = 128
_NOISE_MASK = 1023
_NOISE = np.random.RandomState(0).lognormal(0, 0.5, _NOISE_MASK + 1)
_END = 0xFFFFFFFF


class Search(NamedTuple):
    """Counts are by literal code, and shares of the conflicts."""

    learned: Floats  # The literal's negation was in the lemma.
    resolved: Floats  # It was resolved away on the way to the lemma.
    is_settled: bool  # It refuted or satisfied the state.
    mean_level: float
    mean_lemma_levels: float


class _Solver(NamedTuple):
    """Watch 2c + k is clause c's k-th literal; `links[watch]` is the next one and a blocker."""

    literals: Indices
    offsets: Indices
    first_watch: Indices
    links: Indices
    trail: Indices
    is_true: NDArray[np.bool_]
    level: Indices
    reason: Indices
    level_start: Indices
    is_seen: NDArray[np.bool_]
    is_choice: NDArray[np.bool_]
    choices: Indices
    activity: Floats
    free_choices: Indices
    urges: Floats
    steps_left: NDArray[np.int64]


def search(
    index: ClauseIndex, rank_weights: Floats, activities: Floats, conflicts: int, steps: int
) -> Search:
    """Learn from `conflicts` conflicts, or fewer if propagation takes more than `steps`.

    Both arrays are by literal code; few ranks should tie.
    """
    ranked = ranking(both_sides(rank_weights))
    count, clauses = len(ranked), len(index.offsets) - 1
    heavier = 2 * ranked + (rank_weights[2 * ranked + 1] > rank_weights[2 * ranked])
    old_codes = np.stack([heavier, heavier ^ 1], axis=1).ravel()
    prior = activities[heavier] + activities[heavier ^ 1]
    solver = _Solver(
        literals=np.empty(len(index.codes) + conflicts * MAX_LEMMA + count, dtype=np.uint32),
        offsets=np.concatenate([index.offsets, np.zeros(conflicts + 1, dtype=np.uint32)]),
        first_watch=np.full(2 * count, _END, dtype=np.uint32),
        links=np.empty((2 * (clauses + conflicts), 2), dtype=np.uint32),
        trail=np.zeros(count, dtype=np.uint32),
        is_true=np.zeros(2 * count, dtype=np.bool_),
        level=np.zeros(count, dtype=np.uint32),
        reason=np.zeros(count, dtype=np.uint32),
        level_start=np.zeros(count, dtype=np.uint32),
        is_seen=np.zeros(count, dtype=np.bool_),
        is_choice=np.zeros(count, dtype=np.bool_),
        choices=np.arange(MAX_CHOICES, dtype=np.uint32),
        activity=prior / prior[:FIRST_CHOICES].mean(),
        free_choices=np.empty(MAX_CHOICES, dtype=np.uint32),
        urges=np.empty(MAX_CHOICES),
        steps_left=np.array([steps]),
    )
    hashes = np.zeros(clauses, dtype=np.int64)
    _copy_ranked(index, old_codes, solver.literals, index.offsets.copy(), hashes)
    counts, totals = np.zeros((2, 2 * count)), np.zeros(3)
    is_settled = _run(solver, np.argsort(hashes), conflicts, _NOISE, counts, totals)
    levels, lemma_levels, done = totals[0].item(), totals[1].item(), max(totals[2].item(), 1)
    shares = np.empty_like(counts)
    shares[:, old_codes] = counts / done
    return Search(shares[0], shares[1], bool(is_settled), levels / done, lemma_levels / done)


@kernel
def _copy_ranked(
    index: ClauseIndex,
    old_codes: NDArray[np.int64],
    literals: Indices,
    ends: Indices,
    hashes: NDArray[np.int64],
) -> None:
    for code, old in enumerate(old_codes):
        for slot in range(index.starts[old], index.starts[old + 1]):
            clause = index.holders[slot]
            literals[ends[clause]] = code
            ends[clause] += 1
            hashes[clause] = (hashes[clause] + code + 1) * 0x2545F4914F6CDD1D


@kernel
def _run(
    solver: _Solver,
    clause_order: NDArray[np.int64],
    budget: int,
    noise: Floats,
    counts: Floats,
    totals: Floats,
) -> int:
    """Add to `counts` and `totals`, and return 1 if the state is settled."""
    literals, offsets, trail, is_true = (
        solver.literals,
        solver.offsets,
        solver.trail,
        solver.is_true,
    )
    for clause in clause_order:
        _watch(solver, clause)
    num_choices = min(FIRST_CHOICES, len(trail))
    solver.is_choice[:num_choices] = True
    lemma, size, head, level, dice = len(clause_order), EMPTY, EMPTY, EMPTY, EMPTY
    for turn in range(budget):
        if solver.steps_left[0] < (0 if turn >= MIN_CONFLICTS else -MAX_OVERRUN_STEPS):
            break
        size, conflict = _propagate(solver, head, size, level)
        waiting = _line_up(solver, num_choices, noise, 97 * (turn // CONFLICTS_PER_RESTART))
        spare = EMPTY
        while conflict == NO_CLAUSE:
            best, waiting = _most_urgent(solver, waiting)
            while best < 0:
                if spare == len(trail):
                    return 1
                best = -1 if is_true[2 * spare] or is_true[2 * spare + 1] else spare
                spare += 1
            dice = dice * 6364136223846793005 + 1442695040888963407
            solver.level_start[level], level = size, level + 1
            _assign(solver, size, 2 * best + (dice < 0), level, EMPTY)
            size, conflict = _propagate(solver, size, size + 1, level)
        if level == 0:
            return 1

        start = signed(offsets[lemma])
        end = _analyse(solver, conflict, size, level, start, counts[1])
        totals[0] += level
        totals[2] += 1
        for at in range(start, end):
            variable = literals[at] >> 1
            counts[0, literals[at] ^ 1] += 1
            if not solver.is_choice[variable] and num_choices < MAX_CHOICES:
                solver.choices[num_choices], solver.is_choice[variable] = variable, True
                num_choices += 1
        totals[1] += _count_levels(solver, start, end)

        is_unit, is_kept = end - start == 1, 1 < end - start <= MAX_LEMMA
        goes_on = is_kept and (turn + 1) % CONFLICTS_PER_RESTART != 0
        level = signed(solver.level[literals[start + 1] >> 1]) if goes_on else EMPTY
        head = signed(solver.level_start[level])
        for step in range(head, size):
            is_true[trail[step]] = False
        size = head
        if is_unit or goes_on:
            _assign(solver, size, signed(literals[start]), level, lemma)
            size += 1
        if is_kept:
            offsets[lemma + 1] = end
            _watch(solver, lemma)
            lemma += 1
    return 0


@kernel
def _line_up(solver: _Solver, num_choices: int, noise: Floats, shift: int) -> int:
    """List the choices that are free, each with its noisy activity, and count them."""
    free, urges, is_true, count = solver.free_choices, solver.urges, solver.is_true, 0
    for place in range(num_choices):
        variable = solver.choices[place]
        free[count] = variable
        urges[count] = solver.activity[variable] * noise[(shift + place) & _NOISE_MASK]
        count += not (is_true[2 * variable] | is_true[2 * variable + 1])
    return count


@kernel
def _most_urgent(solver: _Solver, listed: int) -> tuple[int, int]:
    """Drop the choices assigned since the last scan. Return the best, or -1, and the count."""
    free, urges, is_true = solver.free_choices, solver.urges, solver.is_true
    best, highest, count = -1, 0.0, 0
    for place in range(listed):
        variable, urge = free[place], urges[place]
        is_free = not (is_true[2 * variable] | is_true[2 * variable + 1])
        free[count], urges[count] = variable, urge
        count += is_free
        if (urge > highest) & is_free:
            best, highest = signed(variable), urge
    return best, count


@kernel
def _watch(solver: _Solver, clause: int) -> None:
    start = solver.offsets[clause]
    for side in range(2):
        code, watch = solver.literals[start + side], 2 * clause + side
        solver.links[watch, 0] = solver.first_watch[code]
        solver.links[watch, 1] = solver.literals[start + 1 - side]
        solver.first_watch[code] = watch


@kernel
def _assign(solver: _Solver, size: int, code: int, level: int, reason: int) -> None:
    solver.trail[size], solver.is_true[code] = code, True
    solver.level[code >> 1], solver.reason[code >> 1] = level, reason


@kernel
def _propagate(solver: _Solver, head: int, size: int, level: int) -> tuple[int, int]:
    """Propagate the trail from `head` on. Return its size and the failed clause."""
    literals, offsets, first_watch, links, trail, is_true, levels, reasons = solver[:8]
    steps_left = solver.steps_left
    while head < size:
        falsified = trail[head] ^ 1
        head += 1
        steps_left[0] -= STEPS_PER_LITERAL
        previous, watch = np.uint32(_END), first_watch[falsified]
        while watch != _END:
            following = links[watch, 0]
            steps_left[0] -= 1
            if is_true[links[watch, 1]]:
                previous, watch = watch, following
                continue
            clause, side = watch >> 1, watch & 1
            start, end = signed(offsets[clause]), signed(offsets[clause + 1])
            other = literals[start + (side ^ 1)]
            links[watch, 1] = other
            at = end if is_true[other] else start + 2
            while at < end and is_true[literals[at] ^ 1]:
                at += 1
            if at < end:
                code = literals[at]
                literals[start + side], literals[at] = code, falsified
                if previous == _END:
                    first_watch[falsified] = following
                else:
                    links[previous, 0] = following
                links[watch, 0], first_watch[code] = first_watch[code], watch
                watch = following
                continue
            if is_true[other ^ 1]:
                return size, signed(clause)
            if not is_true[other]:
                trail[size], is_true[other] = other, True
                levels[other >> 1], reasons[other >> 1] = level, clause
                size += 1
            previous, watch = watch, following
    return size, NO_CLAUSE


@kernel
def _analyse(
    solver: _Solver, clause: int, size: int, level: int, start: int, resolved: Floats
) -> int:
    """Write the first-UIP lemma at `start`, its two deepest literals first, and return its end."""
    literals, offsets, is_seen, levels = (
        solver.literals,
        solver.offsets,
        solver.is_seen,
        solver.level,
    )
    end, pending, pivot = start + 1, 0, -1
    while True:
        for at in range(offsets[clause], offsets[clause + 1]):
            code = literals[at]
            variable = code >> 1
            if code == pivot or is_seen[variable] or levels[variable] == 0:
                continue
            is_seen[variable] = True
            solver.activity[variable] += BUMP
            if levels[variable] == level:
                pending += 1
                continue
            literals[end] = code
            if levels[variable] > levels[literals[start + 1] >> 1]:
                literals[start + 1], literals[end] = code, literals[start + 1]
            end += 1
        size -= 1
        while not is_seen[solver.trail[size] >> 1]:
            size -= 1
        pivot, pending = signed(solver.trail[size]), pending - 1
        is_seen[pivot >> 1] = False
        if pending == 0:
            break
        resolved[pivot] += 1
        clause = signed(solver.reason[pivot >> 1])
    literals[start] = pivot ^ 1
    for at in range(start + 1, end):
        is_seen[literals[at] >> 1] = False
    return end


@kernel
def _count_levels(solver: _Solver, start: int, end: int) -> int:
    count = 0
    for mark in (True, False):
        for at in range(start, end):
            level = solver.level[solver.literals[at] >> 1] - 1
            count += mark and not solver.is_seen[level]
            solver.is_seen[level] = mark
    return count
