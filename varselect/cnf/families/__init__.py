"""Seeded formula families, each with one size knob. Each public function of a module is one.

They lean towards unsatisfiable formulas, on which the cost of a split is not a matter of luck.
"""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from inspect import getmembers, isfunction
from pkgutil import iter_modules
from random import Random

from varselect.cnf.families.builder import Builder
from varselect.cnf.formula import Formula
from varselect.errors import InputError, check_at_least, unknown_name

MIN_SIZE = 4


def _clauses(family: Callable[..., None], size: int, rng: Random) -> list[list[int]]:
    family(cnf := Builder(), size, rng)
    return cnf.clauses


FAMILIES: dict[str, Callable[[int, Random], list[list[int]]]] = {
    name: partial(_clauses, member)
    for module in (import_module(f"{__name__}.{m.name}") for m in iter_modules(__path__))
    for name, member in getmembers(module, isfunction)
    if member.__module__ == module.__name__ and not name.startswith("_")
}


def generate(family: str, size: int, seed: int = 0) -> Formula:
    """Build one formula. Each family's docstring says what `size` counts."""
    if family not in FAMILIES:
        raise InputError(unknown_name("family", family, FAMILIES))
    check_at_least(0, size=size)
    if size < MIN_SIZE:
        raise InputError(f"size {size} is too small for {family}. Use {MIN_SIZE} or more.")
    return Formula.from_clauses(FAMILIES[family](size, Random(f"{family}/{size}/{seed}")))
