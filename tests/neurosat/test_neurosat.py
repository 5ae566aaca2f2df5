import json
import runpy

import networkx as nx
import numpy as np
import pytest
import torch
from conftest import ROOT
from hypothesis import given, settings
from oracles import clause_lists, is_satisfiable

import varselect
from varselect import Formula, InputError, NeuroSatSolver, Status
from varselect.cnf.families.builder import Builder
from varselect.cnf.solver import solve
from varselect.cnf.symmetry import shuffle
from varselect.neurosat import graph_tasks, limits
from varselect.neurosat.checkpoint import load_on_best_device
from varselect.neurosat.decoding import cluster_assignments, confirmed_core
from varselect.neurosat.graph import build_graph, by_literal, mean_votes
from varselect.neurosat.inference import run_network
from varselect.neurosat.metrics import accuracies, fresh_pairs, share_solved
from varselect.neurosat.pairs import CORES, TEST, _random_clauses, sr, src
from varselect.neurosat.pretrained import NeuroSat, NeuroSatConfig

PAIRS = fresh_pairs("sr", 20, 6, TEST, 99)


@pytest.fixture(scope="module")
def solver():
    return NeuroSatSolver()


def on_petersen(task, size):
    task(cnf := Builder(), nx.petersen_graph(), size)
    return Formula.from_clauses(cnf.clauses)


def small_network(queries=0):
    torch.manual_seed(0)
    return NeuroSat(NeuroSatConfig(hidden_size=16, clause_size=8, queries=queries)).double()


def status_of(clauses):
    return solve(clauses, 10**6).status


def holds(assignment, clauses):
    return all(set(clause) & set(assignment) for clause in clauses)


@pytest.mark.parametrize("seed", range(30))
def test_paired_formulas_differ_in_one_literal_and_only_one_is_satisfiable(seed):
    pair = sr(3 + seed % 8, np.random.default_rng(seed))
    good, bad = pair.satisfiable.clauses(), pair.unsatisfiable.clauses()
    assert (pair.satisfiable.literals != pair.unsatisfiable.literals).sum() == 1
    assert holds(pair.solution, good) and good[:-1] == bad[:-1]
    assert not is_satisfiable(bad) and is_satisfiable(bad[:-1])
    assert all(len({abs(x) for x in clause}) == len(clause) for clause in good)


def test_clause_lengths_are_one_plus_bernoulli_plus_geometric():
    draws = _random_clauses(40, np.random.default_rng(0))
    lengths = np.array([len(next(draws)) for _ in range(20_000)])
    assert lengths.min() == 2 and lengths.mean() == pytest.approx(1 + 0.7 + 2.5, abs=0.05)
    assert (lengths == 2).mean() == pytest.approx(0.3 * 0.4, abs=0.01)


@pytest.mark.parametrize("core", CORES)
@pytest.mark.parametrize("seed", range(5))
def test_src_hides_a_core_in_a_formula_whose_partner_is_satisfiable(core, seed):
    pair = src(30, CORES[core], np.random.default_rng(seed))
    inside = [c for c in pair.unsatisfiable.clauses() if {abs(x) for x in c} <= set(pair.core)]
    assert holds(pair.solution, pair.satisfiable.clauses())
    assert status_of(inside) is Status.UNSAT and len(inside) < pair.unsatisfiable.num_clauses / 2


@pytest.mark.parametrize(
    ("task", "last_satisfiable", "first_unsatisfiable"),
    [("colouring", 3, 2), ("clique", 2, 3), ("dominating_set", 3, 2), ("vertex_cover", 6, 5)],
)
def test_graph_tasks_give_petersens_known_numbers(task, last_satisfiable, first_unsatisfiable):
    encode = getattr(graph_tasks, task)
    assert status_of(on_petersen(encode, last_satisfiable).clauses()) is Status.SAT
    assert status_of(on_petersen(encode, first_unsatisfiable).clauses()) is Status.UNSAT


@pytest.mark.parametrize("queries", [0, 4])
def test_names_signs_and_order_change_nothing(queries):
    network, formula = small_network(queries), PAIRS[0].satisfiable
    copy, images = shuffle(formula, np.random.default_rng(0))
    before, after = (network(build_graph([f]), 6)[0].view(-1, 2) for f in (formula, copy))
    moved = after[np.abs(images) - 1]
    moved = torch.where(torch.tensor(images > 0)[:, None], moved, moved.flip(1))
    assert before.std() > 1e-3
    torch.testing.assert_close(moved, before)


def test_neither_the_batch_nor_its_padding_changes_a_verdict():
    network, formulas = small_network(4), [pair.satisfiable for pair in PAIRS]

    def verdicts(graph):
        return mean_votes(graph, network(graph, 5)[0])

    alone = torch.cat([verdicts(build_graph([formula])) for formula in formulas])
    torch.testing.assert_close(verdicts(build_graph(formulas, 64)), alone)


def test_votes_and_gradients_match_the_plain_equations():
    plain_votes = runpy.run_path(ROOT / "benchmarks/plain_neurosat.py")["plain_votes"]
    network, graph = small_network(), build_graph([pair.unsatisfiable for pair in PAIRS])
    ours, plain = network(graph, 4)[0], plain_votes(network, graph, 4).float()
    torch.testing.assert_close(ours, plain)
    weights = [*network.parameters()]
    gradients = (torch.autograd.grad(votes.square().sum(), weights) for votes in (ours, plain))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)


def test_two_clusters_give_the_assignment_and_its_opposite():
    graph, rng = build_graph([pair.satisfiable for pair in PAIRS]), torch.manual_seed(0)
    is_true = torch.rand(len(graph.variable_owner), generator=rng) < 0.5
    centres = torch.randn(len(PAIRS), 2, 8)[graph.variable_owner.repeat_interleave(2)]
    points = centres[torch.arange(len(centres)), by_literal(is_true, ~is_true).long()]
    found = cluster_assignments(graph, points + 0.1 * torch.randn_like(points))
    wrong = graph.sum_variables((found != is_true[:, None]).float())
    assert (wrong.amin(dim=1) == 0).all() and (found[:, 0] != found[:, 1]).all()


def test_core_is_confirmed_only_if_it_is_one():
    formula = Formula.from_clauses([[7, 9], [3, 7], [-3, 7], [3, -7], [-3, -7]])
    assert confirmed_core(formula, np.array([0, 1])) == [1, 2, 3, 4]
    assert confirmed_core(formula, np.array([1, 2])) is None


@settings(max_examples=60)
@given(clause_lists)
def test_answer_is_right_or_unknown(solver, clauses):
    [verdict] = solver.solve([Formula.from_clauses(clauses)], iterations=4)
    assert verdict.status in (Status.UNKNOWN, status_of(clauses))
    assert 0.5 <= verdict.confidence <= 1
    assert (verdict.status is Status.SAT) == (verdict.assignment is not None)
    assert verdict.assignment is None or holds(verdict.assignment, clauses)
    assert verdict.core is None or not is_satisfiable([clauses[at] for at in verdict.core])


def test_shipped_network_reaches_the_papers_figures():
    network, pairs = load_on_best_device("shipped-neurosat"), fresh_pairs("sr", 40, 100, TEST, 98)
    runs = run_network(network, [pair.satisfiable for pair in pairs], 26)
    assert share_solved(runs, 26) >= 0.7 and accuracies(network, pairs, 26)["accuracy"] >= 0.85


def test_solving_stops_at_the_first_assignment_that_checks(solver):
    formulas = [pair.satisfiable for pair in PAIRS]
    for formula, verdict in zip(formulas, solver.solve(formulas, 100), strict=True):
        assert verdict.status is Status.SAT and 1 < verdict.iterations < 100
        assert solver.solve([formula], verdict.iterations - 1)[0].status is Status.UNKNOWN


def test_symmetric_formula_is_solved(solver):
    formula = on_petersen(graph_tasks.colouring, 4)
    assert holds(solver.solve([formula])[0].assignment, formula.clauses())


def test_command_says_what_is_checked_and_what_is_a_guess(cli, tmp_path):
    far = Formula(PAIRS[0].satisfiable.literals * 10**7, PAIRS[0].satisfiable.offsets)
    cored = src(30, CORES["all_signs"], np.random.default_rng(0)).unsatisfiable
    hard = sr(40, np.random.default_rng(0)).unsatisfiable
    files = [tmp_path / f"{number}.cnf" for number in range(3)]
    for file, formula in zip(files, (far, cored, hard), strict=True):
        file.write_text(varselect.to_dimacs(formula))
    words = {10: "SATISFIABLE", 20: "UNSATISFIABLE", 0: "UNKNOWN"}
    for file, (expected, word) in zip(files, words.items(), strict=True):
        code, out, _ = cli("neurosat", "solve", file, "--iterations", 30)
        assert code == expected and out.startswith("c ") and out.splitlines()[1] == f"s {word}"
    code, out, _ = cli("neurosat", "solve", *files, "--iterations", 30, "--json")
    solved, refuted, open_ = map(json.loads, out.splitlines())
    assert code == 0 and solved["guess"] == "SAT" and holds(solved["assignment"], far.clauses())
    assert (refuted["guess"], open_["guess"], open_["assignment"]) == ("UNSAT", "UNSAT", None)
    assert refuted["confidence"] == 1 > open_["confidence"]


def test_wrong_input_is_refused(solver, monkeypatch):
    with pytest.raises(InputError, match="not a NeuroSAT checkpoint"):
        NeuroSatSolver("shipped")
    with pytest.raises(InputError, match="iterations is 0"):
        solver.solve([], 0)
    monkeypatch.setattr(limits, "MAX_NODES", 10)
    with pytest.raises(InputError, match="NeuroSAT takes 10"):
        solver.solve([PAIRS[0].satisfiable])


def test_report_has_the_tables_and_the_pictures(cli, tmp_path):
    code, out, _ = cli("neurosat", "report", "--out", tmp_path, "--pairs", 10, "--iterations", 8)
    content = json.loads((tmp_path / "report.json").read_text())
    assert code == 0 and "SR(200)" in out and "vertex_cover" in (tmp_path / "report.md").read_text()
    assert content["main"]["solved"] >= max(0.5, content["main"]["solved_by_clusters"])
    assert content["cores"]["all_signs"]["confirmed"] > 0
    assert (tmp_path / "report.html").read_text().count("<img") == 3


def test_stored_network_gives_its_stored_votes():
    folder = ROOT / "tests/stored/v1"
    graph = build_graph([varselect.read_dimacs(folder / "formula.cnf")])
    votes = load_on_best_device(folder / "neurosat")(graph, 3)[0].flatten().tolist()
    assert votes == pytest.approx(json.loads((folder / "votes.json").read_text()), abs=1e-3)
