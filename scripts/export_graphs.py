"""Export the graphs that ship: those of the shipped models, and of the small recipes."""

import shutil
import tempfile
from pathlib import Path

from varselect.cdcl_trace.step import step_graph
from varselect.checkpoints.folders import read_config
from varselect.checkpoints.onnx_session import graph_name
from varselect.runtime.catalogue import (
    SHIPPED,
    SHIPPED_GRAPHS,
    SHIPPED_NAME,
    SHIPPED_TRACE,
    bundled,
)
from varselect.runtime.settings import read_yaml
from varselect.selector.checkpoint import add_head, save_checkpoint
from varselect.selector.onnx_export import selector_graph

if __name__ == "__main__":
    shutil.rmtree(SHIPPED_GRAPHS, ignore_errors=True)
    SHIPPED_GRAPHS.mkdir()
    with tempfile.TemporaryDirectory() as small:
        backbone = read_yaml(bundled("recipes/small/sft.yaml"))["backbone"]
        save_checkpoint(*add_head(backbone, {"encoding": "features"}), Path(small))
        for folder, export in (
            (Path(small), selector_graph),
            (SHIPPED[SHIPPED_NAME], selector_graph),
            (SHIPPED[SHIPPED_TRACE], step_graph),
        ):
            (SHIPPED_GRAPHS / graph_name(read_config(folder))).write_bytes(export(folder))
