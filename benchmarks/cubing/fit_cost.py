"""Fit the powers of the predicted cost to finished cubes, leaving out each formula in turn.

python benchmarks/cubing/fit_cost.py FOLDER
"""

import sys
import time
from pathlib import Path

import numpy as np

import varselect
from varselect.cubing.settings import DEFAULT_SETTINGS
from varselect.heuristics.probe import probe
from varselect.solving.conquer import attempt

SELECTORS, CUBES, SAMPLES, CONFLICTS = ["shipped", "backbone", "jeroslow_wang"], 128, 12, 150_000
BUDGET = DEFAULT_SETTINGS.probe_budget(1)


def measure(file: Path) -> np.ndarray:
    """Rows of log2 level, size and seconds, less their means: a formula's own scale is unknown."""
    formula, rng, rows = varselect.read_dimacs(file), np.random.default_rng(0), []
    for selector in SELECTORS:
        cubes = varselect.cube(formula, selector, cubes=CUBES)
        for at in rng.permutation(len(cubes))[:SAMPLES]:
            state = varselect.simplify(formula, cubes[at])
            if state.num_variables and not (search := probe(state, *BUDGET).search).is_solved:
                began = time.process_time()
                attempt(formula, cubes[at], CONFLICTS)
                rows.append([search.mean_level, len(state.literals), time.process_time() - began])
    return np.log2(rows) - np.log2(rows).mean(axis=0)


def fit(parts: list[np.ndarray]) -> np.ndarray:
    rows = np.concatenate(parts)
    return np.linalg.lstsq(rows[:, :2], rows[:, 2])[0]


if __name__ == "__main__":
    parts = [*map(measure, sorted(Path(sys.argv[1]).glob("*.cnf")))]
    ours = [DEFAULT_SETTINGS.level_power, DEFAULT_SETTINGS.size_power]
    fits = [fit(parts[:at] + parts[at + 1 :]) for at in range(len(parts))]
    print("Fitted level_power and size_power:", fit(parts).round(1))
    for name, each in (("no", [[0, 0]]), ("the default", [ours]), ("the other formulas'", fits)):
        each = np.broadcast_to(each, (len(parts), 2))
        errors = [part @ [*powers, -1] for part, powers in zip(parts, each, strict=True)]
        print(f"With {name} powers, the error is {np.concatenate(errors).std():.2f} bits.")
