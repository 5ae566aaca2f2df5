import math
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from conftest import ROOT
from safetensors.torch import load_file

import varselect
from varselect import InputError
from varselect.data.dataset import Dataset, prefer_unsat
from varselect.runtime.settings import read_yaml
from varselect.selector.protocol import pick
from varselect.selector.torch_selector import TorchSelector
from varselect.training.preflight import preflight
from varselect.training.selector.dpo import Dpo
from varselect.training.selector.examples import collate
from varselect.training.selector.objective import IGNORED, Targets
from varselect.training.selector.trainer import SelectorTrainer

SFT, DPO, GRPO = (ROOT / f"recipes/small/{stage}.yaml" for stage in ("sft", "dpo", "grpo"))


def weights(folder):
    return load_file(folder / "model.safetensors")


@pytest.fixture(params=["sft", "dpo", "grpo", "dimacs", "lora"])
def train(request, data, sft, backbone):
    """Train by each objective, and by SFT on augmented DIMACS text."""
    recipe, keys = {
        "sft": (SFT, {}),
        "dpo": (DPO, {"model_name_or_path": sft}),
        "grpo": (GRPO, {"model_name_or_path": sft}),
        "lora": (DPO, {"model_name_or_path": sft, "use_peft": True, "lora_dropout": 0.0}),
        "dimacs": (SFT, {"model_name_or_path": backbone, "encoding": "dimacs", "max_tokens": 300}),
    }[request.param]
    return lambda out, **more: varselect.train(recipe, dataset=data, output_dir=out, **keys, **more)


def test_pairs_need_the_margin_a_shown_variable_and_a_finished_winner():
    scores, out_of_budget = np.array([0.0, 0.29, 0.3, 1.0, 2.0]), np.array([1, 0, 0, 1, 0], bool)
    labels = Dpo().labels(Targets(None, np.array([0, 1, 2, 3, IGNORED]), scores, out_of_budget))
    assert np.argwhere(labels != IGNORED).tolist() == [[2, 0]]


def test_dpo_loss_is_ln_2_at_the_reference_and_the_cards_loss_away_from_it(data, sft, tmp_path):
    plan = preflight(DPO, dataset=data, model_name_or_path=sft, output_dir=tmp_path)
    trainer = SelectorTrainer(plan)
    trainer.attach_reference()
    examples, model = trainer.examples, trainer.model
    batch = collate([examples[n] for n in range(6)])
    assert trainer.compute_loss(model, batch).item() == pytest.approx(math.log(2), abs=1e-5)

    model.head[1].weight.data *= -30
    policy, reference = TorchSelector.load(sft), TorchSelector.load(sft)
    policy.model, losses = model, []
    for index in examples.indices[:6]:
        state, row = examples.states.formula(index), examples.states.metadata.loc[index]
        at = np.searchsorted(state.variables, row.candidates)
        p, r = policy.score([state])[0][at], reference.score([state])[0][at]
        shown = np.flatnonzero(np.isfinite(p))
        losses += [
            math.log1p(math.exp(-0.1 * ((p[c] - p[j]) - (r[c] - r[j]))))
            for c in shown
            for j in shown
            if row.scores[c] - row.scores[j] >= 0.3
        ]
    assert abs(np.mean(losses) - math.log(2)) > 0.05
    assert trainer.compute_loss(model, batch).item() == pytest.approx(np.mean(losses), rel=1e-4)


def test_accumulated_gradients_match_one_large_batch(train, tmp_path):
    # Plain SGD without clipping, since Adam would hide a wrongly scaled loss.
    keys = {"max_steps": 1, "optim": "sgd", "max_grad_norm": 0, "warmup_steps": 0}
    keys |= {"eval_strategy": "no"}
    train(tmp_path / "start", **keys, learning_rate=0)
    for size in (1, 8):
        sizes = {"per_device_train_batch_size": size, "gradient_accumulation_steps": 8 // size}
        train(tmp_path / str(size), **keys, **sizes, learning_rate=1)
    start, one, eight = (weights(tmp_path / name) for name in ("start", "1", "8"))
    assert (one["head.1.weight"] - start["head.1.weight"]).abs().max() > 1e-3
    torch.testing.assert_close(one, eight, atol=2e-4, rtol=1e-3)


@pytest.mark.parametrize("order", ["random", "group_by_length"])
def test_resumed_run_matches_uninterrupted_run(train, tmp_path, monkeypatch, order):
    keys = {"max_steps": 20, "eval_steps": 4, "per_device_train_batch_size": 8}
    keys |= {"load_best_model_at_end": False, "train_sampling_strategy": order}
    whole = train(tmp_path / "whole", **keys)
    step, steps = SelectorTrainer.training_step, []

    def interrupted(self, *args):
        steps.append(self.state.global_step)
        if steps == list(range(15)):
            raise KeyboardInterrupt
        return step(self, *args)

    monkeypatch.setattr(SelectorTrainer, "training_step", interrupted)
    with pytest.raises(KeyboardInterrupt):
        train(tmp_path / "cut", **keys)
    (tmp_path / "cut/checkpoint-16").mkdir()  # As a kill in the middle of a save leaves it.
    assert train(tmp_path / "cut", **keys) == whole
    assert steps[15:] == list(range(12, 20))
    torch.testing.assert_close(weights(tmp_path / "cut"), weights(tmp_path / "whole"))


def test_output_is_the_checkpoint_with_the_best_validation_reward(train, data, tmp_path):
    summary = train(tmp_path, max_steps=12, save_steps=1)
    rewards = [point["reward"] for point in summary["validation"]]
    assert len(set(rewards)) > 1
    assert summary["kept_step"] == summary["validation"][np.argmax(rewards)]["step"]
    states = Dataset.open(data).states("validation")
    indices = prefer_unsat(states.metadata).index.tolist()
    picks = pick(varselect.load_selector(tmp_path), [states.formula(n) for n in indices])
    assert np.mean(states.score_picks(indices, picks)) == pytest.approx(max(rewards))


def test_sft_learns_the_experts_picks(data, tmp_path):
    varselect.train(SFT, dataset=data, output_dir=tmp_path, max_steps=80, eval_strategy="no")
    states = Dataset.open(data).states("train")
    picks = pick(
        varselect.load_selector(tmp_path), [states.formula(n) for n in states.metadata.index]
    )
    assert (states.metadata.expert_variable == picks).mean() > 0.6


@pytest.mark.parametrize("augment", [True, False])
def test_augmentation_shows_a_new_copy_each_epoch(data, backbone, tmp_path, monkeypatch, augment):
    seen, step = set(), SelectorTrainer.training_step

    def watched(self, model, inputs, *args):
        seen.add(str(inputs["tokens"].tolist()))
        return step(self, model, inputs, *args)

    monkeypatch.setattr(SelectorTrainer, "training_step", watched)
    keys = {"exclude_families": ["random_ksat", "miter"], "max_train_states": 1, "augment": augment}
    keys |= {"eval_strategy": "no"}
    summary = varselect.train(
        ROOT / "recipes/sft.yaml",
        dataset=data,
        model_name_or_path=backbone,
        output_dir=tmp_path,
        **keys,
    )
    assert len(seen) == (3 if augment else 1)
    assert summary["train_families"] == ["pigeonhole"]


def test_full_recipes_run_on_dimacs_text_through_to_the_report(data, backbone, tmp_path):
    keys = {"dataset": data, "max_steps": 1, "max_tokens": 400}
    for stage, start in (("sft", backbone), ("dpo", tmp_path / "sft")):
        recipe = ROOT / f"recipes/{stage}.yaml"
        varselect.train(recipe, model_name_or_path=start, output_dir=tmp_path / stage, **keys)
    content = varselect.make_report({"dpo": tmp_path / "dpo"}, data, tmp_path / "report")
    assert content["selectors"]["dpo"]["reduced_states"] > 0
    assert "dpo was shown only part of" in (tmp_path / "report/report.md").read_text()


def test_accelerate_launches_the_full_dpo_recipe_on_a_small_checkpoint(data, sft, tmp_path):
    command = [Path(sys.executable).with_name("accelerate"), "launch", "recipes/dpo.yaml"]
    command += ["--model_name_or_path", sft, "--dataset", data, "--output_dir", tmp_path]
    command += ["--max_steps", "3", "--report_to", "tensorboard"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert re.fullmatch(r"Kept step \d of 3.*\n", done.stdout), done.stderr
    assert not re.search("leaked|WARNING|mtime", done.stderr)
    assert TorchSelector.load(tmp_path).model.config.encoding == "features"
    assert b"eval/reward_gap" in next(tmp_path.rglob("events.out.*")).read_bytes()


@pytest.mark.parametrize("path", sorted(ROOT.glob("recipes/**/*.yaml")), ids=lambda p: p.name)
def test_recipe_is_both_yaml_and_python(path, data, sft):
    draws = path.parent.name in ("neurosat", "cdcl_trace") and path.stem != "sft"
    keys = {} if draws else {"dataset": data, "model_name_or_path": sft}
    if draws and "model_name_or_path" in read_yaml(path):
        keys["model_name_or_path"] = "shipped-neurosat"
    stage = path.parent.name if draws else {"refine": "dpo"}.get(path.stem, path.stem)
    assert preflight(path, **keys).keys.stage == stage
    assert "launch" in compile(path.read_text(), path, "exec").co_names


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--learning_rte", "1"], 'unknown key "learning_rte". Did you mean "learning_rate"?'),
        (["--max_steps", "many"], "max_steps: invalid int value: 'many'"),
        (["--save_only_model"], "would lose its optimiser"),
        (["--position_gap", "3"], "key of the CDCL-trace model alone"),
        (["--margin", "0"], "margin is 0"),
        (["--push_to_hub"], "needs a hub_model_id"),
        (["--hub_token", "secret"], '"hub_token" is not supported'),
        (["--model_name_or_path", "runs/nothing"], "runs/nothing: no such folder"),
        (["--dataset", "nowhere"], "nowhere: no such dataset"),
        (["--exclude_families", "mitre"], 'Did you mean "miter"?'),
    ],
)
def test_wrong_setting_is_reported_before_any_model_loads(cli, data, tmp_path, flags, message):
    recipe = ROOT / "recipes/sft.yaml"
    code, _, err = cli("train", recipe, "--dataset", data, "--output_dir", tmp_path / "o", *flags)
    assert code == 1 and len(err.splitlines()) == 1 and message in err
    assert not (tmp_path / "o").exists()


def test_yaml_oddities_mean_what_they_say(data, sft, tmp_path):
    text = "stage: sft\noutput_dir: 7\nlearning_rate: 1e-6\neval_strategy: no\n"
    (tmp_path / "r.yaml").write_text(text)
    recipe = preflight(tmp_path / "r.yaml", dataset=data, model_name_or_path=sft)
    assert (recipe.training.learning_rate, recipe.training.eval_strategy) == (1e-6, "no")


def test_finished_run_is_kept_and_other_settings_are_refused(data, sft):
    before = (sft / "model.safetensors").stat().st_mtime_ns
    assert varselect.train(SFT, dataset=data, output_dir=sft, max_steps=20)["steps"] == 20
    with pytest.raises(InputError, match="max_steps was 20, and is now 21"):
        varselect.train(SFT, dataset=data, output_dir=sft, max_steps=21)
    assert (sft / "model.safetensors").stat().st_mtime_ns == before


def test_dpo_from_the_shipped_selector_follows_the_reward_that_it_is_given(data, tmp_path):
    def mean_work(reward, name):
        keys = {"dataset": data, "model_name_or_path": "shipped", "output_dir": tmp_path / name}
        keys |= {"reward": reward, "learning_rate": 0.01, "num_train_epochs": 30}
        varselect.train(ROOT / "recipes/cuber/refine.yaml", **keys)
        picks = pick(varselect.load_selector(tmp_path / name), formulas)
        return np.log(np.sum(states.branch_conflicts(indices, picks), axis=1) + 1).mean()

    states = Dataset.open(data).states("train")
    indices = states.metadata.index.tolist()
    formulas = [states.formula(index) for index in indices]
    wasteful = mean_work(lambda outcome: np.log2(sum(outcome.branch_conflicts) + 1), "most")
    assert mean_work("total_work", "least") < wasteful - 0.1
