"""A recipe's own keys, and the plan that a recipe becomes once it has passed its checks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from transformers import TrainingArguments
from trl import ModelConfig

from varselect.checkpoints.folders import locate


@dataclass
class Keys:
    """The keys of every stage. Each kind of model adds its own, and their checks, in a subclass."""

    title: ClassVar[str] = ""
    required: ClassVar[tuple[str, ...]] = ("stage", "output_dir")
    above: ClassVar[dict[str, int]] = {}  # Each key's value must be greater than this.
    not_negative: ClassVar[tuple[str, ...]] = ()
    registries: ClassVar[dict[str, Any]] = {}  # Each key's value must be a name in this.
    best_by: ClassVar[Any] = "loss"  # The default of `metric_for_best_model`.
    steps_per_batch: ClassVar[Any] = 1
    data_digests: ClassVar[Any] = None

    stage: str | None = None
    backbone: str | None = None
    muon: bool = False
    max_eval_states: int | None = None

    def wrong_values(self, values: Mapping[str, Any], given: Sequence[str]) -> Iterator[str]:
        """`values` has transformers' and TRL's keys too, and `given` names those that were set."""
        yield from ()


@dataclass
class GeneratedDataKeys(Keys):
    model_type: ClassVar[str]

    min_variables: int = 0
    max_variables: int = 0

    def wrong_values(self, values: Mapping[str, Any], given: Sequence[str]) -> Iterator[str]:
        for key in ("use_peft", "num_train_epochs"):
            if key in given and values[key]:
                yield f"{key} does not apply to {self.title}, which draws its own formulas."
        if values["max_steps"] < 1:
            yield "max_steps is not set."
        if self.min_variables > self.max_variables:
            yield "min_variables is above max_variables."
        backbone = None if values["model_name_or_path"] else self.backbone
        if backbone and f'"{self.model_type}"' not in backbone:
            yield f"backbone must have the model_type {self.model_type}."


@dataclass
class Plan[OwnKeys: Keys]:
    keys: OwnKeys
    model: ModelConfig
    training: TrainingArguments
    push_to: str | None
    settings: dict[str, Any]  # The keys that were set and that decide the result.

    @property
    def folder(self) -> Path:
        return Path(self.training.output_dir or "")

    @property
    def examples_per_step(self) -> int:
        args = self.training
        return args.train_batch_size * args.gradient_accumulation_steps * args.world_size

    @property
    def data_seed(self) -> int:
        return self.training.seed if self.training.data_seed is None else self.training.data_seed

    def starting_folder(self) -> Path | None:
        name = self.model.model_name_or_path
        return locate(name, self.model.model_revision) if name else None
