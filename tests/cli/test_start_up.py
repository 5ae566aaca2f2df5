"""Small models run without torch, and give what torch gives."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from conftest import ROOT, VARSELECT
from safetensors.numpy import load_file, save_file

import varselect
from varselect import InputError
from varselect.checkpoints.folders import read_config
from varselect.checkpoints.onnx_session import graph_name
from varselect.runtime.catalogue import SHIPPED, SHIPPED_GRAPHS
from varselect.selector.onnx_selector import OnnxSelector
from varselect.selector.torch_selector import TorchSelector

STORED = ROOT / "tests/stored/v1"
STATES = [varselect.simplify(varselect.generate(f, 12, 1)) for f in ("miter", "pigeonhole")]


def imported_by(*args):
    command = [sys.executable, "-X", "importtime", VARSELECT, *args]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in (0, 10, 20), done.stderr[-500:]
    return {line.split("|")[-1].strip() for line in done.stderr.splitlines()}


def test_onnxruntime_scores_as_torch_does(sft):
    for model in ("shipped", sft, STORED / "features"):
        ours, plain = varselect.load_selector(model), TorchSelector.load(model)
        assert isinstance(ours, OnnxSelector)
        for one, other in zip(ours.score(STATES), plain.score(STATES), strict=True):
            np.testing.assert_allclose(one, other, atol=2e-3)


def test_graphs_of_the_shipped_models_and_the_small_recipes_ship(sft):
    folders = (sft, SHIPPED["shipped"], SHIPPED["shipped-trace"])
    names = {graph_name(read_config(folder)) for folder in folders}
    assert names == {path.name for path in SHIPPED_GRAPHS.iterdir()}


def test_commands_import_no_more_than_they_need(sft, data, tmp_path):
    (cnf := tmp_path / "in.cnf").write_text("p cnf 3 3\n1 2 0\n-1 3 0\n-2 -3 0\n")
    for command in (
        ["cube", cnf, "--cubes", "2"],
        ["predict", cnf, "--model", sft],
        ["report", sft, "--data", data, "--out", tmp_path / "report"],
        ["trace", "solve", cnf],
    ):
        imported_by(*command)  # In a changed checkout, the first run compiles.
        assert imported_by(*command) & {"onnxruntime", "torch", "numba"} == {"onnxruntime"}
    assert not imported_by("neurosat", "solve", cnf) & {"transformers", "torch._dynamo"}


@pytest.mark.parametrize(
    ("name", "load"),
    [
        ("shipped", varselect.load_selector),
        ("shipped-trace", varselect.TraceSolver),
        ("shipped-neurosat", varselect.NeuroSatSolver),
    ],
)
def test_damaged_or_newer_checkpoint_is_refused(name, load, tmp_path):
    folder = shutil.copytree(SHIPPED[name], tmp_path / "copy")
    weights = load_file(folder / "model.safetensors")
    last, lost = weights.popitem()
    for damaged in (weights, weights | {last: lost[None]}):
        save_file(damaged, folder / "model.safetensors")
        with pytest.raises(InputError, match="cannot be loaded"):
            load(folder)
    (folder / "config.json").write_text(json.dumps(read_config(folder) | {"format_version": 9}))
    with pytest.raises(InputError, match="checkpoint format 9"):
        load(folder)


def test_exported_files_hold_no_local_path(cli, sft, tmp_path):
    assert cli("export", sft, "-o", tmp_path / "m.onnx")[0] == 0
    for path in (tmp_path / "m.onnx", *SHIPPED_GRAPHS.iterdir()):
        assert b"site-packages" not in path.read_bytes() and bytes(ROOT) not in path.read_bytes()
    assert b"logits" in (tmp_path / "m.onnx").read_bytes()


@pytest.mark.parametrize(
    ("folder", "command"),
    [
        (SHIPPED["shipped"], ["cube"]),
        (STORED / "dimacs", ["predict"]),
        (SHIPPED["shipped-trace"], ["trace", "solve"]),
        (SHIPPED["shipped-neurosat"], ["neurosat", "solve"]),
    ],
)
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_weights_that_are_not_finite_are_refused(cli, data, tmp_path, folder, command, value):
    copy = shutil.copytree(folder, tmp_path / "copy")
    weights = load_file(copy / "model.safetensors")
    weights[max(weights)].flat[-1] = value
    save_file(weights, copy / "model.safetensors")
    (cnf := tmp_path / "in.cnf").write_text("1 2 0\n")
    calls = [[*command, cnf, "--model", copy]]
    calls += [["report", copy, "--data", data, "--out", tmp_path / "out"]] * (len(command) == 1)
    for call in calls:
        code, out, error = cli(*call)
        assert (code, out) == (1, "") and f"{max(weights)} are not finite" in error
