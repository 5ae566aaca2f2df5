import json
import sqlite3

import numpy as np
import pytest
from conftest import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import is_partition, is_refutation

import varselect
from varselect import Formula, InputError, generate, simplify
from varselect.cnf.variable_set import VariableSet
from varselect.cubing.settings import CuberSettings
from varselect.data.dataset import Dataset
from varselect.heuristics.selectors import HEURISTICS
from varselect.selector.loading import load_once
from varselect.training.preflight import preflight
from varselect.training.selector.trainer import SelectorTrainer

HARD = generate("random_ksat", 200, 2)
RANGES = st.lists(st.tuples(st.integers(1, 30), st.integers(0, 9)), min_size=1)


@given(RANGES, st.sampled_from([",", " ", ", ", "\n"]), st.sampled_from(["-", " - ", "\u2013"]))
def test_ranges_hold_what_they_name_however_they_are_typed(ranges, comma, dash):
    named = {first + step for first, more in ranges for step in range(more + 1)}
    found = VariableSet.of(comma.join(f"{first}{dash}{first + more}" for first, more in ranges))
    assert {*np.flatnonzero(found.holds(np.arange(50)))} == named
    assert str(found) == str(VariableSet.of(named)) == str(VariableSet.of(str(found)))
    sparse = Formula.from_clauses([[*range(2, 50, 3)]]).splitting(named)
    assert (sparse.compact().can_split == sparse.can_split).all()


@pytest.mark.parametrize("given", ["", "0", "-3", "5-2", "1-", "x", "1.5", "9" * 11, [], [True]])
def test_what_names_no_variables_is_refused(given):
    with pytest.raises(InputError, match="split_on"):
        varselect.cube(HARD, split_on=given)


@given(
    st.sets(st.sampled_from(HARD.variables.tolist()), min_size=1, max_size=6),
    st.sampled_from([*HEURISTICS, ""]),
    st.booleans(),
)
@settings(max_examples=30)
def test_cubes_use_the_named_variables_until_none_is_free(allowed, name, is_large):
    own = CuberSettings(large_literals=0, probed_literals=0) if is_large else CuberSettings()
    count = None if is_large else 99
    cubes = varselect.cube(HARD, load_once(name), cubes=count, split_on=allowed, settings=own)
    assert is_partition(cubes) and {abs(x) for cube in cubes for x in cube} <= allowed
    assert is_large or not any(allowed & {*simplify(HARD, cube).variables} for cube in cubes)


@pytest.mark.parametrize("model", ["shipped", "lookahead", "features", "dimacs"])
def test_variable_that_no_shortlist_would_hold_is_picked(model):
    model = ROOT / "tests/stored/v1" / model if model in ("features", "dimacs") else model
    formula = [*generate("random_ksat", 1500, 2).clauses(), [2000, *range(1, 6)]]
    assert varselect.predict(formula, model, split_on=[2000]).top == [2000]


def test_commands_take_it(cli, tmp_path):
    far = Formula(HARD.literals * 1000, HARD.offsets)
    (cnf := tmp_path / "in.cnf").write_text(varselect.to_dimacs(far))
    flags = [cnf, "--split-on", "1-2000,5000"]
    assert {*json.loads(cli("predict", *flags, "--json")[1])["top"]} == {1000, 2000, 5000}
    assert cli("cube", *flags, "--cubes", 50)[1].count("\na ") == 8
    assert json.loads(cli("estimate", *flags, "--cubes", 50, "--json")[1])["cubes"] == 8
    solved = cli("solve", *flags, "--cubes", 50, "--no-whole", "--journal", tmp_path / "journal")
    with sqlite3.connect(tmp_path / "journal") as journal:
        assert solved[0] == 20 and journal.execute("SELECT count(*) FROM cubes").fetchone() == (8,)
    journal.close()
    assert "nothing to split" in cli("predict", cnf, "--split-on", "7")[1]
    for command in ("predict", "cube", "solve", "estimate"):
        code, _, error = cli(command, cnf, "--split-on", "900000")
        assert (code, error.count("\n")) == (1, 1) and f"end at {far.max_variable}" in error


def test_proof_verifies(tmp_path):
    formula, proof = generate("random_ksat", 130, 2), tmp_path / "proof"
    answer = varselect.solve(formula, split_on=range(1, 4), whole=False, cubes=20, proof=proof)
    assert not answer and is_refutation(proof.read_text(), formula.clauses())


def test_dataset_and_what_is_trained_on_it_keep_to_the_named_variables(tmp_path):
    (tmp_path / "set.yaml").write_text("families: {random_ksat: {formulas: 12, sizes: [90, 110]}}")
    options = {
        "states_per_formula": 2,
        "guide": "shipped",
        "shortlist_picks": 4,
        "subtree_depth": 1,
    }
    varselect.label(tmp_path / "set.yaml", tmp_path / "data", split_on=range(1, 13), **options)
    dataset = Dataset.open(tmp_path / "data")
    states = dataset.states(*dataset.splits)
    for row in states.rows:
        assert max(*row["candidates"], *map(abs, row["cube"]), row["expert_variable"]) <= 12
    keys = {"dataset": tmp_path / "data", "output_dir": tmp_path / "sft"}
    examples = SelectorTrainer(preflight(ROOT / "recipes/small/sft.yaml", **keys)).examples
    assert all(0 < examples[at]["slots"].max() <= 12 for at in range(len(examples)))
    assert varselect.predict(states.formula(0), "shipped").variable <= 12


@pytest.mark.parametrize("model", ["shipped", "random"])
def test_same_seed_gives_the_same_cubes_and_another_gives_others(model):
    first, again, other = (varselect.cube(HARD, model, cubes=24, seed=seed) for seed in (5, 5, 6))
    assert first == again != other and is_partition(other)
