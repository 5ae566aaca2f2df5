"""Reward, reward gap, regret and top-1, with bootstrap intervals.

States of one formula resemble each other, so the bootstrap resamples formulas and not states.
"""

import math
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain, combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from varselect.cnf.variable_set import MAX_VARIABLE
from varselect.data.dataset import States, mean_drawn_score
from varselect.data.scores import pair_accuracy
from varselect.selector.protocol import Selector, ranked_picks

ORACLE = "oracle"
METRICS = ("reward", "reward_gap", "regret", "top1")
RESAMPLES = 1000


class Picked(NamedTuple):
    picks: list[int]
    details: dict[str, float]


def run_selector(selector: Selector, states: States, indices: Sequence[int]) -> Picked:
    has_pairs = "pairs" in states.holds and "scores" not in states.holds
    picks, seconds, lead_signs, num_pairs = [], 0.0, 0, 0
    owners = iter(indices)
    for formulas in states.batches(indices):
        start = time.perf_counter()
        rankings = ranked_picks(selector, formulas, MAX_VARIABLE if has_pairs else 1)
        seconds += time.perf_counter() - start
        for ranking, index in zip(rankings, owners, strict=False):
            picks.append(ranking.variables[0])
            if has_pairs:
                score = defaultdict(lambda: -math.inf, zip(*ranking, strict=True))
                pairs = states.metadata["candidates"].iat[index][states.pairs(index)].tolist()
                lead_signs += sum((score[a] > score[b]) - (score[a] < score[b]) for a, b in pairs)
                num_pairs += len(pairs)
    details = {
        "seconds_per_pick": seconds / len(picks),
        "reduced_states": getattr(selector, "num_reduced", 0),
    }
    if num_pairs:
        details["pair_accuracy"] = pair_accuracy(lead_signs, num_pairs)
    return Picked(picks, details)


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
    states.measure_ahead(indices * len(picks), [*chain(*picks.values())])
    for name, variables in picks.items():
        reward = pd.Series(states.score_picks(indices, variables), metadata.index)
        values = (reward, reward - mean, best - reward, metadata["expert_variable"] == variables)
        columns |= {(name, metric): v for metric, v in zip(METRICS, values, strict=True)}
    return pd.DataFrame(columns, dtype=float)


def mean_of_seeds(values: pd.DataFrame, seeds: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Join the columns of each run's seeds, which `seeds` names."""
    run_of = {member: name for name, members in seeds.items() for member in members}
    by_run = values.rename(columns=run_of, level=0).T.groupby(level=[0, 1], sort=False)
    return by_run.mean().T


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
