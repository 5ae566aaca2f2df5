"""Reward, reward gap, regret and top-1, with bootstrap intervals.

States of one formula resemble each other, so the bootstrap resamples formulas and not states.
"""

import time
from collections.abc import Mapping, Sequence
from itertools import chain, combinations
from typing import Any

import numpy as np
import pandas as pd

from varselect.data.dataset import States, mean_drawn_score
from varselect.selector.protocol import Selector, pick

ORACLE = "oracle"
METRICS = ("reward", "reward_gap", "regret", "top1")
RESAMPLES = 1000


def run_selector(
    selector: Selector, states: States, indices: Sequence[int]
) -> tuple[list[int], float]:
    """Return the picks, and the mean seconds that one took."""
    picks, seconds = [], 0.0
    for formulas in states.batches(indices):
        start = time.perf_counter()
        picks += pick(selector, formulas)
        seconds += time.perf_counter() - start
    return picks, seconds / len(picks)


def oracle_picks(metadata: pd.DataFrame) -> list[int]:
    """The best of each state's random candidates, noise included."""
    rows = zip(metadata["candidates"], metadata["scores"], metadata["num_drawn"], strict=True)
    return [int(candidates[scores[:drawn].argmax()]) for candidates, scores, drawn in rows]


def per_state(
    states: States, metadata: pd.DataFrame, picks: Mapping[str, list[int]]
) -> pd.DataFrame:
    """One row per state, and a column for each (selector, metric)."""
    indices, mean = metadata.index.tolist(), mean_drawn_score(metadata)
    best = np.array(states.score_picks(indices, oracle_picks(metadata)))
    columns: dict[tuple[str, str], pd.Series] = {}
    states.branch_conflicts(indices * len(picks), [*chain(*picks.values())])  # All in one go.
    for name, variables in picks.items():
        reward = pd.Series(states.score_picks(indices, variables), metadata.index)
        values = (reward, reward - mean, best - reward, metadata["expert_variable"] == variables)
        columns |= {(name, metric): v for metric, v in zip(METRICS, values, strict=True)}
    return pd.DataFrame(columns, dtype=float)


def summarise(values: pd.DataFrame, metadata: pd.DataFrame) -> dict[str, Any]:
    """Means and 95 % intervals over the states in `metadata`, and the paired reward differences."""
    values = values.loc[metadata.index]
    by_formula = values.groupby(metadata["formula_id"])
    sums, sizes = by_formula.sum().to_numpy(), by_formula.size().to_numpy()
    rng = np.random.default_rng(0)
    draws = (rng.integers(len(sizes), size=len(sizes)) for _ in range(RESAMPLES))
    resampled = pd.DataFrame(
        [sums[draw].sum(axis=0) / sizes[draw].sum() for draw in draws], columns=values.columns
    )
    means, names = values.mean(), values.columns.unique(level=0)

    def interval(samples: pd.Series) -> list[float] | None:
        # Resampling one formula would claim a certainty that is not there.
        return np.quantile(samples, [0.025, 0.975]).tolist() if len(sizes) > 1 else None

    return {
        "states": len(metadata),
        "formulas": len(sizes),
        "selectors": {
            name: {metric: float(means[name, metric]) for metric in METRICS}
            | {"intervals": {metric: interval(resampled[name, metric]) for metric in METRICS}}
            for name in names
        },
        "paired": [
            {
                "selector": a,
                "against": b,
                "difference": float(means[a, "reward"] - means[b, "reward"]),
                "interval": interval(resampled[a, "reward"] - resampled[b, "reward"]),
            }
            for a, b in combinations(
                sorted(names.drop(ORACLE), key=lambda name: -means[name, "reward"]), 2
            )
        ],
    }


def by_group(values: pd.DataFrame, groups: pd.Series) -> dict[str, Any]:
    names = values.columns.unique(level=0)
    return {
        str(group): {"states": len(rows), "selectors": {n: rows[n].mean().to_dict() for n in names}}
        for group, rows in values.loc[groups.index].groupby(groups, observed=True)
    }


def depth_bands(depths: pd.Series) -> pd.Series:
    edges = [0, 1, 2, 4, 8, 16, 32, np.inf]
    labels = ["0", "1", "2-3", "4-7", "8-15", "16-31", "32+"]
    return pd.cut(depths, edges, right=False, labels=labels)
