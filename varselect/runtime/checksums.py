"""Tell a damaged file from a whole one, by a hidden checksum file beside it."""

import shutil
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from varselect.runtime.files import sync, write_text


def crc_of(file: BinaryIO) -> str:
    """Of the rest of the file."""
    crc = 0
    while block := file.read(1 << 20):
        crc = zlib.crc32(block, crc)
    return f"{crc:08x}"


def seal(*paths: Path) -> None:
    """Put each file on the disk, and record its checksum."""
    for path in paths:
        sync(path)
        with path.open("rb") as file:
            write_text(_record(path), crc_of(file))


def is_sealed(path: Path) -> bool:
    return _record(path).exists()


def is_intact(path: Path) -> bool:
    """False also for a file that is missing, or was never sealed."""
    try:
        with path.open("rb") as file:
            return _record(path).read_bytes() == crc_of(file).encode()
    except FileNotFoundError:
        return False


def files_in(folder: Path) -> list[Path]:
    """All but the hidden ones, and with those that were sealed and are now missing."""
    sealed = (path.with_name(path.name[1:-4]) for path in folder.rglob(".*.crc"))
    return sorted({*sealed, *filter(Path.is_file, folder.rglob("[!.]*"))})


def cached_files(folder: Path, make: Callable[[], object]) -> list[Path]:
    """The files of a cache's folder, which `make` fills first unless they are all intact."""
    from filelock import FileLock  # Slow to import, and cubing does without it.

    with FileLock(f"{folder}.lock"):
        if not (found := files_in(folder)) or not all(map(is_intact, found)):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
            try:
                make()
                seal(*(found := files_in(folder)))
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
    return found


def _record(path: Path) -> Path:
    return path.with_name(f".{path.name}.crc")
