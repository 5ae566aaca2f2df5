"""How large a reward gap is there to be had?

    python benchmarks/ceiling.py DATA [MODEL...] [--states N] [--shuffles N]

The report's oracle picks by the very scores that it is judged on, so it collects their noise.
This one solves every stored candidate's branches under fresh shuffles, picks the best on
average, and is judged on the stored score. It shows what a selector that ignores names, signs
and order could reach with far more work than the solve itself.
"""

import argparse

import numpy as np
import pandas as pd

from varselect import Formula, LabelOptions, load_selector
from varselect.cnf.symmetry import shuffle
from varselect.data.dataset import Dataset, mean_drawn_score, prefer_unsat
from varselect.data.scores import WorkCounter
from varselect.report.metrics import oracle_picks
from varselect.runtime.workers import open_pool
from varselect.selector.protocol import pick


def best_under_shuffles(state: Formula, candidates: np.ndarray, shuffles: int) -> int:
    totals = np.zeros(len(candidates))
    for seed in range(shuffles):
        copy, images = shuffle(state, state.rng(1_000_000, seed))
        counter = WorkCounter(copy, LabelOptions())
        renamed = np.abs(images[np.searchsorted(state.variables, candidates)])
        totals += [counter.split(variable).score(0) for variable in renamed]
    return int(candidates[totals.argmax()])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("models", nargs="*")
    parser.add_argument("--states", type=int, default=400)
    parser.add_argument("--shuffles", type=int, default=6)
    parser.add_argument("--split", default="validation")
    args = parser.parse_args()
    states = Dataset.open(args.data).states(args.split)
    metadata = prefer_unsat(states.metadata)
    metadata = metadata.sample(min(args.states, len(metadata)), random_state=0)
    formulas = [states.formula(index) for index in metadata.index]
    picks = {name: pick(load_selector(name), formulas) for name in ("lookahead", *args.models)}
    with open_pool() as pool:
        repeats = [args.shuffles] * len(metadata)
        picks["best under shuffles"] = pool.executor.map(
            best_under_shuffles, formulas, metadata.candidates, repeats
        )
    picks["oracle"] = oracle_picks(metadata)
    gaps = pd.DataFrame(
        {
            name: states.score_picks(metadata.index, list(chosen)) - mean_drawn_score(metadata)
            for name, chosen in picks.items()
        }
    )
    print(f"Reward gap on {len(metadata)} states")
    print(gaps.agg(["mean", "sem"]).T.round(3).to_string())


if __name__ == "__main__":
    main()
