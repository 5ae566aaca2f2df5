"""Sets of variables as users give them, such as "1-200,305". A range takes no memory."""

import re
from collections.abc import Iterable
from numbers import Integral
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from varselect.errors import InputError, quoted

MAX_VARIABLE = 2**31 - 1
Variables = str | Iterable[int]


class VariableSet(NamedTuple):
    """Sorted ranges. Each end is the highest so far, so ranges may overlap."""

    firsts: NDArray[np.int64]
    lasts: NDArray[np.int64]

    @classmethod
    def of(cls, given: Variables) -> "VariableSet":
        if isinstance(given, str):
            words = re.findall(r"[^\s,]+", re.sub(r"\s*[-\u2013]\s*", "-", given))
            ranges = [*map(_read_range, words)]
        elif isinstance(given, range) and given.step == 1 and given:
            ranges = [_checked_range(given[0], given[-1], given)]
        else:
            listed = given if isinstance(given, Iterable) else [given]
            ranges = [_checked_range(variable, variable, variable) for variable in listed]
        if not ranges:
            raise InputError("split_on is empty. Name variables, as in 1-200,305.")
        firsts, lasts = np.array(sorted(ranges), dtype=np.int64).T
        return cls(firsts, np.maximum.accumulate(lasts))

    def __str__(self) -> str:
        """The same text for the same set, however it was given."""
        [gaps] = np.nonzero(self.firsts[1:] > self.lasts[:-1] + 1)
        ranges = zip(self.firsts[[0, *gaps + 1]], self.lasts[[*gaps, -1]], strict=True)
        return ",".join(f"{first}-{last}" if first < last else f"{first}" for first, last in ranges)

    def holds(self, variables: NDArray[np.int32]) -> NDArray[np.bool_]:
        started = np.searchsorted(self.firsts, variables, "right")
        return (started > 0) & (variables <= self.lasts[started - 1])


def _read_range(word: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,10})(?:-([0-9]{1,10}))?", word)
    first, last = map(int, (match[1], match[2] or match[1])) if match else (0, 0)
    return _checked_range(first, last, word)


def _checked_range(first: int, last: int, given: object) -> tuple[int, int]:
    is_number = isinstance(first, Integral) and not isinstance(first, bool)
    if not (is_number and 1 <= first <= last <= MAX_VARIABLE):
        raise InputError(
            f"split_on: {quoted(given)} is no variable or rising range. Write them as in 1-200,305."
        )
    return first, last
