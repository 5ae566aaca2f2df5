"""Load a NeuroSAT checkpoint."""

from pathlib import Path

import torch
from safetensors.torch import load_file

from varselect.errors import InputError
from varselect.files import PathLike
from varselect.model.folders import WEIGHTS_FILE, check_version, damage_errors, locate, read_config
from varselect.neurosat.network import Network


def locate_network(model: PathLike) -> Path:
    """From a folder, a Hub id or the name of a network that ships."""
    if read_config(folder := locate(model)).get("model_type") != "neurosat":
        raise InputError(f"{model}: is not a NeuroSAT checkpoint.")
    return folder


def load_on_best_device(model: PathLike) -> Network:
    check_version(folder := locate_network(model))
    with damage_errors(folder, KeyError, TypeError):
        (network := Network()).add_layers(read_config(folder))
        network.load_state_dict(load_file(folder / WEIGHTS_FILE))
    return network.to("cuda" if torch.cuda.is_available() else "cpu")
