"""Check a recipe before any model loads, and list all that is wrong with it at once."""

import dataclasses
import json
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from datasets.fingerprint import Hasher
from transformers import CONFIG_MAPPING, TrainingArguments
from trl import ModelConfig

from varselect import hub
from varselect.catalogue import SHIPPED
from varselect.data.dataset import Dataset
from varselect.errors import InputError, missing_extra, unknown_name
from varselect.files import PathLike
from varselect.training import drawing
from varselect.training.recipe import Task, build_arguments, read_recipe
from varselect.training.rewards import REWARDS, Reward

# Keys that change neither the weights nor which of them are kept, so a run resumes across them.
_INCIDENTAL = {
    "output_dir", "report_to", "run_name", "disable_tqdm", "log_level", "logging_steps",
    "save_total_limit", "dataloader_num_workers", "per_device_eval_batch_size", "local_rank",
    "push_to_hub", "hub_model_id", "hub_private_repo",
}  # fmt: skip
_ABOVE = {
    "max_variables": 0, "max_tokens": 31, "shortlist_size": 1, "margin": 0, "num_generations": 1,
    "num_iterations": 0, "epsilon": 0, "temperature": 0, "max_train_states": 0, "lora_r": 0,
    "max_eval_states": 0, "num_train_epochs": 0, "per_device_train_batch_size": 0,
    "per_device_eval_batch_size": 0, "gradient_accumulation_steps": 0, "iterations": 0,
    "supervised_iterations": 0, "min_variables": 2, "samples_per_procedure": 0, "position_gap": -1,
}  # fmt: skip


@dataclass
class Plan:
    """A recipe that has passed its checks."""

    task: Task
    model: ModelConfig
    training: TrainingArguments
    dataset: Dataset | None  # Some stages draw their own formulas.
    reward: Reward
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


def preflight(recipe: PathLike, flags: Sequence[str] = (), **overrides: Any) -> Plan:
    own_reward = overrides.pop("reward") if callable(overrides.get("reward")) else None
    values, given, problems = read_recipe(recipe, flags, overrides)
    settings = {key: values[key] for key in given if key not in _INCIDENTAL}
    if own_reward:
        settings["reward"] = f"own function {Hasher.hash(own_reward)}"
    push_to = values["hub_model_id"] if values["push_to_hub"] else None
    problems += [*_wrong_values(values), *_wrong_model(values)]
    dataset = None
    problems += drawing.misplaced_keys(values["stage"], given)
    if values["stage"] in drawing.STAGES:
        drawing.complete(values, given)
        settings["metric_for_best_model"] = values["metric_for_best_model"]
        problems += drawing.wrong_values(values, given)
    elif values["dataset"]:
        try:
            dataset = Dataset.open(values["dataset"])
            problems += _wrong_data(values, dataset)
        except InputError as error:
            problems.append(str(error))
    _complete(values, given)
    try:
        # Our trainer ties saving to validation, so transformers' check that they agree is moot.
        task, model, training = build_arguments(values | {"load_best_model_at_end": False})
        can_choose = "no" not in (values["eval_strategy"], values["save_strategy"])
        training.load_best_model_at_end = can_choose and values["load_best_model_at_end"]
    except ValueError as error:
        problems.append(" ".join(str(error).split()))
    if problems:
        raise InputError("\n".join(f"{recipe}: {problem}" for problem in problems))
    reward = own_reward or REWARDS[task.reward]
    return Plan(task, model, training, dataset, reward, push_to, settings)


def _wrong_values(values: Mapping[str, Any]) -> Iterator[str]:
    for key in ("stage", "dataset", "output_dir"):
        if not values[key] and not (key == "dataset" and values["stage"] in drawing.STAGES):
            yield f"{key} is not set."
    for key, floor in _ABOVE.items():
        if values[key] is not None and not values[key] > floor:
            yield f"{key} is {values[key]}, and must be above {floor}."
    for key in (
        "beta",
        "learning_rate",
        "curriculum",
        "vote_weight",
        "assignment_weight",
        "core_weight",
    ):
        if not 0 <= values[key] < float("inf"):
            yield f"{key} is {values[key]}, and must be a finite number, 0 or more."
    if values["stage"] == "dpo" and values["beta"] == 0:
        yield "beta is 0, at which DPO learns nothing."
    if values["reward"] not in REWARDS:
        yield unknown_name("reward", values["reward"], REWARDS)
    if values["train_sampling_strategy"] not in ("random", "sequential", "group_by_length"):
        yield "train_sampling_strategy must be random, sequential or group_by_length."
    if values["num_iterations"] > 1 and values["stage"] != "grpo":
        yield "num_iterations is a key of GRPO alone."
    if values["muon"] and os.environ.get("ACCELERATE_USE_DEEPSPEED") == "true":
        yield "muon needs whole matrices, which DeepSpeed does not keep. Use DDP."
    if "tensorboard" in (values["report_to"] or ()) and not find_spec("tensorboard"):
        yield missing_extra("report_to", "tensorboard")
    if values["deepspeed"] and not find_spec("deepspeed"):
        yield missing_extra("the key deepspeed", "deepspeed")
    if values["push_to_hub"] and not hub.is_repo_id(values["hub_model_id"] or ""):
        yield 'push_to_hub needs a hub_model_id such as "user/name".'


def _wrong_model(values: Mapping[str, Any]) -> Iterator[str]:
    if name := values["model_name_or_path"]:
        if name not in SHIPPED and not Path(name).exists() and not hub.may_be_remote(name):
            yield f"model_name_or_path: {name}: no such folder."
        return
    if not values["backbone"]:
        yield "set model_name_or_path, or backbone to start from nothing."
        return
    try:
        backbone = json.loads(values["backbone"])
        kind = CONFIG_MAPPING[backbone.pop("model_type")]
    except (ValueError, KeyError, AttributeError, TypeError):
        yield "backbone must be a mapping with a model_type that transformers has, such as qwen3."
        return
    # A config takes any keyword, so a misspelt size would build the default, billions strong.
    known = {*(item.name for item in dataclasses.fields(kind)), *kind.attribute_map}
    for key in backbone.keys() - known:
        yield f"backbone: {unknown_name('key', key, known)}"


def _wrong_data(values: Mapping[str, Any], dataset: Dataset) -> Iterator[str]:
    splits = dataset.manifest["splits"]
    if "train" not in splits:
        yield f"{values['dataset']} has no train split."
    if "validation" not in splits and values["eval_strategy"] != "no":
        yield (
            f"{values['dataset']} has no validation split to choose the checkpoint by. Label two "
            "formulas or more that are no copies of each other, or pass --eval_strategy no."
        )
    families = {family for split in splits.values() for family in split["states_by_family"]}
    for family in sorted(set(values["exclude_families"]) - families):
        yield f"exclude_families: {unknown_name('family', family, families)}"


def _complete(values: dict[str, Any], given: Sequence[str]) -> None:
    """Fill in what follows from other keys and from the machine."""
    values["push_to_hub"] = False  # The trainer's own push would upload all of output_dir.
    if values["eval_strategy"] == "no":
        values["metric_for_best_model"] = None
    else:
        for key in {"save_strategy", "save_steps"} - set(given):
            values[key] = values[key.replace("save", "eval")]
    if torch.accelerator.is_available():
        return
    values["dataloader_pin_memory"] = False
    # Most CPUs are slower in bf16, so it takes `use_cpu` to ask for it there.
    values["bf16"] = values["bf16"] and values["use_cpu"]
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return
    if os.environ.get("MASTER_ADDR") in ("127.0.0.1", "localhost") and sys.platform == "linux":
        os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")
    # Without `use_cpu`, accelerate lets CPU processes train apart; with it, it bypasses DeepSpeed.
    has_deepspeed = os.environ.get("ACCELERATE_USE_DEEPSPEED") == "true"
    values.update(use_cpu=not has_deepspeed, ddp_backend="gloo")
    if has_deepspeed:
        values["bf16"] = False
        os.environ.setdefault("DS_ACCELERATOR", "cpu")
        # DeepSpeed compiles with ninja, which is beside Python even if no environment is active.
        os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)
