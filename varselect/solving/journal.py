"""The cubes of a run and what has become of them, kept so that a stopped run resumes.

It is an SQLite file. A cube's split is one transaction, so the cubes always cover the formula. Each
row has a checksum, and the part of the formula that a damaged row stood for is solved again.
"""

import errno
import hashlib
import json
import logging
import math
import os
import re
import sqlite3
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from varselect.cnf.formula import Formula
from varselect.cnf.outputs import is_plain_file
from varselect.errors import InputError, check_format
from varselect.runtime.caches import cache_folder
from varselect.runtime.files import PathLike
from varselect.solving.proof import uncovered

log = logging.getLogger(__name__)

FORMAT_VERSION = 2
COMMIT_EVERY_S = 1.0
# SQLite takes no value over a billion bytes, so a longer proof goes on in `proof_parts`.
PART_BYTES = 64 << 20
_APPLICATION_ID = int.from_bytes(b"vsel")
_COLUMNS = "literals, log_cost, share, conflict_budget"
_VERSION_1 = f"""
    CREATE TABLE run (formula TEXT, has_proofs INTEGER);
    CREATE TABLE cubes (
        literals TEXT PRIMARY KEY, log_cost REAL, share REAL, conflict_budget INTEGER,
        is_refuted INTEGER DEFAULT 0, proof BLOB
    );
    PRAGMA application_id = {_APPLICATION_ID}
"""
_VERSION_2 = """
    ALTER TABLE cubes ADD COLUMN checksum INTEGER;
    CREATE TABLE proof_parts (
        literals TEXT, part INTEGER, proof BLOB, PRIMARY KEY (literals, part)
    );
    PRAGMA user_version = 2
"""
_PROOF_TEXT = re.compile(rb"[-\d d\n]*")


class UnfitJournal(InputError):
    """It is damaged, or not this run's."""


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
        query = f"SELECT {_COLUMNS} FROM cubes WHERE is_refuted = ?"
        return [*map(_cube_of, self._database.execute(query, [is_refuted]))]

    def proofs(self) -> Iterator[bytes]:
        for key, first in self._database.execute("SELECT literals, proof FROM cubes"):
            yield from self._parts(key, first)

    def split(self, parent: Cube, children: Iterable[Cube]) -> None:
        self._database.execute("DELETE FROM cubes WHERE literals = ?", [_key(parent)])
        self._add(children)

    def refute(self, cube: Cube, proof: bytes | None) -> None:
        key, whole = _key(cube), memoryview(proof or b"")
        size = min(PART_BYTES, self._database.getlimit(sqlite3.SQLITE_LIMIT_LENGTH) // 2)
        self._database.execute(
            "UPDATE cubes SET is_refuted = 1, proof = ?, checksum = ? WHERE literals = ?",
            [proof and whole[:size], _checksum(cube, True, [whole]), key],
        )
        self._database.executemany(
            "INSERT INTO proof_parts VALUES (?, ?, ?)",
            ((key, at // size, whole[at : at + size]) for at in range(size, len(whole), size)),
        )

    def mend(self, is_version_1: bool) -> int:
        """Drop the damaged rows, and open what no row covers. Return the number of such cubes."""
        whole, sums, execute = [], [], self._database.execute
        query = f"SELECT rowid, is_refuted, proof, checksum, {_COLUMNS} FROM cubes"
        for number, is_refuted, first, stored, *row in execute(query):
            found = None
            with suppress(TypeError, ValueError):
                found = _checksum(cube := _cube_of(row), is_refuted, self._parts(row[0], first))
                # Version 1 has no checksums, but most damage leaves what is no proof.
                if is_version_1 and _PROOF_TEXT.fullmatch(first or b""):
                    stored = found
            is_whole = found is not None and found == stored
            whole += [cube] if is_whole else []
            sums += [(stored if is_whole else None, number)] * (is_version_1 or not is_whole)
        self._database.executemany("UPDATE cubes SET checksum = ? WHERE rowid = ?", sums)
        execute("DELETE FROM cubes WHERE checksum IS NULL")
        execute("DELETE FROM proof_parts WHERE literals NOT IN (SELECT literals FROM cubes)")
        gaps = uncovered([cube.literals for cube in whole])
        share = max(0.0, 1 - sum(cube.share for cube in whole)) / max(1, len(gaps))
        self._add(Cube(literals, -math.inf, share, 0) for literals in gaps)
        return len(gaps) or sum(stored is None for stored, _ in sums)

    def commit(self, at_once: bool = False) -> None:
        """Call this only between changes. What is not committed when the run ends is dropped."""
        if at_once or time.monotonic() - self._committed_at >= COMMIT_EVERY_S:
            self._database.commit()
            self._committed_at = time.monotonic()

    def _add(self, cubes: Iterable[Cube]) -> None:
        self._database.executemany(
            "INSERT INTO cubes VALUES (?, ?, ?, ?, 0, NULL, ?)",
            [(_key(cube), *cube[1:], _checksum(cube, False, ())) for cube in cubes],
        )

    def _parts(self, key: str, first: bytes | None) -> Iterator[bytes]:
        yield first or b""
        query = "SELECT proof FROM proof_parts WHERE literals = ? ORDER BY part"
        yield from (part for [part] in self._database.execute(query, [key]))


def _cube_of(row: Sequence[Any]) -> Cube:
    return Cube(tuple(json.loads(row[0])), *row[1:])


def _checksum(cube: Cube, is_refuted: bool, proof: Iterable[Any]) -> int:
    row = [cube.literals, *map(float, (*cube[1:], is_refuted))]
    checksum = zlib.crc32(json.dumps(row).encode())
    for part in proof:
        checksum = zlib.crc32(part, checksum)
    return checksum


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
            database.text_factory = lambda text: text.decode(errors="replace")
            journal = Journal(database, has_proofs)
            version = _check_or_create(database, path, (formula_digest(formula), has_proofs))
            if version == 1:
                _run_script(database, _VERSION_2)
            if count := journal.mend(version == 1):
                log.warning("%s: %d damaged cubes will be solved again.", path, count)
            database.commit()
            yield journal
    except (sqlite3.DatabaseError, UnicodeDecodeError) as error:  # SQLite may quote damaged text.
        name = getattr(error, "sqlite_errorname", "SQLITE_CORRUPT")
        if name == "SQLITE_FULL":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path) from error
        if name.startswith(("SQLITE_NOTADB", "SQLITE_CORRUPT", "SQLITE_ERROR")):
            raise _unfit(path, "damaged, or not a journal of varselect") from error
        cause = f"the journal cannot be used ({error})"
        cause = "another run is using this journal" if name == "SQLITE_BUSY" else cause
        raise InputError(*_unfit(path, cause).args) from error


def _unfit(path: Path | None, cause: str) -> UnfitJournal:
    return UnfitJournal(f"{path or 'solve'}: {cause}. Choose another with --journal.")


def _run_script(database: sqlite3.Connection, script: str) -> None:
    """Unlike `executescript`, this stays within the transaction."""
    for statement in script.split(";"):
        database.execute(statement)


def _check_or_create(database: sqlite3.Connection, path: Path | None, run: tuple[str, bool]) -> int:
    """Return the format version."""
    if not database.execute("SELECT * FROM sqlite_master").fetchone():
        _run_script(database, f"{_VERSION_1}; {_VERSION_2}")
        database.execute("INSERT INTO run VALUES (?, ?)", run)
        return FORMAT_VERSION
    application, version = (
        database.execute(f"PRAGMA {name}").fetchone()[0]
        for name in ("application_id", "user_version")
    )
    if application != _APPLICATION_ID:
        raise _unfit(path, "not a journal of varselect")
    if version != 1:
        check_format(path, "journal", version, FORMAT_VERSION)
    stored = database.execute("SELECT formula, has_proofs FROM run").fetchone()
    if not stored or database.execute("PRAGMA integrity_check").fetchone() != ("ok",):
        raise _unfit(path, "the journal is damaged")
    if stored[0] != run[0]:
        raise _unfit(path, "the journal of another formula")
    if stored != run:
        raise _unfit(path, f"the journal of a run {'with' if stored[1] else 'without'} --proof")
    return version
