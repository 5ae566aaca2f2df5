"""A short run of clause learning, to see where a solver's work will lie and how deep it goes.

The literals of its lemmas mark a cut through the formula, which neither propagation nor counting
can find. It restarts often and with random signs, so that its few conflicts are spread over the
whole search space. It works on a copy that is numbered by rank and sorted, so that the file's
names, signs and order do not steer it.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from varselect.cnf.propagation import EMPTY, NO_CLAUSE, ClauseIndex, Flags, Indices, Int64s, signed
from varselect.errors import InputError
from varselect.heuristics.weights import Floats, both_sides, ranking
from varselect.runtime.native import kernel

CONFLICTS_PER_RESTART = 2
# It goes past its steps for this many conflicts, but on a huge formula only by so many steps.
MIN_CONFLICTS, MAX_OVERRUN_STEPS = 16, 400_000
# Decisions go to the best-ranked variables, and to those that have been in a lemma.
FIRST_CANDIDATES, MAX_CANDIDATES = 96, 256
BUMP = 0.3
# A step is a visit to a watch. An assigned literal takes as long as this many.
STEPS_PER_LITERAL = 4
# Longer lemmas are used once and not kept, which bounds the memory.
MAX_LEMMA = 128
_NOISE_MASK = 1023
_END = 0xFFFFFFFF
_SHORT_CLAUSE = 24
_BLOCKER, _CLAUSE_END, _HEADER = 2, 4, 5


class Search(NamedTuple):
    """Counts are by literal code, and shares of the conflicts."""

    learned: Floats  # The literal's negation was in the lemma.
    resolved: Floats  # It was resolved away on the way to the lemma.
    is_solved: bool  # It refuted or satisfied the state.
    mean_level: float


class _Solver(NamedTuple):
    """A clause is an even place in `arena`, and watch c + k is that of clause c's k-th literal.

    The arena has there the two watches' successors and blockers, the clause's end, and its
    literals. On a large formula a visit then misses the cache once, and not three times.
    """

    arena: Indices
    first_watch: Indices
    trail: Indices
    is_true: Flags
    level: Indices
    reason: Indices
    level_start: Indices
    is_seen: Flags
    is_candidate: Flags
    candidates: Indices
    activity: Floats
    free_candidates: Indices
    noisy_activity: Floats
    steps_left: Int64s


def search(
    index: ClauseIndex,
    rank_weights: Floats,
    activities: Floats,
    conflicts: int,
    steps: int,
    seed: int,
) -> Search:
    """Learn from `conflicts` conflicts, or fewer if propagation takes more than `steps`.

    Both arrays are by literal code; few ranks should tie.
    """
    ranked = ranking(both_sides(rank_weights))
    count, clauses = len(ranked), len(index.offsets) - 1
    heavier = 2 * ranked + (rank_weights[2 * ranked + 1] > rank_weights[2 * ranked])
    old_codes = np.stack([heavier, heavier ^ 1], axis=1).ravel()
    prior = activities[heavier] + activities[heavier ^ 1]
    room = len(index.codes) + (_HEADER + 1) * (clauses + conflicts + 1) + conflicts * MAX_LEMMA
    if room + count >= _END:
        raise InputError("the formula is too large to split. Use solve --workers 1.")
    solver = _Solver(
        arena=np.empty(room + count, dtype=np.uint32),
        first_watch=np.full(2 * count, _END, dtype=np.uint32),
        trail=np.zeros(count, dtype=np.uint32),
        is_true=np.zeros(2 * count, dtype=np.bool_),
        level=np.zeros(count, dtype=np.uint32),
        reason=np.zeros(count, dtype=np.uint32),
        level_start=np.zeros(count, dtype=np.uint32),
        is_seen=np.zeros(count, dtype=np.bool_),
        is_candidate=np.zeros(count, dtype=np.bool_),
        candidates=np.arange(MAX_CANDIDATES, dtype=np.uint32),
        activity=prior / prior[:FIRST_CANDIDATES].mean(),
        free_candidates=np.empty(MAX_CANDIDATES, dtype=np.uint32),
        noisy_activity=np.empty(MAX_CANDIDATES),
        steps_left=np.array([steps]),
    )
    new_codes = np.empty(2 * count, dtype=np.uint32)
    new_codes[old_codes] = np.arange(2 * count)
    # With its clause in the low bits, a hash sorts several times as fast as argsort would.
    keys, low_bits = np.empty(clauses, dtype=np.int64), (1 << room.bit_length()) - 1
    lemma = _copy_ranked(index, new_codes, solver.arena, keys, low_bits)
    order = np.sort(keys) & low_bits
    counts, totals = np.zeros((2, 2 * count)), np.zeros(2)
    is_solved = _run(solver, order, lemma, conflicts, _noise(seed), counts, totals)
    levels, done = totals[0].item(), max(totals[1].item(), 1)
    shares = np.empty_like(counts)
    shares[:, old_codes] = counts / done
    return Search(shares[0], shares[1], bool(is_solved), levels / done)


@lru_cache(8)
def _noise(seed: int) -> Floats:
    return np.random.RandomState(seed % 2**32).lognormal(0, 0.5, _NOISE_MASK + 1)


@kernel
def _copy_ranked(
    index: ClauseIndex, new_codes: Indices, arena: Indices, keys: Int64s, low_bits: int
) -> int:
    """Write each clause in its new codes, ascending, and its key. Return the next free place."""
    codes, offsets, clause = index.codes, index.offsets, 0
    for number in range(len(keys)):
        end, mixed = clause + _HEADER, 0
        for at in range(offsets[number], offsets[number + 1]):
            arena[np.uint32(end)], end = new_codes[codes[at]], end + 1
        arena[np.uint32(clause + _CLAUSE_END)] = end
        _sort(arena, np.uint32(clause + _HEADER), np.uint32(end))
        for at in range(np.uint32(clause + _HEADER), np.uint32(end)):
            mixed = (mixed + signed(arena[at]) + 1) * 0x2545F4914F6CDD1D
        keys[number], clause = mixed & ~low_bits | clause, end + (end & 1)
    return clause


@kernel
def _sort(values: Indices, start: np.uint32, end: np.uint32) -> None:
    """Insertion without a branch for a short clause, and Shell's sort for a long one."""
    if end - start <= _SHORT_CLAUSE:
        for last in range(start, end):
            carried = values[last]
            for at in range(start, last):
                values[at], carried = min(values[at], carried), max(values[at], carried)
            values[last] = carried
        return
    gap = signed(end - start)
    while gap > 1:
        gap = gap // 3 + 1
        for last in range(signed(start) + gap, signed(end)):
            carried, place = values[last], last
            while place - gap >= start and values[place - gap] > carried:
                values[place], place = values[place - gap], place - gap
            values[place] = carried


@kernel
def _run(
    solver: _Solver,
    clause_order: Int64s,
    lemma: int,
    budget: int,
    noise: Floats,
    counts: Floats,
    totals: Floats,
) -> int:
    """Add to `counts` and `totals`, and return 1 if the state is solved."""
    arena, trail, is_true = solver.arena, solver.trail, solver.is_true
    for clause in clause_order:
        _watch(solver, clause)
    num_candidates = min(FIRST_CANDIDATES, len(trail))
    solver.is_candidate[:num_candidates] = True
    size, head, level, random_bits = EMPTY, EMPTY, EMPTY, EMPTY
    for turn in range(budget):
        if solver.steps_left[0] < (0 if turn >= MIN_CONFLICTS else -MAX_OVERRUN_STEPS):
            break
        size, conflict = _propagate(solver, head, size, level)
        waiting = _list_free_candidates(
            solver, num_candidates, noise, 97 * (turn // CONFLICTS_PER_RESTART)
        )
        unranked = EMPTY
        while conflict == NO_CLAUSE:
            best, waiting = _pick_branch_variable(solver, waiting)
            while best < 0:
                if unranked == len(trail):
                    return 1
                best = -1 if is_true[2 * unranked] or is_true[2 * unranked + 1] else unranked
                unranked += 1
            random_bits = random_bits * 6364136223846793005 + 1442695040888963407
            solver.level_start[level], level = size, level + 1
            _assign(solver, size, 2 * best + (random_bits < 0), level, EMPTY)
            size, conflict = _propagate(solver, size, size + 1, level)
        if level == 0:
            return 1

        start = lemma + _HEADER
        end = _analyse(solver, conflict, size, level, start, counts[1])
        totals[0] += level
        totals[1] += 1
        for at in range(start, end):
            variable = arena[at] >> 1
            counts[0, arena[at] ^ 1] += 1
            if not solver.is_candidate[variable] and num_candidates < MAX_CANDIDATES:
                solver.candidates[num_candidates], solver.is_candidate[variable] = variable, True
                num_candidates += 1

        is_unit, is_kept = end - start == 1, 1 < end - start <= MAX_LEMMA
        goes_on = is_kept and (turn + 1) % CONFLICTS_PER_RESTART != 0
        level = signed(solver.level[arena[start + 1] >> 1]) if goes_on else EMPTY
        head = signed(solver.level_start[level])
        for step in range(head, size):
            is_true[trail[step]] = False
        size = head
        if is_unit or goes_on:
            _assign(solver, size, signed(arena[start]), level, lemma)
            size += 1
        if is_kept:
            arena[lemma + _CLAUSE_END] = end
            _watch(solver, lemma)
            lemma = end + (end & 1)
    return 0


@kernel
def _list_free_candidates(solver: _Solver, num_candidates: int, noise: Floats, shift: int) -> int:
    """List the candidates that are free, each with its noisy activity, and count them."""
    free, scores, is_true, count = solver.free_candidates, solver.noisy_activity, solver.is_true, 0
    for place in range(num_candidates):
        variable = solver.candidates[place]
        free[count] = variable
        scores[count] = solver.activity[variable] * noise[(shift + place) & _NOISE_MASK]
        count += not (is_true[2 * variable] | is_true[2 * variable + 1])
    return count


@kernel
def _pick_branch_variable(solver: _Solver, listed: int) -> tuple[int, int]:
    """Drop the candidates assigned since the last scan. Return the best, or -1, and the count."""
    free, scores, is_true = solver.free_candidates, solver.noisy_activity, solver.is_true
    best, highest, count = -1, 0.0, 0
    for place in range(listed):
        variable, score = free[place], scores[place]
        is_free = not (is_true[2 * variable] | is_true[2 * variable + 1])
        free[count], scores[count] = variable, score
        count += is_free
        if (score > highest) & is_free:
            best, highest = signed(variable), score
    return best, count


@kernel
def _watch(solver: _Solver, clause: int) -> None:
    arena = solver.arena
    for watch in range(np.uint32(clause), np.uint32(clause + 2)):
        code = arena[watch + _HEADER]
        arena[watch] = solver.first_watch[code]
        arena[watch + _BLOCKER] = arena[(watch ^ 1) + _HEADER]
        solver.first_watch[code] = watch


@kernel
def _assign(solver: _Solver, size: int, code: int, level: int, reason: int) -> None:
    solver.trail[size], solver.is_true[code] = code, True
    solver.level[code >> 1], solver.reason[code >> 1] = level, reason


@kernel
def _propagate(solver: _Solver, head: int, size: int, level: int) -> tuple[int, int]:
    """Propagate the trail from `head` on. Return its size and the failed clause."""
    arena, first_watch, trail, is_true, levels, reasons = solver[:6]
    steps_left = solver.steps_left
    while head < size:
        falsified = trail[head] ^ 1
        head += 1
        steps_left[0] -= STEPS_PER_LITERAL
        previous, watch = np.uint32(_END), first_watch[falsified]
        while watch != _END:
            following = arena[watch]
            steps_left[0] -= 1
            if is_true[arena[watch + _BLOCKER]]:
                previous, watch = watch, following
                continue
            clause = signed(watch) & ~1
            start, end = clause + _HEADER, signed(arena[clause + _CLAUSE_END])
            other = arena[(watch ^ 1) + _HEADER]
            arena[watch + _BLOCKER] = other
            at = end if is_true[other] else start + 2
            while at < end and is_true[arena[at] ^ 1]:
                at += 1
            if at < end:
                code = arena[at]
                arena[watch + _HEADER], arena[at] = code, falsified
                if previous == _END:
                    first_watch[falsified] = following
                else:
                    arena[previous] = following
                arena[watch], first_watch[code] = first_watch[code], watch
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
    arena, is_seen, levels = solver.arena, solver.is_seen, solver.level
    end, pending, pivot = start + 1, 0, -1
    while True:
        for at in range(clause + _HEADER, signed(arena[clause + _CLAUSE_END])):
            code = arena[at]
            variable = code >> 1
            if code == pivot or is_seen[variable] or levels[variable] == 0:
                continue
            is_seen[variable] = True
            solver.activity[variable] += BUMP
            if levels[variable] == level:
                pending += 1
                continue
            arena[end] = code
            if levels[variable] > levels[arena[start + 1] >> 1]:
                arena[start + 1], arena[end] = code, arena[start + 1]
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
    arena[start] = pivot ^ 1
    for at in range(start + 1, end):
        is_seen[arena[at] >> 1] = False
    return end
