"""Open users' text files, and write ours whole or not at all."""

import glob
import hashlib
import io
import json
import lzma
import os
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, TextIO

from xopen import xopen

from varselect.errors import InputError

PathLike = str | os.PathLike[str]

# Past its first bytes, a file may unpack to this many times what has been read of it.
FREE_BYTES, MAX_EXPANSION = 16 << 20, 300


class _Counted(io.RawIOBase):
    """Tells `check` how many bytes have been read so far."""

    def __init__(self, source: Any, check: Callable[[int], object] = bool) -> None:
        self._source, self._check, self.count = source, check, 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size = self._source.readinto(buffer)
        except (InputError, OSError, MemoryError):
            raise
        except Exception as error:  # Each of xopen's backends has its own.
            raise OSError(str(error)) from error
        self.count += size
        self._check(self.count)
        return size


@contextmanager
def open_text(path: PathLike, max_bytes: int) -> Iterator[TextIO]:
    """Open a plain or compressed file in any Unicode encoding; "-" is standard input."""

    def check(size: int) -> None:
        if size > max_bytes:
            raise InputError(f"{path}: is larger than the limit of {max_bytes >> 20:,} MB.")
        if size > FREE_BYTES + MAX_EXPANSION * packed.count:
            raise InputError(
                f"{path}: unpacks to over {MAX_EXPANSION} times its size, as a compression bomb "
                "does. If you trust it, unpack it first."
            )

    try:
        # Given a stream, xopen goes by the content and not by the suffix.
        descriptor = os.dup(sys.stdin.fileno()) if path == "-" else os.open(path, os.O_RDONLY)
        with os.fdopen(descriptor, "rb") as file:
            packed = _Counted(file)
            if os.fstat(descriptor).st_size > max_bytes:
                check(max_bytes + 1)
            source = io.BufferedReader(packed)
            is_lzma = source.peek(2).startswith(b"]\0")  # The one format that xopen lacks.
            with lzma.open(source) if is_lzma else xopen(source, "rb", threads=0) as unpacked:
                stream = io.BufferedReader(_Counted(unpacked, check))
                encoding = json.detect_encoding(stream.peek(4)[:4])
                yield io.TextIOWrapper(stream, encoding, errors="replace")
    except (OSError, ImportError) as error:
        cause = getattr(error, "strerror", None) or f"damaged compressed file ({error})"
        raise InputError(f"{path}: {cause}.") from error


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes the place of `path` once it is whole. No two share one."""
    scratch = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        yield scratch
        if scratch.exists():
            with suppress(OSError):
                shutil.copymode(path, scratch)  # A private file stays private.
            sync(scratch)
            scratch.replace(path)
            sync(path.parent)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def writing_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty scratch folder, which becomes the new `folder` once it is whole."""
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder}: already exists. Choose another folder.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as parent:
        (scratch := Path(parent, "whole")).mkdir()
        yield scratch
        sync(*scratch.iterdir(), scratch)
        scratch.replace(folder)
    sync(folder.parent)


def sync(*paths: Path) -> None:
    """Wait until these files or folders are on the disk, where a power cut leaves them."""
    for path in paths:
        # Some file systems cannot do this for a folder.
        with suppress(OSError) if path.is_dir() else nullcontext():
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def remove_scratch(folder: Path, name: str = "") -> None:
    """Delete what killed runs left of `name`, or of any file. The caller must hold a lock."""
    for scratch in folder.glob(f".{glob.escape(name) or '*'}.{'?' * 8}.partial"):
        scratch.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        content = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: damaged JSON ({error}).") from error
    if not isinstance(content, dict):
        raise InputError(f"{path}: damaged JSON (expected an object).")
    return content


def content_digest(*paths: Path) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            hashlib.file_digest(file, lambda: digest)
    return digest.hexdigest()[:16]
