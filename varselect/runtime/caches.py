"""Files that are slow to make and can always be made again."""

import hashlib
import os
import re
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from varselect.runtime import PACKAGE
from varselect.runtime.files import replacing

# A wheel comes with this folder filled.
BUILT_FOLDER = PACKAGE / "built"
_DIGEST_BYTES = 32
_IMPORT = re.compile(r"\n *(?:from (\S+) )?import (\([^)]*|.*)")


def cache_folder() -> Path:
    return Path(os.environ.get("VARSELECT_CACHE") or user_cache_path("varselect"))


def cached(name: str, make: Callable[[], bytes]) -> bytes:
    """The content stored under `name`, made first if it is missing or damaged."""
    paths = [BUILT_FOLDER / name, cache_folder() / name]
    for path in paths:
        with suppress(OSError):
            stored = path.read_bytes()
            if hashlib.sha256(stored[_DIGEST_BYTES:]).digest() == stored[:_DIGEST_BYTES]:
                return stored[_DIGEST_BYTES:]
    content = make()
    with suppress(OSError):  # With nowhere to write, each run makes its own.
        paths[1].parent.mkdir(parents=True, exist_ok=True)
        with replacing(paths[1]) as scratch:
            scratch.write_bytes(hashlib.sha256(content).digest() + content)
    return content


@cache
def source_digest(module: str) -> str:
    """A hash of a module's source, and of all that it imports from its own package or ours."""
    packages, found, waiting = (module.split(".")[0], "varselect"), {}, [module]
    while waiting:
        name = waiting.pop()
        if name not in found and name.split(".")[0] in packages:
            found[name], imported = _read_module(name)
            waiting += imported
    return hashlib.sha256("".join(map(found.__getitem__, sorted(found))).encode()).hexdigest()


@cache
def _read_module(module: str) -> tuple[str, list[str]]:
    """Its source, and the names that it imports. Importing it instead might take seconds."""
    top, *rest = module.split(".")
    own = getattr(sys.modules.get(top), "__file__", None) or ""
    place = "/".join([own.rpartition("/")[0], *rest])
    paths = [f"{place}.py", f"{place}/__init__.py"] if rest else [own]
    source = "".join(Path(p).read_text("utf-8", "replace") for p in filter(os.path.isfile, paths))
    names: list[str] = []
    for parent, members in _IMPORT.findall(f"\n{source}"):
        listed = re.findall(r"[\w.]+", members)
        names += [parent, *(f"{parent}.{name}" for name in listed)] if parent else listed
    return source, names
