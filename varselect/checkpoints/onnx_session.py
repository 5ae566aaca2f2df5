"""Run a small checkpoint in onnxruntime, which starts ten times sooner than torch.

A graph holds no weights, so one serves every checkpoint of its shape. Those of the bundled recipes
come with the package, and any other is exported once.
"""

import hashlib
import json
import logging
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from varselect.checkpoints.integrity import check_finite

# onnxruntime reports to its makers unless this is set before it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime
from numpy.typing import NDArray
from onnxruntime.capi.onnxruntime_pybind11_state import Fail, InvalidArgument, RuntimeException
from safetensors.numpy import load_file

from varselect.checkpoints.folders import WEIGHTS_FILE, check_version, damage_errors, read_config
from varselect.runtime import caches
from varselect.runtime.catalogue import SHIPPED_GRAPHS

log = logging.getLogger(__name__)

# Raise this when an exported module changes, and run `make graphs`.
GRAPH_VERSION = 1
# A larger model is better off in torch, which can use a GPU.
MAX_WEIGHT_BYTES = 20 << 20
_NO_PART_OF_THE_SHAPE = {
    "transformers_version", "use_cache", "shortlist_size", "feature_set", "procedures",
    "trace_context",
}  # fmt: skip


def is_small(folder: Path) -> bool:
    weights = folder / WEIGHTS_FILE
    fits = weights.is_file() and weights.stat().st_size <= MAX_WEIGHT_BYTES
    return fits and read_config(folder).get("dtype") == "float32"


def graph_name(config: Mapping[str, Any]) -> str:
    shape = {key: value for key, value in config.items() if key not in _NO_PART_OF_THE_SHAPE}
    digest = hashlib.sha256(json.dumps([GRAPH_VERSION, shape], sort_keys=True).encode())
    return f"{digest.hexdigest()[:16]}.onnx"


class Session:
    """The checkpoint in `folder`. `export` makes its graph, if there is none yet."""

    def __init__(self, folder: Path, export: Callable[[Path], bytes]) -> None:
        def make() -> bytes:
            log.info("Exporting %s to ONNX. Later runs start at once.", folder)
            return export(folder)

        check_version(folder)
        shipped = SHIPPED_GRAPHS / graph_name(read_config(folder))
        if shipped.exists():
            graph = shipped.read_bytes()
        else:
            source = caches.source_digest(export.__module__)[:16]
            graph = caches.cached(f"{source}-{shipped.name}", make)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1  # Its idle threads would spin on the solvers' cores.
        options.log_severity_level = 4  # It would print each error that it also raises.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        with damage_errors(folder, Fail, InvalidArgument, RuntimeException):
            stored = load_file(folder / WEIGHTS_FILE)
            check_finite(folder, stored)
            # Kept, since the session may point into them.
            self._weights = [*map(onnxruntime.OrtValue.ortvalue_from_numpy, stored.values())]
            options.add_external_initializers([*stored], self._weights)
            self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        self._inputs = [given.name for given in self._session.get_inputs()]
        self._outputs = [out.name for out in self._session.get_outputs() if out.name not in stored]

    def __call__(self, *inputs: NDArray[Any]) -> list[NDArray[Any]]:
        return self._session.run(self._outputs, dict(zip(self._inputs, inputs, strict=True)))
