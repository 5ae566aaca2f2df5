"""The cubes of a run and what has become of them, kept so that a stopped run resumes.

It is an SQLite file. A cube's split is one transaction, so the cubes always cover the formula.
"""

import errno
import hashlib
import json
import os
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from varselect.cnf.formula import Formula
from varselect.errors import InputError, check_format
from varselect.runtime.caches import cache_folder
from varselect.runtime.files import PathLike, is_plain_file

FORMAT_VERSION = 1
COMMIT_EVERY_S = 1.0
_APPLICATION_ID = int.from_bytes(b"vsel")
_SCHEMA = f"""
    CREATE TABLE run (formula TEXT, has_proofs INTEGER);
    CREATE TABLE cubes (
        literals TEXT PRIMARY KEY, log_cost REAL, share REAL, conflict_budget INTEGER,
        is_refuted INTEGER DEFAULT 0, proof BLOB
    );
    PRAGMA application_id = {_APPLICATION_ID};
    PRAGMA user_version = {FORMAT_VERSION}
"""


class Cube(NamedTuple):
    literals: tuple[int, ...]
    log_cost: float
    share: float  # Its predicted part of the whole formula's work.
    conflict_budget: int  # Past this it is split again.


class Journal:
    def __init__(self, database: sqlite3.Connection, has_proofs: bool) -> None:
        self._database, self.has_proofs = database, has_proofs
        self._committed_at = time.monotonic()
        self.is_answered = False  # The run has its answer.

    def cubes(self, is_refuted: bool) -> list[Cube]:
        rows = self._database.execute(
            "SELECT literals, log_cost, share, conflict_budget FROM cubes WHERE is_refuted = ?",
            [is_refuted],
        )
        return [Cube(tuple(json.loads(literals)), *rest) for literals, *rest in rows]

    def proofs(self) -> Iterator[bytes]:
        return (proof for [proof] in self._database.execute("SELECT proof FROM cubes"))

    def split(self, parent: Cube, children: Iterable[Cube]) -> None:
        self._database.execute("DELETE FROM cubes WHERE literals = ?", [_key(parent)])
        self._database.executemany(
            "INSERT INTO cubes VALUES (?, ?, ?, ?, 0, NULL)",
            [(_key(child), *child[1:]) for child in children],
        )

    def refute(self, cube: Cube, proof: bytes | None) -> None:
        self._database.execute(
            "UPDATE cubes SET is_refuted = 1, proof = ? WHERE literals = ?", [proof, _key(cube)]
        )

    def commit(self, at_once: bool = False) -> None:
        """Call this only between changes. What is not committed when the run ends is dropped."""
        if at_once or time.monotonic() - self._committed_at >= COMMIT_EVERY_S:
            self._database.commit()
            self._committed_at = time.monotonic()


def _key(cube: Cube) -> str:
    return json.dumps(cube.literals)


def formula_digest(formula: Formula) -> str:
    digest = hashlib.sha256(formula.offsets.astype("<i8").tobytes())
    digest.update(formula.literals.astype("<i4").tobytes())
    return digest.hexdigest()


def default_path(formula: Formula, proof: PathLike | None) -> Path:
    """The user's cache, or with a proof, which can be large, the folder that the proof goes to."""
    name = f"varselect-{formula_digest(formula)[:16]}"
    if proof is None:
        return cache_folder() / f"{name}.journal"
    folder = Path(proof).resolve().parent if is_plain_file(proof) else cache_folder()
    return folder / f".{name}-proof.journal"


@contextmanager
def open_journal(path: Path | None, formula: Formula, has_proofs: bool) -> Iterator[Journal]:
    """Resume the journal at `path`, or start one. With None it lasts for this run alone."""
    try:
        with closing(sqlite3.connect(path or "", timeout=0)) as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            database.execute("BEGIN EXCLUSIVE")
            _check_or_create(database, path, (formula_digest(formula), has_proofs))
            database.commit()
            yield Journal(database, has_proofs)
    except sqlite3.DatabaseError as error:
        if error.sqlite_errorname == "SQLITE_FULL":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path) from error
        cause = {
            "SQLITE_BUSY": "another run is using this journal",
            "SQLITE_NOTADB": "not a journal of varselect",
        }.get(error.sqlite_errorname, f"the journal cannot be used ({error})")
        raise InputError(f"{path or 'solve'}: {cause}. Choose another with --journal.") from error


def _check_or_create(
    database: sqlite3.Connection, path: Path | None, run: tuple[str, bool]
) -> None:
    if not database.execute("SELECT * FROM sqlite_master").fetchone():
        for statement in _SCHEMA.split(";"):
            database.execute(statement)
        database.execute("INSERT INTO run VALUES (?, ?)", run)
        return
    application, version = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version")
    )
    if application != _APPLICATION_ID:
        raise InputError(f"{path}: not a journal of varselect. Choose another with --journal.")
    check_format(path, "journal", version, FORMAT_VERSION)
    if (stored := database.execute("SELECT * FROM run").fetchone()) == run:
        return
    if stored[0] != run[0]:
        cause = "the journal of another formula"
    else:
        cause = f"the journal of a run {'with' if stored[1] else 'without'} --proof"
    raise InputError(f"{path}: {cause}. Choose another with --journal.")
