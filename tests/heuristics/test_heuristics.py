import numpy as np
import pytest
from hypothesis import assume, given
from oracles import clause_lists

from varselect import Formula, generate, simplify
from varselect.cnf.symmetry import shuffle
from varselect.heuristics.features import FEATURE_NAMES, literal_features
from varselect.heuristics.probe import probe
from varselect.heuristics.selectors import HEURISTICS


@pytest.mark.parametrize(("family", "size"), [("pigeonhole", 9), ("miter", 12), ("parity", 16)])
def test_ties_in_a_symmetric_formula_change_only_the_sample_of_dives(family, size):
    state = simplify(generate(family, size))
    copy, images = shuffle(state, np.random.default_rng(0))
    (places, before), (new_places, after) = (literal_features(f, 999) for f in (state, copy))
    rows = np.argsort(new_places)[np.abs(images[places]) - 1]
    for name in FEATURE_NAMES:
        was, now = before[name].sum(axis=1), after[name][rows].sum(axis=1)
        if "blame" in name or name == "implied":
            assert np.abs(now - was).mean() < 0.5
        else:
            np.testing.assert_allclose(now, was, atol=1e-5)


def test_dives_blame_the_unsatisfiable_part_and_not_the_easy_one():
    easy = [[900, 901 + n, 902 + n] for n in range(40)]
    state = simplify(Formula.from_clauses(generate("pigeonhole", 6).clauses() + easy))
    places, features = literal_features(state, 999)
    is_blamed = np.exp(features["blamed"]).max(axis=1) > 0.11
    assert is_blamed.sum() > 15 and (state.variables[places[is_blamed]] < 900).all()


@given(clause_lists)
def test_jeroslow_wang_follows_its_definition(clauses):
    state = simplify(Formula.from_clauses(clauses))
    assume(state.num_variables)
    expected = [
        sum(2 ** -len(c) for c in state.clauses() if v in c or -v in c) for v in state.variables
    ]
    assert HEURISTICS["jeroslow_wang"].score([state])[0].tolist() == expected


def test_lookahead_counts_the_clauses_that_propagation_shrinks():
    state = Formula.from_clauses([[-1, 2], [-2, 3, 4], [-2, 3, 5, 6], [1, 4, 5], [2, 5, 6]])
    # 1 assigns two variables and leaves a binary and a ternary clause; -1 leaves one binary.
    true, false = 1.2 + 2 / 1024, 1 + 1 / 1024
    expected = 1024 * true * false + true + false
    assert HEURISTICS["lookahead"].score([state])[0][0] == pytest.approx(expected)


def test_probe_learns_about_the_unsatisfiable_part_and_not_the_easy_one():
    easy = [[900, 901 + n, 902 + n] for n in range(40)]
    state = simplify(Formula.from_clauses(generate("parity", 30).clauses() + easy))
    is_learned = probe(state).search.learned.reshape(-1, 2).any(axis=1)
    assert is_learned.sum() > 15 and (state.variables[is_learned] < 900).all()
