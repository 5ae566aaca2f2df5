"""Dives: decide and propagate down to a conflict, and see which literals led to it.

They find where a solver's search will stay, as its activity scores would, but learn no clauses.
Their random choices go by a variable's rank and a literal's weight, never by names or signs.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from varselect.cnf.propagation import EMPTY, NO_CLAUSE, ClauseIndex, Int64s, Trail, assume, undo
from varselect.heuristics.weights import Floats
from varselect.runtime.native import kernel

DIVES = 256
# The spread of the log-normal noise on activities, and what a part in a conflict adds to one.
NOISE = 0.5
BUMP = 0.15
MAX_RANKED = 320


class Dives(NamedTuple):
    """For each literal code, the share of the dives in which it was true and..."""

    implied: Floats  # came from propagation,
    blamed: Floats  # led to the conflict,
    blamed_last: Floats  # or led to it from the last decision on.


def dive(
    index: ClauseIndex, trail: Trail, ranked: Int64s, activity: Floats, weights: Floats
) -> Dives:
    """Decide on the `ranked` variables, the active ones first. Literal `weights` fix all orders."""
    ranked = ranked[:MAX_RANKED]
    heavier = 2 * ranked + (weights[2 * ranked + 1] > weights[2 * ranked])
    # Which clause is met first decides what is blamed, so the file's order must not count.
    clause_weights = np.add.reduceat(weights[index.codes], index.offsets[:-1])
    codes = np.repeat(np.arange(len(weights)), np.diff(index.starts))
    index = index._replace(
        occurrences=index.occurrences[np.lexsort((clause_weights[index.occurrences], codes))]
    )
    counts = np.zeros((3, len(weights)))
    _dive(index, trail, heavier, _noise(), activity.copy(), counts, np.full(len(activity), -1))
    return Dives(*counts / DIVES)


@cache
def _noise() -> Floats:
    """[dive, rank] factors on the activities. A negative one asks for the lighter literal."""
    rng = np.random.RandomState(0)  # The older generator, whose stream NumPy keeps fixed.
    return rng.lognormal(0, NOISE, (DIVES, MAX_RANKED)) * rng.choice([-1, 1], (DIVES, MAX_RANKED))


@kernel
def _dive(
    index: ClauseIndex,
    trail: Trail,
    choices: Int64s,
    noise: Floats,
    activity: Floats,
    counts: Floats,
    blamed_in: Int64s,
) -> None:
    codes, offsets = index.codes, index.offsets
    order, is_true, _, reason = trail
    for turn in range(len(noise)):
        size, last_level, cause = EMPTY, 0, NO_CLAUSE
        while cause == NO_CLAUSE:
            best, highest = -1, -1.0
            for rank, code in enumerate(choices):
                score = activity[code >> 1] * abs(noise[turn, rank])
                if score > highest and not (is_true[code] or is_true[code ^ 1]):
                    best, highest = code ^ (noise[turn, rank] < 0), score
            if best < 0:
                break
            last_level = size
            size, cause = assume(index, trail, size, best)
        for step in range(size - 1, -1, -1):
            if cause != NO_CLAUSE:
                for position in range(offsets[cause], offsets[cause + 1]):
                    blamed_in[codes[position] >> 1] = turn
            code, cause = order[step], NO_CLAUSE
            counts[0, code] += reason[code >> 1] != NO_CLAUSE
            if blamed_in[code >> 1] == turn:
                cause = reason[code >> 1]
                activity[code >> 1] += BUMP
                counts[1, code] += 1
                counts[2, code] += step >= last_level
        undo(index, trail, size, EMPTY)
