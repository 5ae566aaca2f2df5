"""Open any dataset: one of ours, or files in TRL's columns, which are read once into the cache."""

import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from tqdm import tqdm

from varselect.checkpoints import hub
from varselect.cnf.formula import Formula
from varselect.cnf.variable_set import VariableSet
from varselect.data.dataset import Dataset, States, cell, datasets_cache
from varselect.data.format import MANIFEST_FILE
from varselect.data.options import LabelOptions
from varselect.data.rewards import Reward
from varselect.data.rows import label_state
from varselect.data.scores import WorkCounter
from varselect.data.states import State
from varselect.data.trl.files import HUB_PATTERNS, files_by_split
from varselect.data.trl.importing import FORMULA_COLUMNS, column_names, import_rows, read_columns
from varselect.errors import InputError
from varselect.runtime.caches import source_digest
from varselect.runtime.checksums import cached_files
from varselect.runtime.files import PathLike, content_digest, read_json
from varselect.runtime.runs import RUN_FILE
from varselect.runtime.threads import lock_bars_by_thread

log = logging.getLogger(__name__)


def open_dataset(path: PathLike, columns: Mapping[str, str] | str | None = None) -> Dataset:
    """Open a file, a folder or a Hub id. `columns` gives a file's own names for TRL's."""
    place = Path(path) if Path(path).exists() else hub.fetch(path, "dataset", hub.DATASET_FILES)
    if not place.exists() or any((place / name).exists() for name in (MANIFEST_FILE, RUN_FILE)):
        if columns and place.exists():
            raise InputError(f"{path}: is a labelled dataset, which has no columns to rename.")
        return Dataset.open(place)
    if not (files := files_by_split(hub.fetch(path, "dataset", HUB_PATTERNS))):
        kinds = "a labelled dataset, nor JSONL, Parquet or CSV"
        raise InputError(f'{path}: is neither {kinds}. For formulas, run "varselect label".')
    names = column_names(read_columns(columns))
    contents = {split: [*map(content_digest, members)] for split, members in files.items()}
    digest = _digest(contents, names)
    # Messages and sources name the files, and a run does not.
    key = _digest(
        digest, [*map(str, chain(*files.values()))], source_digest(import_rows.__module__)
    )
    cache = datasets_cache(f"imported-{key}")
    cached_files(cache, partial(import_rows, files, names, cache))
    manifest = read_json(cache / MANIFEST_FILE)
    if count := manifest["skipped_rows"]:
        log.warning("%s Rows left out for this: %d.", manifest["first_skipped"], count)
    for name, split in manifest["splits"].items():
        split["digest"] = _digest(digest, name)
    return ImportedDataset(Path(path), manifest, cache)


def _digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class ImportedDataset(Dataset):
    cache: Path

    def holds(self, split: str) -> set[str]:
        return {*self.manifest["splits"].get(split, {}).get("holds", ())}

    def states(self, *splits: str) -> "ImportedStates":
        self._check_splits(splits)
        tables = [datasets.Dataset.from_file(str(self.cache / f"{s}.arrow")) for s in splits]
        digest = self.cache.name + "".join(splits)
        states = ImportedStates(datasets.concatenate_datasets(tables), _MEASURING, digest)
        states.holds = set().union(*map(self.holds, splits))
        return states


_MEASURING = LabelOptions(expert="the dataset's", picks=0)


class ImportedStates(States):
    """Their scores are in their makers' units, so a pick can only be one of the scored ones."""

    def labels(self, index: int) -> list[int]:
        return cell(self._table, "labels", index).tolist()

    def pairs(self, index: int) -> NDArray[np.int32] | None:
        return cell(self._table, "pairs", index).reshape(-1, 2) if "pairs" in self.holds else None

    def pickable(self, index: int) -> list[int] | None:
        return [*self._scores(index)] if "scores" in self.holds else None

    def batches(self, indices: Sequence[int]) -> Iterator[list[Formula]]:
        allowed = (
            pickable and VariableSet.of(pickable) for pickable in map(self.pickable, indices)
        )
        for batch in super().batches(indices):
            yield [replace(state, split_on=next(allowed) or None) for state in batch]

    def score_picks(self, indices: Sequence[int], picks: Sequence[int]) -> list[float]:
        """A model that was shown no scored variable earns what a random one does."""
        return [
            scores[pick] if pick in scores else float(np.mean([*scores.values()]))
            for scores, pick in zip(map(self._scores, indices), picks, strict=True)
        ]

    def measure_ahead(self, indices: Sequence[int], picks: Sequence[int]) -> None:
        """There is nothing to solve."""

    def rewards(self, index: int, picks: Sequence[int], reward: Reward) -> np.ndarray:
        return np.array(self.score_picks([index] * len(picks), picks))

    def with_cube_scores(self, indices: Sequence[int]) -> States:
        """The same states, of which those at `indices` are measured as `label` would have."""
        small = self._table.drop_columns(FORMULA_COLUMNS)
        rows, experts = small.to_pylist(), self.metadata["expert_variable"][indices].tolist()
        lock_bars_by_thread()
        bar = tqdm(desc="Measuring", total=len(indices), unit=" states", delay=2)
        with bar, self.keeping_workers() as start_pool:
            size = self.batch_size
            for start, batch in enumerate(self.batches(indices)):
                part = slice(start * size, (start + 1) * size)
                found = start_pool().map(_measure, batch, experts[part], repeat(self.options))
                for index, row in zip(indices[part], found, strict=True):
                    rows[index] |= row
                    bar.update()
        table = pa.Table.from_pylist(rows, small.schema)
        for name in FORMULA_COLUMNS:
            table = table.append_column(name, self._table[name])
        return States(datasets.Dataset(table, fingerprint="measured"), self.options, self.digest)

    def _scores(self, index: int) -> dict[int, float]:
        count = self._table["num_drawn"][index].as_py()
        columns = (cell(self._table, c, index)[:count].tolist() for c in ("candidates", "scores"))
        return dict(zip(*columns, strict=True))


def _measure(state: Formula, expert_variable: int, options: LabelOptions) -> dict[str, Any]:
    work = WorkCounter(state, options).whole()
    row = label_state(State((), state, work), expert_variable, options)
    return {name: value for name, value in row.items() if name not in FORMULA_COLUMNS}
