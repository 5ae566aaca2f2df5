"""The tuned constants of cubing, which `cube` and `solve` take as `settings`."""

from dataclasses import dataclass

from varselect.heuristics.probe import PROBE_CONFLICTS


@dataclass(frozen=True)
class CuberSettings:
    # A leaf's predicted cost is the product of two measures to these powers.
    level_power: float = 4.4  # The mean decision level of the probe's conflicts.
    size_power: float = 1.3  # The number of literals.
    probe_conflicts: int = PROBE_CONFLICTS
    probe_steps: int = 120_000
    cost_drift: float = 0.2  # The sum over a tree overshoots by its leaf count to this power.

    round_share: float = 0.25  # A round splits up to this share of the leaves,
    round_spread: float = 1.0  # each within this of the costliest, in log2.
    tail_share: float = 0.25  # This share of the cubes, the cheapest, is conquered last.

    # The number of cubes, unless the user gives one.
    cubes_per_worker: int = 8  # At first.
    max_doublings: int = 3  # The cubes and the probes' budget then double together,
    samples: int = 4  # while most of this many cubes take more conflicts
    hard_conflicts: int = 10_000  # than this, times the multiple that the doubling would reach.
    usual_literals: int = 30_000  # A larger formula starts with fewer cubes, and doubles later.

    # From this size on, only the first splits are probed. The rest go by the parent's ranking.
    large_literals: int = 200_000
    probed_literals: int = 40_000_000  # Of all probed splits together: about ten seconds' worth.
    min_probed_splits: int = 3
    max_runners_up: int = 40
    share_power: float = 0.3  # A half's cost falls with the variables that it assigns, to this.

    # Limits on memory and processes.
    batch_literals: int = 10_000_000  # Of the states in one round.
    kept_variables: int = 4_000_000  # Of the probes that leaves keep for their own split.
    max_processes: int = 8  # A round has a few dozen leaves, which more could not share.

    # In `solve`, a cube that exceeds its budget of conflicts is split again.
    first_conflict_budget: int = 30_000
    max_conflict_budget: int = 2_000_000
    budget_growth: float = 1.5  # From a cube to its subcubes,
    budget_growth_if_costlier: float = 4  # or this where the split is predicted to add work.
    overrun: int = 2  # A cube that used up its budget is taken to need this multiple of it.
    submitted_per_worker: int = 2  # Each worker has its next cube waiting.
    ready_per_worker: int = 4  # Splitting stays this many cubes ahead of each.
    first_split_workers: int = 4  # Fewer workers start with as many cubes, as overruns lose work.

    def probe_budget(self, effort: int) -> tuple[int, int]:
        return effort * self.probe_conflicts, effort * self.probe_steps


DEFAULT_SETTINGS = CuberSettings()
