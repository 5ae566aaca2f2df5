"""Read and write DIMACS CNF.

The text is read in blocks, whose numbers are parsed as whole arrays. Only a block with
something besides numbers meets a regular expression, so large files need no compiled kernel and
small ones do not wait for one.
"""

import dataclasses
import io
import os
import re
from array import array
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NoReturn, TextIO

import numpy as np
from numpy.typing import NDArray

from varselect.cnf.formula import Formula
from varselect.cnf.numbers import count_lines, parse_integers
from varselect.cnf.variable_set import MAX_VARIABLE
from varselect.errors import InputError
from varselect.runtime.files import PathLike, open_text

CNF_NAME = re.compile(r"[^.].*\.(cnf|dimacs)(\.txt)?(\.(gz|bz2|xz|lzma|zst))?", re.I | re.DOTALL)
MAX_BYTES, MAX_CLAUSES, MAX_LITERALS = 64 << 30, 2_000_000_000, 4_000_000_000
# Of a line that holds more than numbers and spaces, or of one number.
MAX_LINE_CHARACTERS = 1 << 24
BLOCK_CHARACTERS = 1 << 18
# A file up to this length keeps its text, for models that were trained on raw files.
KEPT_CHARACTERS = 1 << 16

# A "c" that starts a line, follows a closing 0, or starts any word but the header's "cnf".
_COMMENT = re.compile(r"[cC](?:(?<=^.)|(?<=0.)(?<!\S0.)|(?<=\s.)(?![nN][fF]\b)).*", re.MULTILINE)
_DIRECTIVE = re.compile(r"([pP%](?<!\S.).*|\x1a.*)")
_HEADER = re.compile(r"p\s+cnf\s+(\d{1,19})\s+(\d{1,19})\s*", re.IGNORECASE | re.ASCII)
_NOT_A_LITERAL = re.compile(r"(?<!\S)(?![-+]?\d+(?!\S))\S+", re.ASCII)
# What word processors and web pages put in place of a space or a minus sign.
_LOOKALIKES = str.maketrans("\u00a0\u202f\u200b\ufeff\u2212\u2013", "    --")
_OTHER_LINES = {
    "x": "an XOR clause, which plain CNF does not have. Encode it as clauses first",
    "a": "a cube or a quantifier, not a clause. Give a plain CNF file",
    "h": "a MaxSAT hard clause. Give a plain CNF file",
}
_OTHER_HEADERS = {
    "wcnf": "this is weighted MaxSAT, whose weights would be read as literals",
    "inccnf": "this is iCNF, which holds cubes as well as clauses",
}

# A PySAT `CNF` is among the iterables.
type FormulaLike = Formula | PathLike | Iterable[Iterable[int]]


def read_dimacs(path: str | os.PathLike[str], *, ignore_header: bool = False) -> Formula:
    """Read a plain, gz, bz2, xz, lzma or zst file; "-" is standard input. Clauses stay as written.

    A clause count that disagrees with the header is refused unless `ignore_header` is set,
    because it is the only sign of a missing 0 or of a download that was cut short.
    """
    with open_text(path, MAX_BYTES) as text:
        return _Parser("<stdin>" if path == "-" else os.fspath(path)).parse(text, ignore_header)


def parse_dimacs(text: str, *, ignore_header: bool = False) -> Formula:
    """Read DIMACS from a string, by the rules of `read_dimacs`."""
    return _Parser("<text>").parse(io.StringIO(text, newline=None), ignore_header)


def as_formula(given: FormulaLike) -> Formula:
    if isinstance(given, Formula):
        return given
    if isinstance(given, str | os.PathLike):
        return read_dimacs(given)
    if getattr(given, "atmosts", None) or hasattr(given, "soft"):
        raise InputError("the formula has cardinality constraints or weights. Give plain CNF.")
    formula = Formula.from_clauses(getattr(given, "clauses", given))
    return dataclasses.replace(formula, declared_variables=getattr(given, "nv", 0))


def as_formulas(given: Iterable[FormulaLike]) -> list[Formula]:
    if isinstance(given, Formula | str | os.PathLike) or hasattr(given, "clauses"):
        raise InputError("expected a list of formulas. Put this one in a list.")
    return [*map(as_formula, given)]


def to_dimacs(formula: FormulaLike) -> str:
    formula = as_formula(formula)
    header = f"p cnf {formula.max_variable} {formula.num_clauses}\n"
    return header + "".join(map(clause_line, formula.each_clause()))


def icnf_lines(formula: Formula, cubes: Iterable[Sequence[int]]) -> Iterator[str]:
    """The clauses, then each cube as the assumptions of one incremental call."""
    yield "p inccnf\n"
    yield from map(clause_line, formula.each_clause())
    yield from (f"a {clause_line(cube)}" for cube in cubes)


def clause_line(literals: Iterable[int]) -> str:
    return " ".join([*map(str, literals), "0\n"])


def _blocks(text: TextIO, refuse: Callable[[str], object]) -> Iterator[str]:
    """Cut the text between lines, or between numbers where a line is longer than a block."""
    rest = ""
    while chunk := text.read(max(BLOCK_CHARACTERS, len(rest))):
        block = rest + chunk
        cut = block.rfind("\n") + 1
        if not cut:
            # The blank goes with the rest, which would else look like the start of a line.
            space = max(0, block.rfind(" "), block.rfind("\t"))
            cut = space if parse_integers(block[:space]) is not None else 0
        yield block[:cut]
        if len(rest := block[cut:]) >= MAX_LINE_CHARACTERS:
            refuse(f"the line is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
    yield rest


class _Parser:
    def __init__(self, name: str) -> None:
        self.name = name
        self.line = self.last_literal_line = 1
        self.header_line = self.end_mark_line = 0
        self.declared_clauses: int | None = None
        self.declared_variables = 0
        # Arrays grow in place; joining the blocks at the end would double the peak memory.
        self.literals = array("i")
        self.offsets = array("q", [0])

    def parse(self, text: TextIO, ignore_header: bool) -> Formula:
        written: str | None = ""
        for block in _blocks(text, lambda cause: self._refuse(self.line, cause)):
            is_short = written is not None and len(written) + len(block) <= KEPT_CHARACTERS
            written = f"{written}{block}" if is_short else None
            if (numbers := parse_integers(block)) is not None:
                self._take(block, numbers)
                continue
            bare = _COMMENT.sub("", block if block.isascii() else block.translate(_LOOKALIKES))
            for index, part in enumerate(_DIRECTIVE.split(bare)):
                if index % 2:
                    self._read_directive(part)
                else:
                    self._read_numbers(part)
        return Formula(*self._finish(ignore_header), written, self.declared_variables)

    def _refuse(self, line: int, cause: str) -> NoReturn:
        raise InputError(f"{self.name}:{line}: {cause}.")

    def _refuse_at(self, text: str, position: int, cause: str) -> NoReturn:
        self._refuse(self.line + text.count("\n", 0, position), cause)

    def _read_directive(self, line: str) -> None:
        if line[0] not in "pP":
            if line[0] == "%" and self.offsets[-1] != len(self.literals):
                self._refuse(self.line, 'the "%" that ends the formula is inside a clause')
            self.end_mark_line = self.end_mark_line or self.line
        elif self.header_line:
            self._refuse(self.line, f"a second header, after line {self.header_line}'s")
        elif header := _HEADER.fullmatch(line):
            self.header_line, self.declared_clauses = self.line, int(header[2])
            self.declared_variables = min(int(header[1]), MAX_VARIABLE)
            self._check_size(self.declared_clauses)
        else:
            kind = [*line.lower().split(), ""][1]
            cause = _OTHER_HEADERS.get(kind, f"{line[:40]!r} is not a DIMACS header")
            self._refuse(self.line, f'{cause}. Expected "p cnf VARIABLES CLAUSES"')

    def _read_numbers(self, text: str) -> None:
        if (numbers := parse_integers(text)) is None:
            token = _NOT_A_LITERAL.search(text)
            assert token is not None
            other = re.fullmatch(r"([xah])(-?\d+)?", token[0].lower())
            cause = f"{token[0][:30]!r} is not DIMACS. Expected a literal, a comment or the header"
            if "\0" in text:
                cause = "binary data, which is neither DIMACS text nor gz, bz2, xz, lzma or zst"
            self._refuse_at(
                text, token.start(), f"this line is {_OTHER_LINES[other[1]]}" if other else cause
            )
        self._take(text, numbers)

    def _take(self, text: str, numbers: NDArray[np.int64]) -> None:
        lines = count_lines(text)
        if self.end_mark_line:
            if late := re.search(r"[1-9]", text):
                mark = f'the "%" that ends the formula on line {self.end_mark_line}'
                cause = f'a clause follows {mark}. Comments start with "c"'
                self._refuse_at(text, late.start(), cause)
        elif len(numbers):
            self._store(text, numbers)
            self.last_literal_line = self.line + lines - text.count("\n", len(text.rstrip()))
        self.line += lines

    def _store(self, text: str, numbers: NDArray[np.int64]) -> None:
        if numbers.max() > MAX_VARIABLE or numbers.min() < -MAX_VARIABLE:
            token = next(t for t in re.finditer(r"\d{10,}", text) if float(t[0]) > MAX_VARIABLE)
            cause = f"variable {token[0][:30]} is above the limit of {MAX_VARIABLE}"
            self._refuse_at(text, token.start(), cause)
        is_literal = numbers != 0
        zeros = np.flatnonzero(~is_literal)
        self._check_size(
            len(self.offsets) - 1 + len(zeros), len(self.literals) + len(numbers) - len(zeros)
        )
        self.offsets.frombytes((zeros - np.arange(len(zeros)) + len(self.literals)).tobytes())
        self.literals.frombytes(numbers.compress(is_literal).astype(np.int32).tobytes())

    def _check_size(self, clauses: int, literals: int = 0) -> None:
        if clauses > MAX_CLAUSES or literals > MAX_LITERALS:
            limits = f"{MAX_CLAUSES:,} clauses and {MAX_LITERALS:,} literals"
            self._refuse(self.line, f"the formula is past the limit of {limits}")

    def _finish(self, ignore_header: bool) -> tuple[NDArray[np.int32], NDArray[np.int64]]:
        offsets, declared = self.offsets, self.declared_clauses
        is_unclosed = offsets[-1] != len(self.literals)
        if is_unclosed:
            offsets.append(len(self.literals))
        if declared is None:
            if len(offsets) == 1:
                self._refuse(1, "the file holds no formula")
            if (is_unclosed or offsets[-1] == offsets[-2]) and not ignore_header:
                doubt = (
                    "the last clause has no closing 0, so the file may be cut short"
                    if is_unclosed
                    else "the last 0 may be an empty clause or a stray"
                )
                self._refuse(self.last_literal_line, f'{doubt}. Add a "p cnf" header to settle it')
        else:
            # Lone zeros after the header's last clause are a trailer, not empty clauses.
            del offsets[max(declared, bisect_left(offsets, offsets[-1])) + 1 :]
            if len(offsets) - 1 != declared and not ignore_header:
                self._refuse(
                    self.header_line,
                    f"the header says {declared} clauses, but {len(offsets) - 1} were found. Look "
                    "for a missing 0 or a cut-off file, or read it as it is with --ignore-header",
                )
        return np.frombuffer(self.literals, np.int32), np.frombuffer(offsets, np.int64)
