"""Open a labelled dataset, and score any pick in it."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import repeat
from pathlib import Path
from typing import Any

import datasets
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from varselect.checkpoints import hub
from varselect.cnf.formula import Formula
from varselect.cnf.solver import Status
from varselect.cnf.variable_set import VariableSet
from varselect.data.format import FORMAT_VERSION, MANIFEST_FILE, SCHEMA
from varselect.data.options import LabelOptions
from varselect.data.rewards import Outcome, Reward
from varselect.data.scores import cube_score, measure_split
from varselect.errors import InputError, check_format
from varselect.runtime.checksums import cached_files
from varselect.runtime.files import PathLike, read_json
from varselect.runtime.runs import RUN_FILE, check_splits
from varselect.runtime.settings import build
from varselect.runtime.workers import count_workers, open_pool

BATCH_STATES, BATCH_LITERALS = 256, 4_000_000
# About two seconds of solving: less than that is done before a pool of workers has started.
POOL_WORTHY_CONFLICTS = 300_000
_LABELLED = ("labels", "scores", "counts")

Counts = tuple[int, int]  # The conflicts of a split's two branches.


@dataclass(frozen=True)
class Dataset:
    folder: Path
    manifest: dict[str, Any]

    @classmethod
    def open(cls, path: PathLike) -> "Dataset":
        """Open a dataset by its folder or Hub id."""
        folder = hub.fetch(path, "dataset", hub.DATASET_FILES)
        if not (folder / MANIFEST_FILE).is_file():
            is_begun = (folder / RUN_FILE).exists()
            cause = "holds no finished dataset" if is_begun else "no such dataset"
            raise InputError(f'{path}: {cause}. Run "varselect label PATH --out {path}".')
        manifest = read_json(folder / MANIFEST_FILE)
        check_format(folder, "dataset", manifest.get("format_version"), FORMAT_VERSION)
        return cls(folder, manifest)

    @property
    def splits(self) -> list[str]:
        return list(self.manifest["splits"])

    @property
    def digests(self) -> dict[str, str]:
        return {name: split["digest"] for name, split in self.manifest["splits"].items()}

    def holds(self, split: str) -> set[str]:
        """Which of labels, pairs, scores and the solver's counts are stored."""
        return {*_LABELLED}

    def states(self, *splits: str) -> "States":
        self._check_splits(splits)
        tables = []
        for split in splits:
            check_splits(self.folder, {split: self.manifest["splits"][split]})
            path = self.folder / f"{split}.parquet"
            tables.append(datasets.Dataset.from_file(str(_unpacked(path, self.digests[split]))))
        options = build(self.folder / MANIFEST_FILE, LabelOptions, self.manifest["options"])
        digest = "".join(self.digests[split] for split in splits)
        return States(datasets.concatenate_datasets(tables), options, digest)

    def _check_splits(self, splits: Sequence[str]) -> None:
        for split in set(splits).difference(self.splits):
            raise InputError(f"{self.folder}: no {split} split, only {', '.join(self.splits)}.")


def _unpacked(parquet: Path, digest: str) -> Path:
    """The split as an Arrow file in the cache of `datasets`, to be memory-mapped.

    Its own reader gives Python's files to Arrow's threads, which can abort the process at exit.
    """
    path = datasets_cache(digest) / "states.arrow"

    def unpack() -> None:
        with (
            pq.ParquetFile(parquet) as source,
            pa.OSFile(str(path), "wb") as file,
            pa.ipc.new_stream(file, SCHEMA) as out,
        ):
            for group in range(source.num_row_groups):
                out.write_table(source.read_row_group(group).cast(SCHEMA))

    cached_files(path.parent, unpack)
    return path


def datasets_cache(name: str) -> Path:
    return Path(datasets.config.HF_DATASETS_CACHE, f"varselect-{name}")


def state_of(table: pa.Table, index: int, split_on: VariableSet | None) -> Formula:
    state = Formula.from_lengths(*(cell(table, c, index) for c in ("literals", "clause_lengths")))
    return replace(state, split_on=split_on)


def cell(table: pa.Table, column: str, index: int) -> np.ndarray:
    """One list from a memory-mapped table, without a detour through Python objects."""
    return table[column][index].values.to_numpy(zero_copy_only=False)


class States:
    """Labelled states. Their formulas stay on disk, and the small columns are in `metadata`."""

    def __init__(self, rows: datasets.Dataset, options: LabelOptions, digest: str) -> None:
        self.rows, self.options, self.digest = rows, options, digest
        self.split_on = VariableSet.of(options.split_on) if options.split_on else None
        self._table, self.holds = rows.data.table, {*_LABELLED}
        small = ["source", "family", "formula_id", "depth", "status", "conflicts"]
        small += ["expert_variable", "candidates", "num_drawn", "scores", "out_of_budget"]
        self.metadata: pd.DataFrame = self._table.select(small).to_pandas()
        self._counts: dict[tuple[int, int], Counts] = {}
        self._start_pool: Callable[[], Executor] | None = None
        self._conflicts_due = 0

    @cached_property
    def batch_size(self) -> int:
        """How many states to hold in memory at once."""
        chunks = self._table["literals"].chunks
        longest = max((pc.max(chunk.value_lengths()).as_py() or 0 for chunk in chunks), default=0)
        return min(BATCH_STATES, 1 + BATCH_LITERALS // (1 + longest))

    def formula(self, index: int) -> Formula:
        return state_of(self._table, index, self.split_on)

    def labels(self, index: int) -> list[int]:
        return [self._table["expert_variable"][index].as_py()]

    def pairs(self, index: int) -> NDArray[np.int32] | None:
        """Chosen and rejected places among the candidates. None where the scores decide."""
        return None

    def pickable(self, index: int) -> list[int] | None:
        """The variables that can be scored. None for all."""
        return None

    def batches(self, indices: Sequence[int]) -> Iterator[list[Formula]]:
        size = self.batch_size
        for start in range(0, len(indices), size):
            yield [self.formula(index) for index in indices[start : start + size]]

    def score_picks(self, indices: Sequence[int], picks: Sequence[int]) -> list[float]:
        conflicts = self.metadata["conflicts"].to_numpy()[list(indices)].tolist()
        return list(map(cube_score, conflicts, self.branch_conflicts(indices, picks)))

    def measure_ahead(self, indices: Sequence[int], picks: Sequence[int]) -> None:
        """Solve many states' picks in one go, which workers can share."""
        self.branch_conflicts(indices, picks)

    def branch_conflicts(self, indices: Sequence[int], picks: Sequence[int]) -> list[Counts]:
        """The counts of each state's pick. Those that are not stored are measured, once."""
        candidates, jobs = self.metadata["candidates"].array, list(zip(indices, picks, strict=True))
        missing = []
        for index, variable in dict.fromkeys(job for job in jobs if job not in self._counts):
            if at := np.flatnonzero(candidates[index] == variable).tolist():
                self._counts[index, variable] = self.stored_branch_conflicts(index)[at[0]]
            else:
                missing.append((index, variable))
        size = 16 * self.batch_size
        for start in range(0, len(missing), size):
            self._measure(missing[start : start + size])
        return [self._counts[job] for job in jobs]

    def stored_branch_conflicts(self, index: int) -> list[Counts]:
        """The counts of each of a state's candidates."""
        return [*map(tuple, self._table["branch_conflicts"][index].as_py())]

    def rewards(self, index: int, picks: Sequence[int], reward: Reward) -> np.ndarray:
        """The reward of each pick in one state."""
        counts = self.branch_conflicts([index] * len(picks), picks)
        return self._rewards(index, picks, counts, reward)

    def candidate_rewards(self, index: int, reward: Reward) -> np.ndarray:
        candidates = cell(self._table, "candidates", index).tolist()
        return self._rewards(index, candidates, self.stored_branch_conflicts(index), reward)

    def _rewards(
        self, index: int, picks: Sequence[int], counts: Sequence[Counts], reward: Reward
    ) -> np.ndarray:
        state, conflicts = self.formula(index), int(self.metadata["conflicts"].iat[index])
        outcomes = map(Outcome, repeat(state), picks, repeat(conflicts), counts)
        if not np.isfinite(rewards := np.array([*map(reward, outcomes)], dtype=np.float64)).all():
            source = self.metadata["source"].iat[index]
            raise InputError(f"the reward function gave {rewards.tolist()} on a state of {source}.")
        return rewards

    def _measure(self, jobs: Sequence[tuple[int, int]]) -> None:
        indices, variables = zip(*jobs, strict=True)
        calls = (map(self.formula, indices), variables, repeat(self.options))
        with self.keeping_workers() as start_pool:
            self._conflicts_due += int(self.metadata["conflicts"].to_numpy()[list(indices)].sum())
            is_worthy = self._conflicts_due >= POOL_WORTHY_CONFLICTS
            each = partial(start_pool().map, chunksize=2) if is_worthy else map
            self._counts.update(zip(jobs, each(measure_split, *calls), strict=True))

    @contextmanager
    def keeping_workers(self) -> Iterator[Callable[[], Executor]]:
        """Within this block, workers start once the picks add up to enough solving, and stay."""
        if self._start_pool:
            yield self._start_pool
            return
        # The ranks of one machine share its cores.
        count = max(1, count_workers(None) // int(os.environ.get("LOCAL_WORLD_SIZE", 1)))
        with ExitStack() as pools:
            self._start_pool = cache(lambda: pools.enter_context(open_pool(count)).executor)
            try:
                yield self._start_pool
            finally:
                self._start_pool, self._conflicts_due = None, 0


def prefer_unsat(metadata: pd.DataFrame) -> pd.DataFrame:
    """The unsatisfiable states, if there are any: elsewhere a score is mostly luck."""
    is_unsat = metadata["status"] == Status.UNSAT
    return metadata[is_unsat] if is_unsat.any() else metadata


def mean_drawn_score(metadata: pd.DataFrame) -> pd.Series:
    """What a random pick earns in each state: the mark that the reward gap is measured from."""
    pairs = zip(metadata["scores"], metadata["num_drawn"], strict=True)
    return pd.Series([scores[:drawn].mean() for scores, drawn in pairs], metadata.index)
