"""Rewards for GRPO and DPO. Each turns a split's measured outcome into a number to maximise."""

import math
from collections.abc import Callable
from typing import NamedTuple

from varselect.cnf.formula import Formula
from varselect.data import scores

# Between the total work, at 1, and the cube score, at 2.
TREE_NORM = 1.4


class Outcome(NamedTuple):
    state: Formula
    variable: int
    conflicts: int
    branch_conflicts: tuple[int, int]  # With the variable true, and with it false.


Reward = Callable[[Outcome], float]


def cube_score(outcome: Outcome) -> float:
    return scores.cube_score(outcome.conflicts, outcome.branch_conflicts)


def total_work(outcome: Outcome) -> float:
    """The saving if one core solves both branches."""
    return math.log2((outcome.conflicts + 1) / (sum(outcome.branch_conflicts) + 2))


def tree_work(outcome: Outcome) -> float:
    """The saving in a tree that splits its costliest leaves again: balance counts, but less."""
    branches = sum((count + 1) ** TREE_NORM for count in outcome.branch_conflicts)
    return math.log2(outcome.conflicts + 1) - math.log2(branches) / TREE_NORM


def slower_branch(outcome: Outcome) -> float:
    """The saving if each branch has a core of its own."""
    return math.log2((outcome.conflicts + 1) / (max(outcome.branch_conflicts) + 1))


REWARDS: dict[str, Reward] = {
    f.__name__: f for f in (cube_score, total_work, tree_work, slower_branch)
}
