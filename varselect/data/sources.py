"""Where formulas come from: files, folders, and definitions of generated sets."""

import hashlib
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from typing import Any

from pydantic import ConfigDict

from varselect.cnf.dimacs import CNF_NAME, read_dimacs
from varselect.cnf.families import FAMILIES, MIN_SIZE, generate
from varselect.cnf.formula import Formula
from varselect.data.options import LabelOptions
from varselect.data.table import Label, read_labels
from varselect.errors import InputError, unknown_name
from varselect.runtime.files import content_digest
from varselect.runtime.settings import build, read_yaml

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    """A file, or the size and seed of a generated formula. `name` holds no absolute path."""

    name: str
    family: str
    path: Path | None = None
    size: int = 0
    seed: int = 0
    labels: tuple[Label, ...] = ()

    def load(self, options: LabelOptions) -> Formula:
        if self.path is None:
            return generate(self.family, self.size, self.seed)
        return read_dimacs(self.path, ignore_header=options.ignore_header)

    def key(self) -> str:
        """Changes whenever the source's rows would."""
        try:
            content = content_digest(self.path) if self.path else ""
        except OSError:
            content = "unreadable"  # `load` reports it, along with the other bad files.
        labels = [(label.cube, label.variable) for label in self.labels]
        identity = repr((self.name, self.family, content, labels))
        return hashlib.sha256(identity.encode()).hexdigest()[:20]


@dataclass(frozen=True)
class FamilyPlan:
    __pydantic_config__ = ConfigDict(extra="forbid")

    formulas: int
    sizes: tuple[int, int]

    def __post_init__(self) -> None:
        if self.formulas < 1 or not MIN_SIZE <= self.sizes[0] <= self.sizes[1]:
            raise InputError(f"needs formulas >= 1 and sizes [low, high] with low >= {MIN_SIZE}")


@dataclass(frozen=True)
class Definition:
    families: dict[str, FamilyPlan]
    options: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, path: Path) -> "Definition":
        definition = build(path, cls, read_yaml(path))
        if unknown := definition.families.keys() - FAMILIES.keys():
            raise InputError(f"{path}: {unknown_name('family', min(unknown), FAMILIES)}")
        build(path, LabelOptions, definition.options)
        return definition

    def sources(self, seed: int) -> list[Source]:
        sources = []
        for family, plan in self.families.items():
            rng = Random(f"{family}/{seed}")
            for _ in range(plan.formulas):
                size, own_seed = rng.randint(*plan.sizes), rng.getrandbits(32)
                sources.append(Source(f"{family}/{size}-{own_seed}", family, None, size, own_seed))
        return sources


def is_definition(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml")


def file_sources(paths: Sequence[Path]) -> list[Source]:
    """One source per file. Its family is the name of its folder."""
    sources: dict[Path, Source] = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder.")
        if path.is_dir():
            files = _formulas_under(path)
            if not files:
                raise InputError(f"{path}: holds no .cnf or .dimacs file, plain or compressed.")
            names = [Path(path.resolve().name, file.relative_to(path)) for file in files]
        else:
            files, names = [path], [Path(path.parent.resolve().name, path.name)]
        for file, name in zip(files, names, strict=True):
            # Parquet holds only valid UTF-8, and a file's name need not be.
            printable = Path(name.as_posix().encode(errors="replace").decode())
            source = Source(printable.as_posix(), printable.parent.name, file)
            sources.setdefault(file.resolve(), source)
    return list(sources.values())


def _formulas_under(root: Path) -> list[Path]:
    """Links are followed, last, so that a file that has a path without one goes by that."""

    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}.")

    found, seen, roots = [], set(), [root]
    for top in roots:
        inside = []
        for name, folders, names in os.walk(top, onerror=refuse):
            if (real := (folder := Path(name)).resolve()) in seen:
                folders.clear()
                continue
            seen.add(real)
            roots += sorted(folder / link for link in folders if (folder / link).is_symlink())
            for file in (folder / name for name in names):
                if CNF_NAME.fullmatch(file.name):
                    inside.append(file)
                elif not file.exists():
                    log.warning("%s: is a link that leads nowhere.", file)
        found += sorted(inside, key=lambda file: (file.is_symlink(), file))
    return found


def with_labels(sources: Sequence[Source], table: Path) -> list[Source]:
    """Keep the sources that `table` has labels for."""
    labels = read_labels(table, [source.path for source in sources if source.path])
    return [replace(s, labels=tuple(labels[s.path])) for s in sources if s.path in labels]
