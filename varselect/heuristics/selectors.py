"""The classical selectors, which models are compared with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from varselect.cnf.formula import Formula
from varselect.cnf.propagation import empty_trail, index_clauses
from varselect.heuristics import weights
from varselect.heuristics.lookahead import look_ahead, probe_codes
from varselect.heuristics.weights import Floats
from varselect.runtime.threads import map_in_threads

# Lookahead solvers probe only a preselection, since each probe may propagate far.
MAX_PROBED_VARIABLES = 1000


def map_states[Result](
    function: Callable[[Formula], Result], states: Sequence[Formula]
) -> list[Result]:
    return map_in_threads(function, states, max((len(s.literals) for s in states), default=0))


@dataclass(frozen=True)
class Heuristic:
    score_state: Callable[[Formula], Floats]
    survives_fork = True

    def score(self, states: Sequence[Formula]) -> list[Floats]:
        return map_states(self.score_state, states)


def random(state: Formula) -> Floats:
    return state.rng(state.seed).random(state.num_variables)


def occurrences(state: Formula) -> Floats:
    return np.bincount(state.positions).astype(np.float64)


def jeroslow_wang(state: Formula) -> Floats:
    """Two-sided: the sum of 2^-length over the clauses of both literals."""
    return weights.jeroslow_wang(index_clauses(state)).reshape(-1, 2).sum(axis=1)


def lookahead(state: Formula) -> Floats:
    """The product over both branches of the clauses that propagation shrinks."""
    return _score_by_probing(state, weight_rounds=0)


def backbone(state: Formula) -> Floats:
    """Backbone search: lookahead, with shrunk clauses weighed by how likely they are to fail."""
    return _score_by_probing(state, weight_rounds=3)


def _score_by_probing(state: Formula, weight_rounds: int) -> Floats:
    index = index_clauses(state)
    probed = weights.most_promising(index, state.can_split, MAX_PROBED_VARIABLES)
    literal_weights = weights.backbone_weights(index, weight_rounds).reshape(-1, 1)
    seen = look_ahead(index, empty_trail(state), probe_codes(probed), literal_weights)
    scores = np.full(state.num_variables, -np.inf)
    # A failed literal measures 0, which ranks its variable low: that is a deduction, not a split.
    scores[probed] = weights.both_sides(seen.shrunk[:, 0] + seen.assigned[:, 0] / 1024)
    return scores


HEURISTICS: dict[str, Heuristic] = {
    rule.__name__: Heuristic(rule)
    for rule in (random, occurrences, jeroslow_wang, lookahead, backbone)
}
