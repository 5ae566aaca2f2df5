"""Where formulas come from: files, folders, and definitions of generated sets."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from random import Random
from typing import Any

from pydantic import ConfigDict

from varselect.cnf.dimacs import read_dimacs
from varselect.cnf.families import FAMILIES, MIN_SIZE, generate
from varselect.cnf.formula import Formula
from varselect.data.options import LabelOptions
from varselect.data.table import Label, read_labels
from varselect.errors import InputError, unknown_name
from varselect.runtime.files import content_digest
from varselect.runtime.settings import build, read_yaml

_CNF_NAME = re.compile(r"[^.].*\.(cnf|dimacs)(\.txt)?(\.(gz|bz2|xz|zst))?", re.IGNORECASE)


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
            named = (file for file in path.rglob("*") if _CNF_NAME.fullmatch(file.name))
            files = sorted(file for file in named if not file.is_dir())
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


def with_labels(sources: Sequence[Source], table: Path) -> list[Source]:
    """Keep the sources that `table` has labels for."""
    labels = read_labels(table, [source.path for source in sources if source.path])
    return [replace(s, labels=tuple(labels[s.path])) for s in sources if s.path in labels]
