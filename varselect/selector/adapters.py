"""LoRA adapters. The head has no pretrained weights to adapt, so it is trained and saved whole."""

import dataclasses
from pathlib import Path
from typing import Any

from peft import PeftModel, get_peft_model
from torch import nn
from transformers.pytorch_utils import Conv1D
from trl import ModelConfig, get_peft_config

from varselect.checkpoints.folders import locate
from varselect.checkpoints.integrity import check_files, check_finite
from varselect.checkpoints.weights import loading_errors, writing_checkpoint
from varselect.errors import InputError
from varselect.runtime.files import PathLike, read_json
from varselect.selector.checkpoint import (
    FULL_PRECISION,
    add_head,
    is_checkpoint,
    load_checkpoint,
    save_checkpoint,
)
from varselect.selector.classifier import HEAD_KEYS, VariableClassifier

ADAPTER_FOLDER = "adapter"
# Not config.json, which would make the folder look like a whole checkpoint.
CONFIG_FILE = "classifier_config.json"


def add_adapter(model: VariableClassifier, config: ModelConfig) -> Any:
    targets = config.lora_target_modules
    if targets in (None, "all-linear", ["all-linear"]):
        layers = model.backbone.named_modules()
        targets = sorted({n.split(".")[-1] for n, m in layers if isinstance(m, nn.Linear | Conv1D)})
    own_modules = [name for name, _ in model.named_children() if name != "backbone"]
    complete = dataclasses.replace(
        config,
        lora_target_modules=targets,
        lora_modules_to_save=own_modules + (config.lora_modules_to_save or []),
    )
    with loading_errors("LoRA"):
        lora: Any = get_peft_config(complete)
        lora.task_type = None  # The classifier is none of peft's tasks.
        return get_peft_model(model, lora)


def save_classifier_config(model: Any, folder: Path) -> None:
    """Let an adapter's folder say which encoding and head it was trained with."""
    if isinstance(model, PeftModel):
        config: Any = model.config
        config.to_json_file(folder / CONFIG_FILE)


def merged(base: VariableClassifier, adapter: Path) -> VariableClassifier:
    check_files(adapter)
    with loading_errors(adapter):
        adapted = PeftModel.from_pretrained(base, adapter, strict_adapter_check="error")
        check_finite(adapter, adapted.state_dict())
        return adapted.merge_and_unload()


def merge(adapter: PathLike, base: PathLike, out: PathLike) -> None:
    """Write the checkpoint of `adapter` on `base`, the model that its run started from."""
    # peft would take the path for a Hub id if one of its files were missing.
    needed = (CONFIG_FILE, "adapter_config.json", "adapter_model.safetensors")
    if not all(Path(adapter, name).is_file() for name in needed):
        raise InputError(f"{adapter}: holds no adapter of a varselect run.")
    with writing_checkpoint(Path(out)) as folder:
        start, trained = locate(base), read_json(Path(adapter, CONFIG_FILE))
        if is_checkpoint(start):
            model, encoding = load_checkpoint(start, **FULL_PRECISION)
        else:
            head = {key: trained[key] for key in HEAD_KEYS & trained.keys()}
            model, encoding = add_head(start, head)
        save_checkpoint(merged(model, Path(adapter)), encoding, folder)
