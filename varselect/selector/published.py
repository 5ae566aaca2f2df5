"""The published selector's interface and its `model.pt`, a state dict of `qwen` and `head`.

The reference is the model card of Yale-ROSE/Qwen3-4B-SAT-VarSelector-Sym-Aug-DPO.
"""

import pickle
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from transformers import MODEL_FOR_CAUSAL_LM_MAPPING, AutoModelForCausalLM

from varselect.checkpoints.folders import locate
from varselect.checkpoints.integrity import check_finite
from varselect.checkpoints.weights import writing_checkpoint
from varselect.cnf.dimacs import parse_dimacs
from varselect.cnf.outputs import writing_output
from varselect.errors import InputError
from varselect.runtime.files import PathLike
from varselect.selector.checkpoint import load_checkpoint, save_checkpoint, skeleton
from varselect.selector.classifier import VariableClassifier
from varselect.selector.dimacs_encoding import DimacsEncoding
from varselect.selector.modeling_varselect import head_logits, last_token_state, make_head


class QwenVarClassifier(nn.Module):
    """The card's module: its `model.pt` loads into this as it is."""

    def __init__(self, model_name: PathLike, max_vars: int = 600) -> None:
        super().__init__()
        self.max_vars = max_vars
        self.qwen = AutoModelForCausalLM.from_pretrained(model_name, trust_remote_code=False)
        self.head = make_head(self.qwen.config.hidden_size, max_vars + 1)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        """Return unmasked [batch, max_vars + 1] logits, where logit v is variable v."""
        state = last_token_state(self.qwen.base_model, input_ids, attention_mask)
        return head_logits(self.head, state)


def cnf_valid_mask(text: str, max_vars: int = 600) -> list[int]:
    """Return `max_vars + 1` entries, with 1 for each variable that occurs in the clauses."""
    occurring = set(parse_dimacs(text, ignore_header=True).variables.tolist())
    return [int(variable in occurring) for variable in range(max_vars + 1)]


def import_model_pt(path: PathLike, out: PathLike, base: PathLike = "Qwen/Qwen3-4B") -> None:
    """Turn a `model.pt` into a checkpoint. `base` gives the shape and the tokenizer alone."""
    with writing_checkpoint(Path(out)) as folder:
        try:
            weights = torch.load(path, map_location="cpu", weights_only=True)
            max_variables = len(weights["head.1.bias"]) - 1
        except (pickle.UnpicklingError, RuntimeError, EOFError, LookupError, TypeError) as error:
            raise InputError(f'{path}: not a plain state dict of "qwen" and "head".') from error
        source = locate(base, with_weights=False)
        with torch.device("meta"):
            model = skeleton(source, {"max_variables": max_variables, "renumber": False})
        names = _published_names(model)
        for ours, shape in ((name, tensor.shape) for name, tensor in model.state_dict().items()):
            if getattr(weights.get(names[ours]), "shape", None) != shape:
                raise InputError(f"{path}: {names[ours]} does not fit {base}. Name the right base.")
        if extra := {name for name in weights if "lm_head" not in name} - set(names.values()):
            raise InputError(f"{path}: {base} has no place for {min(extra)}. Name the right base.")
        check_finite(path, {name: weights[name] for name in names.values()})
        # A head in float32 on a bf16 backbone is common, and widening the rest loses nothing.
        dtype = max((weights[name].dtype for name in names.values()), key=lambda d: d.itemsize)
        model.load_state_dict(
            {k: weights[name].to(dtype) for k, name in names.items()}, assign=True
        )
        model.config.text_config.dtype = dtype
        save_checkpoint(model, DimacsEncoding.load(model.config, source), folder)


def export_model_pt(checkpoint: PathLike, out: PathLike) -> None:
    """Write a checkpoint of the `dimacs` encoding as a `model.pt`."""
    model, _ = load_checkpoint(locate(checkpoint))
    if model.config.encoding != "dimacs":
        raise InputError(f"{checkpoint}: only the dimacs encoding fits the card's model.")
    names = _published_names(model)
    weights = {names[name]: tensor for name, tensor in model.state_dict().items()}
    embedding = model.backbone.get_input_embeddings()
    # The classifier never uses the language model's head, but a strict load asks for one.
    weights["qwen.lm_head.weight"] = embedding.state_dict()["weight"]
    with writing_output(out) as scratch, scratch.open("wb") as file:
        torch.save(weights, file)


def _published_names(model: VariableClassifier) -> dict[str, str]:
    language_model: Any = MODEL_FOR_CAUSAL_LM_MAPPING[type(model.config.text_config)]
    prefix = language_model.base_model_prefix
    return {name: name.replace("backbone.", f"qwen.{prefix}.", 1) for name in model.state_dict()}
