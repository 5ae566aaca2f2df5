import ctypes
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from random import Random

import numpy as np
import psutil
import pytest
from conftest import ROOT, VARSELECT
from oracles import is_refutation, is_satisfiable

import varselect
from varselect import Formula, InputError, Status, generate
from varselect.cubing.settings import CuberSettings
from varselect.runtime import pool, workers
from varselect.selector.loading import load_once
from varselect.solving import conquer, scheduler, solve
from varselect.solving.journal import default_path, open_journal
from varselect.solving.proof import inner_nodes

UNSAT = generate("random_ksat", 170, 2)
SAT = generate("colouring", 330, 5)
ENDLESS = generate("random_ksat", 900, 1)


def save(formula, folder):
    (folder / "in.cnf").write_text(varselect.to_dimacs(formula))
    return folder / "in.cnf"


def satisfies(assignment, formula):
    true = set(assignment)
    is_consistent = len({abs(literal) for literal in assignment}) == len(assignment)
    return is_consistent and all(true.intersection(clause) for clause in formula.clauses())


def small_formula(seed):
    """Near the threshold, with units, repeats, tautologies, gaps and the odd empty clause."""
    rng = Random(seed)
    names = rng.sample(range(1, rng.choice([14, 40, 3000])), rng.randint(1, 12))
    widths = rng.choices(range(6), [0.1, 1, 10, 70, 15, 4], k=rng.randint(0, 7 * len(names)))
    return [[rng.choice([-1, 1]) * v for v in rng.choices(names, k=width)] for width in widths]


@pytest.mark.parametrize("block", range(10))
def test_answers_agree_with_brute_force_on_10000_formulas(inline, monkeypatch, tmp_path, block):
    keys = {"workers": 1, "settings": CuberSettings(first_conflict_budget=1)}  # To split again.
    monkeypatch.setattr(solve, "open_journal", lambda _, *rest: open_journal(None, *rest))
    statuses = []
    for seed in range(1000 * block, 1000 * (block + 1)):
        clauses, proof = small_formula(seed), tmp_path / "proof" if seed % 5 == 0 else None
        formula, selector = Formula.from_clauses(clauses), load_once(["", "random"][seed % 2])
        found = varselect.solve(
            formula, selector, cubes=1 + seed % 7, whole=seed % 11 == 0, proof=proof, **keys
        )
        assert found.status == ("SAT" if is_satisfiable(clauses) else "UNSAT"), seed
        if found.status is Status.SAT:
            assert satisfies(found.assignment, formula), seed
        elif proof:
            assert is_refutation(proof.read_text(), clauses), seed
        statuses.append(found.status)
    assert 200 < statuses.count(Status.SAT) < 800


@pytest.mark.parametrize(
    ("family", "size"), [("random_ksat", 130), ("miter", 18), ("parity", 20), ("factoring", 21)]
)
def test_proof_of_cubes_that_were_split_again_verifies(inline, tmp_path, family, size):
    settings = CuberSettings(first_conflict_budget=60)
    formula = next(
        f for seed in range(99) if varselect.solve(f := generate(family, size, seed))[0] == "UNSAT"
    )
    proof, journal = tmp_path / "proof", tmp_path / "journal"
    varselect.solve(formula, cubes=2, whole=False, proof=proof, journal=journal, settings=settings)
    assert len(rows(journal)) > 2 and is_refutation(proof.read_text(), formula.clauses())
    lines = proof.read_text().splitlines()
    assert not is_refutation("\n".join(lines[len(lines) // 2 :]), formula.clauses())


@pytest.mark.parametrize("flags", [[], ["--no-whole"], ["--workers", "1"]])
def test_command_answers_as_a_sat_solver_does(cli, tmp_path, flags):
    proof = tmp_path / "proof"
    code, out, _ = cli("solve", save(UNSAT, tmp_path), "--proof", proof, *flags)
    assert (code, out) == (20, "s UNSATISFIABLE\n")
    assert is_refutation(refutation := proof.read_text(), UNSAT.clauses())

    code, out, _ = cli("solve", save(SAT, tmp_path), "--proof", proof, *flags)
    verdict, *lines = out.splitlines()
    *values, last = (int(word) for line in lines for word in line.removeprefix("v ").split())
    assert (code, verdict, last) == (10, "s SATISFIABLE", 0) and satisfies(values, SAT)
    assert proof.read_text() == refutation
    assert {path.name for path in tmp_path.iterdir()} == {"in.cnf", "proof"}


def test_largest_variable_costs_no_memory_and_keeps_its_number(tmp_path):
    top = 2**31 - 1
    found = varselect.solve(Formula.from_clauses([[top, 5], [-5]]))
    assert found == (Status.SAT, [-5, top])


def test_timeout_gives_unknown_and_no_proof(cli, tmp_path):
    flags = ["--timeout", 1.5, "--proof", tmp_path / "proof"]
    assert cli("solve", save(ENDLESS, tmp_path), *flags)[:2] == (0, "s UNKNOWN\n")
    assert [path.name for path in tmp_path.iterdir()] == ["in.cnf"]


def test_cube_that_the_selector_will_not_split_is_solved_whatever_it_takes(inline, tmp_path):
    class FirstTwo:
        def score(self, states):
            return [np.where(state.variables <= 2, 0, -np.inf) for state in states]

    keys = {"whole": False, "journal": tmp_path / "journal", "timeout_s": 60}
    settings = CuberSettings(first_conflict_budget=1, max_conflict_budget=1)
    assert varselect.solve(UNSAT, FirstTwo(), settings=settings, **keys).status is Status.UNSAT
    assert rows(keys["journal"]) == {(1, 2), (1, -2), (-1, 2), (-1, -2)}


def test_wrong_model_from_a_worker_is_never_returned(monkeypatch):
    wrong = conquer.Attempt(Status.SAT, 0, np.array([1, 2]))
    monkeypatch.setattr(solve, "attempt_whole", lambda *_: wrong)
    with pytest.raises(RuntimeError, match="falsifies clause 2"):
        varselect.solve(Formula.from_clauses([[1, 2], [-1, -2]]))


def test_only_cubes_that_cover_everything_close_the_tree():
    assert inner_nodes([(1, 2), (-1,), (1, -2)]) == [(1,), ()]
    assert inner_nodes([(1, 2), (-1,), (1, -3)]) is None
    assert inner_nodes([]) is None


def rows(journal, condition="1"):
    with closing(sqlite3.connect(journal)) as database:
        found = database.execute(f"SELECT literals FROM cubes WHERE {condition}")
        return {tuple(json.loads(literals)) for [literals] in found}


def test_lost_cube_gives_unknown_and_is_all_that_the_next_run_solves(inline, monkeypatch, tmp_path):
    solved = []

    def solve_cube(key, cube, *rest):
        solved.append(cube)
        if len(solved) == 3:
            raise MemoryError
        return conquer.solve_cube(key, cube, *rest)

    monkeypatch.setattr(scheduler, "solve_cube", solve_cube)
    keys = {"cubes": 8, "whole": False, "journal": tmp_path / "j", "proof": tmp_path / "proof"}
    assert varselect.solve(UNSAT, **keys).status is Status.UNKNOWN
    assert not keys["proof"].exists()
    assert varselect.solve(UNSAT, **keys).status is Status.UNSAT
    assert solved[8:] == [solved[2]] and is_refutation(keys["proof"].read_text(), UNSAT.clauses())


def lose_half(key, cube, *rest):
    if cube[0] < 0:
        raise MemoryError
    return conquer.solve_cube(key, cube, *rest)


def test_long_run_resumes_by_itself_and_cleans_up(inline, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("VARSELECT_CACHE", str(tmp_path))
    monkeypatch.setattr(solve, "WORTH_RESUMING_S", 0)
    caplog.set_level("INFO")
    with monkeypatch.context() as broken:
        broken.setattr(scheduler, "solve_cube", lose_half)
        assert varselect.solve(UNSAT, cubes=8, whole=False).status is Status.UNKNOWN
    assert len([*tmp_path.rglob("*.journal")]) == 1
    assert varselect.solve(UNSAT, whole=False).status is Status.UNSAT
    assert "of 8 cubes refuted" in caplog.text and not [*tmp_path.rglob("*.journal")]


def test_journal_that_does_not_fit_is_refused_and_left_alone(inline, tmp_path):
    def refusal(formula, journal, **keys):
        before = journal.read_bytes()
        with pytest.raises(InputError) as caught:
            varselect.solve(formula, whole=False, journal=journal, **keys)
        assert journal.read_bytes() == before
        return str(caught.value)

    journal = tmp_path / "journal"
    varselect.solve(UNSAT, whole=False, journal=journal)
    assert "another formula" in refusal(SAT, journal)
    assert "without --proof" in refusal(UNSAT, journal, proof=tmp_path / "proof")
    assert "not a journal" in refusal(UNSAT, save(UNSAT, tmp_path))
    with open_journal(journal, UNSAT, False):
        assert "another run" in refusal(UNSAT, journal)
    with closing(sqlite3.connect(journal)) as database:
        database.execute("PRAGMA user_version = 3")
    assert "journal format 3" in refusal(UNSAT, journal)


@pytest.mark.parametrize("version", [1, 2])
def test_stored_journal_resumes_to_a_proof(inline, tmp_path, caplog, version):
    journal = shutil.copy(ROOT / f"tests/stored/v{version}/solve.journal", tmp_path)
    formula = varselect.read_dimacs(ROOT / "tests/stored/v1/journal.cnf")
    refuted = rows(journal, "is_refuted")
    assert 0 < len(refuted) < len(rows(journal))
    varselect.solve(formula, whole=False, journal=journal, proof=tmp_path / "proof")
    assert refuted < rows(journal, "is_refuted") and "damaged" not in caplog.text
    assert is_refutation((tmp_path / "proof").read_text(), formula.clauses())


@pytest.mark.parametrize(
    ("version", "change"),
    [
        (1, "UPDATE cubes SET proof = zeroblob(9) || proof WHERE is_refuted"),
        (2, "UPDATE cubes SET proof = CAST('0' AS BLOB) WHERE is_refuted"),
        (2, "UPDATE cubes SET is_refuted = 1"),
        (2, "UPDATE cubes SET literals = '[' || literals WHERE is_refuted"),
        (2, "DELETE FROM cubes WHERE is_refuted"),
    ],
)
def test_damaged_cubes_are_solved_again(inline, tmp_path, caplog, version, change):
    journal = shutil.copy(ROOT / f"tests/stored/v{version}/solve.journal", tmp_path)
    formula = varselect.read_dimacs(ROOT / "tests/stored/v1/journal.cnf")
    with closing(sqlite3.connect(journal, autocommit=True)) as database:
        database.execute(change)
    assert not varselect.solve(formula, whole=False, journal=journal, proof=tmp_path / "proof")
    assert "solved again" in caplog.text
    assert is_refutation((tmp_path / "proof").read_text(), formula.clauses())


def test_damaged_default_journal_is_set_aside(inline, monkeypatch, tmp_path, caplog):
    monkeypatch.setenv("VARSELECT_CACHE", str(tmp_path))
    varselect.solve(UNSAT, whole=False, journal=(own := default_path(UNSAT, None)))
    own.write_bytes(damaged := own.read_bytes()[:4096].ljust(own.stat().st_size, b"\0"))
    assert varselect.solve(UNSAT, whole=False).status is Status.UNSAT
    [aside] = tmp_path.glob("*.journal*")
    assert f"set aside as {aside}" in caplog.text and aside.read_bytes() == damaged


def test_proof_longer_than_sqlite_takes_is_kept(inline, monkeypatch, tmp_path, caplog):
    def connect(*args, **keys):
        (database := plain(*args, **keys)).setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 5000)
        return database

    plain, proof = sqlite3.connect, tmp_path / "proof"
    monkeypatch.setattr(sqlite3, "connect", connect)
    for _ in ("solving", "resuming"):
        varselect.solve(UNSAT, whole=False, cubes=2, journal=tmp_path / "journal", proof=proof)
        assert proof.stat().st_size > 50_000 and is_refutation(proof.read_text(), UNSAT.clauses())
    assert "damaged" not in caplog.text


def test_resumed_run_says_what_it_ignores(cli, inline, tmp_path):
    command = ["solve", save(UNSAT, tmp_path), "--no-whole", "--journal", tmp_path / "j", "--cubes"]
    assert cli(*command, 4)[2] == ""
    error = cli(*command, 9)[2]
    assert "Resuming, with 4 of 4" in error and "--cubes is ignored" in error


def until(condition, timeout_s=120):
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return value


@contextmanager
def running(*args):
    """Start `solve` in a group of its own, and yield it once both of its workers are busy."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([VARSELECT, "solve", *args], start_new_session=True, **pipes) as run:
        try:
            children = psutil.Process(run.pid).children

            def busy():
                return [child for child in children() if child.cpu_times().user > 0.7]

            until(lambda: len(busy()) == 2)
            yield run, busy(), children()
        finally:
            run.kill()


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_stopped_run_leaves_no_process_and_a_whole_journal(tmp_path, how):
    flags = ["--workers", "2", "--journal", tmp_path / "journal"]
    with running(save(ENDLESS, tmp_path), *flags) as (run, _, children):
        time.sleep(2)
        (os.killpg if how == signal.SIGINT else os.kill)(run.pid, how)
        out, error = run.communicate(timeout=60)
    until(lambda: all(map(is_gone, children)), 20)
    assert out == "" and "Traceback" not in error
    assert run.returncode == (130 if how == signal.SIGINT else -how)
    assert inner_nodes(rows(tmp_path / "journal")) is not None


def test_first_model_stops_the_cubes_that_would_never_end():
    # With the switch on, the formula is the endless one. With it off, anything is a model.
    switch = int(ENDLESS.variables[-1]) + 1
    formula = Formula.from_clauses([[-switch, *clause] for clause in ENDLESS.clauses()])
    before = set(psutil.Process().children())
    found = varselect.solve(formula, "occurrences", cubes=2, workers=2, whole=False)
    assert -switch in found.assignment
    left = set(psutil.Process().children()) - before
    assert all("resource_tracker" in " ".join(child.cmdline()) for child in left)


def test_cluster_gives_a_proof_though_a_worker_is_killed(cluster, monkeypatch, tmp_path):
    advance, killed = scheduler.Scheduler.advance, []

    def kill_once(self):
        if self.num_refuted >= 3 and not killed:
            killed.append(cluster.workers[0].pid)
            assert len(self.pending) > 2
            os.kill(killed[0], signal.SIGKILL)
        return advance(self)

    monkeypatch.setattr(scheduler.Scheduler, "advance", kill_once)
    keys = {"scheduler": cluster.scheduler_address, "cubes": 40, "whole": False}
    assert varselect.solve(UNSAT, proof=tmp_path / "proof", **keys).status is Status.UNSAT
    assert killed and is_refutation((tmp_path / "proof").read_text(), UNSAT.clauses())
    assert satisfies(varselect.solve(SAT, **keys).assignment, SAT)
    with cluster.get_client() as client:
        assert not any(client.run(lambda: len(pool._received)).values())


def test_cluster_labels_the_dataset_that_local_workers_do(cluster, cli, formulas, tmp_path):
    flags = [formulas / "miter", "--states-per-formula", 1, "--candidates", 2, "--out"]
    assert cli("label", *flags, tmp_path / "far", "--scheduler", cluster.scheduler_address)[0] == 0
    assert cli("label", *flags, tmp_path / "near")[0] == 0
    far, near = (json.loads((tmp_path / n / "manifest.json").read_text()) for n in ("far", "near"))
    assert far == near


def test_lost_scheduler_gives_unknown_and_no_crash(monkeypatch):
    from distributed import LocalCluster

    advance, keys = scheduler.Scheduler.advance, {"host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(
        n_workers=0, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **keys
    ) as own:

        def close_it(self):
            if self.num_cubes > 1:
                own.close()
            return advance(self)

        monkeypatch.setattr(scheduler.Scheduler, "advance", close_it)
        monkeypatch.setattr("varselect.runtime.cluster.CONNECT_TIMEOUT_S", 2)
        found = varselect.solve(UNSAT, scheduler=own.scheduler_address, cubes=4, whole=False)
    assert found.status is Status.UNKNOWN


def test_leaving_a_cluster_does_not_wait_for_a_worker_that_holds_the_gil(cluster, tmp_path):
    def announce_and_block(folder):
        (folder / "began").touch()
        ctypes.PyDLL(None).open(bytes(folder / "pipe"), os.O_RDONLY)  # It keeps the GIL.

    os.mkfifo(tmp_path / "pipe")
    with workers.open_pool(scheduler=cluster.scheduler_address) as pool:
        pool.executor.submit(announce_and_block, tmp_path)
        while not (tmp_path / "began").exists():
            time.sleep(0.01)
        time.sleep(0.2)
    # Without a reader, this would fail: so the worker was still blocked.
    os.close(os.open(tmp_path / "pipe", os.O_WRONLY | os.O_NONBLOCK))


def test_address_that_is_no_scheduler_gets_one_line(cli, tmp_path):
    flags = ["--no-whole", "--scheduler", "smoke://127.0.0.1:1"]
    code, _, error = cli("solve", save(UNSAT, tmp_path), *flags)
    assert (code, error.count("\n")) == (1, 1) and "no Dask scheduler" in error
