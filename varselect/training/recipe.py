"""A recipe: a YAML file of TRL's model keys, transformers' training keys and a few of ours.

The file's values become flags, which the user's own replace, so one parser checks them all.
"""

import argparse
import dataclasses
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, NoReturn

from transformers import TrainingArguments
from trl import ModelConfig, TrlParser

from varselect.cdcl_trace.language import PROCEDURES
from varselect.errors import unknown_name
from varselect.files import PathLike
from varselect.settings import read_yaml

_DEFAULTS = {
    "eval_strategy": "steps",
    "eval_steps": 0.1,
    "load_best_model_at_end": True,
    "metric_for_best_model": "reward",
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


@dataclass
class Task:
    """Our own keys. Head keys that are left unset come from the checkpoint, or are the card's."""

    stage: Literal["sft", "dpo", "grpo", "neurosat", "cdcl_trace"] | None = None
    dataset: str = ""
    backbone: str | None = None
    encoding: Literal["dimacs", "features", "graph"] | None = None
    max_variables: int | None = None
    max_tokens: int | None = None
    shortlist_size: int | None = None
    feature_set: Literal["thorough", "quick", "quick_wide"] | None = None
    iterations: int | None = None
    augment: bool = True
    beta: float = 0.1
    margin: float = 0.3
    reward: str = "cube_score"
    num_generations: int = 8
    num_iterations: int = 1
    epsilon: float = 0.2
    temperature: float = 1.0
    exclude_families: list[str] = field(default_factory=list)
    max_train_states: int | None = None
    max_eval_states: int | None = None
    muon: bool = False
    problems: Literal["sr", "src"] = "sr"
    min_variables: int = 10
    curriculum: float = 0.0
    vote_weight: float = 1.0
    assignment_weight: float = 0.0
    core_weight: float = 0.0
    supervised_iterations: int = 1
    compile_step: bool = False
    procedures: list[str] = field(default_factory=lambda: list(PROCEDURES))
    trace_context: Literal["step", "call"] | None = None
    samples_per_procedure: int = 1
    position_gap: int = 0


KINDS: list[Any] = [Task, ModelConfig, TrainingArguments]


class Reading(NamedTuple):
    values: dict[str, Any]  # Every key. One that was set wrongly holds its default.
    given: list[str]
    problems: list[str]


class _Parser(TrlParser):
    def error(self, message: str) -> NoReturn:
        raise argparse.ArgumentTypeError(re.sub(r"/--[\w-]+|(argument )?--", "", message))


def read_recipe(path: PathLike, flags: Sequence[str], overrides: Mapping[str, Any]) -> Reading:
    """Read a recipe. `flags` such as ["--beta", "0.2"] and `overrides` replace its values."""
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

    parser, given = _Parser(KINDS), []
    values = parser.parse_args([])
    known = {item.name for kind in KINDS for item in dataclasses.fields(kind) if item.init}
    for key, flag in words.items():
        try:
            if key not in known:
                problems.append(unknown_name("key", key, known))
            elif flag:
                value = getattr(parser.parse_args(flag), key)
                if key in _UNSUPPORTED and value != getattr(values, key):
                    problems.append(f'the key "{key}" is not supported. {_UNSUPPORTED[key]}')
                else:
                    setattr(values, key, value)
                    given.append(key)
        except argparse.ArgumentTypeError as error:
            problems.append(f"{error}.")
    return Reading({key: getattr(values, key) for key in known}, given, problems)


def build_arguments(values: Mapping[str, Any]) -> tuple[Task, ModelConfig, TrainingArguments]:
    return _Parser(KINDS).parse_dict(dict(values))  # type: ignore[return-value]


def _as_flag(key: str, value: Any) -> list[str]:
    if value is None or value in ([], ()):
        return []
    if isinstance(value, list | tuple):
        return [f"--{key}", *map(str, value)]
    if isinstance(value, bool):
        # YAML reads the "no" of `eval_strategy: no` as false, and both kinds of key accept it.
        return [f"--{key}={'yes' if value else 'no'}"]
    return [f"--{key}={json.dumps(value) if isinstance(value, dict) else value}"]
