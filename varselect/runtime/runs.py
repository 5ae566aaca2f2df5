"""A run's folder is resumed by the same settings, and refused to any others."""

import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from varselect.errors import InputError
from varselect.runtime import files
from varselect.runtime.files import PathLike

RUN_FILE = "run.json"
LOCK_FILE = ".lock"
SUMMARY_FILE = "training.json"
WAY_OUT = "Choose another folder, or delete this one to start again."


def check_folder(folder: Path, settings: Mapping[str, Any], overwrite: bool = False) -> None:
    """Refuse a folder that holds anything but a run with these settings.

    `overwrite` allows other values of the same keys, which is to say another run of the same kind.
    """
    nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest}: is a file. Give a folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"{nearest}: cannot be written. Choose another folder.")
    found = {path.name for path in folder.glob("*")} - {LOCK_FILE}
    if RUN_FILE not in found:
        if not overwrite and any(not name.startswith(".") for name in found):
            raise InputError(f"{folder}: holds files that are not from a varselect run. {WAY_OUT}")
        return
    earlier, current = files.read_json(folder / RUN_FILE), json.loads(json.dumps(settings))
    # A run that failed before it wrote anything has nothing to protect.
    if found == {RUN_FILE} or (overwrite and earlier.keys() == current.keys()):
        return
    for key in [*current, *earlier]:
        if earlier.get(key) != current.get(key):
            was, now = (json.dumps(run.get(key))[:60] for run in (earlier, current))
            raise InputError(
                f"{folder}: holds a run with other settings ({key} was {was}, and is now "
                f"{now}). {WAY_OUT}"
            )


@contextmanager
def claim_folder(
    folder: Path, settings: Mapping[str, Any], overwrite: bool = False
) -> Iterator[None]:
    """Hold `folder` for one run at a time."""
    check_folder(folder, settings, overwrite)  # Before the lock, which is a file in the folder.
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder / LOCK_FILE, folder):
        check_folder(folder, settings, overwrite)
        files.remove_scratch(folder)
        files.write_json(folder / RUN_FILE, settings)
        try:
            yield
        finally:
            (folder / LOCK_FILE).unlink(missing_ok=True)


def check_finished(folder: Path) -> None:
    """A training run writes its summary last. Before that, its folder may hold half a model."""
    if (folder / RUN_FILE).exists() and not (folder / SUMMARY_FILE).exists():
        raise InputError(f"{folder}: holds no finished model. If a run was stopped, repeat it.")


def locked(lock: Path, place: PathLike) -> Any:
    from filelock import FileLock, Timeout  # Slow to import, and most commands lock nothing.

    try:
        return FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise InputError(f"{place}: another run is writing here. Wait for it to end.") from None


def check_splits(folder: Path, splits: Mapping[str, Any]) -> None:
    """`splits` is some or all of those in a dataset's manifest."""
    for name, split in splits.items():
        path = folder / f"{name}.parquet"
        if not path.is_file() or files.content_digest(path) != split["digest"]:
            way_out = "Restore it, or delete manifest.json and label again"
            raise InputError(f"{path}: missing or changed since it was labelled. {way_out}.")
