"""Learn which variable a SAT solver should split on.

Names are imported on first use, so that reading a formula does not wait for numba or torch.
"""

import gc
from importlib import import_module
from typing import Any

_HOMES = {
    "Answer": "solving.answer",
    "AutoregressiveCDCLEnvironment": "cdcl_trace.environment",
    "CDCLScratchpad": "cdcl_trace.scratchpad",
    "Formula": "cnf.formula",
    "InputError": "errors",
    "LabelOptions": "data.options",
    "NeuroSatSolver": "neurosat.answer",
    "Outcome": "training.rewards",
    "Prediction": "prediction",
    "QwenVarClassifier": "model.published",
    "Selector": "heuristics.selectors",
    "Status": "cnf.solver",
    "TraceSolver": "cdcl_trace.answer",
    "check_recipe": "training.estimate",
    "cnf_valid_mask": "model.published",
    "cube": "solving.cuber",
    "export_model_pt": "model.published",
    "export_onnx": "model.onnx_export",
    "generate": "cnf.families",
    "import_model_pt": "model.published",
    "info": "cnf.summary",
    "label": "data.labelling",
    "load_selector": "selectors",
    "make_neurosat_report": "neurosat.report",
    "make_report": "report.build",
    "make_trace_report": "cdcl_trace.report",
    "merge": "model.adapters",
    "parse_dimacs": "cnf.dimacs",
    "predict": "prediction",
    "push": "hub",
    "quickstart": "pipeline",
    "read_dimacs": "cnf.dimacs",
    "simplify": "cnf.propagation",
    "solve": "solving.answer",
    "to_dimacs": "cnf.dimacs",
    "train": "training.run",
    "write_icnf": "solving.cuber",
}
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
