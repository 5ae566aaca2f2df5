"""Write to a place that the user names: a file, a link, a pipe, a device, or "-".

A file is replaced whole or not at all, and never if it holds a formula or other stored work.
"""

import lzma
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from varselect.cnf.dimacs import CNF_NAME, MAX_BYTES, read_dimacs
from varselect.errors import InputError
from varselect.runtime import files
from varselect.runtime.files import PathLike
from varselect.runtime.runs import locked

_COMPRESSORS: dict[str, Callable[..., Any]] = {
    **{f".{f}": partial(xopen, format=f, threads=0) for f in ("gz", "bz2", "xz", "zst")},
    ".lzma": partial(lzma.open, format=lzma.FORMAT_ALONE),
}
_CUBES = "a formula with its cubes"
_HEADER = re.compile(r"^\s*p\s+(w?cnf|inccnf)\b", re.IGNORECASE | re.MULTILINE)


def check_output(name: PathLike, is_icnf: bool = False) -> None:
    """Earlier cubes may be replaced, but only by new ones."""
    path = Path(name)
    if path.is_dir():
        raise InputError(f"{name}: is a folder. Give a file.")
    if path.suffix.lower() in (".7z", ".zip", ".lz4", ".lz"):
        raise InputError(f"{name}: cannot be packed so. Use one of {', '.join(_COMPRESSORS)}.")
    held = path.is_file() and not _is_standard_output(name) and _work_held_by(path.resolve())
    if held and not (is_icnf and held == _CUBES):
        raise InputError(f"{name}: holds {held}, which is never replaced. Give another file.")


def is_plain_file(name: PathLike) -> bool:
    """Whether an output goes to a file of its own, and not to a stream that is open already."""
    path = Path(name)
    is_stream = _is_standard_output(name) or re.match("/dev/(fd/|std)|/proc/", str(path))
    return not is_stream and (path.is_file() or not path.exists())


@contextmanager
def writing_output(name: PathLike, is_icnf: bool = False) -> Iterator[Path]:
    """Yield a scratch file, which goes to `name` at the end, compressed as the name says.

    A place that cannot be written is refused at the start. Deleting the scratch keeps the old file.
    """
    check_output(name, is_icnf)
    compress = _COMPRESSORS.get(Path(name).suffix.lower())
    with ExitStack() as stack:
        target: Any
        try:
            if is_plain_file(name):
                target = stack.enter_context(files.replacing(path := Path(name).resolve()))
                scratch = stack.enter_context(files.replacing(path)) if compress else target
            else:
                # Opened now, so that a pipe's reader sees its end even if nothing is written.
                target = _stream(name, stack)
                scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()), "output")
            scratch.touch()
        except OSError as error:
            raise InputError(f"{name}: cannot be written: {error.strerror}.") from error
        yield scratch
        if scratch is not target and scratch.exists():
            sys.stdout.flush()
            packing = compress(target, "wb") if compress else nullcontext(target)
            with scratch.open("rb") as source, packing as out:
                shutil.copyfileobj(source, out)
            scratch.unlink()


@contextmanager
def claim_output(name: PathLike) -> Iterator[Path]:
    """`writing_output` for a large file that takes long: one run at a time, and no leftovers."""
    with ExitStack() as stack:
        path = Path(name).resolve()
        if is_plain_file(name) and os.access(path.parent, os.W_OK):
            stack.enter_context(locked(lock := path.with_name(f".{path.name}.lock"), name))
            stack.callback(lock.unlink, missing_ok=True)
            files.remove_scratch(path.parent, path.name)
        yield stack.enter_context(writing_output(name))


def _stream(name: PathLike, stack: ExitStack) -> IO[bytes]:
    if _is_standard_output(name):
        return sys.stdout.buffer
    return stack.enter_context(Path(name).open("ab"))


def _is_standard_output(name: PathLike) -> bool:
    with suppress(OSError, ValueError):
        return name == "-" or os.path.samestat(Path(name).stat(), os.fstat(sys.stdout.fileno()))
    return False


def _work_held_by(path: Path) -> str | None:
    if not path.stat().st_size:
        return None
    if path.suffix in (".safetensors", ".parquet"):
        return "weights or a dataset"
    with suppress(InputError):
        with files.open_text(path, MAX_BYTES) as text:
            head = text.read(1 << 16)
        if head.startswith("SQLite format"):
            return "a journal or another database"
        if header := _HEADER.search(head):
            return _CUBES if header[1] == "inccnf" else "a formula"
        if not CNF_NAME.fullmatch(path.name):
            read_dimacs(path)  # A proof has deletions or ends in a lone 0, so it is refused.
        return "a formula"
    return "a formula" if CNF_NAME.fullmatch(path.name) else None
