"""Export a model to ONNX: whole for users, or as a graph without weights for `graphs.Session`."""

import logging
import warnings
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx.external_data_helper import set_external_data
from onnx.helper import make_tensor_value_info

from varselect.errors import InputError
from varselect.files import PathLike, writing_output
from varselect.model.checkpoint import load_checkpoint
from varselect.model.folders import locate

DYNAMIC = torch.export.Dim.DYNAMIC


def export_onnx(checkpoint: PathLike, out: PathLike) -> None:
    """Write a graph from `tokens` [batch, variable, 2, feature] and `attention_mask` to logits."""
    with writing_output(out) as scratch:
        exported = _exported(*_selector(locate(checkpoint)), output_names=["logits"])
        scratch.write_bytes(_without_paths(exported).SerializeToString())


def selector_graph(folder: Path) -> bytes:
    return weightless_graph(*_selector(folder))


def weightless_graph(module: torch.nn.Module, example: tuple[Any, ...], sizes: Any) -> bytes:
    """The module's weights must have the names that they are stored under."""
    program, weights = _exported(module, example, sizes, optimize=False), module.state_dict()
    # As inputs, the optimiser can neither fold the weights nor merge those that are equal.
    for name in [name for name in program.model.graph.initializers if name in weights]:
        value = program.model.graph.initializers.pop(name)
        value.const_value = None
        program.model.graph.inputs.append(value)
    program.optimize()
    graph = (exported := _without_paths(program)).graph
    del graph.input[len(example) :], graph.value_info[:]
    used = {name for node in graph.node for name in node.input}
    for name, tensor in weights.items():
        place = onnx.numpy_helper.from_array(tensor.numpy(), name)
        set_external_data(place, f"missing-weight-{name}")
        place.ClearField("raw_data")
        graph.initializer.append(place)
        if name not in used:  # onnxruntime would drop it, and then refuse to be given it.
            graph.output.append(make_tensor_value_info(name, place.data_type, place.dims))
    return exported.SerializeToString()


def _selector(folder: Path) -> tuple[torch.nn.Module, tuple[Any, ...], Any]:
    model, _ = load_checkpoint(folder, dtype=torch.float32, attn_implementation="eager")
    if model.config.encoding != "features":
        raise InputError(f"{folder}: only a checkpoint with the features encoding goes to ONNX.")
    tokens = torch.zeros(3, 5, 2, len(model.config.feature_names or ()))
    return model, (tokens, torch.ones(3, 5, dtype=torch.long)), ({0: DYNAMIC, 1: DYNAMIC},) * 2


def _exported(module: torch.nn.Module, example: tuple[Any, ...], sizes: Any, **options: Any) -> Any:
    # The exporter warns of torchvision's absence and of its own deprecations.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        return torch.onnx.export(
            module.eval(), example, dynamic_shapes=sizes, verbose=False, **options
        )


def _without_paths(program: Any) -> onnx.ModelProto:
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # Stack traces, with the paths of this machine.
    return program.model_proto
