"""Features cheap enough for a cuber, which needs those of hundreds of states in a second.

Most of their cost is the probe, which the cuber has made already to judge the state's cost.
"""

import numpy as np

from varselect.cnf.formula import Formula
from varselect.cnf.propagation import Int64s, index_clauses
from varselect.heuristics import weights
from varselect.heuristics.features import count_features, shortlist_features
from varselect.heuristics.probe import probe
from varselect.heuristics.weights import Floats

_LOOKAHEAD_WEIGHTS = ("count", "backbone_3", "use", "use_side")

QUICK_FEATURE_NAMES = (
    *("binary", "ternary", "longer", "jeroslow_wang", "backbone_3", "learned", "resolved"),
    *("use", "use_side", "failed"),
    *(f"{effect}_{weight}" for effect in ("assigned", "shrunk") for weight in _LOOKAHEAD_WEIGHTS),
)


def quick_features(
    state: Formula, limit: int, is_wide: bool = False
) -> tuple[Int64s, dict[str, Floats]]:
    """As `literal_features`, for the variables of `quick_shortlist`."""
    index, (jeroslow_wang, backbone, found, _) = index_clauses(state), probe(state)
    used = 8 * (found.learned + found.resolved)
    use = np.repeat(used[0::2] + used[1::2], 2)
    by_code = count_features(index, jeroslow_wang) | {
        "backbone_3": backbone,
        "learned": 8 * found.learned,
        "resolved": 8 * found.resolved,
        "use": use / (use.mean() + 1e-9),
        "use_side": 2 * (used + 0.1) / (use + 0.2),
    }
    shortlist = quick_shortlist(state, limit, is_wide)
    features = shortlist_features(state, index, shortlist, by_code, _LOOKAHEAD_WEIGHTS)
    return shortlist, {name: features[name] for name in QUICK_FEATURE_NAMES}


def quick_shortlist(state: Formula, limit: int, is_wide: bool) -> Int64s:
    """The variables of the probe's lemmas. If `is_wide`, each third goes by Jeroslow-Wang weight.

    In a hard formula a probe meets only the easiest conflicts, and may miss what matters later.
    """
    jeroslow_wang, backbone, found, _ = probe(state)
    in_lemmas = found.learned[0::2] + found.learned[1::2]
    promise = weights.both_sides(backbone) ** 0.25 * (in_lemmas + 0.02)
    promising = weights.ranking(promise * state.can_split)
    if not is_wide:
        return promising[:limit]
    heavy = (jeroslow_wang[0::2] + jeroslow_wang[1::2]) * state.can_split
    heaviest = promising[weights.ranking(heavy[promising])[:limit]]
    turns = np.concatenate([np.arange(len(heaviest)) / 2, np.arange(len(heaviest)) + 0.25])
    in_turn = np.concatenate([promising[:limit], heaviest])[np.argsort(turns, kind="stable")]
    return np.array([*dict.fromkeys(in_turn.tolist())][:limit], dtype=np.int64)
