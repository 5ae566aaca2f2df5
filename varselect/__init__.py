"""Learn which variable a SAT solver should split on.

Names are imported on first use, so that reading a formula does not wait for numba or torch.
"""

import gc
from importlib import import_module
from typing import Any

__version__ = "0.1.0"

_EXPORTS = {
    "cdcl_trace.environment": "AutoregressiveCDCLEnvironment",
    "cdcl_trace.report": "make_trace_report",
    "cdcl_trace.scratchpad": "CDCLScratchpad",
    "cdcl_trace.solve": "TraceSolver",
    "checkpoints.hub": "push",
    "cnf.dimacs": "parse_dimacs read_dimacs to_dimacs",
    "cnf.families": "generate",
    "cnf.formula": "Formula",
    "cnf.propagation": "simplify",
    "cnf.solver": "Status",
    "cnf.summary": "info",
    "cubing.cuber": "cube write_icnf",
    "cubing.estimate": "Estimate estimate",
    "data.labelling": "label",
    "data.options": "LabelOptions",
    "data.rewards": "Outcome",
    "data.trl.exporting": "export_dataset",
    "errors": "InputError",
    "neurosat.report": "make_neurosat_report",
    "neurosat.solve": "NeuroSatSolver",
    "pipeline": "quickstart",
    "report.build": "make_report",
    "selector.adapters": "merge",
    "selector.loading": "load_selector",
    "selector.onnx_export": "export_onnx",
    "selector.predict": "Prediction predict",
    "selector.protocol": "Selector",
    "selector.published": "QwenVarClassifier cnf_valid_mask export_model_pt import_model_pt",
    "solving.solve": "Answer solve",
    "training.dry_run": "check_recipe",
    "training.run": "train",
}
_HOMES = {name: module for module, names in _EXPORTS.items() for name in names.split()}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'varselect' has no attribute {name!r}")
    was_collecting = gc.isenabled()
    gc.disable()  # Importing torch and transformers makes millions of objects, and little garbage.
    try:
        return getattr(import_module(f"varselect.{_HOMES[name]}"), name)
    finally:
        if was_collecting:
            gc.enable()


def __dir__() -> list[str]:
    return __all__
