import os
import subprocess
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from random import Random

import psutil
import pytest
from conftest import LABEL
from oracles import is_refutation

import varselect
from varselect import InputError
from varselect.data.dataset import Dataset
from varselect.runtime import spinning
from varselect.runtime.threads import ONE_THREAD, spare_cores
from varselect.runtime.workers import open_pool

UNSAT = varselect.generate("random_ksat", 225, 2)
KILLS = 4


@contextmanager
def killing_workers(seed):
    """Kill this process's own workers, local or Dask's, each at a random moment of its work."""

    def kill():
        rng, seen = Random(seed), {}
        while len(killed) < KILLS and not is_over.wait(0.01):
            for child in psutil.Process().children():
                with suppress(psutil.Error):
                    command, used = " ".join(child.cmdline()), child.cpu_times().user
                    limit = seen.setdefault(child.pid, used + rng.uniform(0.02, 0.2))
                    is_worker = "import serve" in command or "spawn_main" in command
                    if is_worker and used > limit and child.pid not in killed:
                        child.kill()
                        killed.append(child.pid)

    killed, is_over = [], threading.Event()
    (killer := threading.Thread(target=kill)).start()
    try:
        yield
    finally:
        is_over.set()
        killer.join()
    assert len(killed) >= 2


@pytest.fixture(params=["local", "dask"])
def place(request):
    if request.param == "local":
        return ["--workers", 2]
    return ["--scheduler", request.getfixturevalue("cluster").scheduler_address]


def test_solve_outlives_its_workers(cli, place, tmp_path):
    (tmp_path / "in.cnf").write_text(varselect.to_dimacs(UNSAT))
    with killing_workers(seed=0):
        result = cli("solve", tmp_path / "in.cnf", "--no-whole", "--proof", tmp_path / "p", *place)
    assert result[:2] == (20, "s UNSATISFIABLE\n")
    assert is_refutation((tmp_path / "p").read_text(), UNSAT.clauses())


def test_whole_formula_is_tried_again_too(tmp_path):
    with killing_workers(seed=1):
        assert varselect.solve(UNSAT, workers=1, proof=tmp_path / "p").status == "UNSAT"
    assert is_refutation((tmp_path / "p").read_text(), UNSAT.clauses())


def test_label_outlives_its_workers(cli, place, formulas, data, tmp_path):
    with killing_workers(seed=2):
        assert cli("label", formulas, *LABEL, "--out", tmp_path, *place)[0] == 0
    assert Dataset.open(tmp_path).digests == Dataset.open(data).digests


def test_task_that_kills_every_worker_is_given_up_and_spares_the_others():
    with pytest.raises(InputError, match="killed several workers"), open_pool(2) as pool:
        deadly = pool.executor.submit(os._exit, 1)
        assert [*pool.executor.map(abs, range(-50, 0))] == [*range(50, 0, -1)]
        deadly.result()


def test_solve_answers_inside_a_multiprocessing_pool():
    code = """if True:
        import multiprocessing, varselect
        formula = varselect.generate("random_ksat", 170, 2)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(*(pool.apply(varselect.solve, [formula], {"workers": n}).status for n in (1, 2)))
    """
    assert subprocess.check_output([sys.executable, "-c", code]) == b"UNSAT UNSAT\n"


def test_proofs_of_many_solvers_leave_no_memory_or_file_behind():
    code = """if True:
        import psutil, tempfile
        from varselect.cnf.solver import Solver
        for _ in range(2):
            for _ in range(2000):
                with tempfile.TemporaryFile() as file, Solver([[1], [-1]], (), file) as solver:
                    solver.run()
            print(psutil.Process().memory_info().rss, psutil.Process().num_fds())
    """
    output = subprocess.check_output([sys.executable, "-c", code])
    memory, files, later_memory, later_files = map(int, output.split())
    assert later_memory - memory < 1 << 20 and later_files == files


@pytest.mark.skipif(spare_cores() < 2, reason="one thread never waits for another")
def test_busy_processes_are_seen_to_crowd_torch():
    with ExitStack() as others:
        for _ in range(spare_cores()):
            busy = others.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            others.callback(busy.kill)
        assert spinning._is_crowded()


@pytest.mark.skipif(spare_cores() < 2, reason="one thread never spins")
def test_openmp_has_more_threads_than_cores_for_as_long_as_the_machine_is_crowded():
    code = """if True:
        import os, queue, time, torch, varselect
        from varselect.runtime import spinning
        spinning._is_crowded = (readings := queue.Queue()).get
        varselect.NeuroSatSolver()
        count, cores = lambda: len(os.listdir("/proc/self/task")), len(os.sched_getaffinity(0))
        torch.ones(1 << 20)
        alone = count()
        readings.put(True)
        while count() - alone + torch.get_num_threads() <= cores + 1:
            time.sleep(0.01)
        readings.put(False)
        while count() > alone:
            time.sleep(0.01)
    """
    # A Dask cluster, once started here, leaves this process's children limited to one thread.
    environment = {key: value for key, value in os.environ.items() if key not in ONE_THREAD}
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120, env=environment)
