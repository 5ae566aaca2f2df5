"""Build a classifier, or load one. A checkpoint knows its own encoding and head."""

import copy
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from transformers import AutoConfig, AutoModel, PreTrainedConfig

from varselect.checkpoints import weights
from varselect.checkpoints.folders import read_config
from varselect.errors import InputError
from varselect.selector.classifier import VariableClassifier
from varselect.selector.encoding import ENCODINGS, Encoding
from varselect.selector.modeling_varselect import ClassifierConfig

# For weights that are trained or merged. In 16 bits a small update would be rounded away.
FULL_PRECISION = {"dtype": "float32"}


def is_checkpoint(folder: Path) -> bool:
    return read_config(folder).get("model_type") == ClassifierConfig.model_type


def load_checkpoint(folder: Path, **loading: Any) -> tuple[VariableClassifier, Encoding]:
    if not is_checkpoint(folder):
        raise InputError(f"{folder}: a plain model with no head. Run an SFT recipe on it first.")
    model = weights.load_weights(VariableClassifier, folder, **loading)
    return model, model.encoding_class.load(model.config, folder)


def save_checkpoint(model: VariableClassifier, encoding: Encoding, folder: Path) -> None:
    with weights.delayed_progress_bars():
        model.save_pretrained(folder)
    if encoding.tokenizer is not None:
        encoding.tokenizer.save_pretrained(folder)


def add_head(
    backbone: Path | Mapping[str, Any], head: Mapping[str, Any], **loading: Any
) -> tuple[VariableClassifier, Encoding]:
    """Put a new head on a pretrained backbone's folder, or on a random one built from a config."""
    folder, loading = backbone if isinstance(backbone, Path) else None, loading | FULL_PRECISION
    if isinstance(backbone, Path):
        # Only the decoder: the language model's own head is never built.
        built = weights.load_pretrained(AutoModel, backbone, trust_remote_code=False, **loading)
    else:
        with weights.loading_errors("backbone"):
            built = AutoModel.from_config(AutoConfig.for_model(**backbone), **loading)
    model = VariableClassifier(_configure(built.config, head), built)
    return model, model.encoding_class.load(model.config, folder)


def skeleton(start: Path | dict[str, Any], head: Mapping[str, Any]) -> VariableClassifier:
    """The classifier that `start` would give, from its config alone. Use the meta device."""
    with weights.loading_errors("backbone" if isinstance(start, dict) else start):
        if isinstance(start, dict):
            config = AutoConfig.for_model(**start)
        else:
            config = AutoConfig.from_pretrained(start, trust_remote_code=False)
        if not isinstance(config, ClassifierConfig):
            config = _configure(config, head)
        return VariableClassifier(config)


def _configure(backbone: PreTrainedConfig, head: Mapping[str, Any]) -> ClassifierConfig:
    config = ClassifierConfig(text_config=copy.deepcopy(backbone), **head)
    config.text_config.name_or_path = ""
    for name, encoding in ENCODINGS.items():
        own = encoding.backbone_type
        if own and (config.encoding == name) != (backbone.model_type == own):
            raise InputError(f"the {name} encoding and a {own} backbone need each other.")
    return config
