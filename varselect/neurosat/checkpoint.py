"""Load a NeuroSAT checkpoint."""

from varselect.errors import InputError
from varselect.files import PathLike, read_json
from varselect.model.checkpoint import load_weights, locate, on_best_device
from varselect.neurosat.network import FORMAT_VERSION, NeuroSat, NeuroSatConfig


def load_network(model: PathLike) -> NeuroSat:
    """From a folder, a Hub id or the name of a network that ships."""
    folder = locate(model)
    if read_json(folder / "config.json").get("model_type") != NeuroSatConfig.model_type:
        raise InputError(f"{model}: is not a NeuroSAT checkpoint.")
    return load_weights(NeuroSat, folder, FORMAT_VERSION)


def load_on_best_device(model: PathLike) -> NeuroSat:
    return on_best_device(load_network(model))
