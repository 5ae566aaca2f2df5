"""The paper's figures for a network, on given pairs of formulas."""

from collections.abc import Sequence

import numpy as np

from varselect.neurosat.inference import Run, run_network
from varselect.neurosat.network import Network
from varselect.neurosat.pairs import FormulaPair, draw


def fresh_pairs(problems: str, size: int, count: int, *seeds: int) -> list[FormulaPair]:
    return [draw(problems, size, np.random.default_rng([*seeds, size, n])) for n in range(count)]


def accuracies(network: Network, pairs: Sequence[FormulaPair], iterations: int) -> dict[str, float]:
    """Of the mean vote alone, after the last iteration."""
    formulas = [formula for pair in pairs for formula in (pair.satisfiable, pair.unsatisfiable)]
    runs = run_network(network, formulas, iterations, clusters=False, queries=False)
    is_right = np.reshape([run.votes.mean() > 0 for run in runs], (-1, 2)) == [True, False]
    satisfiable, unsatisfiable = is_right.mean(axis=0).tolist()
    return {
        "accuracy": (satisfiable + unsatisfiable) / 2,
        "accuracy_satisfiable": satisfiable,
        "accuracy_unsatisfiable": unsatisfiable,
    }


def share_solved(runs: Sequence[Run], iterations: int) -> float:
    return sum(run.is_true is not None and run.iterations <= iterations for run in runs) / len(runs)
