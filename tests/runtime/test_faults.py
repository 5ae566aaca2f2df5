"""Full disks, kills at random moments, and two runs at once. A cap on file size fills the disk."""

import json
import os
import resource
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from random import Random

import pytest
from conftest import LABEL, ROOT, VARSELECT
from oracles import is_refutation

import varselect
from varselect import InputError
from varselect.cnf.outputs import claim_output, writing_output
from varselect.data.dataset import Dataset
from varselect.solving.frontier import ROOT as ROOT_CUBE
from varselect.solving.journal import default_path, open_journal

UNSAT = varselect.generate("random_ksat", 170, 2)


@contextmanager
def room_for(size):
    earlier = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, earlier[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, earlier)


def run_out_of_room(cli, size, *args):
    with room_for(size):
        code, out, error = cli(*args)
    assert code == 1 and out == "" and "Traceback" not in error
    assert "disk" in error.splitlines()[-1]


def kill_until_done(command, folder, pattern, seed):
    """Kill each run a random moment after it has changed `pattern`, three times at most."""

    def progress():
        return {(path, path.stat().st_size) for path in folder.glob(pattern) if path.exists()}

    rng, kills = Random(seed), 0
    while True:
        before = progress()
        with subprocess.Popen([VARSELECT, *command], stdout=subprocess.DEVNULL) as run:
            while kills < 3 and run.poll() is None and progress() == before:
                time.sleep(0.005)
            if kills < 3:
                time.sleep(rng.uniform(0, 0.3))
                run.kill()
        if run.returncode >= 0:
            assert kills > 0
            return run.returncode
        kills += 1


@pytest.fixture
def cnf(tmp_path):
    (tmp_path / "in.cnf").write_text(varselect.to_dimacs(UNSAT))
    return tmp_path / "in.cnf"


def test_labelling_survives_full_disks_and_kills(cli, data, formulas, tmp_path):
    command = ["label", formulas, "--out", tmp_path, *LABEL]
    run_out_of_room(cli, 5000, *command)
    with pytest.raises(InputError, match="no finished dataset"):
        Dataset.open(tmp_path)
    assert kill_until_done(command, tmp_path, ".parts/*.parquet", seed=0) == 0
    assert Dataset.open(tmp_path).digests == Dataset.open(data).digests
    assert not list(tmp_path.glob(".*.partial"))


def test_training_survives_full_disks(cli, data, sft, tmp_path):
    command = ["train", ROOT / "recipes/small/sft.yaml", "--dataset", data, "--max_steps", 20]
    weights = (sft / "model.safetensors").read_bytes()
    for room in (len(weights) // 2, len(weights) + 100):  # The optimiser's file is larger.
        run_out_of_room(cli, room, *command, "--output_dir", tmp_path)
    assert cli(*command, "--output_dir", tmp_path)[0] == 0
    assert (tmp_path / "model.safetensors").read_bytes() == weights


def test_training_survives_kills(data, sft, tmp_path):
    command = ["train", ROOT / "recipes/small/dpo.yaml", "--dataset", data, "--max_steps", "40"]
    command += ["--model_name_or_path", sft, "--eval_steps", "4", "--output_dir"]
    killer = [sys.executable, ROOT / "tests/killed_runs.py", "0"]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    for name, seconds in (("whole", "600"), ("cut", "0.3")):
        out = subprocess.check_output(
            [*killer, seconds, *command, tmp_path / name], env=environment
        )
    assert int(out.split()[-1]) > 0
    for name in ("model.safetensors", "training.json"):
        assert (tmp_path / "cut" / name).read_bytes() == (tmp_path / "whole" / name).read_bytes()


def test_model_of_a_run_that_was_cut_off_is_neither_loaded_nor_pushed(cli, sft, cnf, tmp_path):
    folder = shutil.copytree(sft, tmp_path / "cut")
    (folder / "training.json").unlink()
    for command in (["predict", cnf, "--model"], ["cube", cnf, "--model"]):
        assert "no finished model" in cli(*command, folder)[2]
    assert "no finished model" in cli("push", folder, "me/cut")[2]


@pytest.mark.parametrize("flags", [["--workers", 1], ["--workers", 2, "--no-whole", "--cubes", 2]])
def test_proof_that_did_not_fit_is_never_given(cli, cnf, tmp_path, flags):
    (proof := tmp_path / "proof").write_text("earlier")
    with room_for(20_000):
        code, out, _ = cli("solve", cnf, "--proof", proof, *flags)
    assert code in (0, 1) and "UNSAT" not in out and proof.read_text() == "earlier"
    assert cli("solve", cnf, "--proof", proof, *flags)[0] == 20
    assert is_refutation(proof.read_text(), UNSAT.clauses())


def test_solving_survives_kills(tmp_path):
    formula = varselect.generate("random_ksat", 200, 2)
    (tmp_path / "in.cnf").write_text(varselect.to_dimacs(formula))
    command = ["solve", tmp_path / "in.cnf", "--no-whole", "--proof", tmp_path / "proof"]
    assert kill_until_done([*command, "--cubes", "300"], tmp_path, ".*.journal", seed=1) == 20
    assert is_refutation((tmp_path / "proof").read_text(), formula.clauses())
    assert {path.name for path in tmp_path.iterdir()} == {"in.cnf", "proof"}


def test_run_killed_after_its_last_cube_leaves_no_file_of_its_journal(tmp_path):
    keys = {"proof": tmp_path / "proof", "whole": False, "cubes": 2, "workers": 1}
    own = default_path(UNSAT, keys["proof"])
    varselect.solve(UNSAT, journal=own, **keys)
    own.with_name(f"{own.name}-journal").write_bytes(bytes(512))
    assert varselect.solve(UNSAT, **keys).status == "UNSAT"
    assert [path.name for path in tmp_path.iterdir()] == ["proof"]


def test_report_survives_a_full_disk_under_its_cache(cli, data, tmp_path, monkeypatch):
    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    run_out_of_room(cli, 5000, "report", "--data", data, "--out", tmp_path / "out")
    assert not list(tmp_path.glob("cache/*/*.arrow*"))
    assert cli("report", "--data", data, "--out", tmp_path / "out")[0] == 0


def test_journal_that_is_full_names_the_disk(tmp_path):
    with (
        pytest.raises(OSError, match="No space"),
        open_journal(tmp_path / "j", UNSAT, True) as book,
    ):
        book._database.execute("PRAGMA max_page_count = 1")
        book.split(ROOT_CUBE, [ROOT_CUBE._replace(literals=(n,)) for n in range(1000)])


def test_cubes_that_did_not_fit_leave_the_earlier_file(cli, cnf, tmp_path):
    (tmp_path / "out").write_text("earlier")
    run_out_of_room(cli, 5000, "cube", cnf, "--cubes", 2, "-o", tmp_path / "out")
    assert (tmp_path / "out").read_text() == "earlier"


def test_two_runs_never_mix_their_output(cli, cnf, tmp_path):
    with writing_output(tmp_path / "out") as first:
        first.write_text("first")
        assert cli("cube", cnf, "--cubes", 2, "-o", tmp_path / "out")[0] == 0
    assert (tmp_path / "out").read_text() == "first"
    with claim_output(tmp_path / "proof"):
        assert "another run is writing" in cli("solve", cnf, "--proof", tmp_path / "proof")[2]


def test_dataset_folder_is_no_pattern(data, tmp_path):
    shutil.copytree(data, tmp_path / "set[1]")
    shutil.copytree(ROOT / "tests/stored/v1/data", tmp_path / "set1")
    dataset = Dataset.open(tmp_path / "set[1]")
    assert len(dataset.states("train").metadata) == dataset.manifest["splits"]["train"]["states"]


@pytest.mark.parametrize("steps", [3, 4], ids=["within an epoch", "at its end"])
def test_run_killed_after_its_last_checkpoint_takes_no_further_step(data, tmp_path, steps):
    recipe, whole = ROOT / "recipes/small/sft.yaml", tmp_path / "whole"
    varselect.train(recipe, dataset=data, output_dir=whole, max_steps=steps)
    folder = shutil.copytree(whole, tmp_path / "cut")
    (folder / "training.json").unlink()
    (folder / "model.safetensors").write_bytes(b"half")
    varselect.train(recipe, dataset=data, output_dir=folder, max_steps=steps)
    for name in ("model.safetensors", "training.json"):
        assert (folder / name).read_bytes() == (whole / name).read_bytes()


def test_weights_that_do_not_fit_their_model_are_refused(data, backbone, tmp_path):
    keys = {"dataset": data, "max_steps": 1, "eval_strategy": "no", "max_tokens": 64}
    recipe, other = ROOT / "recipes/sft.yaml", shutil.copytree(backbone, tmp_path / "other")
    varselect.train(
        recipe, model_name_or_path=backbone, output_dir=tmp_path / "a", use_peft=True, **keys
    )
    config = json.loads((backbone / "config.json").read_text()) | {"layer_types": None}
    (other / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 1}))
    with pytest.raises(InputError, match="adapter: cannot be loaded"):
        varselect.merge(tmp_path / "a/adapter", other, tmp_path / "merged")
    (other / "config.json").write_text(json.dumps(config | {"num_hidden_layers": 3}))
    with pytest.raises(InputError, match=r"the weights lack layers\.2"):
        varselect.train(recipe, model_name_or_path=other, output_dir=tmp_path / "b", **keys)
    with pytest.raises(InputError, match='Did you mean "reward"'):
        keys = {"dataset": data, "metric_for_best_model": "rewrd"}
        varselect.train(ROOT / "recipes/small/sft.yaml", output_dir=tmp_path / "c", **keys)


def test_ctrl_c_in_the_solver_works_more_than_once():
    script = """if True:
        import os, signal, varselect
        from varselect.cnf.solver import solve
        hard, me = varselect.generate("random_ksat", 600).clauses(), os.getpid()
        for _ in range(3):
            try:
                os.system(f"(sleep 0.3; kill -INT {me}) &")
                solve(hard, 10**6)
            except KeyboardInterrupt:
                print("stopped")
    """
    assert subprocess.check_output([sys.executable, "-c", script]).split() == [b"stopped"] * 3
