"""The preflight, the true Qwen3-4B shape, LoRA, precisions, and runs that go wrong."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from conftest import ROOT
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, Qwen3Config, TrainingArguments

import varselect
from varselect import InputError
from varselect.training.preflight import preflight
from varselect.training.selector.trainer import SelectorTrainer

SFT, DPO = ROOT / "recipes/small/sft.yaml", ROOT / "recipes/small/dpo.yaml"
STATE = varselect.generate("pigeonhole", 4)


def scores(model):
    return varselect.load_selector(model).score([varselect.simplify(STATE)])[0]


@pytest.mark.parametrize("stage", ["sft", "dpo", "grpo"])
def test_full_recipe_builds_qwen3_4b_on_the_meta_device(data, tmp_path, monkeypatch, stage):
    Qwen3Config.from_json_file(ROOT / "benchmarks/qwen3_4b.json").save_pretrained(tmp_path)
    recipe, keys = ROOT / f"recipes/{stage}.yaml", {"dataset": data, "model_name_or_path": tmp_path}
    full = varselect.check_recipe(recipe, **keys)
    head = 2 * 2560 + 2560 * 601 + 601
    assert full.parameters == full.trained_parameters == 4_022_468_096 + head
    assert full.state_gb == pytest.approx(16 * full.parameters / 1e9)
    mixed = varselect.check_recipe(recipe, bf16=True, use_cpu=True, **keys)
    assert mixed.state_gb == pytest.approx(18 * full.parameters / 1e9)
    lora = varselect.check_recipe(recipe, use_peft=True, **keys)
    assert lora.trained_parameters == 33_030_144 + head


def test_estimate_of_steps_is_what_the_run_takes(data, tmp_path):
    keys = {"dataset": data, "output_dir": tmp_path, "per_device_train_batch_size": 9}
    assert varselect.check_recipe(SFT, **keys).steps == varselect.train(SFT, **keys)["steps"]


def test_preflight_lists_every_wrong_setting_at_once(cli, tmp_path):
    text = "stage: grpo\nlearning_rte: 1\nmax_steps: x\nreward: speed\nepsilon: -1\ndataset: none\n"
    (tmp_path / "r.yaml").write_text(text + "backbone: {model_type: qwen3, hiden_size: 8}\n")
    code, _, err = cli("recipes", "check", tmp_path / "r.yaml")
    causes = ["learning_rte", "max_steps", "output_dir", "epsilon", "speed", "hiden_size", "none"]
    assert code == 1
    assert all(cause in line for cause, line in zip(causes, err.splitlines(), strict=True))


def test_recipes_are_listed_and_copied_but_never_over_a_file(cli, tmp_path):
    assert "accelerate_configs/zero3" in cli("recipes", "list")[1]
    assert cli("recipes", "copy", "small/dpo", tmp_path / "r.yaml")[0] == 0
    assert cli("recipes", "copy", "small/sft", tmp_path / "r.yaml")[0] == 1
    assert (tmp_path / "r.yaml").read_text() == DPO.read_text()


@pytest.mark.parametrize("encoding", ["features", "dimacs"])
def test_lora_trains_adapters_and_head_alone_and_merges_to_the_trained_logits(
    cli, data, backbone, tmp_path, monkeypatch, encoding
):
    trainers, train = [], SelectorTrainer.train
    monkeypatch.setattr(
        SelectorTrainer, "train", lambda t, **k: trainers.append(t) or train(t, **k)
    )
    keys = {"dataset": data, "use_peft": True, "max_steps": 3, "eval_strategy": "no"}
    first = {"model_name_or_path": backbone, "encoding": encoding}
    first |= {"max_tokens": 300} if encoding == "dimacs" else {}
    varselect.train(SFT, output_dir=tmp_path / "sft", **first, **keys)
    varselect.train(DPO, model_name_or_path=tmp_path / "sft", output_dir=tmp_path / "dpo", **keys)

    base = AutoModelForCausalLM.from_pretrained(backbone).model.state_dict()
    final = load_file(tmp_path / "dpo/model.safetensors")
    changed = {key for key in base if not torch.equal(base[key], final[f"backbone.{key}"])}
    assert changed == {key for key in base if "_proj" in key}
    assert any(
        "head" in key for key in load_file(tmp_path / "dpo/adapter/adapter_model.safetensors")
    )

    for stage, start, trainer in zip(
        ("sft", "dpo"), (backbone, tmp_path / "sft"), trainers, strict=True
    ):
        live = varselect.load_selector(tmp_path / stage)
        live.model = trainer.model.eval()
        expected = live.score([varselect.simplify(STATE)])[0]
        out = tmp_path / f"merged-{stage}"
        assert (
            cli("merge", tmp_path / stage / "checkpoint-3", "--base", start, "--out", out)[0] == 0
        )
        for folder in (tmp_path / stage, out):
            np.testing.assert_allclose(scores(folder), expected, atol=1e-4)


@pytest.mark.parametrize(
    "keys",
    [
        {"activation_checkpointing": True},
        {"attn_implementation": "eager"},
        {"bf16": True, "use_cpu": True},
        {"dtype": "bfloat16"},
    ],
    ids=str,
)
def test_way_of_computing_leaves_the_result_much_the_same(data, sft, tmp_path, keys):
    common = {"dataset": data, "model_name_or_path": sft, "max_steps": 3, "eval_strategy": "no"}
    varselect.train(DPO, output_dir=tmp_path / "plain", **common)
    varselect.train(DPO, output_dir=tmp_path / "other", **common, **keys)
    start, plain, other = map(scores, (sft, tmp_path / "plain", tmp_path / "other"))
    assert np.abs(other - plain).max() < 0.25 * np.abs(plain - start).max()


@pytest.mark.parametrize("use_peft", [False, True])
def test_bfloat16_rounds_frozen_weights_alone(data, backbone, tmp_path, use_peft):
    keys = {"dataset": data, "model_name_or_path": backbone, "output_dir": tmp_path}
    keys |= {"encoding": "dimacs", "max_tokens": 300, "dtype": "bfloat16", "use_peft": use_peft}
    model = SelectorTrainer(preflight(SFT, **keys)).model
    kinds = {(weights.requires_grad, weights.dtype) for weights in model.parameters()}
    assert {dtype for is_trained, dtype in kinds if is_trained} == {torch.float32}
    assert ((False, torch.bfloat16) in kinds) == use_peft
    assert model.backbone.rotary_emb.inv_freq.dtype == torch.float32


def test_one_process_takes_one_of_several_gpus(data, tmp_path, monkeypatch):
    finish = TrainingArguments.__post_init__
    monkeypatch.setattr(
        TrainingArguments, "__post_init__", lambda args: finish(args) or setattr(args, "_n_gpu", 8)
    )
    args = preflight(SFT, dataset=data, output_dir=tmp_path).training
    assert args.train_batch_size == args.per_device_train_batch_size


def test_gpu_check_passes_every_stage_on_a_tiny_shape():
    command = [sys.executable, ROOT / "benchmarks/gpu_check.py", "--tiny"]
    assert subprocess.check_output(command, text=True).count(" yes |") == 6


@pytest.mark.parametrize("eval_strategy", ["steps", "no"])
def test_non_finite_values_stop_the_run_and_leave_the_last_good_checkpoint(
    data, tmp_path, monkeypatch, eval_strategy
):
    step = SelectorTrainer.training_step

    def poisoned(self, *args):
        loss = step(self, *args)
        if self.state.global_step == 3:
            self.model.head[1].weight.grad.fill_(torch.nan)
        return loss

    monkeypatch.setattr(SelectorTrainer, "training_step", poisoned)
    keys = {"max_steps": 8, "save_steps": 2, "eval_steps": 2, "eval_strategy": eval_strategy}
    with pytest.raises(InputError, match=r"stopped after step 4: .*not finite"):
        varselect.train(SFT, dataset=data, output_dir=tmp_path, **keys)
    [saved] = tmp_path.rglob("model.safetensors")
    assert saved.parent.name == "checkpoint-2" and np.isfinite(scores(saved.parent)).all()
