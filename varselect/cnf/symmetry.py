"""Symmetries that change how a formula is written, and not what it says."""

import numpy as np
from numpy.typing import NDArray

from varselect.cnf.formula import Formula


def shuffle(formula: Formula, rng: np.random.Generator) -> tuple[Formula, NDArray[np.int32]]:
    """Rename variables to 1..n, flip signs, and reorder clauses and literals.

    Also return `images`: the literal `formula.variables[i]` becomes the literal `images[i]`.
    """
    count = formula.num_variables
    images = ((rng.permutation(count) + 1) * rng.choice([-1, 1], count)).astype(np.int32)
    literals = images[formula.positions] * np.sign(formula.literals)
    new_place = rng.permutation(formula.num_clauses)
    order = np.argsort(new_place[formula.clause_of_literal] + rng.random(len(literals)) / 2)
    copy = Formula.from_lengths(literals[order], formula.lengths[np.argsort(new_place)])
    return copy.splitting(formula.split_on and np.abs(images[formula.can_split])), images
