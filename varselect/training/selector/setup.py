"""From a checked recipe to the starting model, the objective and the examples."""

import json
import logging
from pathlib import Path
from typing import Any

from transformers import set_seed
from transformers.integrations.deepspeed import unset_hf_deepspeed_config
from trl import ModelConfig

from varselect.data.dataset import States, prefer_unsat
from varselect.data.rewards import cube_score
from varselect.errors import InputError
from varselect.selector.adapters import add_adapter
from varselect.selector.checkpoint import add_head, is_checkpoint, load_checkpoint
from varselect.selector.classifier import VariableClassifier
from varselect.selector.encoding import Encoding
from varselect.selector.torch_selector import reduction_notice
from varselect.training.selector.dpo import Dpo
from varselect.training.selector.examples import Examples
from varselect.training.selector.grpo import Grpo
from varselect.training.selector.keys import SelectorPlan
from varselect.training.selector.objective import Objective
from varselect.training.selector.sft import Sft

log = logging.getLogger(__name__)


def prepare(plan: SelectorPlan, start: Path | None) -> tuple[Any, Examples, Examples | None]:
    """The model to train, and its training and validation examples."""
    keys, args = plan.keys, plan.training
    model, encoding = starting_model(plan, start)
    if not encoding.allows_flash_attention and "flash" in (plan.model.attn_implementation or ""):
        name = model.config.encoding
        raise InputError(f"flash attention cannot take the {name} encoding's mask. Use sdpa.")

    def examples(split: str, states: States, choose: Any, limit: int | None) -> Examples:
        metadata = choose(states.metadata[~states.metadata["family"].isin(keys.exclude_families)])
        if metadata.empty:
            raise InputError(f"{keys.dataset}: exclude_families leaves no {split} state.")
        if limit and limit < len(metadata):
            metadata = metadata.sample(limit, random_state=args.seed).sort_index()
        found = Examples(states, metadata.index.tolist(), encoding, objective)
        if keys.stage == "dpo" and keys.reward_function is not cube_score:
            found.rescore(keys.reward_function)
        if found.num_reduced:
            log.warning("%s: %s", split, reduction_notice(model, found.num_reduced, len(found)))
        return found

    # The other ranks then find the encodings in the cache.
    with args.main_process_first():
        states, validation = keys.data.states("train"), None
        objective = _objective(plan, states)
        training = examples("train", states, objective.usable, keys.max_train_states)
        if args.eval_strategy != "no":
            held_out = keys.data.states("validation")
            validation = examples("validation", held_out, prefer_unsat, keys.max_eval_states)
    offered, items = len(training), training.drop_unlabelled()
    unit = {"sft": "labels", "dpo": f"pairs with a margin of {keys.margin}", "grpo": "groups"}
    counted = unit[str(keys.stage)]
    if not items:
        raise InputError(
            f"{keys.dataset}: the train split has no {counted}. Label harder formulas."
        )
    log.info("Training on %d %s, from %d of %d states.", items, counted, len(training), offered)
    return make_trainable(model, plan.model), training, validation


def starting_model(plan: SelectorPlan, start: Path | None) -> tuple[VariableClassifier, Encoding]:
    """The same model on every call, random parts included."""
    # ZeRO-3 would shard the model as it is built, whatever zero3_init_flag says. That draws other
    # random weights, and leaves later models in the process broken.
    unset_hf_deepspeed_config()
    set_seed(plan.training.seed)
    head = plan.keys.head
    loading = {"dtype": plan.model.dtype, "attn_implementation": plan.model.attn_implementation}
    if start is None or not is_checkpoint(start):
        if (stage := plan.keys.stage) != "sft":
            raise InputError(f"{stage} starts from a checkpoint. Run an SFT recipe first.")
        return add_head(start or json.loads(plan.keys.backbone or "{}"), head, **loading)
    model, encoding = load_checkpoint(start, **loading)
    for key, value in head.items():
        if value != (own := getattr(model.config, key)):
            raise InputError(f"{start}: its {key} is {own}, not {value}. Leave {key} unset.")
    return model, encoding


def make_trainable(model: VariableClassifier, config: ModelConfig) -> Any:
    if config.use_peft:
        return add_adapter(model, config)
    for layer in model.encoding_class.unused_layers(model):
        layer.requires_grad_(False)
    return model


def _objective(plan: SelectorPlan, states: States) -> Objective:
    keys = plan.keys
    if keys.stage == "sft":
        return Sft(keys.augment)
    if keys.stage == "dpo":
        return Dpo(keys.beta, keys.margin)
    return Grpo(states, keys, plan.training.seed)
