"""From a checked recipe to the starting model, the objective and the examples."""

import json
import logging
from typing import Any, NoReturn

import torch
from transformers import set_seed
from transformers.integrations.deepspeed import unset_hf_deepspeed_config
from trl import ModelConfig

from varselect.data.dataset import States, prefer_unsat
from varselect.errors import InputError
from varselect.selector.adapters import add_adapter
from varselect.selector.checkpoint import FULL_PRECISION, add_head, is_checkpoint, load_checkpoint
from varselect.selector.classifier import VariableClassifier
from varselect.selector.encoding import Encoding
from varselect.selector.torch_selector import reduction_notice
from varselect.training.selector.dpo import Dpo
from varselect.training.selector.examples import Examples
from varselect.training.selector.grpo import Grpo
from varselect.training.selector.keys import SelectorKeys, SelectorPlan
from varselect.training.selector.objective import Objective
from varselect.training.selector.sft import Sft

log = logging.getLogger(__name__)


def chosen_states(plan: SelectorPlan, split: str) -> tuple[States, list[int]]:
    keys, states = plan.keys, plan.keys.data.states(split)
    metadata = states.metadata[~states.metadata["family"].isin(keys.exclude_families)]
    if metadata.empty:
        raise InputError(f"{keys.dataset}: exclude_families leaves no {split} state.")
    if split == "train":
        metadata, limit = _objective(plan, states).usable(metadata), keys.max_train_states
    else:
        metadata, limit = prefer_unsat(metadata), keys.max_eval_states
    if limit and limit < len(metadata):
        metadata = metadata.sample(limit, random_state=plan.training.seed).sort_index()
    return states, metadata.index.tolist()


def _items(keys: SelectorKeys) -> str:
    is_given = "pairs" in keys.data.holds("train")
    pairs = "pairs" if is_given else f"pairs with a margin of {keys.margin}"
    return {"sft": "labels", "dpo": pairs, "grpo": "groups"}[str(keys.stage)]


def refuse_empty(keys: SelectorKeys) -> NoReturn:
    cause = f"the train split has no {_items(keys)}"
    raise InputError(f"{keys.dataset}: {cause}. Label harder formulas.")


def prepare(plan: SelectorPlan) -> tuple[Any, Examples, Examples | None]:
    """The model to train, and its training and validation examples."""
    keys, args = plan.keys, plan.training
    model, encoding = starting_checkpoint(plan)

    def examples(split: str) -> Examples:
        states, indices = chosen_states(plan, split)
        found = Examples(states, indices, encoding, _objective(plan, states))
        if keys.stage == "dpo" and keys.has_own_reward:
            found.rescore(keys.reward_function)
        if found.num_reduced:
            log.warning("%s: %s", split, reduction_notice(model, found.num_reduced, len(found)))
        return found

    with args.main_process_first():  # The other ranks then find the encodings in the cache.
        training = examples("train")
        validation = examples("validation") if args.eval_strategy != "no" else None
    total, items = len(training), training.drop_unlabelled()
    if not items:
        refuse_empty(keys)
    log.info("Training on %d %s, from %d of %d states.", items, _items(keys), len(training), total)
    return make_trainable(model, plan.model), training, validation


def starting_checkpoint(plan: SelectorPlan) -> tuple[VariableClassifier, Encoding]:
    """The same model on every call, random parts included."""
    # ZeRO-3 would shard the model as it is built, whatever zero3_init_flag says. That draws other
    # random weights, and leaves later models in the process broken.
    unset_hf_deepspeed_config()
    set_seed(plan.training.seed)
    loading = {"attn_implementation": plan.model.attn_implementation, **FULL_PRECISION}
    if plan.start and is_checkpoint(plan.start):
        return load_checkpoint(plan.start, **loading)
    return add_head(plan.start or json.loads(plan.keys.backbone or ""), plan.keys.head, **loading)


def make_trainable(model: VariableClassifier, config: ModelConfig) -> Any:
    if not config.use_peft:
        for layer in model.encoding_class.unused_layers(model):
            layer.requires_grad_(False)
        return model
    adapted = add_adapter(model, config)
    # Weight by weight, since `to` would also round what is trained, and RoPE's frequencies.
    for weights in model.backbone.parameters() if "16" in str(config.dtype) else ():
        if not weights.requires_grad:
            weights.data = weights.data.to(getattr(torch, str(config.dtype)))
    return adapted


def _objective(plan: SelectorPlan, states: States) -> Objective:
    keys = plan.keys
    if keys.stage == "sft":
        return Sft(keys.augment)
    if keys.stage == "dpo":
        return Dpo(keys.beta, keys.margin)
    return Grpo(states, keys, plan.training.seed)
