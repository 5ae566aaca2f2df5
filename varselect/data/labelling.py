"""Label sources on all cores.

Each source's rows are stored as a part as soon as they are ready, so a killed run resumes. Every
random choice is seeded by the formula, so neither the workers nor their order change a row.
"""

import dataclasses
import hashlib
import logging
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from tqdm import tqdm

from varselect.checkpoints.folders import weights_digest
from varselect.cnf.variable_set import VariableSet
from varselect.data import format as stored
from varselect.data.experts import EXPERTS
from varselect.data.minizinc import find_program
from varselect.data.options import LabelOptions
from varselect.data.rows import label_state, plan_source
from varselect.data.sources import Definition, Source, file_sources, is_definition, with_labels
from varselect.errors import InputError, unknown_name
from varselect.runtime.checksums import is_intact
from varselect.runtime.files import PathLike, read_json
from varselect.runtime.runs import WAY_OUT, check_splits, claim_folder
from varselect.runtime.settings import build
from varselect.runtime.threads import lock_bars_by_thread
from varselect.runtime.workers import count_workers, open_pool
from varselect.selector.loading import load_selector

log = logging.getLogger(__name__)

MAX_SOURCES_IN_FLIGHT = 128


def label(
    paths: PathLike | Sequence[PathLike],
    out: PathLike,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    **given: Any,
) -> dict[str, Any]:
    """Turn CNF files, folders or definitions into a dataset in `out`, and return its manifest.

    Keywords are the fields of `LabelOptions`, and override a definition's. A bad file does not
    stop the others: it is logged, and listed under the manifest's "failures".
    """
    listed = paths if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]
    sources, options = _gather([Path(path) for path in listed], given)
    folder, workers = Path(out), count_workers(workers)
    distinct = {source.key(): source for source in sources}
    parts = {source: folder / ".parts" / f"{key}.parquet" for key, source in distinct.items()}
    digest = hashlib.sha256("".join(sorted(distinct)).encode()).hexdigest()
    settings = dataclasses.asdict(options) | {"models_weights": _weights_digests(options)}

    with claim_folder(folder, settings):
        begun = set(folder.glob(".parts/*.parquet"))
        manifest_path = folder / stored.MANIFEST_FILE
        earlier = read_json(manifest_path) if manifest_path.exists() else None
        is_complete = earlier and not earlier["failures"]
        if earlier and is_complete and earlier["sources_digest"] == digest:
            check_splits(folder, earlier["splits"])
            log.info("%s is already labelled.", folder)
            return earlier
        if is_complete or not begun <= set(parts.values()):
            raise InputError(f"{folder}: holds a run on other formulas. {WAY_OUT}")

        (folder / ".parts").mkdir(exist_ok=True)
        finished = {*filter(is_intact, begun)}
        failures = _label_missing(parts, finished, options, workers, scheduler)
        has_rows = {
            source: pq.read_metadata(part).num_rows > 0
            for source, part in sorted(parts.items(), key=lambda item: (item[0].name, item[1]))
            if source not in failures
        }
        if not any(has_rows.values()):
            shutil.rmtree(folder / ".parts")
            if len(sources) == 1 and failures:
                raise InputError(*failures.values())
            raise InputError(
                f"no state to label: of {len(sources)} formulas, {len(failures)} were refused and "
                "the rest are satisfiable or solved by unit propagation."
            )
        notes = {
            "sources_digest": digest,
            "without_states": [source.name for source, has in has_rows.items() if not has],
            "failures": sorted(source.name for source in failures),
        }
        filled = [parts[source] for source, has in has_rows.items() if has]
        manifest = stored.assemble(folder, filled, options, notes)
        # With the parts kept, a rerun after mending a bad file labels that file alone.
        if not failures:
            shutil.rmtree(folder / ".parts")
        return manifest


def _gather(paths: list[Path], given: Mapping[str, Any]) -> tuple[list[Source], LabelOptions]:
    definitions = [Definition.read(path) for path in paths if is_definition(path)]
    defined = {key: value for d in definitions for key, value in d.options.items()}
    values = {key: str(v) if isinstance(v, Path) else v for key, v in {**defined, **given}.items()}
    if (split_on := values.get("split_on")) is not None:
        values["split_on"] = str(VariableSet.of(split_on))
    options = build("label", LabelOptions, values)
    sources = file_sources([path for path in paths if not is_definition(path)])
    sources += [source for d in definitions for source in d.sources(options.seed)]
    if options.expert not in EXPERTS:
        table = Path(options.expert)
        if not table.is_file():
            raise InputError(
                f"{unknown_name('expert', table, EXPERTS)} It is no table's path either."
            )
        total, sources = len(sources), with_labels(sources, table)
        if len(sources) < total:
            log.warning(
                "%s has no label for %d formulas, which are left out.", table, total - len(sources)
            )
        options = dataclasses.replace(options, expert=f"table:{table.name}")
    if options.expert.startswith("minizinc"):
        find_program()
    families = {source.family for source in sources}
    if unknown := set(options.unseen_families) - families:
        raise InputError(f"unseen_families: {unknown_name('family', min(unknown), families)}")
    return sources, options


def _weights_digests(options: LabelOptions) -> list[str] | None:
    """A checkpoint that was trained again gives other rows under the same name."""
    models = map(load_selector, filter(None, [*options.add_picks_of, options.guide]))
    return [weights_digest(model.folder) for model in models if hasattr(model, "folder")] or None


def _label_missing(
    parts: Mapping[Source, Path],
    finished: set[Path],
    options: LabelOptions,
    workers: int,
    scheduler: str | None,
) -> dict[Source, str]:
    """Write the parts that are not finished. Return the message for each source that failed."""
    failures = {}
    lock_bars_by_thread()
    # A thread follows each source in flight, so that one formula's states fill all the cores.
    in_flight = MAX_SOURCES_IN_FLIGHT if scheduler else 2 * workers
    with ThreadPoolExecutor(in_flight) as threads, open_pool(workers, scheduler) as pool:
        try:
            jobs = {
                threads.submit(_label_source, source, part, options, pool.executor): source
                for source, part in parts.items()
                if part not in finished
            }
            total = len(finished) + len(jobs)
            for job in tqdm(
                as_completed(jobs), "Labelling", total, initial=len(finished), unit=" formulas",
                mininterval=1, smoothing=0,
            ):  # fmt: skip
                try:
                    job.result()
                except InputError as error:
                    if len(parts) > 1:
                        with tqdm.external_write_mode():  # Clears the bar from the line.
                            log.error("%s", error)
                    failures[jobs[job]] = str(error)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
    return failures


def _label_source(source: Source, part: Path, options: LabelOptions, pool: Executor) -> None:
    formula = source.load(options) if source.path else None  # A cluster may not see the file.
    planned = pool.submit(plan_source, source, options, formula)
    formula_id, canonical_id, states, picks = planned.result()
    origin = {"source": source.name, "family": source.family, "formula_id": formula_id}
    jobs = [pool.submit(label_state, *pair, options) for pair in zip(states, picks, strict=True)]
    stored.write_part(part, [origin | job.result() for job in jobs], canonical_id)
