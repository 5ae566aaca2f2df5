"""A recipe: a YAML file of TRL's model keys, transformers' training keys and a few of ours.

The file's values become flags, which the user's own replace, so one parser checks them all.
"""

import argparse
import dataclasses
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

from transformers import TrainingArguments
from trl import ModelConfig, TrlParser

from varselect.errors import unknown_name
from varselect.runtime import import_matching
from varselect.runtime.files import PathLike
from varselect.runtime.settings import read_yaml
from varselect.training.base_trainer import TRAINERS
from varselect.training.plan import Keys

_DEFAULTS = {
    "eval_strategy": "steps",
    "eval_steps": 0.1,
    "load_best_model_at_end": True,
    "save_total_limit": 2,
    "remove_unused_columns": False,
}
# Keys that the parser knows and the trainer does not honour. Accepting them would mislead.
_UNSUPPORTED = {
    "load_in_4bit": "Quantised backbones cannot be trained.",
    "load_in_8bit": "Quantised backbones cannot be trained.",
    "label_smoothing_factor": "No objective smooths its labels.",
    "lora_task_type": "The classifier is none of peft's tasks.",
    "resume_from_checkpoint": "The same command resumes by itself.",
    "save_only_model": "A resumed run would lose its optimiser and schedule.",
    "hub_token": 'It would be saved with the run. Set HF_TOKEN, or run "hf auth login".',
    "hub_strategy": "The kept checkpoint is pushed when the run ends.",
    "hub_revision": "Checkpoints go to the main branch.",
}
_INERT = [
    "bnb_4bit_quant_type", "bnb_4bit_quant_storage", "use_bnb_nested_quant", "hub_always_push",
    "do_predict", "label_names", "length_column_name", "remove_unused_columns", "use_cache",
    "prediction_loss_only", "include_for_metrics", "batch_eval_metrics", "eval_do_concat_batches",
    "use_liger_kernel", "liger_kernel_config",
]  # fmt: skip
_UNSUPPORTED |= dict.fromkeys(_INERT, "It would have no effect, or a wrong one.")
# Keys of other trainers' recipes, and of earlier releases of transformers.
_REPLACED = {
    "torch_dtype": "dtype", "evaluation_strategy": "eval_strategy", "warmup_ratio": "warmup_steps",
    "max_length": "max_tokens", "max_seq_length": "max_tokens", "max_prompt_length": "max_tokens",
    "dataset_name": "dataset", "group_by_length": "train_sampling_strategy", "no_cuda": "use_cpu",
    "lora_rank": "lora_r", "per_device_batch_size": "per_device_train_batch_size",
}  # fmt: skip
# YAML 1.1 takes such a number for text unless it has a point.
_EXPONENT_FORM = re.compile(r"[-+]?\d+\.?\d*[eE][-+]?\d+")


class Reading(NamedTuple):
    kind: type[Keys]
    values: dict[str, Any]  # Every key. One that was set wrongly holds its default.
    given: list[str]
    problems: list[str]


class _Parser(TrlParser):
    def error(self, message: str) -> NoReturn:
        raise argparse.ArgumentTypeError(re.sub(r"/--[\w-]+|(argument )?--", "", message))


def read_recipe(path: PathLike, flags: Sequence[str], overrides: Mapping[str, Any]) -> Reading:
    """Read a recipe. `flags` such as ["--beta", "0.2"] and `overrides` replace its values."""
    import_matching("trainer")
    written = _DEFAULTS | read_yaml(path) | dict(overrides)
    written.pop("launcher", None)
    words = {key: _as_flag(key, value) for key, value in written.items()}
    problems, key = [], None
    for word in flags:
        if word.startswith("--"):
            key = word[2:].split("=")[0].replace("-", "_")
            words[key] = [word]
        elif key is None:
            problems.append(f'"{word}" follows no key. Write --key value.')
        else:
            words[key].append(word)

    stage = " ".join(words.get("stage", ())).removeprefix("--stage")[1:]
    kind = TRAINERS[stage].keys_class if stage in TRAINERS else Keys
    if stage and kind is Keys:
        problems.append(unknown_name("stage", stage, TRAINERS))
    parts: list[Any] = [kind, ModelConfig, TrainingArguments]
    parser, given = _Parser(parts), []
    values, known = parser.parse_args([]), {key for part in parts for key in keys_of(part)}
    for key, flag in words.items():
        try:
            if key not in known:
                problems += _foreign_key(key, kind, known, is_set=bool(flag))
            elif flag:
                value = getattr(parser.parse_args(flag), key)
                if key in _UNSUPPORTED and value != _DEFAULTS.get(key, getattr(values, key)):
                    problems.append(f'the key "{key}" is not supported. {_UNSUPPORTED[key]}')
                else:
                    setattr(values, key, value)
                    given.append(key)
        except argparse.ArgumentTypeError as error:
            problems.append(f"{error}.")
    return Reading(kind, {key: getattr(values, key) for key in known}, given, problems)


def keys_of(part: Any) -> list[str]:
    return [item.name for item in dataclasses.fields(part) if item.init]


def _foreign_key(key: str, kind: type[Keys], known: set[str], is_set: bool) -> Iterator[str]:
    kinds = [trainer.keys_class for trainer in TRAINERS.values()]
    if _REPLACED.get(key) in known:
        yield f'unknown key "{key}". Use "{_REPLACED[key]}".'
    elif not (owners := sorted({other.title for other in kinds if key in keys_of(other)})):
        yield unknown_name("key", key, known)
    elif is_set and kind is not Keys:  # Without a stage, there is no telling.
        yield f"{key} does not apply to {kind.title}. It is a key of {' and '.join(owners)} alone."


def _as_flag(key: str, value: Any) -> list[str]:
    if value is None or value in ([], ()):
        return []
    if isinstance(value, list | tuple):
        return [f"--{key}", *map(str, value)]
    if isinstance(value, bool):
        # YAML reads the "no" of `eval_strategy: no` as false, and both kinds of key accept it.
        return [f"--{key}={'yes' if value else 'no'}"]
    return [f"--{key}={json.dumps(_numbers(value)) if isinstance(value, dict) else value}"]


def _numbers(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _numbers(inner) for key, inner in value.items()}
    if isinstance(value, list):
        return [*map(_numbers, value)]
    return float(value) if isinstance(value, str) and _EXPONENT_FORM.fullmatch(value) else value
