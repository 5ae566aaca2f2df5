"""What decides a dataset's content. The command's flags and a definition's keys come from here."""

from dataclasses import dataclass, field
from typing import Any

from varselect.errors import InputError, check_at_least

# A branch often costs more than its state, and a score from a stopped solver says little.
BRANCH_BUDGET_FACTOR = 5
MAX_SUBTREE_DEPTH = 8


def _option(default: Any, description: str, least: float | None = None) -> Any:
    return field(default=default, metadata={"help": description, "least": least})


@dataclass(frozen=True)
class LabelOptions:
    expert: str = _option("cadical", "cadical, lookahead, minizinc, or a CSV table of labels")
    states_per_formula: int = _option(8, "the most states to take from one formula", 1)
    candidates: int = _option(16, "random variables to score in each state", 1)
    picks: int = _option(3, "also score this many of each heuristic's best variables", 0)
    shortlist_picks: int | None = _option(None, "also score this many of the cuber's shortlist", 1)
    add_picks_of: tuple[str, ...] = _option((), "checkpoints whose picks are scored as well")
    guide: str | None = _option(None, "take states and picks from this selector, as a cuber would")
    split_on: str | None = _option(None, "split on these variables alone, as in 1-200,305")
    subtree_depth: int | None = _option(None, "split each branch this often before solving", 1)
    conflict_budget: int = _option(2000, "split deeper until a state takes no more than this", 1)
    min_conflicts: int = _option(50, "pass over states that are easier than this", 0)
    timeout_ms: float | None = _option(None, "also stop solves by the clock; not repeatable", 1.0)
    shuffles: int = _option(1, "average each count over this many orders of the formula", 1)
    unsat_only: bool = _option(False, "pass over satisfiable states")
    validation_share: float = _option(0.1, "share of formulas that choose the checkpoint", 0.0)
    test_share: float = _option(0.15, "share of formulas that are kept for the report", 0.0)
    unseen_families: tuple[str, ...] = _option((), "families that go to the test split whole")
    ignore_header: bool = _option(False, "read files whose clause count disagrees with the header")
    seed: int = _option(0, "seed of the states, the candidates and generated formulas", 0)

    def __post_init__(self) -> None:
        for name, option in self.__dataclass_fields__.items():
            if (least := option.metadata["least"]) is not None:
                check_at_least(least, **{name: getattr(self, name)})
        if self.validation_share + self.test_share > 1:
            raise InputError("validation_share and test_share add up to more than 1.")
        if (self.subtree_depth or 0) > MAX_SUBTREE_DEPTH:
            raise InputError(f"subtree_depth must be at most {MAX_SUBTREE_DEPTH}.")
        if self.conflict_budget * BRANCH_BUDGET_FACTOR >= 2**31:
            raise InputError(f"conflict_budget must be below {2**31 // BRANCH_BUDGET_FACTOR}.")
