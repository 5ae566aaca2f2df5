import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import varselect
from varselect import Formula, Status, generate
from varselect.cubing.cost import NO_COST
from varselect.cubing.estimate import _compact_cube, draw_shares, extrapolate, finishing_times

HARD = generate("random_ksat", 200, 2)


@pytest.fixture
def cnf(tmp_path):
    path = tmp_path / "hard.cnf"
    path.write_text(varselect.to_dimacs(HARD))
    return path


def test_samples_find_a_heavy_tail_and_intervals_hold_the_total():
    rng, close, covered = np.random.default_rng(0), [], []
    for _ in range(200):
        log_costs = rng.normal(50, 3, 300)
        times = 2 ** (log_costs - 50 + rng.normal(0, 0.8, 300))
        shares = draw_shares([*log_costs])
        drawn = rng.choice(300, 12, replace=False, p=shares).tolist()
        total, low, high = extrapolate({at: times[at] for at in drawn}, shares)
        close.append(0.5 < total / times.sum() < 2)
        covered.append(low <= times.sum() <= high)
    assert np.mean(close) > 0.97 and np.mean(covered) > 0.85


def test_cubes_of_no_predicted_cost_can_be_drawn():
    for log_costs in ([NO_COST], [NO_COST, NO_COST], [NO_COST, 60.0]):
        shares = draw_shares(log_costs)
        assert shares.min() > 0.01 and shares.sum() == pytest.approx(1)


@given(st.lists(st.integers(0, 99), min_size=1), st.integers(1, 9))
def test_workers_finish_within_the_longest_cube_of_an_even_share(seconds, workers):
    end, even = max(finishing_times(seconds, workers)), sum(seconds) / workers
    assert max(even, *seconds) <= end <= even + max(seconds)


def test_budget_that_covers_every_cube_gives_the_answer_and_the_measured_time(cli, cnf):
    code, out, _ = cli("estimate", cnf, "--cubes", 9, "--workers", 4, "--budget", 999, "--json")
    found = json.loads(out)
    assert (code, found["status"], found["samples"], found["cubes"]) == (0, "UNSAT", 9, 9)
    assert found["interval"] == [found["core_seconds"]] * 2 and not found["is_lower_bound"]
    assert found["core_seconds"] == pytest.approx(found["spent_core_seconds"])


def test_without_a_budget_few_cubes_are_solved():
    found = varselect.estimate(HARD, cubes=200)
    assert 8 <= found.samples < 100 and found.status is Status.UNKNOWN
    assert found.interval[0] < found.core_seconds < found.interval[1] < math.inf


def test_samples_that_run_out_of_time_give_a_lower_bound(cli, cnf):
    cnf.write_text(varselect.to_dimacs(generate("random_ksat", 2000, 2)))
    command = ["estimate", cnf, "--cubes", 4, "--budget", 0.5]
    found = json.loads(cli(*command, "--json")[1])
    assert found["is_lower_bound"] and found["interval"][1] is None
    assert found["core_seconds"] >= 0.5 and "lower bound" in cli(*command)[1]


@pytest.mark.parametrize(
    ("clauses", "status"),
    [([], "SAT"), ([[]], "UNSAT"), ([[2**31 - 1, 5], [-5, 7]], "SAT"), ([[1], [-1]], "UNSAT")],
)
def test_trivial_formula_is_answered(clauses, status):
    assert varselect.estimate(clauses).status == status


def test_cubes_of_far_numbers_reach_the_solver_as_they_are_meant():
    far = Formula(HARD.literals * 10**7, HARD.offsets)
    assert _compact_cube(far, (-3 * 10**7, 10**7)) == [-3, 1] and _compact_cube(far, ()) == []


@pytest.mark.parametrize(
    "flags", [["--budget", "0"], ["--budget", "nan"], ["--seed", "-1"], ["--cubes", "0"]]
)
def test_wrong_call_gets_one_line(cli, cnf, flags):
    code, out, error = cli("estimate", cnf, *flags)
    assert (code, out, error.count("\n")) == (1, "", 1) and flags[0][2:] in error
