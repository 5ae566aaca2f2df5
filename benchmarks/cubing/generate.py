"""Write the formulas of sets.yaml, a folder for each set.

python benchmarks/cubing/generate.py OUT
"""

import sys
from pathlib import Path

import problems

from varselect import Formula, generate, to_dimacs
from varselect.cnf.families import FAMILIES
from varselect.cnf.families.builder import Builder
from varselect.runtime.settings import read_yaml

SETS = read_yaml(Path(__file__).with_name("sets.yaml"))


def formula(name: str) -> Formula:
    family, *sizes = name.split("-")
    if family in FAMILIES:
        return generate(family, *map(int, sizes))
    getattr(problems, family)(cnf := Builder(), *map(int, sizes))
    return Formula.from_clauses(cnf.clauses)


if __name__ == "__main__":
    for title, names in SETS.items():
        (folder := Path(sys.argv[1], title)).mkdir(parents=True, exist_ok=True)
        for name in names:
            (folder / f"{name}.cnf").write_text(to_dimacs(formula(name)))
