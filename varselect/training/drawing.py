"""The keys and checks of the stages that need no dataset, since they draw their own formulas."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from varselect.cdcl_trace.formulas import IN_DISTRIBUTION
from varselect.cdcl_trace.language import MAX_VARIABLES, PROCEDURES
from varselect.errors import unknown_name
from varselect.neurosat.network import PAPER_ITERATIONS
from varselect.neurosat.twins import LARGEST_CORE


class Stage(NamedTuple):
    title: str
    model_type: str
    own_keys: str
    defaults: dict[str, int]


STAGES = {
    "neurosat": Stage(
        "NeuroSAT",
        "neurosat",
        "problems min_variables curriculum vote_weight assignment_weight core_weight "
        "supervised_iterations compile_step",
        {"max_variables": 40, "iterations": PAPER_ITERATIONS},
    ),
    "cdcl_trace": Stage(
        "the CDCL-trace model",
        "gpt_neox",
        "min_variables procedures trace_context samples_per_procedure position_gap",
        {"min_variables": IN_DISTRIBUTION[0], "max_variables": IN_DISTRIBUTION[-1]},
    ),
}
_NEEDING_A_DATASET = (
    "dataset", "encoding", "use_peft", "num_train_epochs", "max_train_states", "exclude_families",
)  # fmt: skip


def misplaced_keys(stage: str | None, given: Sequence[str]) -> Iterator[str]:
    for key in given if stage else ():
        owners = {name: s.title for name, s in STAGES.items() if key in s.own_keys.split()}
        if owners and stage not in owners:
            yield f"{key} is a key of {' and '.join(owners.values())} alone."


def complete(values: dict[str, Any], given: Sequence[str]) -> None:
    values |= {k: v for k, v in STAGES[values["stage"]].defaults.items() if k not in given}
    if values[key := "metric_for_best_model"] != "reward":
        return
    if values["stage"] == "cdcl_trace":
        values[key] = "loss"
    else:
        values[key] = "accuracy" if values["vote_weight"] else "solved"


def wrong_values(values: Mapping[str, Any], given: Sequence[str]) -> Iterator[str]:
    stage = STAGES[values["stage"]]
    for key in _NEEDING_A_DATASET:
        if key in given and values[key]:
            yield f"{key} does not apply to {stage.title}, which draws new formulas for each step."
    if values["max_steps"] < 1:
        yield "max_steps is not set."
    if values["min_variables"] > values["max_variables"]:
        yield "min_variables is above max_variables."
    backbone = None if values["model_name_or_path"] else values["backbone"]
    if backbone and f'"{stage.model_type}"' not in backbone:
        yield f"backbone must have the model_type {stage.model_type}."
    yield from (_wrong_for_neurosat if values["stage"] == "neurosat" else _wrong_for_traces)(values)


def _wrong_for_neurosat(values: Mapping[str, Any]) -> Iterator[str]:
    if values["activation_checkpointing"]:
        yield "activation_checkpointing does not apply to NeuroSAT."
    if not (values["vote_weight"] or values["assignment_weight"]):
        yield "vote_weight and assignment_weight are both 0, which leaves nothing to learn."
    if values["core_weight"] and not (values["problems"] == "src" and values["vote_weight"]):
        yield "core_weight needs problems: src and a vote_weight."
    if values["problems"] == "src" and values["min_variables"] < LARGEST_CORE:
        yield f"min_variables must be {LARGEST_CORE} or more, for the cores to fit."


def _wrong_for_traces(values: Mapping[str, Any]) -> Iterator[str]:
    if values["max_variables"] > MAX_VARIABLES:
        yield f"max_variables is {values['max_variables']}, and the language has {MAX_VARIABLES}."
    for name in values["procedures"]:
        if name not in PROCEDURES:
            yield f"procedures: {unknown_name('procedure', name, PROCEDURES)}"
