"""Write a labelled dataset in TRL's columns, for other trainers."""

import json
from collections.abc import Iterator
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from varselect.cnf.dimacs import to_dimacs
from varselect.data.dataset import Dataset, States, prefer_unsat
from varselect.data.scores import DEFAULT_MARGIN, preferences
from varselect.errors import InputError, unknown_name
from varselect.runtime.files import PathLike, writing_folder

FORMATS = ("parquet", "jsonl")


def export_dataset(
    data: PathLike,
    out: PathLike,
    *,
    pairs: bool = False,
    margin: float | None = None,
    file_format: str = "parquet",
) -> dict[str, int]:
    """Write a file for each split to the new folder `out`, and return their numbers of rows.

    A row is a state with its label and scores, or with `pairs` one pair that is `margin` apart.
    """
    if file_format not in FORMATS:
        raise InputError(unknown_name("format", file_format, FORMATS))
    if margin is not None and not (pairs and margin > 0):
        raise InputError(f"margin is {margin}. It is for --pairs alone, and must be above 0.")
    dataset, counts = Dataset.open(data), {}
    columns = ["prompt", *(["chosen", "rejected"] if pairs else ["completion", "scores"])]
    schema = pa.schema(dict.fromkeys([*columns, "formula_id", "family"], pa.string()))
    with writing_folder(Path(out)) as scratch:
        for split in dataset.splits:
            states, path = dataset.states(split), scratch / f"{split}.{file_format}"
            rows = _pair_rows(states, margin or DEFAULT_MARGIN) if pairs else _state_rows(states)
            if count := _write(path, rows, schema, states.batch_size):
                counts[split] = count
            else:
                path.unlink()  # `datasets` refuses an empty split.
        if not counts:
            raise InputError(f"{data}: has no pairs with that margin.")
    return counts


def _state_rows(states: States) -> Iterator[dict[str, str]]:
    for index in range(len(states.metadata)):
        row = states.metadata.iloc[index]
        # Only the random draws, since a reader takes the mean score for a random pick's.
        drawn = (row[name][: row["num_drawn"]].tolist() for name in ("candidates", "scores"))
        scores = json.dumps(dict(zip(*drawn, strict=True)))
        yield _origin(states, index) | {"completion": str(row["expert_variable"]), "scores": scores}


def _pair_rows(states: States, margin: float) -> Iterator[dict[str, str]]:
    for index in prefer_unsat(states.metadata).index:
        row, origin = states.metadata.iloc[index], _origin(states, index)
        places = np.argwhere(preferences(row["scores"], row["out_of_budget"], margin))
        for chosen, rejected in row["candidates"][places].tolist():
            yield origin | {"chosen": str(chosen), "rejected": str(rejected)}


def _origin(states: States, index: int) -> dict[str, str]:
    known = {name: states.metadata[name].iat[index] for name in ("formula_id", "family")}
    return {"prompt": to_dimacs(states.formula(index)), **known}


def _write(path: Path, rows: Iterator[dict[str, str]], schema: Any, batch_size: int) -> int:
    count = 0
    if path.suffix == ".parquet":
        with pq.ParquetWriter(path, schema, compression="zstd") as out:
            for batch in batched(rows, batch_size):
                out.write_table(pa.Table.from_pylist([*batch], schema))
                count += len(batch)
        return count
    with path.open("w", encoding="utf-8") as file:
        for row in rows:
            print(json.dumps({name: row[name] for name in schema.names}), file=file)
            count += 1
    return count
