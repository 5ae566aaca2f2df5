"""The predicted time to refute a state, in log2 and up to a term that a formula's states share."""

import math
from collections.abc import Iterable

import numpy as np

from varselect.cnf.formula import Formula
from varselect.cubing.settings import DEFAULT_SETTINGS, CuberSettings
from varselect.heuristics.probe import probe

NO_COST = -math.inf


def log_cost(state: Formula, settings: CuberSettings = DEFAULT_SETTINGS, effort: int = 1) -> float:
    """Deep conflicts mean a large search tree."""
    budget = settings.probe_budget(effort)
    if not state.num_variables or (search := probe(state, *budget).search).is_solved:
        return NO_COST
    log_level, log_size = math.log2(search.mean_level), math.log2(len(state.literals))
    return settings.level_power * log_level + settings.size_power * log_size


def log_total(log_costs: Iterable[float], settings: CuberSettings) -> float:
    """The time for one solver to refute all the leaves of a tree."""
    if not (costs := [cost for cost in log_costs if cost > NO_COST]):
        return NO_COST
    return np.logaddexp2.reduce(costs) - settings.cost_drift * math.log2(len(costs))
