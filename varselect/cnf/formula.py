"""A CNF formula in two flat arrays.

Variables keep the numbers that their file gave them. Code that needs 1..n calls `compact`, and
maps its answers back through `variables`.
"""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, pairwise
from numbers import Integral

import numpy as np
from numpy.typing import ArrayLike, NDArray

from varselect.cnf.variable_set import MAX_VARIABLE, Variables, VariableSet
from varselect.errors import InputError, check_at_least, quoted

_BATCH_CLAUSES = 1 << 14


@dataclass(frozen=True, eq=False)
class Formula:
    """Clause i is `literals[offsets[i]:offsets[i + 1]]`."""

    literals: NDArray[np.int32]
    offsets: NDArray[np.int64]
    text: str | None = field(default=None, repr=False)  # A short file as it was written.
    declared_variables: int = 0
    # How it is to be split. Its states inherit both, so that every selector sees them.
    split_on: VariableSet | None = field(default=None, repr=False)
    seed: int = 0

    @classmethod
    def from_lengths(cls, literals: ArrayLike, lengths: ArrayLike) -> "Formula":
        offsets = np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)])
        return cls(np.array(literals, dtype=np.int32), offsets)

    @classmethod
    def from_clauses(cls, clauses: Iterable[Iterable[int]]) -> "Formula":
        try:
            lists = [clause if isinstance(clause, list) else [*clause] for clause in clauses]
        except TypeError as error:
            raise InputError(f"expected a list of lists of literals: {error}.") from error
        return cls.from_lengths(checked_literals(chain.from_iterable(lists)), [*map(len, lists)])

    @property
    def max_variable(self) -> int:
        """The largest that occurs, or that the header counts."""
        return max(int(self.variables.max(initial=0)), self.declared_variables)

    @property
    def num_clauses(self) -> int:
        return len(self.offsets) - 1

    @property
    def num_variables(self) -> int:
        return len(self.variables)

    @property
    def lengths(self) -> NDArray[np.int64]:
        return np.diff(self.offsets)

    @property
    def has_empty_clause(self) -> bool:
        return not self.lengths.all()

    @cached_property
    def variables(self) -> NDArray[np.int32]:
        """The variables that occur, ascending."""
        magnitudes = np.abs(self.literals)
        if not self.is_dense:
            return np.unique(magnitudes)
        occurs = np.zeros(magnitudes.max(initial=0) + 1, dtype=bool)
        occurs[magnitudes] = True
        return np.flatnonzero(occurs).astype(np.int32)

    @cached_property
    def can_split(self) -> NDArray[np.bool_]:
        """For each of `variables`, whether it may be split on."""
        if self.split_on is None:
            return np.ones(self.num_variables, dtype=np.bool_)
        return self.split_on.holds(self.variables)

    def splitting(self, split_on: Variables | None, seed: int = 0) -> "Formula":
        """The same clauses, with a user's choices of how to split them."""
        check_at_least(0, seed=seed)
        if split_on is None:
            return self if seed == self.seed else replace(self, seed=seed)
        allowed = VariableSet.of(split_on)
        if allowed.firsts[0] > self.max_variable > 0:
            raise InputError(
                f"split_on starts at {allowed.firsts[0]}, but the formula's variables end at "
                f"{self.max_variable}."
            )
        return replace(self, split_on=allowed, seed=seed)

    @cached_property
    def positions(self) -> NDArray[np.int32]:
        """For each literal, its variable's index in `variables`."""
        if not self.is_dense:
            return np.searchsorted(self.variables, np.abs(self.literals)).astype(np.int32)
        table = np.zeros(self.variables.max(initial=0) + 1, dtype=np.int32)
        table[self.variables] = np.arange(self.num_variables)
        return table[np.abs(self.literals)]

    def knowing(self, variables: NDArray[np.int32], positions: NDArray[np.int32]) -> "Formula":
        """Take `variables` and `positions` from a caller who has them already."""
        self.__dict__.update(variables=variables, positions=positions)
        return self

    @cached_property
    def is_dense(self) -> bool:
        """Whether a table indexed by variable is about as small as the formula."""
        largest = max(self.literals.max(initial=0), -self.literals.min(initial=0))
        return bool(largest <= 2 * len(self.literals))

    @property
    def clause_of_literal(self) -> NDArray[np.int32]:
        return np.repeat(np.arange(self.num_clauses, dtype=np.int32), self.lengths)

    def clauses(self) -> list[list[int]]:
        return list(self.each_clause())

    def each_clause(self) -> Iterator[list[int]]:
        """As lists a large formula takes twenty times the memory, so they come in batches."""
        for first in range(0, self.num_clauses, _BATCH_CLAUSES):
            offsets = self.offsets[first : first + _BATCH_CLAUSES + 1]
            literals = self.literals[offsets[0] : offsets[-1]].tolist()
            # One at a time, or their number would set off the garbage collector.
            for start, end in pairwise((offsets - offsets[0]).tolist()):
                yield literals[start:end]

    def edges(self) -> NDArray[np.int64]:
        """A row of clause and literal code for each literal. A repeated one counts once."""
        width = max(1, 2 * self.num_variables)
        codes = 2 * self.positions + (self.literals < 0)
        keys = np.sort(self.clause_of_literal.astype(np.int64) * width + codes)
        return np.stack(np.divmod(keys[np.diff(keys, prepend=-1) > 0], width), axis=1)

    def compact(self) -> "Formula":
        """Renumber to 1..n in the same order: the new variable i is `variables[i - 1]`."""
        literals, allowed = (self.positions + 1) * np.sign(self.literals), self.split_on
        if allowed is not None:
            ranks = self.variables.searchsorted
            allowed = VariableSet(ranks(allowed.firsts) + 1, ranks(allowed.lasts, "right"))
        return Formula(literals, self.offsets, split_on=allowed, seed=self.seed)

    def select(self, keep_clause: NDArray[np.bool_], keep_literal: ArrayLike = True) -> "Formula":
        """Keep the marked clauses, and in them the marked literals."""
        owner = self.clause_of_literal
        keep = keep_clause[owner] & np.asarray(keep_literal)
        lengths = np.bincount(owner[keep], minlength=self.num_clauses)
        return Formula.from_lengths(self.literals[keep], lengths[keep_clause])

    def fingerprint(self) -> str:
        """A hash that ignores the order of clauses and literals, and repeated clauses."""
        clause_hashes = segment_sums(scramble(self.literals.astype(np.uint64)), self.offsets)
        return hashlib.sha256(np.unique(clause_hashes).astype("<u8").tobytes()).hexdigest()[:16]

    def rng(self, *seeds: int) -> np.random.Generator:
        """A generator that depends on the formula and `seeds`, not on who asks or when."""
        return np.random.default_rng([int(self.fingerprint(), 16), *seeds])


def checked_literals(given: Iterable[int]) -> list[int]:
    if not isinstance(given, Iterable):
        raise InputError(f"expected a list of literals, not {quoted(given)}.")
    literals = [*given]
    if odd := {t for t in {*map(type, literals)} if t is bool or not issubclass(t, Integral)}:
        wrong = next(literal for literal in literals if type(literal) in odd)
        raise InputError(f"{wrong!r:.30} is not a literal. Use whole numbers.")
    literals = [*map(int, literals)]
    if 0 in literals:
        raise InputError("0 is not a literal. Give clauses and cubes without their closing 0.")
    if (largest := max(map(abs, literals), default=0)) > MAX_VARIABLE:
        raise InputError(f"variable {largest} is above the limit of {MAX_VARIABLE}.")
    return literals


def segment_sums(words: NDArray[np.uint64], offsets: NDArray[np.int64]) -> NDArray[np.uint64]:
    """The sum of each `words[offsets[i]:offsets[i + 1]]`, modulo 2^64."""
    totals = np.zeros(len(words) + 1, dtype=np.uint64)
    np.cumsum(words, out=totals[1:])
    return np.diff(totals[offsets])


def scramble(words: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Spread each word's bits, so that sums over different sets almost never agree."""
    for _ in range(3):
        words = words * np.uint64(0x9E3779B97F4A7C15)
        words ^= words >> np.uint64(29)
    return words
