"""Find the checkpoint that a stopped run goes on from."""

import logging
import shutil
from contextlib import suppress
from pathlib import Path
from zipfile import is_zipfile

from transformers.trainer import TRAINER_STATE_NAME

from varselect.errors import InputError
from varselect.runtime.checksums import files_in, is_intact, is_sealed
from varselect.runtime.files import read_json

log = logging.getLogger(__name__)


def step_folder(folder: Path, step: int | None) -> Path:
    return folder / f"checkpoint-{step}"


def last_whole_checkpoint(folder: Path) -> Path | None:
    """Later ones, which were cut off or are damaged, are deleted."""
    names = (path.name.removeprefix("checkpoint-") for path in folder.glob("checkpoint-*"))
    for step in sorted(map(int, filter(str.isdecimal, names)), reverse=True):
        if damaged := _damaged_files(path := step_folder(folder, step)):
            log.warning("%s is damaged or missing, so that checkpoint is dropped.", damaged[0])
            shutil.rmtree(path, ignore_errors=True)
            continue
        best = step_folder(folder, read_json(path / TRAINER_STATE_NAME).get("best_global_step"))
        for file in _damaged_files(best) if best != path and best.exists() else ():
            if file.suffix == ".safetensors" or file.parent != best:  # DeepSpeed's are in a folder.
                way_out = "Delete its folder to go on without it"
                raise InputError(f"{file}: is damaged, and was the best so far. {way_out}.")
        log.info("Resuming from %s.", path)
        return path
    return None


def _damaged_files(checkpoint: Path) -> list[Path]:
    paths = dict.fromkeys([checkpoint / TRAINER_STATE_NAME, *files_in(checkpoint)])
    return [path for path in paths if not _is_whole(path)]


def _is_whole(path: Path) -> bool:
    if is_sealed(path):
        return is_intact(path)
    # The trainer writes its state last, so a checkpoint without one was cut off.
    if path.name == TRAINER_STATE_NAME:
        with suppress(InputError, FileNotFoundError):
            return bool(read_json(path))
        return False
    return path.suffix not in (".pt", ".pth") or is_zipfile(path)
