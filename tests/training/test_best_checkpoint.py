"""A run that starts from a model never hands on a worse one."""

import numpy as np
import pytest
import torch
from conftest import ROOT
from safetensors.torch import load_file

import varselect
from varselect.runtime.catalogue import SHIPPED

RUINOUS = {"learning_rate": 3.0, "max_steps": 2, "eval_steps": 1, "warmup_steps": 0}
QUICK = {"bf16": False, "max_eval_states": 8, "per_device_train_batch_size": 1}


@pytest.mark.parametrize(
    ("recipe", "start", "keys"),
    [
        ("small/dpo", "shipped", {"learning_rate": 0}),
        ("small/grpo", "shipped", {"learning_rate": 0, "use_peft": True, "num_iterations": 1}),
        ("cuber/sft", "shipped", {"learning_rate": 0}),
        (
            "neurosat/votes",
            "shipped-neurosat",
            QUICK | {"compile_step": False, "learning_rate": 0.3},
        ),
        ("cdcl_trace/small", "shipped-trace", QUICK),
    ],
)
def test_start_is_kept_if_no_step_beats_it(data, tmp_path, caplog, recipe, start, keys):
    keys = RUINOUS | keys | {"model_name_or_path": start, "output_dir": tmp_path}
    inputs = {"dataset": data} if start == "shipped" else {}
    summary = varselect.train(ROOT / f"recipes/{recipe}.yaml", **keys, **inputs)
    assert [point["step"] for point in summary["validation"]] == [0, 1, 2]
    assert summary["kept_step"] == 0 and "did not beat its start" in caplog.text
    found, expected = (load_file(f / "model.safetensors") for f in (tmp_path, SHIPPED[start]))
    torch.testing.assert_close(found, expected, rtol=0, atol=0)
    if keys.get("use_peft"):
        varselect.merge(tmp_path / "adapter", start, tmp_path / "merged")
        torch.testing.assert_close(load_file(tmp_path / "merged/model.safetensors"), expected)


def test_run_with_its_own_reward_keeps_the_step_that_is_best_by_that(data, sft, tmp_path):
    def rarity(outcome):
        return -float((np.abs(outcome.state.literals) == outcome.variable).sum())

    keys = {"dataset": data, "model_name_or_path": sft, "max_steps": 20, "eval_steps": 10}
    keys |= {"learning_rate": 0.01, "output_dir": tmp_path}
    summary = varselect.train(ROOT / "recipes/small/dpo.yaml", reward=rarity, **keys)
    points = {point["step"]: point for point in summary["validation"]}
    kept = points[summary["kept_step"]]
    assert kept["own_reward"] > points[0]["own_reward"] and kept["reward"] < points[0]["reward"]
