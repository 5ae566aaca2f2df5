"""Check a recipe before any model loads, and list all that is wrong with it at once."""

import dataclasses
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from datasets.fingerprint import Hasher
from transformers import CONFIG_MAPPING, TrainingArguments
from trl import ModelConfig

from varselect.checkpoints import hub
from varselect.errors import InputError, missing_extra, unknown_name
from varselect.runtime.catalogue import SHIPPED
from varselect.runtime.files import PathLike
from varselect.training.plan import Keys, Plan
from varselect.training.recipe import keys_of, read_recipe

# Keys that change neither the weights nor which of them are kept, so a run resumes across them.
_INCIDENTAL = {
    "output_dir", "report_to", "run_name", "disable_tqdm", "log_level", "logging_steps",
    "save_total_limit", "dataloader_num_workers", "per_device_eval_batch_size", "local_rank",
    "push_to_hub", "hub_model_id", "hub_private_repo",
}  # fmt: skip
_BEST_BY = "metric_for_best_model"
_SWITCHES = {"use_peft": "lora_.*|use_rslora|use_dora", "push_to_hub": "hub_.*"}
_ABOVE = {
    "lora_r": 0, "max_eval_states": 0, "num_train_epochs": 0, "per_device_train_batch_size": 0,
    "per_device_eval_batch_size": 0, "gradient_accumulation_steps": 0,
}  # fmt: skip


def preflight(recipe: PathLike, flags: Sequence[str] = (), **overrides: Any) -> Plan[Any]:
    # The parser takes text alone, so a function goes through it as its hash.
    functions = {key: value for key, value in overrides.items() if callable(value)}
    hashes = {key: f"own function {Hasher.hash(value)}" for key, value in functions.items()}
    kind, values, given, problems = read_recipe(recipe, flags, overrides | hashes)
    settings = {key: values[key] for key in given if key not in _INCIDENTAL} | hashes
    keys = _build(kind, values | functions)
    settings[_BEST_BY] = values[_BEST_BY] = values[_BEST_BY] or keys.best_by
    push_to = values["hub_model_id"] if values["push_to_hub"] else None
    problems += [*_wrong_values(values | functions, kind), *_wrong_model(values)]
    problems += keys.wrong_values(values)
    unblamed = [key for key in given if not any(p.startswith(f"{key} ") for p in problems)]
    problems += _idle_keys(keys, values, unblamed)
    _complete(values, given)
    try:
        model = _build(ModelConfig, values)
        # Our trainer ties saving to validation, so transformers' check that they agree is moot.
        training = _build(TrainingArguments, values | {"load_best_model_at_end": False})
        # One process takes one GPU. DataParallel would multiply the batch and divide the loss.
        training._n_gpu = min(1, training.n_gpu)
        can_choose = "no" not in (values["eval_strategy"], values["save_strategy"])
        training.load_best_model_at_end = can_choose and values["load_best_model_at_end"]
    except (ValueError, ImportError, RuntimeError, OSError) as error:
        problems.append(" ".join(str(error).split()))
    if problems:
        raise InputError(*(f"{recipe}: {problem}" for problem in problems))
    return Plan(keys, model, training, push_to, settings)


def _build[Part](part: type[Part], values: Mapping[str, Any]) -> Part:
    return part(**{key: values[key] for key in keys_of(part)})


def _wrong_values(values: Mapping[str, Any], kind: type[Keys]) -> Iterator[str]:
    yield from (f"{key} is not set." for key in kind.required if not values[key])
    for key, floor in (kind.above | _ABOVE).items():
        if values[key] is not None and not values[key] > floor:
            yield f"{key} is {values[key]}, and must be above {floor}."
    for key in (*kind.not_negative, "learning_rate"):
        if not 0 <= values[key] < float("inf"):
            yield f"{key} is {values[key]}, and must be a finite number, 0 or more."
    for key, known in kind.registries.items():
        if isinstance(values[key], str) and values[key] not in known:
            yield unknown_name(key, values[key], known)
    if values["train_sampling_strategy"] not in ("random", "sequential", "group_by_length"):
        yield "train_sampling_strategy must be random, sequential or group_by_length."
    if values["muon"] and os.environ.get("ACCELERATE_USE_DEEPSPEED") == "true":
        yield "muon needs whole matrices, which DeepSpeed does not keep. Use DDP."
    if "tensorboard" in (values["report_to"] or ()) and not find_spec("tensorboard"):
        yield missing_extra("report_to", "tensorboard")
    if values["deepspeed"] and not find_spec("deepspeed"):
        yield missing_extra("the key deepspeed", "deepspeed")
    if values["push_to_hub"] and not hub.is_repo_id(values["hub_model_id"] or ""):
        yield 'push_to_hub needs a hub_model_id such as "user/name".'


def _idle_keys(keys: Keys, values: Mapping[str, Any], given: Sequence[str]) -> Iterator[str]:
    idle = keys.idle_keys()
    for switch, pattern in _SWITCHES.items():
        # A recipe may keep its settings for a feature that it turns off in so many words.
        if switch not in given:
            idle |= {k: f"a run without {switch}" for k in given if re.fullmatch(pattern, k)}
    is_remote = hub.may_be_remote(values["model_name_or_path"] or "")
    if not is_remote and values["model_revision"] != "main":
        idle["model_revision"] = "a model that is not on the Hub"
    for key in given:
        if key in idle and (values[key] is not False or key in keys_of(keys)):
            yield f"{key} does not apply to {idle[key]}. Remove it."
    for key, happens in (("do_train", True), ("do_eval", values["eval_strategy"] != "no")):
        if key in given and values[key] != happens:
            yield f"{key} has no effect. A recipe always trains, and validates by eval_strategy."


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


def _complete(values: dict[str, Any], given: Sequence[str]) -> None:
    """Fill in what follows from other keys and from the machine."""
    values["push_to_hub"] = False  # The trainer's own push would upload all of output_dir.
    if values["eval_strategy"] == "no":
        values[_BEST_BY] = None
    else:
        for key in {"save_strategy", "save_steps"} - set(given):
            values[key] = values[key.replace("save", "eval")]
    if torch.accelerator.is_available():
        return
    values["dataloader_pin_memory"] = False
    os.environ.setdefault("DS_ACCELERATOR", "cpu")  # Else DeepSpeed warns of it when imported.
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
        # DeepSpeed compiles with ninja, which is beside Python even if no environment is active.
        os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)
