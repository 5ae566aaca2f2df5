"""The baseline split: all sign patterns of the N best Jeroslow-Wang variables, with no propagation.

python benchmarks/cubing/fixed_split.py FILE OUT N
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np

from varselect.cnf.dimacs import icnf_lines, read_dimacs

if __name__ == "__main__":
    formula = read_dimacs(sys.argv[1])
    weights = np.bincount(formula.positions, np.repeat(0.5**formula.lengths, formula.lengths))
    best = formula.variables[np.argsort(-weights, kind="stable")[: int(sys.argv[3])]].tolist()
    Path(sys.argv[2]).write_text("".join(icnf_lines(formula, product(*((v, -v) for v in best)))))
