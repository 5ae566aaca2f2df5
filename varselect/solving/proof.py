"""One DRAT proof from the proofs of many cubes.

A lemma that follows from the formula and a cube follows from the formula alone once the cube's
negation is added to it. So each cube's lemmas are widened, lead to the negated cube, and are
deleted. The negated cubes then resolve, sibling with sibling, up to the empty clause.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from varselect.cnf.dimacs import clause_line
from varselect.runtime.files import replacing

# The solver's own deletions are left out, since some are of clauses that other cubes need.
_LEMMA = re.compile(rb"^([-\d][-\d ]* )0$", re.MULTILINE)
_VARIABLE = re.compile(rb"[1-9]\d*")


def negation(cube: Iterable[int]) -> bytes:
    return clause_line(-literal for literal in cube).encode()


def lift(proof: bytes, cube: tuple[int, ...]) -> bytes:
    """Turn a refutation under the cube's units into steps that derive the cube's negation."""
    lemmas, ending = _LEMMA.findall(proof), negation(cube)
    added = ending.join([*lemmas, b""])
    return added + ending + (b"d " + (ending + b"d ").join(lemmas) + ending if lemmas else b"")


def inner_nodes(cubes: Iterable[tuple[int, ...]]) -> list[tuple[int, ...]] | None:
    """The nodes above the cubes, bottom up. None unless the cubes cover every assignment."""
    closed, nodes = set(), []
    for cube in cubes:
        closed.add(cube)
        while cube and (*cube[:-1], -cube[-1]) in closed:
            cube = cube[:-1]
            closed.add(cube)
            nodes.append(cube)
    return nodes if () in closed else None


def uncovered(cubes: Iterable[tuple[int, ...]]) -> list[tuple[int, ...]]:
    """The branches that are missing from a tree with these leaves."""
    nodes = {cube[:depth] for cube in cubes for depth in range(1, len(cube) + 1)}
    return sorted({(*node[:-1], -node[-1]) for node in nodes} - nodes)


def joined(parts: Iterable[bytes], nodes: Iterable[tuple[int, ...]]) -> Iterator[bytes]:
    yield from parts
    yield from map(negation, nodes)


def renumber(path: Path, variables: NDArray[np.int32]) -> None:
    """Rewrite the proof of a compact formula, whose variable i stands for `variables[i - 1]`."""
    names = {b"%d" % (i + 1): b"%d" % name for i, name in enumerate(variables.tolist())}
    with replacing(path) as scratch, path.open("rb") as lines, scratch.open("wb") as file:
        file.writelines(_VARIABLE.sub(lambda match: names[match[0]], line) for line in lines)
