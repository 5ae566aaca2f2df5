import os
import subprocess
import sys
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from conftest import ROOT, VARSELECT
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import clause_lists, is_partition
from scipy.stats import spearmanr

import varselect
from varselect import Formula, generate, simplify
from varselect.cnf.solver import solve
from varselect.cnf.symmetry import shuffle
from varselect.cubing import splitter
from varselect.cubing.cost import NO_COST, log_cost
from varselect.cubing.settings import CuberSettings
from varselect.heuristics.selectors import HEURISTICS
from varselect.runtime import threads
from varselect.selector.loading import load_once

HARD = generate("random_ksat", 200, 2)


@pytest.fixture
def cnf(tmp_path):
    path = tmp_path / "hard.cnf"
    path.write_text(varselect.to_dimacs(HARD))
    return path


@given(clause_lists, st.sampled_from([*HEURISTICS, ""]), st.none() | st.integers(1, 20))
def test_cubes_cover_every_assignment_once(clauses, name, count):
    formula = Formula.from_clauses(clauses)
    cubes = varselect.cube(formula, load_once(name), cubes=count, workers=2)
    assert is_partition(cubes)
    assert len(cubes) == (count or 1) or not any(simplify(formula, c).num_variables for c in cubes)


def test_command_writes_the_clauses_as_given_and_then_the_cubes(cli, cnf, tmp_path):
    assert cli("cube", cnf, "--cubes", 37, "-o", tmp_path / "out")[:2] == (0, "")
    header, *lines = (tmp_path / "out").read_text().splitlines()
    assert (header, lines[:-37]) == ("p inccnf", cnf.read_text().splitlines()[1:])
    assert all(line.startswith("a ") and line.endswith(" 0") for line in lines[-37:])
    assert is_partition([tuple(map(int, line.split()[1:-1])) for line in lines[-37:]])
    assert cli("cube", cnf, "--cubes", 37)[1] == (tmp_path / "out").read_text()


def test_formula_that_propagation_refutes_gets_the_empty_cube(cli, tmp_path):
    (tmp_path / "in.cnf").write_text("p cnf 1 2\n1 0\n-1 0\n")
    assert cli("cube", tmp_path / "in.cnf")[:2] == (0, "p inccnf\n1 0\n-1 0\na 0\n")


def test_cubes_keep_the_files_own_numbers():
    far = Formula(HARD.literals * 10_000_000, HARD.offsets)
    expected = [tuple(10_000_000 * x for x in cube) for cube in varselect.cube(HARD, cubes=9)]
    assert varselect.cube(far, cubes=9) == expected


def test_cubes_do_not_depend_on_processes_threads_or_keeping_probes(monkeypatch, cnf):
    # Only a process with no other thread forks, so that run gets one of its own.
    written = subprocess.check_output([VARSELECT, "cube", cnf, "--cubes", "24"], text=True)
    expected = [tuple(map(int, x.split()[1:-1])) for x in written.splitlines() if x[0] == "a"]
    monkeypatch.setattr(threads, "THREADED_LITERALS", 0)
    monkeypatch.setattr(splitter, "THREADED_LITERALS", 0)
    assert len(expected) == 24 and varselect.cube(HARD, cubes=24) == expected
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    own = CuberSettings(kept_variables=7 * HARD.num_variables)
    assert varselect.cube(HARD, cubes=24, settings=own) == expected


@pytest.mark.skipif(threads.spare_cores() < 2, reason="one core is never shared out")
def test_cuber_forks_beside_numpy_but_not_beside_another_librarys_thread():
    code = """if True:
        import ctypes, os, varselect
        os.register_at_fork(before=lambda: print("fork", flush=True))
        formula = varselect.generate("random_ksat", 200, 2)
        alone = varselect.cube(formula, cubes=24)
        print("thread", flush=True)
        libc = ctypes.CDLL(None)
        libc.pthread_create(ctypes.byref(ctypes.c_ulong()), None, libc.pause, None)
        assert varselect.cube(formula, cubes=24) == alone
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert done.stdout.endswith("fork\nthread\n")


def test_count_follows_the_workers_unless_the_probe_solves_the_formula():
    assert [len(varselect.cube(HARD, workers=workers)) for workers in (2, 5)] == [16, 40]
    assert varselect.cube(generate("random_ksat", 20), workers=5) == [()]


@pytest.mark.parametrize(
    ("change", "count"), [({}, 64), ({"max_doublings": 1}, 16), ({"large_literals": 1}, 8)]
)
def test_cubes_double_while_samples_prove_hard(monkeypatch, change, count):
    formula, own = generate("random_ksat", 400, 2), CuberSettings(hard_conflicts=20, **change)
    cubes = varselect.cube(formula, workers=1, settings=own)
    assert len(cubes) == count and is_partition(cubes)
    assert len(varselect.cube(formula, cubes=8, settings=own)) == 8
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert varselect.cube(formula, workers=1, settings=replace(own, kept_variables=0)) == cubes


@given(clause_lists, st.sampled_from(["backbone", ""]), st.integers(0, 3))
def test_cubes_split_by_parent_ranking_cover_every_assignment_once(clauses, name, probed_splits):
    hard = (HARD.literals + 20 * np.sign(HARD.literals), HARD.offsets)
    formula = Formula.from_clauses(clauses + Formula(*hard).clauses())
    own = CuberSettings(large_literals=0, probed_literals=0, min_probed_splits=probed_splits)
    assert is_partition(varselect.cube(formula, load_once(name), workers=2, settings=own))


def test_large_formula_is_shown_to_the_selector_a_few_times_unless_a_count_is_asked():
    class Counting:
        def score(self, states):
            shown.extend(states)
            return HEURISTICS["backbone"].score(states)

    shown = []
    own = CuberSettings(large_literals=0, probed_literals=5 * len(HARD.literals))
    cube = partial(varselect.cube, HARD, Counting(), settings=own)
    assert len(cube(workers=8)) >= 64 and len(shown) == 5
    assert len(cube(cubes=20)) == 20 and len(shown) == 5 + 19


@given(st.sets(st.integers(1, 200), max_size=6), st.none() | st.integers(1, 99), st.booleans())
@settings(max_examples=30)
def test_variable_scored_minus_infinity_is_never_split_on(allowed, count, is_large):
    class Restricted:
        def score(self, states):
            return [np.where(np.isin(s.variables, [*allowed]), 1, -np.inf) for s in states]

    own = CuberSettings(large_literals=0, probed_literals=0) if is_large else CuberSettings()
    cubes = varselect.cube(HARD, Restricted(), cubes=count, workers=2, settings=own)
    assert is_partition(cubes) and {abs(x) for cube in cubes for x in cube} <= allowed
    if count and len(cubes) < count:
        assert not any(allowed.intersection(simplify(HARD, cube).variables) for cube in cubes)


@pytest.mark.parametrize(
    "change", [{"level_power": 9}, {"probe_conflicts": 20}, {"tail_share": 0}, {"round_share": 1}]
)
def test_settings_change_the_cubes_of_that_call_alone(change):
    before = varselect.cube(HARD, cubes=24)
    assert varselect.cube(HARD, cubes=24, settings=CuberSettings(**change)) != before
    assert varselect.cube(HARD, cubes=24) == before


def test_leaf_that_towers_over_the_rest_is_split_again_and_again():
    class Switches:
        def score(self, states):
            return [-state.variables.astype(float) for state in states]

    # Each of 40 switches, when on, forces eight variables, which leaves a far easier formula.
    forced = [[-switch, 100 + variable] for switch in range(1, 41) for variable in range(1, 9)]
    hard = Formula(HARD.literals + 100 * np.sign(HARD.literals), HARD.offsets)
    cubes = varselect.cube(Formula.from_clauses(forced + hard.clauses()), Switches(), cubes=40)
    assert max(map(len, cubes)) > 30


def test_predicted_cost_ranks_cubes_as_the_solver_does():
    rng = np.random.default_rng(0)
    cubes = [
        rng.choice(HARD.variables, 6, replace=False) * rng.choice([-1, 1], 6) for _ in range(40)
    ]
    states = [simplify(HARD, cube.tolist()) for cube in cubes]
    conflicts = [solve(state.clauses(), 10**6).conflicts for state in states]
    assert spearmanr([max(0, log_cost(state)) for state in states], conflicts).statistic > 0.6


def test_shipped_selector_leaves_less_work_than_jeroslow_wang():
    def work(model):
        cubes = varselect.cube(formula, model, cubes=32)
        return sum(solve(simplify(formula, cube).clauses(), 10**6).conflicts for cube in cubes)

    formula = generate("random_csp", 70, 12345)
    assert work(None) < 0.8 * work("jeroslow_wang")


@pytest.mark.parametrize("seed", range(20))
def test_probe_solves_a_small_formula(seed):
    assert log_cost(simplify(generate("random_ksat", 20, seed))) == NO_COST


@pytest.mark.parametrize("family", ["random_ksat", "power_law"])
def test_shipped_scores_ignore_names_signs_and_order(family):
    state = simplify(generate(family, 150))
    copy, images = shuffle(state, np.random.default_rng(0))
    before, after = varselect.load_selector().score([state, copy])
    np.testing.assert_allclose(after[np.abs(images) - 1], before, atol=1e-3)


def test_text_checkpoint_cubes_too():
    formula = varselect.read_dimacs(ROOT / "tests/stored/v1/formula.cnf")
    cubes = varselect.cube(formula, ROOT / "tests/stored/v1/dimacs", cubes=5)
    assert len(cubes) == 5 and is_partition(cubes)


@pytest.mark.parametrize("command", ["cube", "solve"])
@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--cubes", "0"], "cubes is 0"),
        (["--cubes", "99999999"], "cubes is 99999999"),
        (["--workers", "0"], "workers is 0"),
        (["--model", "lookahed"], "no such folder"),
        (["OUT", "absent/out"], "cannot be written"),
        (["OUT", "."], "is a folder"),
        (["OUT", "hard.cnf"], "is the formula itself"),
    ],
)
def test_wrong_call_gets_one_line_and_loses_nothing(cli, cnf, monkeypatch, command, flags, cause):
    monkeypatch.chdir(cnf.parent)
    out = "-o" if command == "cube" else "--proof"
    code, printed, error = cli(command, cnf, *(out if flag == "OUT" else flag for flag in flags))
    assert (code, printed, error.count("\n")) == (1, "", 1) and cause in error
    assert [*cnf.parent.iterdir()] == [cnf] and cnf.read_text() == varselect.to_dimacs(HARD)


def test_output_goes_through_a_link_and_into_a_pipe(cnf, tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "real")
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen(["cat", tmp_path / "pipe"], stdout=subprocess.PIPE, text=True) as reader:
        for name in ("link", "pipe"):
            varselect.write_icnf(HARD, [[1], [-1]], tmp_path / name)
        assert reader.communicate()[0] == (tmp_path / "real").read_text()
    assert (tmp_path / "link").is_symlink() and (tmp_path / "pipe").is_fifo()
