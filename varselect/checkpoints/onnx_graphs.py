"""Export a torch module to ONNX: whole, or without its weights for `onnx_session.Session`."""

import logging
import warnings
from typing import Any

import onnx
import torch
from onnx.external_data_helper import set_external_data
from onnx.helper import make_tensor_value_info

DYNAMIC = torch.export.Dim.DYNAMIC


def whole_graph(module: torch.nn.Module, example: tuple[Any, ...], sizes: Any) -> bytes:
    program = _exported(module, example, sizes, output_names=["logits"])
    return _without_paths(program).SerializeToString()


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
