"""Features of a state's most promising literals, which ignore names, signs and order.

Names only break ties: between variables that are equally promising, or literals of equal weight.

A checkpoint lists the features that it reads by name, so a name's meaning never changes: give a
new definition a new name.
"""

from collections.abc import Sequence

import numpy as np

from varselect.cnf.formula import Formula
from varselect.cnf.propagation import ClauseIndex, Int64s, empty_trail, index_clauses
from varselect.heuristics import graph, weights
from varselect.heuristics.dives import dive
from varselect.heuristics.lookahead import look_ahead, probe_codes
from varselect.heuristics.weights import Floats

# Dives and neighbourhoods keep to this many promising variables; the latter take cubic time in it.
CONTEXT_VARIABLES = 320
_LOOKAHEAD_WEIGHTS = ("count", "backbone_3", "belief", "centrality_3", "blame", "blame_side")

FEATURE_NAMES = (
    *("binary", "ternary", "longer", "jeroslow_wang", "backbone_1", "backbone_3", "belief"),
    *("centrality_1", "centrality_3", "centrality_12"),
    *("neighbours", "second_neighbours", "clustering", "returns", "meetings"),
    *("implied", "blamed", "blamed_last", "failed"),
    *(f"{effect}_{weight}" for effect in ("assigned", "shrunk") for weight in _LOOKAHEAD_WEIGHTS),
)


def literal_features(state: Formula, limit: int) -> tuple[Int64s, dict[str, Floats]]:
    """Return the shortlist as positions in `state.variables`, and log features as [variable, 2]."""
    index = index_clauses(state)
    members = weights.most_promising(index, state.can_split, max(limit, CONTEXT_VARIABLES))
    shortlist = members[:limit]
    by_code = count_features(index, weights.jeroslow_wang(index)) | {
        "backbone_1": weights.backbone_weights(index, 1),
        "backbone_3": weights.backbone_weights(index, 3),
        "belief": 2 * weights.beliefs(index, 12),
        **{f"centrality_{n}": np.repeat(graph.centrality(index, n), 2) for n in (1, 3, 12)},
    }
    trail, prior = empty_trail(state), by_code["jeroslow_wang"].reshape(-1, 2).sum(axis=1)
    dives = dive(index, trail, members, prior / prior.mean(), by_code["backbone_3"])
    by_code |= {name: 8 * shares for name, shares in dives._asdict().items()}
    blame = np.repeat(by_code["blamed"].reshape(-1, 2).sum(axis=1), 2)
    by_code["blame"] = blame / (blame.mean() + 1e-9)
    by_code["blame_side"] = 2 * (by_code["blamed"] + 0.1) / (blame + 0.2)

    features = shortlist_features(state, index, shortlist, by_code, _LOOKAHEAD_WEIGHTS)
    for name, values in graph.neighbourhoods(index, members, len(shortlist)).items():
        features[name] = _on_log_scale(np.repeat(values, 2))
    return shortlist, {name: features[name] for name in FEATURE_NAMES}


def count_features(index: ClauseIndex, jeroslow_wang: Floats) -> dict[str, Floats]:
    lengths = np.diff(index.offsets)
    return {
        "count": np.ones(len(jeroslow_wang)),
        "binary": weights.sum_by_literal(index, lengths == 2),
        "ternary": weights.sum_by_literal(index, lengths == 3),
        "longer": weights.sum_by_literal(index, lengths > 3),
        "jeroslow_wang": 8 * jeroslow_wang,
    }


def shortlist_features(
    state: Formula,
    index: ClauseIndex,
    shortlist: Int64s,
    by_code: dict[str, Floats],
    lookahead_weights: Sequence[str],
) -> dict[str, Floats]:
    """The shortlist's part of `by_code`, and what lookahead finds under some of those weights."""
    probes = probe_codes(shortlist)
    table = np.stack([by_code[name] for name in lookahead_weights], axis=1)
    seen = look_ahead(index, empty_trail(state), probes, table)
    features = {name: values[probes] for name, values in by_code.items()}
    features["failed"] = seen.has_failed.astype(np.float64)
    for column, name in enumerate(lookahead_weights):
        features[f"assigned_{name}"] = seen.assigned[:, column]
        features[f"shrunk_{name}"] = seen.shrunk[:, column]
    return dict(zip(features, _on_log_scale(np.array([*features.values()])), strict=True))


def _on_log_scale(values: Floats) -> Floats:
    return np.log(0.1 + values).reshape(*values.shape[:-1], -1, 2)
