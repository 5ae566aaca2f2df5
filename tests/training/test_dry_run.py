"""`recipes check` and `train` refuse the same things, in the same line."""

import shutil

import pytest
from conftest import ROOT

import varselect

SFT, DPO, GRPO = (ROOT / f"recipes/small/{stage}.yaml" for stage in ("sft", "dpo", "grpo"))
NEUROSAT, TRACE = ROOT / "recipes/neurosat/paper.yaml", ROOT / "recipes/cdcl_trace/small.yaml"


def refusal(cli, recipe, *flags):
    checked, trained = cli("recipes", "check", recipe, *flags), cli("train", recipe, *flags)
    assert checked == trained and checked[:2] == (1, "") and checked[2].count("\n") == 1
    return checked[2]


@pytest.mark.parametrize(
    ("recipe", "flags", "cause"),
    [
        (SFT, "--lr_scheduler_type cosine_with_min_lr", "min_lr"),
        (SFT, '--lr_scheduler_kwargs {"cycles":2}', "cycles"),
        (SFT, "--report_to wandb", "report_to"),
        (SFT, "--report_to wnadb", "wnadb"),
        (SFT, "--optim paged_adamw_8bit", "optim"),
        (SFT, "--adam_beta1 2", "beta"),
        (SFT, "--metric_for_best_model rewrd", 'Did you mean "reward"'),
        (SFT, "--attn_implementation quick", "quick"),
        (SFT, "--encoding dimacs", "needs a pretrained backbone"),
        (SFT, "--exclude_families miter pigeonhole random_ksat", "leaves no"),
        (SFT, "--use_peft true --lora_target_modules absent", "No modules were targeted"),
        (DPO, "--margin 99", "no pairs"),
        (DPO, "--shortlist_size 5", "its shortlist_size is 96"),
        (DPO, "--model_name_or_path shipped-trace", "starts from a checkpoint"),
        (GRPO, "--metric_for_best_model loss", "unknown metric"),
        # Keys that could not take effect.
        (SFT, "--neftune_noise_alpha 5", "does not apply to the features encoding"),
        (SFT, "--max_tokens 100", "does not apply to the features encoding"),
        (SFT, "--iterations 3", "does not apply to the features encoding"),
        (SFT, "--beta 0.1", "does not apply to the sft stage"),
        (DPO, "--epsilon 0.2", "does not apply to the dpo stage"),
        (GRPO, "--margin 0.1", "does not apply to the grpo stage"),
        (SFT, "--lora_r 8", "without use_peft"),
        (SFT, "--hub_model_id me/selector", "without push_to_hub"),
        (DPO, "--model_revision v2", "not on the Hub"),
        (SFT, "--muon true --optim sgd", "does not apply to muon"),
        (SFT, "--label_names x", "no effect"),
        (SFT, "--do_train false", "no effect"),
        (NEUROSAT, "--epsilon 0.1", "does not apply to NeuroSAT"),
        (NEUROSAT, "--neftune_noise_alpha 5", "does not apply to NeuroSAT"),
        (TRACE, "--dtype bfloat16", "does not apply to the CDCL-trace model"),
        # Keys of other trainers.
        (SFT, "--torch_dtype float32", 'Use "dtype".'),
        (SFT, "--overwrite_output_dir true", '"overwrite_output_dir".\n'),
        (DPO, "--loss_type ipo", '"loss_type".\n'),
    ],
)
def test_wrong_key_gets_the_same_line_from_both(cli, data, sft, tmp_path, recipe, flags, cause):
    inputs = ["--dataset", data] * (recipe in (SFT, DPO, GRPO))
    inputs += ["--model_name_or_path", sft] * (recipe in (DPO, GRPO))
    assert cause in refusal(cli, recipe, *inputs, "--output_dir", tmp_path / "out", *flags.split())
    assert not (tmp_path / "out").exists()


def test_wrong_input_or_output_gets_the_same_line_from_both(cli, data, sft, backbone, tmp_path):
    def check(dataset, start, out):
        return refusal(
            cli, DPO, "--dataset", dataset, "--model_name_or_path", start, "--output_dir", out
        )

    changed = shutil.copytree(data, tmp_path / "data")
    shutil.copy(data / "test.parquet", changed / "validation.parquet")
    assert "validation.parquet: missing or changed" in check(changed, sft, tmp_path / "out")
    assert "starts from a checkpoint" in check(data, backbone, tmp_path / "out")
    assert "other settings" in check(data, sft, sft)
    assert "is a file" in check(data, sft, changed / "README.md" / "out")


def test_number_in_exponent_form_is_a_number_at_any_depth(data, tmp_path):
    text = SFT.read_text().replace("backbone:\n", "backbone:\n  rms_norm_eps: 1e-5\n")
    (tmp_path / "r.yaml").write_text(text + "lr_scheduler_kwargs:\n  min_lr: 1e-6\n")
    keys = {"dataset": data, "output_dir": tmp_path / "out", "max_steps": 2}
    summary = varselect.train(tmp_path / "r.yaml", lr_scheduler_type="cosine_with_min_lr", **keys)
    assert '"rms_norm_eps": 1e-05' in summary["recipe"]["backbone"]
