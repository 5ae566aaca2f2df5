"""What a selector is, and how its scores become picks."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

from varselect.cnf.formula import Formula
from varselect.errors import InputError
from varselect.heuristics.weights import Floats


class Selector(Protocol):
    def score(self, states: Sequence[Formula]) -> list[Floats]:
        """Score each state's `variables`: higher is a better split, and -inf is never picked.

        States come from `simplify`, and have at least one variable. Only those that
        `state.can_split` marks are picked.
        """


class Ranking(NamedTuple):
    variables: list[int]
    scores: list[float]


def top_k(selector: Selector, states: Sequence[Formula], k: int) -> list[Ranking]:
    """Up to `k` variables of each state, best first. The lowest-numbered one wins a tie."""
    rankings = []
    for state, given in zip(states, selector.score(states), strict=True):
        scores = np.asarray(given, dtype=np.float64)
        if scores.shape != state.variables.shape:
            raise InputError("the selector must give one score for each of a state's variables.")
        if not (scores > -np.inf).any() and np.isnan(scores).any():
            raise InputError("the selector's scores are not numbers. Its weights may be damaged.")
        [allowed] = np.nonzero((scores > -np.inf) & state.can_split)
        best = allowed[np.argsort(-scores[allowed], kind="stable")[:k]]
        rankings.append(Ranking(state.variables[best].tolist(), scores[best].tolist()))
    return rankings


def ranked_picks(selector: Selector, states: Sequence[Formula], k: int) -> list[Ranking]:
    """`top_k`, for callers that need a pick in every state."""
    rankings = top_k(selector, states, k)
    if not all(ranking.variables for ranking in rankings):
        raise InputError("the selector scored every variable of a state -inf, so it has no pick.")
    return rankings


def pick(selector: Selector, states: Sequence[Formula]) -> list[int]:
    """The best variable of each state."""
    return [ranking.variables[0] for ranking in ranked_picks(selector, states, 1)]
