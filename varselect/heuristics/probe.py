"""What a short CDCL run shows of a state. The predicted cost and the quick features share it."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

from varselect.cnf.formula import Formula
from varselect.cnf.propagation import index_clauses
from varselect.heuristics import weights
from varselect.heuristics.cdcl import Search, search
from varselect.heuristics.weights import Floats

PROBE_CONFLICTS = 100
# Where conflicts are slow to come, this ends the probe first: about a millisecond of propagation.
PROBE_STEPS = 60_000


class Probe(NamedTuple):
    jeroslow_wang: Floats
    backbone: Floats
    search: Search
    budget: tuple[int, int]


# A state's latest probe, for as long as the state lives.
known_probes: WeakKeyDictionary[Formula, Probe] = WeakKeyDictionary()


def probe(state: Formula, conflicts: int = PROBE_CONFLICTS, steps: int = PROBE_STEPS) -> Probe:
    """A longer probe that is known already serves as well."""
    known = known_probes.get(state)
    if not known or known.budget[0] < conflicts or known.budget[1] < steps:
        index = index_clauses(state, with_occurrences=False)
        jeroslow_wang, backbone = weights.jeroslow_wang(index), weights.backbone_weights(index, 3)
        found = search(index, backbone, jeroslow_wang, conflicts, steps, state.seed)
        known_probes[state] = Probe(jeroslow_wang, backbone, found, (conflicts, steps))
    return known_probes[state]
