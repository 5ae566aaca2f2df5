"""Experts: the selectors whose picks SFT imitates."""

from functools import partial
from itertools import chain

import numpy as np

from varselect.cnf.formula import Formula
from varselect.cnf.solver import proof_prefix
from varselect.data.minizinc import ANNOTATIONS, first_decision
from varselect.heuristics.selectors import HEURISTICS, Heuristic, occurrences
from varselect.heuristics.weights import Floats
from varselect.selector.protocol import Selector

PROOF_PREFIX_CONFLICTS = 500


def cadical(state: Formula) -> Floats:
    """Count each variable in the lemmas of CaDiCaL's first conflicts; occurrences break ties."""
    lemmas = proof_prefix(state.compact().clauses(), PROOF_PREFIX_CONFLICTS)
    used = np.abs(np.fromiter(chain.from_iterable(lemmas), dtype=np.int64)) - 1
    counts = occurrences(state)
    return np.bincount(used, minlength=state.num_variables) + counts / (counts.max() + 1)


EXPERTS: dict[str, Selector] = {
    "lookahead": HEURISTICS["lookahead"],
    "cadical": Heuristic(cadical),
    "minizinc": Heuristic(partial(first_decision, ANNOTATIONS[0])),
    **{f"minizinc:{name}": Heuristic(partial(first_decision, name)) for name in ANNOTATIONS},
}
