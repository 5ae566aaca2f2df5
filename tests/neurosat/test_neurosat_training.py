import shutil

import pytest
import torch
from conftest import ROOT
from safetensors.torch import load_file

import varselect
from varselect import InputError
from varselect.checkpoints.model_card import model_card
from varselect.training.preflight import preflight

RECIPES = ROOT / "recipes/neurosat"
QUICK = {"compile_step": False, "bf16": False, "max_eval_states": 2, "max_variables": 12}
QUICK |= {"per_device_train_batch_size": 2, "max_steps": 2, "eval_steps": 2, "warmup_steps": 0}


def train(name, folder, **keys):
    decay = {} if name == "paper" else {"lr_scheduler_kwargs": {"num_decay_steps": 1}}
    return varselect.train(RECIPES / f"{name}.yaml", output_dir=folder, **QUICK | decay | keys)


@pytest.mark.parametrize("name", ["paper", "one_bit", "neurounsat", "votes"])
def test_recipe_trains_a_network_that_solves_and_has_a_card(name, tmp_path):
    start = {"model_name_or_path": "shipped-neurosat"} if name in ("votes", "neurounsat") else {}
    summary = train(name, tmp_path, **start)
    assert summary["steps"] == 2 and summary["train_states"] == 4
    [verdict] = varselect.NeuroSatSolver(tmp_path).solve([varselect.Formula.from_clauses([[5]])])
    assert verdict.assignment[-1] == 5
    assert "varselect neurosat solve" in model_card(tmp_path, "user/net")
    assert name != "votes" or summary["validation"][0]["solved"] == 1


def test_loss_on_assignments_teaches_a_network_to_solve(tmp_path):
    keys = {"max_steps": 60, "eval_steps": 60, "per_device_train_batch_size": 8, "iterations": 6}
    keys |= {"min_variables": 5, "max_variables": 8, "max_eval_states": 60, "eval_on_start": True}
    before, after = train("assignments", tmp_path, **keys)["validation"]
    assert after["solved"] > before["solved"] + 0.25


def test_resumed_run_matches_uninterrupted_run(tmp_path):
    keys = {"max_steps": 4, "iterations": 4, "load_best_model_at_end": False}
    train("assignments", tmp_path / "whole", **keys)
    shutil.copytree(tmp_path / "whole", tmp_path / "cut")
    shutil.rmtree(tmp_path / "cut/checkpoint-4")
    (tmp_path / "cut/training.json").unlink()
    (tmp_path / "cut/model.safetensors").unlink()
    train("assignments", tmp_path / "cut", **keys)
    weights = (load_file(tmp_path / run / "model.safetensors") for run in ("whole", "cut"))
    torch.testing.assert_close(*weights)


def test_check_counts_the_papers_network():
    estimate = varselect.check_recipe(RECIPES / "paper.yaml")
    mlps = 3 * 3 * 129 * 128 + 2 * 129 * 128 + 129
    cells = (256 + 384) * 512 + 2 * (2 * 512 + 256)
    assert estimate.steps == 300_000 and estimate.parameters == mlps + cells + 2 * 128


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"max_steps": -1}, "max_steps is not set"),
        ({"vote_weight": 0}, "nothing to learn"),
        ({"min_variables": 50}, "above max_variables"),
        ({"problems": "src"}, "cores to fit"),
        ({"dataset": "runs/data"}, "dataset does not apply"),
        ({"backbone": {"model_type": "qwen3"}}, "model_type neurosat"),
        ({"backbone": {"model_type": "neurosat", "querys": 2}}, 'Did you mean "queries"'),
    ],
)
def test_wrong_setting_is_named(keys, cause):
    with pytest.raises(InputError, match=cause):
        preflight(RECIPES / "paper.yaml", **keys)


def test_network_is_a_backbone_for_sft_and_dpo_and_joins_the_report(data, tmp_path):
    sft, dpo = tmp_path / "sft", tmp_path / "dpo"
    keys = {"dataset": data, "max_steps": 2, "eval_steps": 2, "per_device_train_batch_size": 4}
    varselect.train(RECIPES / "sft.yaml", output_dir=sft, **keys)
    varselect.train(ROOT / "recipes/small/dpo.yaml", model_name_or_path=sft, output_dir=dpo, **keys)
    assert "graph" in varselect.make_report({"graph": dpo}, data, tmp_path / "r")["selectors"]
    selector = varselect.load_selector(dpo)
    states = [varselect.simplify(varselect.generate("random_ksat", size)) for size in (20, 50)]
    [alone], together = selector.score(states[:1]), selector.score(states)
    assert alone.std() > 0 and together[0] == pytest.approx(alone, abs=1e-4)


def test_selector_may_start_from_the_shipped_network(data, tmp_path):
    keys = {"dataset": data, "max_steps": 1, "learning_rate": 0, "eval_strategy": "no"}
    keys |= {"model_name_or_path": "shipped-neurosat", "per_device_train_batch_size": 2}
    varselect.train(RECIPES / "sft.yaml", output_dir=tmp_path, **keys)
    shipped = load_file(ROOT / "varselect/shipped/neurosat/model.safetensors")
    trained = load_file(tmp_path / "model.safetensors")
    assert all(trained[f"backbone.{name}"].equal(weights) for name, weights in shipped.items())
