"""Build a classifier, or load one. A checkpoint knows its own encoding and head."""

import copy
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.errors import StrictDataclassError
from transformers import AutoConfig, AutoModel, AutoTokenizer, PreTrainedConfig, PreTrainedModel
from transformers.utils.logging import set_tqdm_hook

from varselect.errors import InputError
from varselect.files import PathLike
from varselect.model.classifier import ClassifierConfig, VariableClassifier
from varselect.model.encodings import (
    FEATURE_SETS,
    DimacsEncoding,
    Encoding,
    FeatureEncoding,
    GraphEncoding,
)
from varselect.model.folders import check_version, damage_errors, locate, read_config

HEAD_KEYS = (
    "encoding",
    "max_variables",
    "max_tokens",
    "shortlist_size",
    "feature_set",
    "iterations",
)


def is_checkpoint(folder: Path) -> bool:
    return read_config(folder).get("model_type") == ClassifierConfig.model_type


def load_checkpoint(folder: Path, **loading: Any) -> tuple[VariableClassifier, Encoding]:
    if not is_checkpoint(folder):
        raise InputError(
            f"{folder}: a plain model with no head. Train it with an SFT recipe first."
        )
    model = load_weights(VariableClassifier, folder, **loading)
    return model, load_encoding(model.config, folder)


def load_weights[Model: PreTrainedModel](kind: type[Model], folder: Path, **loading: Any) -> Model:
    check_version(folder)
    return _whole_model(kind, folder, use_safetensors=True, **loading)


def _whole_model(kind: Any, folder: Path, **loading: Any) -> Any:
    """transformers would fill in missing weights at random."""
    with loading_errors(folder):
        loaded: Any = kind.from_pretrained(folder, output_loading_info=True, **loading)
    model, outcome = loaded
    if outcome["missing_keys"]:
        raise InputError(f"{folder}: the weights lack {min(outcome['missing_keys'])}.")
    return model


def on_best_device[Model: PreTrainedModel](model: Model) -> Model:
    return model.to("cuda" if torch.cuda.is_available() else "cpu")  # type: ignore[arg-type]


def save_checkpoint(model: VariableClassifier, encoding: Encoding, folder: Path) -> None:
    with quiet_when_quick():
        model.save_pretrained(folder)
    if isinstance(encoding, DimacsEncoding):
        encoding.tokenizer.save_pretrained(folder)


@contextmanager
def writing_checkpoint(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder, which becomes the new `folder` once it is whole."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder}: already exists. Choose another folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        yield Path(scratch, "checkpoint")
        Path(scratch, "checkpoint").replace(folder)


def add_head(
    backbone: Path | Mapping[str, Any], head: Mapping[str, Any], **loading: Any
) -> tuple[VariableClassifier, Encoding]:
    """Put a new head on a pretrained backbone's folder, or on a random one built from a config."""
    folder = backbone if isinstance(backbone, Path) else None
    if folder is None and head.get("encoding", "dimacs") == "dimacs":
        raise InputError("the dimacs encoding needs a pretrained backbone. Set model_name_or_path.")
    if isinstance(backbone, Path):
        # Only the decoder: the language model's own head is never built.
        built = _whole_model(AutoModel, backbone, trust_remote_code=False, **loading)
    else:
        with loading_errors("backbone"):
            built = AutoModel.from_config(AutoConfig.for_model(**backbone), **loading)
    model = VariableClassifier(_configure(built.config, head), built).to(built.dtype)
    return model, load_encoding(model.config, folder)


def skeleton(
    start: PathLike | dict[str, Any], head: Mapping[str, Any], revision: str | None = None
) -> VariableClassifier:
    """The classifier that `start` would give, from its config alone. Use the meta device."""
    source = start if isinstance(start, dict) else locate(start, revision, with_weights=False)
    with loading_errors("backbone" if isinstance(source, dict) else start):
        if isinstance(source, dict):
            config = AutoConfig.for_model(**source)
        else:
            config = AutoConfig.from_pretrained(source, trust_remote_code=False)
        if not isinstance(config, ClassifierConfig):
            config = _configure(config, head)
        return VariableClassifier(config)


def _configure(backbone: PreTrainedConfig, head: Mapping[str, Any]) -> ClassifierConfig:
    config = ClassifierConfig(text_config=copy.deepcopy(backbone), **head)
    config.text_config.name_or_path = ""
    if (config.encoding == "graph") != (backbone.model_type == "neurosat"):
        raise InputError("the graph encoding and a neurosat backbone need each other.")
    if config.encoding == "features":
        config.feature_names = config.feature_names or list(FEATURE_SETS[config.feature_set][0])
    else:
        positions = getattr(backbone, "max_position_embeddings", config.max_tokens)
        config.max_tokens = min(config.max_tokens, positions)
    return config


def load_encoding(config: ClassifierConfig, folder: Path | None) -> Encoding:
    if config.encoding == "features":
        return FeatureEncoding.from_config(config.to_dict(), folder)
    if config.encoding == "graph":
        return GraphEncoding()
    with loading_errors(folder):
        tokenizer = AutoTokenizer.from_pretrained(
            folder, config=config.text_config, trust_remote_code=False
        )
    if not tokenizer("1 0", add_special_tokens=False)["input_ids"]:
        raise InputError(f"{folder}: the tokenizer's files are missing.")
    return DimacsEncoding(tokenizer, config.max_variables, config.max_tokens, config.renumber)


@contextmanager
def quiet_when_quick() -> Iterator[None]:
    """Show transformers' bars for loading and saving only if there is a wait."""
    earlier = set_tqdm_hook(lambda bar, args, keys: bar(*args, **keys | {"delay": 2}))
    try:
        yield
    finally:
        set_tqdm_hook(earlier)


@contextmanager
def loading_errors(name: object) -> Iterator[None]:
    with damage_errors(name, StrictDataclassError), quiet_when_quick():
        yield
