"""What a short search shows of a state. The cost estimate and the quick features share it."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

from varselect.cnf.formula import Formula
from varselect.cnf.propagation import index_clauses
from varselect.heuristics import weights
from varselect.heuristics.search import Search, search
from varselect.heuristics.weights import Floats

SURVEY_CONFLICTS = 100
# Where conflicts are slow to come, this ends the survey first: about a millisecond of propagation.
SURVEY_STEPS = 60_000
SETTLED = -math.inf


class Survey(NamedTuple):
    jeroslow_wang: Floats
    backbone: Floats
    found: Search


_surveys: WeakKeyDictionary[Formula, Survey] = WeakKeyDictionary()


def survey(state: Formula) -> Survey:
    """Made once, and kept for as long as the state is."""
    if state not in _surveys:
        index = index_clauses(state, with_holders=False)
        jeroslow_wang, backbone = weights.jeroslow_wang(index), weights.backbone_weights(index, 3)
        found = search(index, backbone, jeroslow_wang, SURVEY_CONFLICTS, SURVEY_STEPS)
        _surveys[state] = Survey(jeroslow_wang, backbone, found)
    return _surveys[state]


def recall(state: Formula, earlier: Survey) -> None:
    """Spare `state` its survey, given that of an equal one."""
    _surveys[state] = earlier


def log_cost(state: Formula) -> float:
    """log2 of the time to refute the state, up to a term that all states of a formula share.

    Deep conflicts mean a large search tree. The factors come from fits to timed cubes.
    """
    if not state.num_variables or (found := survey(state).found).is_settled:
        return SETTLED
    return (
        3.6 * math.log2(found.mean_level)
        + 0.7 * math.log2(found.mean_lemma_levels)
        + 2.4 * math.log2(len(state.literals))
    )
