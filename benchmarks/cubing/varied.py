"""`varselect cube` with one of the cuber's settings changed.

python benchmarks/cubing/varied.py FILE OUT WORKERS NAME=VALUE
"""

import sys

import varselect
from varselect.cubing.settings import CuberSettings
from varselect.runtime.settings import build

if __name__ == "__main__":
    file, out, workers, change = sys.argv[1:]
    settings = build("--vary", CuberSettings, dict([change.split("=")]))
    formula = varselect.read_dimacs(file)
    cubes = varselect.cube(formula, workers=int(workers), settings=settings)
    varselect.write_icnf(formula, cubes, out)
