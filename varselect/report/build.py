"""Measure checkpoints beside the heuristics, and write the report."""

import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from varselect.cnf.solver import Status
from varselect.cubing.estimate import DEFAULT_BUDGET_S
from varselect.data.dataset import Dataset, prefer_unsat
from varselect.data.sources import file_sources
from varselect.data.trl.dataset import ImportedStates, open_dataset
from varselect.errors import InputError, check_at_least, check_seconds, quoted, unknown_name
from varselect.heuristics.selectors import HEURISTICS
from varselect.report import metrics, tables
from varselect.report.plots import plots
from varselect.report.render import Page, write_report
from varselect.report.timing import DEFAULT_WORKERS, solving_times
from varselect.runtime.files import PathLike, read_json
from varselect.runtime.runs import SUMMARY_FILE, claim_folder
from varselect.selector.loading import load_selector

log = logging.getLogger(__name__)

EXPERT = "expert"
Models = PathLike | Sequence[PathLike] | Mapping[str, PathLike | Sequence[PathLike]]
Runs = Mapping[str, Sequence[PathLike]]  # Each row of the report, with a model for each seed.


def make_report(
    models: Models,
    data: PathLike | None,
    out: PathLike,
    *,
    dataset_columns: Mapping[str, str] | str | None = None,
    split: str | None = None,
    families: Sequence[str] = (),
    max_states: int | None = None,
    files: PathLike | Sequence[PathLike] = (),
    workers: int | None = None,
    budget_s: float | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Write report.json, report.md and report.html to `out`, and return the JSON's content.

    Give `models` as a mapping to choose their names, and a list in it for the seeds of one run.
    `split` is "test" unless the dataset has none, and may be "all". `files` adds solving times,
    and then `data` may be None.
    """
    named = _runs(models)
    if taken := named.keys() & {metrics.ORACLE, EXPERT}:
        raise InputError(f'"{min(taken)}" is a row of the report. Write it as ./{min(taken)}.')
    check_at_least(1, max_states=max_states, workers=workers)
    check_seconds(budget=budget_s)
    if data is None and (not files or dataset_columns or split or families or max_states):
        raise InputError("the reward gap needs --data. For solving times alone, give only --files.")
    if not files and (workers or budget_s):
        raise InputError("--workers and --budget are for solving times. Add --files.")
    paths = [files] if isinstance(files, str | os.PathLike) else files
    sources = file_sources([*map(Path, paths)])
    dataset, folder = None if data is None else open_dataset(data, dataset_columns), Path(out)
    split = split or (dataset.splits[-1] if dataset else "all")
    timing = workers or DEFAULT_WORKERS, budget_s or DEFAULT_BUDGET_S
    inputs: dict[str, Any] = dataset.digests if dataset else {}
    inputs |= {"files": [source.key() for source in sources], "timing": timing} if sources else {}
    settings: dict[str, Any] = {"models": sorted(named), "data": inputs, "split": split}
    settings |= {"families": sorted(families), "max_states": max_states}
    with claim_folder(folder, settings, overwrite):
        content: dict[str, Any] = {"models": [n for n in named if named[n][0] not in HEURISTICS]}
        content |= _measure(named, dataset, split, families, max_states) if dataset else {}
        content |= {"solving": solving_times(_by_seed(named), sources, *timing)} if sources else {}
        shown = tables.overview(content) + (tables.details(content) if dataset else [])
        definitions = tables.DEFINITIONS if dataset else ""
        page = Page(definitions, shown, plots(content) if dataset else {}, content["models"])
        write_report(folder, content, page)
    return content


def _runs(models: Models) -> Runs:
    def listed(given: Any) -> list[Any]:
        return [given] if isinstance(given, str | os.PathLike) else [*given]

    def named(model: PathLike) -> tuple[str, list[PathLike]]:
        name, _, seeds = os.fspath(model).partition("=")
        is_row = name and seeds and not Path(model).exists()
        return (name, [*seeds.split(",")]) if is_row else (os.fspath(model), [model])

    pairs = models.items() if isinstance(models, Mapping) else map(named, listed(models))
    runs: dict[str, list[PathLike]] = {}
    for name, given in pairs:
        if not (seeds := listed(given)) or not all(seeds) or runs.setdefault(name, seeds) != seeds:
            raise InputError(f"the row {quoted(name)} needs one list of models, as in NAME=A,B,C.")
    return runs


def _by_seed(runs: Runs) -> dict[str, PathLike]:
    return {
        name if len(seeds) == 1 else f"{name} #{number}": model
        for name, seeds in runs.items()
        for number, model in enumerate(seeds, 1)
    }


def _measure(
    models: Runs,
    dataset: Dataset,
    split: str,
    families: Sequence[str],
    max_states: int | None,
) -> dict[str, Any]:
    states = dataset.states(*(dataset.splits if split == "all" else [split]))
    metadata = states.metadata
    if unknown := set(families) - (known := set(metadata["family"])):
        raise InputError(f"{split} split: {unknown_name('family', min(unknown), known)}")
    if families:
        metadata = metadata[metadata["family"].isin(families)]
    if max_states and max_states < len(metadata):
        metadata = metadata.sample(max_states, random_state=0).sort_index()

    runs = dict(models) | {name: [name] for name in HEURISTICS if name not in models}
    picked, training = {}, {}
    # Kernels load on their first call, which is no part of a pick's cost.
    HEURISTICS["lookahead"].score([states.formula(metadata.index[0])])
    for name, model in _by_seed(runs).items():
        log.info("Picking with %s.", name)
        selector = load_selector(model)
        picked[name] = metrics.run_selector(selector, states, metadata.index.tolist())
        if (folder := getattr(selector, "folder", None)) and (folder / SUMMARY_FILE).exists():
            training[name] = read_json(folder / SUMMARY_FILE)
    if isinstance(states, ImportedStates) and "scores" not in states.holds:
        states = states.with_cube_scores(metadata.index.tolist())
        metadata = states.metadata.loc[metadata.index]
    picks = {name: found.picks for name, found in picked.items()}
    experts = metadata["expert_variable"].tolist()
    scored = zip(experts, map(states.pickable, metadata.index), strict=True)
    if states.options.expert not in HEURISTICS and all(not some or v in some for v, some in scored):
        picks[EXPERT] = experts
    picks[metrics.ORACLE] = metrics.oracle_picks(metadata)

    seeds = {name: [*_by_seed({name: runs[name]})] for name in runs}
    each, main = metrics.per_state(states, metadata, picks), prefer_unsat(metadata)
    values = metrics.mean_of_seeds(each, seeds)
    content = metrics.summarise(values, main)
    for name, members in seeds.items():
        details = pd.DataFrame([picked[member].details for member in members]).mean()
        content["selectors"][name] |= details.to_dict()
        content["selectors"][name]["reduced_states"] = round(details["reduced_states"])
        if len(members) > 1:
            gaps = [each.loc[main.index, (member, "reward_gap")].mean() for member in members]
            content["selectors"][name]["seed_gaps"] = [*map(float, gaps)]
    rest = metadata.drop(main.index)
    apart = {
        "unseen_families": main[main["family"].isin(states.options.unseen_families)],
        "satisfiable": rest[rest["status"] == Status.SAT],
        "unfinished": rest[rest["status"] == Status.UNKNOWN],
    }
    return {
        "split": split,
        "statuses": sorted(set(main["status"])),
        "has_own_scores": "counts" not in states.holds,
        "expert": states.options.expert,
        "out_of_budget_share": float(np.concatenate(main["out_of_budget"].tolist()).mean()),
        **content,
        **{name: metrics.summarise(values, part) for name, part in apart.items() if len(part)},
        "by_family": metrics.by_group(values, main["family"]),
        "by_depth": metrics.by_group(values, metrics.depth_bands(main["depth"])),
        "training": training,
    }
