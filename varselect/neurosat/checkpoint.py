"""Load a NeuroSAT checkpoint."""

from pathlib import Path

import torch
from safetensors.torch import load_file

from varselect.checkpoints import folders
from varselect.checkpoints.integrity import check_finite
from varselect.neurosat.network import Network
from varselect.runtime.files import PathLike
from varselect.runtime.spinning import spin_only_when_alone


def locate_network(model: PathLike) -> Path:
    return folders.locate_kind(model, "NeuroSAT", "clause_size")


def load_on_best_device(model: PathLike) -> Network:
    folder = locate_network(model)
    with folders.damage_errors(folder, KeyError, TypeError):
        (network := Network()).add_layers(folders.read_config(folder))
        network.load_state_dict(load_file(folder / folders.WEIGHTS_FILE))
    check_finite(folder, network.state_dict())
    spin_only_when_alone()
    return network.to("cuda" if torch.cuda.is_available() else "cpu")
