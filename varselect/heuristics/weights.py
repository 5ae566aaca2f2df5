"""Literal weights from the clauses alone. Arrays are indexed by literal code."""

import numpy as np
from numpy.typing import NDArray

from varselect.cnf.propagation import ClauseIndex, Flags, Int64s
from varselect.runtime.native import kernel

Floats = NDArray[np.float64]

# In lookahead solvers a clause counts about five times as much as one that is a literal longer.
LENGTH_DECAY = 0.2
# Weights of very long clauses would underflow to zero, and their variables look absent.
LONGEST_WEIGHED = 40
CLAUSE_HARDNESS = 0.8
_HALVINGS = 0.5 ** np.arange(LONGEST_WEIGHED + 1)


def sum_by_literal(index: ClauseIndex, clause_weights: NDArray[np.generic]) -> Floats:
    """Give each literal the total weight of its clauses."""
    sums = np.zeros(len(index.starts) - 1)
    _add_up(index, clause_weights.astype(np.float64), sums)
    return sums


@kernel
def _add_up(index: ClauseIndex, clause_weights: Floats, sums: Floats) -> None:
    for clause, weight in enumerate(clause_weights):
        for position in range(index.offsets[clause], index.offsets[clause + 1]):
            sums[index.codes[position]] += weight


def jeroslow_wang(index: ClauseIndex) -> Floats:
    return sum_by_literal(index, _HALVINGS.take(np.diff(index.offsets), mode="clip"))


def both_sides(weights: Floats) -> Floats:
    """Score variables by the product of their literals' weights, with the sum to break ties."""
    positive, negative = weights[0::2], weights[1::2]
    return 1024 * positive * negative + positive + negative


def ranking(scores: Floats) -> Int64s:
    """The positions of positive scores, best first, and in order where 32-bit floats tie."""
    # Positive floats sort as their bits do, and plain integers sort five times as fast.
    keys = -scores.astype(np.float32).view(np.int32).astype(np.int64) << 32
    return np.sort(keys | np.arange(len(keys))) & 0xFFFFFFFF


def backbone_weights(index: ClauseIndex, rounds: int) -> Floats:
    """Estimate how likely each literal is to be forced, after Dubois and Dequen; mean 1.

    A clause pushes a literal as hard as its other literals are themselves pushed to be false.
    """
    weights = np.ones(len(index.starts) - 1)
    _push(index, rounds, weights, np.empty_like(weights))
    return weights


@kernel
def _push(index: ClauseIndex, rounds: int, weights: Floats, pushed: Floats) -> None:
    codes, offsets = index.codes, index.offsets
    for _ in range(rounds):
        pushed[:] = 0.01
        for clause in range(len(offsets) - 1):
            start, end = offsets[clause], offsets[clause + 1]
            pressure = 1 / LENGTH_DECAY**2
            for position in range(start, end):
                pressure = min(1e12, pressure * LENGTH_DECAY * weights[codes[position] ^ 1])
            for position in range(start, end):
                pushed[codes[position]] += pressure / weights[codes[position] ^ 1]
        mean = pushed.sum() / len(pushed)
        for code in range(len(weights)):
            weights[code] = max(1e-6, pushed[code] / mean)


def beliefs(index: ClauseIndex, rounds: int) -> Floats:
    """Estimate each literal's chance of being true, by damped belief propagation.

    Clauses are soft, since hard ones drive the beliefs of an unsatisfiable formula to 0 and 1.
    """
    # How well a literal's clauses get by if it is false: the product of their messages.
    tolerance = np.ones((len(index.starts) // 2, 2))
    _pass_messages(index, rounds, tolerance.ravel(), *np.ones((2, len(index.codes))))
    return (tolerance[:, ::-1] / tolerance.sum(axis=1, keepdims=True)).ravel()


@kernel
def _pass_messages(
    index: ClauseIndex, rounds: int, tolerance: Floats, message: Floats, chance_false: Floats
) -> None:
    codes, offsets = index.codes, index.offsets
    for _ in range(rounds):
        for clause in range(len(offsets) - 1):
            start, end = offsets[clause], offsets[clause + 1]
            all_false = 1.0
            for at in range(start, end):
                elsewhere = tolerance[codes[at]] / message[at]
                chance_false[at] = max(1e-9, elsewhere / (elsewhere + tolerance[codes[at] ^ 1]))
                all_false *= chance_false[at]
            for at in range(start, end):
                message[at] = (message[at] + 1 - CLAUSE_HARDNESS * all_false / chance_false[at]) / 2
        tolerance[:] = 1
        for at in range(len(codes)):
            tolerance[codes[at]] = max(1e-100, tolerance[codes[at]] * message[at])


def most_promising(index: ClauseIndex, can_split: Flags, limit: int) -> Int64s:
    """The positions of the best `limit` variables by backbone weight. Forbidden ones come last."""
    promise = np.where(can_split, both_sides(backbone_weights(index, 2)), -1)
    return np.argsort(-promise, kind="stable")[:limit]
