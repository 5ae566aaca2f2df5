"""Formulas and options as a Python program gives them."""

import lzma

import numpy as np
import pytest
from pysat.formula import CNF, WCNF, CNFPlus

import varselect
from varselect import Formula, InputError, Status

CLAUSES = [[1, 2], [-1, 3], [-2, 3], [-3, -1], [4, 5]]
CALLS = {
    "solve": varselect.solve,
    "cube": lambda f: varselect.cube(f, cubes=2),
    "predict": lambda f: varselect.predict(f, "lookahead"),
    "simplify": lambda f: varselect.simplify(f).clauses(),
    "info": varselect.info,
    "to_dimacs": varselect.to_dimacs,
    "neurosat": lambda f: varselect.NeuroSatSolver().solve([f]),
    "trace": lambda f: varselect.TraceSolver().solve([f]),
}


@pytest.mark.parametrize("name", CALLS)
def test_lists_paths_and_pysats_formulas_are_formulas(name, tmp_path):
    (path := tmp_path / "f.cnf").write_text(varselect.to_dimacs(CLAUSES))
    expected = CALLS[name](Formula.from_clauses(CLAUSES))
    for given in (CLAUSES, np.array(CLAUSES), path, str(path), CNF(from_clauses=CLAUSES)):
        assert CALLS[name](given) == expected


@pytest.mark.parametrize("literal", [1.5, 0, 2**32, -(2**31), 2**70, True, "1", None])
def test_what_is_no_literal_is_refused_wherever_literals_go(literal, tmp_path):
    for call in (
        lambda: Formula.from_clauses([[2, literal]]),
        lambda: varselect.solve([[literal]]),
        lambda: varselect.simplify(CLAUSES, [literal]),
        lambda: varselect.predict(CLAUSES, "random", cube=[literal]),
        lambda: varselect.write_icnf(CLAUSES, [[literal]], tmp_path / "out"),
    ):
        with pytest.raises(InputError, match=r"not a literal|above the limit"):
            call()
    assert not [*tmp_path.iterdir()]


def test_what_is_no_plain_formula_is_refused():
    (counted := CNFPlus()).append([[1, 2], 1], is_atmost=True)
    for given in (None, 3, [1, 2], counted, WCNF()):
        with pytest.raises(InputError):
            varselect.solve(given)
    with pytest.raises(InputError, match="list of formulas"):
        varselect.TraceSolver().solve(Formula.from_clauses(CLAUSES))


@pytest.mark.parametrize(
    "keys", [{"cubes": [(1,), (-1,)]}, {"workers": 1.5}, {"timeout_s": "1"}, {"model": 3}]
)
def test_option_of_the_wrong_type_is_refused(keys):
    with pytest.raises(InputError):
        varselect.solve(CLAUSES, **keys)


def test_answer_is_true_only_if_satisfiable_and_unknown_is_neither():
    for solve in (varselect.solve, *(lambda f, n=n: CALLS[n](f)[0] for n in ("neurosat", "trace"))):
        sat, unsat = solve([[1]]), solve([[]])
        assert [*map(bool, (sat, sat.status, unsat, unsat.status))] == [True, True, False, False]
        with pytest.raises(InputError, match="UNKNOWN"):
            bool(sat._replace(status=Status.UNKNOWN))


@pytest.mark.parametrize("command", [["solve"], ["neurosat", "solve"], ["trace", "solve"]])
@pytest.mark.parametrize(("declared", "listed"), [(7, 7), (2, 3), (5000, 5000), (2**31 - 1, 3)])
def test_every_variable_of_the_header_gets_a_value(cli, tmp_path, command, declared, listed):
    (tmp_path / "in.cnf").write_text(f"p cnf {declared} 2\n1 -2 0\n2 3 0\n")
    lines = cli(*command, tmp_path / "in.cnf")[1].splitlines()
    values = [abs(int(word)) for line in lines if line[0] == "v" for word in line.split()[1:]]
    assert values == [*range(1, listed + 1), 0]


def test_lzma_is_read_and_one_cut_short_is_refused(tmp_path):
    packed = lzma.compress(varselect.to_dimacs(CLAUSES).encode(), lzma.FORMAT_ALONE)
    (path := tmp_path / "f.cnf.lzma").write_bytes(packed)
    assert varselect.read_dimacs(path).clauses() == CLAUSES
    path.write_bytes(packed[:-12])
    with pytest.raises(InputError, match="damaged compressed"):
        varselect.read_dimacs(path)
