"""Whole solving times: each selector cubes each file, and the cubes are conquered or sampled."""

import logging
from collections.abc import Mapping, Sequence
from statistics import geometric_mean
from typing import Any

from varselect.cnf.dimacs import read_dimacs
from varselect.cubing.estimate import estimate
from varselect.data.sources import Source
from varselect.runtime.catalogue import SHIPPED_NAME
from varselect.runtime.files import PathLike
from varselect.selector.loading import load_selector

log = logging.getLogger(__name__)

DEFAULT_WORKERS = 16
BASELINES = (SHIPPED_NAME, "backbone")


def solving_times(
    models: Mapping[str, PathLike], sources: Sequence[Source], workers: int, budget_s: float
) -> dict[str, Any]:
    named = dict(models) | {name: name for name in BASELINES if name not in models}
    selectors = {name: load_selector(model) for name, model in named.items()}
    paths = [source.path for source in sources if source.path]
    for path in paths:  # A bad file is refused before the others have taken their minutes.
        read_dimacs(path)
    files: list[dict[str, Any]] = []
    for source, path in zip(sources, paths, strict=True):
        formula, runs = read_dimacs(path), {}
        for name, selector in selectors.items():
            log.info("Timing %s on %s.", name, source.name)
            runs[name] = estimate(formula, selector, workers=workers, budget_s=budget_s)._asdict()
        files.append({"file": source.name, "selectors": runs})
    means = {
        name: {
            key: geometric_mean(file["selectors"][name][key] for file in files)
            for key in ("wall_seconds", "core_seconds")
        }
        for name in selectors
    }
    return {"workers": workers, "files": files, "geometric_means": means}
