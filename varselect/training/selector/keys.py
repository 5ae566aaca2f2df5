"""A selector's recipe keys."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar

from varselect.data.dataset import Dataset
from varselect.data.rewards import REWARDS, Reward
from varselect.data.scores import DEFAULT_MARGIN
from varselect.data.trl.dataset import open_dataset
from varselect.errors import InputError, unknown_name
from varselect.selector.classifier import HEAD_KEYS
from varselect.selector.encoding import ENCODINGS
from varselect.selector.feature_encoding import FEATURE_SETS
from varselect.training.plan import Keys, Plan

_STAGE_KEYS = {
    "sft": ["augment"],
    "dpo": ["beta", "reward", "margin"],
    "grpo": ["beta", "reward", "num_generations", "num_iterations", "epsilon", "temperature"],
}
_NEEDED = {
    "sft": ({"labels"}, 'column "completion"'),
    "dpo": ({"pairs", "scores"}, 'columns "chosen" and "rejected", nor "scores",'),
    "grpo": ({"scores"}, 'column "scores"'),
}


@dataclass
class SelectorKeys(Keys):
    """Head keys that are left unset come from the checkpoint, or are the model card's."""

    title = "a selector"
    required = ("dataset", "output_dir")
    not_negative = ("beta",)
    registries: ClassVar = {"encoding": ENCODINGS, "feature_set": FEATURE_SETS, "reward": REWARDS}
    above: ClassVar = {
        "max_variables": 0, "max_tokens": 31, "shortlist_size": 1, "iterations": 0, "margin": 0,
        "num_generations": 1, "num_iterations": 0, "epsilon": 0, "temperature": 0,
        "max_train_states": 0,
    }  # fmt: skip

    dataset: str = ""
    dataset_columns: str | None = None  # A mapping, which the recipe's parser hands on as JSON.
    encoding: str | None = None
    max_variables: int | None = None
    max_tokens: int | None = None
    shortlist_size: int | None = None
    feature_set: str | None = None
    iterations: int | None = None
    augment: bool = True
    beta: float = 0.1
    margin: float = DEFAULT_MARGIN
    reward: str = "cube_score"  # From Python, it may be a function.
    num_generations: int = 8
    num_iterations: int = 1
    epsilon: float = 0.2
    temperature: float = 1.0
    exclude_families: list[str] = field(default_factory=list)
    max_train_states: int | None = None

    @property
    def steps_per_batch(self) -> int:
        return self.num_iterations

    @property
    def data_digests(self) -> dict[str, str]:
        return self.data.digests

    @cached_property
    def data(self) -> Dataset:
        return open_dataset(self.dataset, self.dataset_columns)

    @property
    def metrics(self) -> tuple[str, ...]:
        """Those that the validation split allows, the one that chooses the checkpoint first."""
        try:
            held = self.data.holds("validation") if self.dataset else {"scores"}
        except InputError:  # `wrong_values` reports it.
            held = {"scores"}
        pairs = ("pair_accuracy",) * ("pairs" in held)
        if "scores" in held:
            return ("reward", "reward_gap", "top1", *pairs)
        return ("top1", *pairs) if self.stage == "sft" else (*pairs, "top1")

    @property
    def best_by(self) -> str:
        return self.metrics[0]

    @property
    def head(self) -> dict[str, Any]:
        return {k: value for k, value in vars(self).items() if k in HEAD_KEYS and value is not None}

    @property
    def reward_function(self) -> Reward:
        return self.reward if callable(self.reward) else REWARDS[self.reward]

    @property
    def has_own_reward(self) -> bool:
        return self.reward != "cube_score"

    def idle_keys(self) -> dict[str, str]:
        others = {*chain(*_STAGE_KEYS.values())} - {*_STAGE_KEYS[str(self.stage)]}
        return super().idle_keys() | dict.fromkeys(others, f"the {self.stage} stage")

    def wrong_values(self, values: Mapping[str, Any]) -> Iterator[str]:
        if self.stage == "dpo" and self.beta == 0:
            yield "beta is 0, at which DPO learns nothing."
        try:
            yield from self._wrong_data(values["eval_strategy"] != "no") if self.dataset else ()
        except InputError as error:
            yield str(error)

    def _wrong_data(self, validates: bool) -> Iterator[str]:
        splits = self.data.manifest["splits"]
        if "train" not in splits:
            yield f"{self.dataset} has no train split."
        if "validation" not in splits and validates:
            yield (
                f"{self.dataset} has no validation split to choose the checkpoint by. Label two "
                "formulas or more that are no copies of each other, or pass --eval_strategy no."
            )
        held = self.data.holds("train")
        needed, columns = _NEEDED[str(self.stage)]
        if held and held.isdisjoint(needed):
            yield f"{self.dataset} has no {columns} for {self.stage}. Set dataset_columns."
        if held and self.has_own_reward and "counts" not in held:
            yield 'reward needs counts of conflicts, which only "varselect label" stores.'
        families = {family for split in splits.values() for family in split["states_by_family"]}
        for family in sorted(set(self.exclude_families) - families):
            yield f"exclude_families: {unknown_name('family', family, families)}"


SelectorPlan = Plan[SelectorKeys]
