import networkx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import clause_lists, literals, models, propagate

from varselect import Formula, generate, simplify
from varselect.cnf.canonical import canonical_id
from varselect.cnf.families import FAMILIES, MIN_SIZE
from varselect.cnf.families.builder import Builder
from varselect.cnf.solver import Status, proof_prefix, solve
from varselect.cnf.symmetry import shuffle


@given(clause_lists, st.lists(literals, max_size=3), st.sampled_from([1, 300_000_000]))
def test_simplify_agrees_with_plain_propagation(clauses, cube, stretch):
    clauses, cube = [[x * stretch for x in c] for c in clauses], [x * stretch for x in cube]
    expected = propagate(clauses + [[x] for x in cube])
    state = simplify(Formula.from_clauses(clauses), cube)
    assert state.clauses() == ([[]] if expected is None else expected)


@given(clause_lists, st.integers(0, 99))
def test_shuffle_maps_each_model_to_a_model(clauses, seed):
    formula = Formula.from_clauses(clauses)
    copy, images = shuffle(formula, np.random.default_rng(seed))
    image = dict(zip(formula.variables.tolist(), images.tolist(), strict=True))
    image |= {-v: -x for v, x in image.items()}
    mapped = {frozenset(map(image.get, m)) for m in models(clauses, formula.variables.tolist())}
    assert mapped == models(copy.clauses(), range(1, formula.num_variables + 1))


def test_shuffle_uses_all_four_symmetries():
    formula = generate("van_der_waerden", 20)
    copy, images = shuffle(formula, np.random.default_rng(0))
    back = np.zeros(len(images) + 1, dtype=int)
    back[np.abs(images)] = formula.variables * np.sign(images)
    restored = [[int(back[abs(x)] * np.sign(x)) for x in clause] for clause in copy.clauses()]
    assert (images < 0).any() and (np.abs(images) != formula.variables).any()
    assert any(clause not in formula.clauses() for clause in restored)
    assert [sorted(c) for c in restored] != [sorted(c) for c in formula.clauses()]
    assert sorted(map(sorted, restored)) == sorted(map(sorted, formula.clauses()))


@given(clause_lists, clause_lists)
def test_fingerprints_agree_exactly_when_the_clause_sets_do(left, right):
    def same(a, b):
        return Formula.from_clauses(a).fingerprint() == Formula.from_clauses(b).fingerprint()

    assert same(left, [clause[::-1] for clause in left[::-1]] + left[:1])
    assert same(left, right) == ({(*sorted(c),) for c in left} == {(*sorted(c),) for c in right})


@given(clause_lists)
def test_solver_agrees_with_brute_force(clauses):
    expected = Status.SAT if models(clauses, range(1, 7)) else Status.UNSAT
    assert solve(clauses, 1000).status is expected


def test_budget_and_timeout_give_unknown_and_not_unsat():
    clauses = generate("parity", 200).clauses()
    assert solve(clauses, 100).status is Status.UNKNOWN
    stopped = solve(clauses, 10**9, timeout_s=1e-9)
    assert stopped.status is Status.UNKNOWN and stopped.conflicts < 2000


def test_lemmas_of_a_proof_prefix_follow_from_the_formula():
    clauses = generate("random_ksat", 120, seed=1).clauses()
    lemmas = proof_prefix(clauses, 20)
    assert len(lemmas) >= 10
    for lemma in lemmas:
        assert solve(clauses + [[-x] for x in lemma], 10**5).status is Status.UNSAT


@pytest.mark.parametrize("family", FAMILIES)
def test_family_is_seeded_and_grows_with_its_size(family):
    assert generate(family, 24, 1).clauses() == generate(family, 24, 1).clauses()
    is_one_problem = family in ("commutativity", "golomb", "still_life")
    variants = {generate(family, 24, seed).fingerprint() for seed in range(8)}
    assert is_one_problem or len(variants) >= 4
    assert len(generate(family, 60).literals) > len(generate(family, 12).literals)
    assert all(
        generate(family, size, s).num_clauses for size in range(MIN_SIZE, 9) for s in range(9)
    )


@pytest.mark.parametrize("family", ["parity", "pigeonhole", "cardinality", "tiling", "miter"])
@pytest.mark.parametrize("size", [4, 7, 10])
def test_contradictory_family_is_unsatisfiable(family, size):
    for seed in range(5):
        assert solve(generate(family, size, seed).clauses(), 10**6).status is Status.UNSAT


@given(st.lists(st.lists(st.booleans(), max_size=5), min_size=1, max_size=4))
def test_adder_tree_adds(bits):
    def allows(total):
        cnf = Builder()
        columns = [cnf.new(len(column)) for column in bits]
        for column, values in zip(columns, bits, strict=True):
            cnf.fix(column, sum(value << n for n, value in enumerate(values)))
        cnf.fix(cnf.total(columns), total)
        return solve(cnf.clauses, 1000).status is Status.SAT

    total = sum(sum(column) << place for place, column in enumerate(bits))
    assert allows(total) and not allows(total + 1)


@given(clause_lists, st.integers(0, 99))
def test_canonical_id_ignores_names_signs_and_order(clauses, seed):
    formula = Formula.from_clauses(clauses)
    assert canonical_id(shuffle(formula, np.random.default_rng(seed))[0]) == canonical_id(formula)
    assert canonical_id(Formula.from_clauses([*clauses, []])) != canonical_id(formula)


def test_canonical_id_sees_through_symmetry_and_tells_regular_graphs_apart():
    def rings(*sizes):
        graph = networkx.disjoint_union_all(map(networkx.cycle_graph, sizes))
        return Formula.from_clauses([[a + 1, b + 1] for a, b in graph.edges])

    copy, _ = shuffle(rings(6, 6), np.random.default_rng(0))
    assert canonical_id(copy) == canonical_id(rings(6, 6)) != canonical_id(rings(12))
