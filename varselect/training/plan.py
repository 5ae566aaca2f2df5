"""A recipe's own keys, and the plan that a recipe becomes once it has passed its checks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from transformers import TrainingArguments
from trl import ModelConfig

from varselect.checkpoints import hub
from varselect.checkpoints.folders import locate, weights_digest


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

    def wrong_values(self, values: Mapping[str, Any]) -> Iterator[str]:
        """`values` has transformers' and TRL's keys too."""
        yield from ()

    def idle_keys(self) -> dict[str, str]:
        """Keys that could not take effect here, each with what it does not apply to."""
        return dict.fromkeys(["optim", "optim_args"] * self.muon, "muon")


@dataclass
class GeneratedDataKeys(Keys):
    model_type: ClassVar[str]
    unused: ClassVar[tuple[str, ...]] = (
        "use_peft",
        "num_train_epochs",
        "dtype",
        "train_sampling_strategy",
    )

    min_variables: int = 0
    max_variables: int = 0

    def idle_keys(self) -> dict[str, str]:
        return super().idle_keys() | dict.fromkeys(self.unused, self.title)

    def wrong_values(self, values: Mapping[str, Any]) -> Iterator[str]:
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

    @property
    def is_remote(self) -> bool:
        """Whether the starting weights are on the Hub."""
        return hub.may_be_remote(self.model.model_name_or_path or "")

    @cached_property
    def start(self) -> Path | None:
        """The folder of the starting weights."""
        return self.locate_start(with_weights=True)

    def locate_start(self, with_weights: bool) -> Path | None:
        name = self.model.model_name_or_path
        return locate(name, self.model.model_revision, with_weights) if name else None

    @cached_property
    def start_digest(self) -> str | None:
        return weights_digest(self.start) if self.start else None

    def identity(self, start_digest: str | None) -> dict[str, Any]:
        """Inputs count by their content: they may move, but a changed one makes another run."""
        inputs = {"dataset": self.keys.data_digests, "model_name_or_path": start_digest}
        return self.settings | inputs | {"processes": self.training.world_size}
