"""The stored dataset: one Parquet file per split, a manifest, and a card for `datasets`."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from varselect import __version__
from varselect.data.options import LabelOptions
from varselect.runtime.checksums import seal
from varselect.runtime.files import content_digest, read_json, replacing, write_json, write_text

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
SPLITS = ("train", "validation", "test")
ROW_GROUP_BYTES = 32 << 20

_CANONICAL_ID = b"canonical_id"
_INTEGERS = pa.list_(pa.int32())
COUNTS = ("conflicts", "decisions", "propagations")
SCHEMA = pa.schema(
    dict.fromkeys(("source", "family", "formula_id"), pa.string())
    | {"cube": _INTEGERS, "depth": pa.int32(), "literals": _INTEGERS, "clause_lengths": _INTEGERS}
    | {"status": pa.string(), **dict.fromkeys(COUNTS, pa.int64())}
    | {"expert_variable": pa.int32(), "candidates": _INTEGERS, "num_drawn": pa.int32()}
    | {"scores": pa.list_(pa.float64()), "out_of_budget": pa.list_(pa.bool_())}
    | {f"branch_{count}": pa.list_(pa.list_(pa.int64())) for count in COUNTS}
)


def write_part(path: Path, rows: Sequence[Mapping[str, Any]], canonical_id: str) -> None:
    """Store one source's rows until the dataset is put together."""
    with replacing(path) as scratch:
        schema = SCHEMA.with_metadata({_CANONICAL_ID: canonical_id})
        pq.write_table(pa.Table.from_pylist(rows, schema), scratch, compression="zstd")
    seal(path)


def assign_splits(formulas: Iterable[tuple[str, str]], options: LabelOptions) -> dict[str, str]:
    """Map each formula id to its split, given (family, formula id) pairs.

    Formulas are lined up by family and taken at even steps, so each family gets its share and
    no split is empty that could have a formula.
    """
    ordered = sorted(formulas)
    splits = {id_: "test" for family, id_ in ordered if family in options.unseen_families}
    rest = list(dict.fromkeys(id_ for _, id_ in ordered if id_ not in splits))
    total = len(rest)
    has_train = options.validation_share + options.test_share < 1
    for split, share in (("validation", options.validation_share), ("test", options.test_share)):
        wanted = min(max(round(share * total), share > 0), len(rest) - has_train)
        if split == "test" and not has_train:
            wanted = len(rest)
        for step in range(wanted):
            splits[rest[int((step + 0.5) * len(rest) / wanted)]] = split
        rest = [id_ for id_ in rest if id_ not in splits]
    return splits | dict.fromkeys(rest, "train")


def assemble(
    folder: Path, parts: Sequence[Path], options: LabelOptions, notes: Mapping[str, Any]
) -> dict[str, Any]:
    """Join parts that have rows into a dataset. The manifest comes last, and marks it as whole."""
    heads = _families_and_ids(parts)
    split_of = assign_splits(heads.values(), options)
    (folder / MANIFEST_FILE).unlink(missing_ok=True)
    splits = {}
    for split in SPLITS:
        path = folder / f"{split}.parquet"
        path.unlink(missing_ok=True)
        if members := [part for part in parts if split_of[heads[part][1]] == split]:
            splits[split] = _write_split(path, members)
    manifest = {
        "format_version": FORMAT_VERSION,
        "made_with": {"varselect": __version__} | {n: version(n) for n in ("python-sat", "numpy")},
        "solver": "CaDiCaL 1.9.5",
        # The manifest may be published, so it names checkpoints without their paths.
        "options": dataclasses.asdict(options)
        | {"add_picks_of": [Path(model).name for model in options.add_picks_of]}
        | {"guide": options.guide and Path(options.guide).name},
        "splits": splits,
        **notes,
    }
    write_text(folder / "README.md", _card(splits))
    write_json(folder / MANIFEST_FILE, manifest)
    return read_json(folder / MANIFEST_FILE)  # As a repeated run returns it.


def _families_and_ids(parts: Sequence[Path]) -> dict[Path, tuple[str, str]]:
    """A renamed copy takes its original's id, so that a test formula is never one of training."""
    heads: dict[Path, tuple[str, str]] = {}
    known: dict[str | bytes, str] = {}
    for part in parts:
        head = pq.ParquetFile(part).read(["family", "formula_id"])
        family, own = (column[0].as_py() for column in head.columns)
        canonical = (head.schema.metadata or {}).get(_CANONICAL_ID, own)
        first = known[own] = known.get(own) or known.get(canonical, own)
        known.setdefault(canonical, first)
        heads[part] = (family, first)
    return heads


def _write_split(path: Path, parts: Sequence[Path]) -> dict[str, Any]:
    families: Counter[str] = Counter()
    with replacing(path) as scratch, pq.ParquetWriter(scratch, SCHEMA, compression="zstd") as out:
        for group in _row_groups(parts):
            families.update(group["family"].to_pylist())
            out.write_table(group)
    return {
        "states": families.total(),
        "formulas": len(parts),
        "states_by_family": dict(families),
        "digest": content_digest(path),
    }


def _row_groups(parts: Sequence[Path]) -> Iterator[pa.Table]:
    tables, size = [], 0
    for part in parts:
        tables.append(pq.ParquetFile(part).read())
        size += tables[-1].nbytes
        if size >= ROW_GROUP_BYTES or part == parts[-1]:
            yield pa.concat_tables(tables)
            tables, size = [], 0


def _card(splits: Iterable[str]) -> str:
    files = [{"split": split, "path": f"{split}.parquet"} for split in splits]
    header = yaml.safe_dump({"configs": [{"config_name": "default", "data_files": files}]})
    return (
        f"---\n{header}---\n\n# Cube scores of SAT states\n\nMade by `varselect label`, in format "
        f"version {FORMAT_VERSION}. `{MANIFEST_FILE}` has the options and the counts.\n"
    )
