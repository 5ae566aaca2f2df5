"""Refuse damaged weights, which would else give scores that look like any others.

The checksum is in the metadata of the safetensors file itself. So it travels with the weights, and
weights that a user has saved anew simply have none.
"""

import json
import math
import shutil
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from safetensors import SafetensorError, safe_open

from varselect.errors import InputError
from varselect.runtime import checksums
from varselect.runtime.files import read_json, replacing, sync

_JSON_FILES = ("config", "tokenizer", "tokenizer_config", "model.safetensors.index", "training")


def seal_checkpoint(folder: Path) -> None:
    """Give the weights their checksum, and put all the folder's files on the disk."""
    for path in [*folder.glob("*.safetensors")]:
        with path.open("rb") as source, replacing(path) as scratch, scratch.open("wb") as target:
            header, start = _read_header(source), source.tell()
            header.setdefault("__metadata__", {})["crc32"] = checksums.crc_of(source)
            text = json.dumps(header, separators=(",", ":")).encode()
            text += b" " * (-len(text) % 8)
            target.write(len(text).to_bytes(8, "little") + text)
            source.seek(start)
            shutil.copyfileobj(source, target)
    sync(*folder.glob("[!.]*"), folder)


def check_files(folder: Path) -> None:
    for path in filter(Path.exists, (folder / f"{name}.json" for name in _JSON_FILES)):
        read_json(path)
    for path in folder.glob("*.safetensors"):
        if not _is_whole(path.absolute(), path.stat().st_ctime_ns):
            raise InputError(f"{path}: is damaged, and cannot be loaded. Restore or remake it.")


def check_finite(place: object, weights: Mapping[str, Any]) -> None:
    """For NumPy's arrays and torch's alike."""
    for name, values in weights.items():
        if not (abs(values) < math.inf).all():
            raise InputError(f"{place}: the weights of {name} are not finite: NaN or infinite.")


@cache
def _is_whole(path: Path, changed_at: int) -> bool:
    """Cached, since a large file takes seconds, and one command may look several times."""
    try:
        with safe_open(path, "numpy") as weights, path.open("rb") as file:
            expected = (weights.metadata() or {}).get("crc32")
            _read_header(file)
            if expected:
                return checksums.crc_of(file) == expected
    except SafetensorError:
        return False
    return not checksums.is_sealed(path) or checksums.is_intact(path)


def _read_header(file: BinaryIO) -> dict[str, Any]:
    return json.loads(file.read(int.from_bytes(file.read(8), "little")))
