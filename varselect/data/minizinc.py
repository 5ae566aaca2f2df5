"""Ask MiniZinc which variable a search annotation branches on first.

No flag prints that decision, so a probe recovers it. The model allows one variable to be 1, and
that alone satisfies every clause. The search sets its first choice to 1, and has a solution.
"""

import shutil
import subprocess

import numpy as np

from varselect.cnf.formula import Formula
from varselect.errors import InputError
from varselect.heuristics.weights import Floats

ANNOTATIONS = ("dom_w_deg", "occurrence", "most_constrained", "first_fail", "input_order")


def find_program() -> str:
    if program := shutil.which("minizinc"):
        return program
    raise InputError(
        'the minizinc program is not on the PATH. Install it with "apt-get install minizinc", '
        "or from https://www.minizinc.org."
    )


def first_decision(annotation: str, state: Formula) -> Floats:
    """Score 1 for the variable that Gecode decides first, and 0 for the others."""
    clauses = (
        " + ".join(f"x[{x}]" if x > 0 else f"(1 - x[{-x}])" for x in clause)
        for clause in state.compact().clauses()
    )
    allowed = ", ".join(f"x[{at + 1}]" for at in np.flatnonzero(state.can_split))
    model = (
        f"array[1..{state.num_variables}] of var 0..1: x;\nvar 0..1: chosen;\n"
        "constraint chosen = sum(x);\n"
        + "".join(f"constraint {clause} + chosen >= 1;\n" for clause in clauses)
        + f"solve :: int_search([{allowed}], {annotation}, indomain_max) satisfy;\n"
        + 'output [join(" ", [show(value) | value in x])];\n'
    )
    command = [find_program(), "--solver", "gecode", "--input-from-stdin"]
    done = subprocess.run(command, input=model, capture_output=True, text=True)
    values = done.stdout.split("\n")[0].split()
    if done.returncode or len(values) != state.num_variables or values.count("1") != 1:
        said = (done.stderr or done.stdout).strip().split("\n")[0]
        raise InputError(f"minizinc gave no decision with the Gecode solver: {said[:200]}")
    return np.array(values, dtype=np.float64)
