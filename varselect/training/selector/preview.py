"""The checks of a selector's start and data that come before training."""

import json
import logging
from pathlib import Path
from typing import Any

import torch

from varselect.data.dataset import States
from varselect.data.scores import preferences
from varselect.errors import InputError
from varselect.selector.checkpoint import is_checkpoint, skeleton
from varselect.selector.classifier import VariableClassifier
from varselect.selector.encoding import ENCODINGS
from varselect.selector.modeling_varselect import ClassifierConfig
from varselect.training.selector.keys import SelectorKeys, SelectorPlan
from varselect.training.selector.setup import (
    chosen_states,
    make_trainable,
    refuse_empty,
    starting_checkpoint,
)

log = logging.getLogger(__name__)

_WEIGHT_FILES = ("*.safetensors", "*.bin")
# A model of up to this size loads in a moment, so the check loads it too.
_LOADED_PARAMETERS = 250_000_000


def preview(plan: SelectorPlan) -> tuple[Any, int]:
    """Refuse what `prepare` would, as far as that shows without encoding or a large model."""
    keys, start = plan.keys, plan.locate_start(with_weights=False)
    with torch.device("meta"):
        model = skeleton(start or json.loads(keys.backbone or ""), keys.head)
    _check_encoding(plan, model)
    if start and not plan.is_remote and not any(map(any, map(start.glob, _WEIGHT_FILES))):
        log.warning("%s holds no weights, so it gives an estimate, but cannot be trained.", start)
    else:
        _check_start(plan, start, model)
    if plan.training.eval_strategy != "no":
        chosen_states(plan, "validation")
    states, indices = chosen_states(plan, "train")
    if keys.stage == "dpo" and not any(_has_pair(keys, states, index) for index in indices):
        refuse_empty(keys)
    with torch.device("meta"):
        return make_trainable(model, plan.model), len(indices)


def _check_start(plan: SelectorPlan, start: Path | None, model: VariableClassifier) -> None:
    config, keys = model.config, plan.keys
    if start and is_checkpoint(start):
        for key, value in keys.head.items():
            if value != (own := getattr(config, key)):
                raise InputError(f"{start}: its {key} is {own}, not {value}. Leave {key} unset.")
    elif keys.stage != "sft":
        raise InputError(f"{keys.stage} starts from a checkpoint. Run an SFT recipe first.")
    elif not start and model.encoding_class.needs_pretrained_backbone:
        way_out = "Set model_name_or_path"
        raise InputError(f"the {config.encoding} encoding needs a pretrained backbone. {way_out}.")
    model.encoding_class.load(config, start)
    if not plan.is_remote and model.num_parameters() <= _LOADED_PARAMETERS:
        starting_checkpoint(plan)


def _check_encoding(plan: SelectorPlan, model: VariableClassifier) -> None:
    name, encoding = model.config.encoding, model.encoding_class
    if not encoding.allows_flash_attention and "flash" in (plan.model.attn_implementation or ""):
        raise InputError(f"flash attention cannot take the {name} encoding's mask. Use sdpa.")
    # One recipe serves several encodings, so a default that it spells out is let through.
    for key in sorted({k for other in ENCODINGS.values() for k in other.keys} - {*encoding.keys}):
        default = getattr(ClassifierConfig, key, getattr(SelectorKeys, key, None))
        if plan.settings.get(key, default) != default:
            raise InputError(f"{key} does not apply to the {name} encoding. Remove it.")


def _has_pair(keys: SelectorKeys, states: States, index: int) -> bool:
    if (pairs := states.pairs(index)) is not None:
        return len(pairs) > 0
    row = states.metadata.loc[index]
    own = states.candidate_rewards(index, keys.reward_function) if keys.has_own_reward else None
    scores = row["scores"] if own is None else own
    return bool(preferences(scores, row["out_of_budget"], keys.margin).any())
