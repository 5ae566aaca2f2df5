"""Load and save the weights of a transformers model."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from huggingface_hub.errors import StrictDataclassError
from transformers import PreTrainedModel
from transformers.utils.logging import set_tqdm_hook

from varselect.checkpoints.folders import check_version, damage_errors
from varselect.checkpoints.integrity import check_finite, seal_checkpoint
from varselect.errors import InputError
from varselect.runtime.files import writing_folder
from varselect.runtime.spinning import spin_only_when_alone
from varselect.runtime.threads import lock_bars_by_thread


def load_weights[Model: PreTrainedModel](kind: type[Model], folder: Path, **loading: Any) -> Model:
    check_version(folder)
    return load_pretrained(kind, folder, use_safetensors=True, **loading)


def load_pretrained(kind: Any, folder: Path, **loading: Any) -> Any:
    """Refuse a model that lacks some weights, which transformers would fill in at random."""
    with loading_errors(folder):
        loaded: Any = kind.from_pretrained(folder, output_loading_info=True, **loading)
    model, outcome = loaded
    if outcome["missing_keys"]:
        raise InputError(f"{folder}: the weights lack {min(outcome['missing_keys'])}.")
    check_finite(folder, model.state_dict())
    return model


def on_best_device[Model: PreTrainedModel](model: Model) -> Model:
    spin_only_when_alone()
    return model.to("cuda" if torch.cuda.is_available() else "cpu")  # type: ignore[arg-type]


@contextmanager
def writing_checkpoint(folder: Path) -> Iterator[Path]:
    with writing_folder(folder) as scratch:
        yield scratch
        seal_checkpoint(scratch)


@contextmanager
def delayed_progress_bars() -> Iterator[None]:
    """Show transformers' bars for loading and saving only if there is a wait."""
    lock_bars_by_thread()
    earlier = set_tqdm_hook(lambda bar, args, keys: bar(*args, **keys | {"delay": 2}))
    try:
        yield
    finally:
        set_tqdm_hook(earlier)


@contextmanager
def loading_errors(name: object) -> Iterator[None]:
    with damage_errors(name, StrictDataclassError), delayed_progress_bars():
        yield
