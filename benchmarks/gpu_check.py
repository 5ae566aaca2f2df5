"""Take the Qwen3-4B shape through the full-size recipes, on random weights: `make gpu-check`.

    python benchmarks/gpu_check.py [--only sft dpo grpo] [--tiny]

Each stage runs whole and with LoRA. A run fails if its weights stay put, or if its checkpoint
scores a state otherwise than the model did in memory. Without a GPU the shape is a tiny one.
It needs 45 GB in the temporary folder, and downloads nothing.
"""

import argparse
import gc
import json
import shutil
import sys
import tempfile
import time
from contextlib import redirect_stdout
from itertools import product
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer, models
from transformers import AutoConfig, AutoModel, PreTrainedTokenizerFast, TrainerCallback

import varselect
from varselect.runtime.catalogue import bundled
from varselect.runtime.markdown import table
from varselect.selector.torch_selector import TorchSelector
from varselect.training.dry_run import dry_run
from varselect.training.preflight import preflight
from varselect.training.selector.trainer import SelectorTrainer

HAS_GPU = torch.cuda.is_available()
STAGES = ["sft", "dpo", "grpo"]
TINY = {"vocab_size": 128, "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2}
TINY |= {"num_attention_heads": 2, "num_key_value_heads": 1, "head_dim": 8}
# The second state of a step meets the gradients in memory, and the second step Adam's moments.
SHORT_RUN = {"max_steps": 4, "gradient_accumulation_steps": 2, "max_train_states": 4}
SHORT_RUN |= {"eval_strategy": "no", "save_strategy": "no", "disable_tqdm": True}
LORA = {"use_peft": True, "dtype": "bfloat16", "learning_rate": 1e-4}
# A reload may differ by this share of what training changed, as merging an adapter rounds.
MAX_DRIFT = 0.25
COLUMNS = ["Run", "Tokens", "Tokens/s", "Peak GB", "Estimate", "Weights moved", "Scores moved"]
COLUMNS += ["Reload differs", "Serving GB", "Passed"]


class StepClock(TrainerCallback):
    def __init__(self) -> None:
        self.ends: list[float] = []

    def on_step_end(self, *args, **kwargs) -> None:
        if HAS_GPU:
            torch.cuda.synchronize()
        self.ends.append(time.perf_counter())


def write_backbone(folder: Path, is_tiny: bool) -> None:
    """Its tokenizer spends a token on each character, as Qwen's does on each digit."""
    shape = json.loads(Path(__file__).with_name("qwen3_4b.json").read_text())
    config = AutoConfig.for_model(**shape | (TINY if is_tiny else {}))
    torch.manual_seed(0)
    with torch.device("cuda" if HAS_GPU else "cpu"):
        AutoModel.from_config(config, dtype=torch.bfloat16).save_pretrained(folder)
    characters = Tokenizer(models.BPE({chr(code): code for code in range(128)}, merges=[]))
    PreTrainedTokenizerFast(tokenizer_object=characters).save_pretrained(folder)


def write_data(folder: Path, is_tiny: bool) -> None:
    """At full size each state fills the context."""
    sizes = [70, 70] if is_tiny else [180, 180]
    definition = {"families": {"random_ksat": {"formulas": 4, "sizes": sizes}}}
    (path := folder.with_suffix(".yaml")).write_text(json.dumps(definition))
    options = {"states_per_formula": 1, "validation_share": 0, "test_share": 0}
    varselect.label(path, folder, expert="lookahead", unsat_only=True, **options)


def peak_gb() -> float:
    """Since the last call."""
    gc.collect()
    if not HAS_GPU:
        return float("nan")
    peak = torch.cuda.max_memory_allocated()
    torch.cuda.empty_cache()
    torch.cuda.reset_peak_memory_stats()
    return peak / 1e9


def watched_weights(model) -> torch.Tensor:
    return model.backbone.layers[0].mlp.down_proj.weight.detach().to("cpu", copy=True)


def check(stage: str, keys: dict) -> list[str]:
    plan = preflight(bundled(f"recipes/{stage}.yaml"), **keys)
    expected, trainer, clock = dry_run(plan), SelectorTrainer(plan), StepClock()
    trainer.add_callback(clock)
    live = TorchSelector(trainer.model, trainer.examples.encoding, plan.folder)
    state = trainer.examples.states.formula(trainer.examples.indices[0])
    tokens = np.mean(trainer.examples.lengths)
    [before], weights = live.score([state]), watched_weights(live.model)
    peak_gb()
    trainer.train()
    peak = peak_gb()
    live.model.eval()
    [after] = live.score([state])
    trainer.save_result()
    del trainer, live
    peak_gb()

    reloaded = TorchSelector.load(plan.folder)
    [again], is_shown = reloaded.score([state]), np.isfinite(after)
    share = (watched_weights(reloaded.model) != weights).float().mean().item()
    moved, drift = (np.abs(other[is_shown] - after[is_shown]).max() for other in (before, again))
    speed = tokens * plan.examples_per_step / np.median(np.diff(clock.ends))
    return [
        stage + " with LoRA" * plan.model.use_peft,
        *(f"{figure:,.0f}" for figure in (tokens, speed)),
        *(f"{figure:.1f}" for figure in (peak, expected.state_gb + expected.activation_gb)),
        *(f"{share:.1%}", f"{moved:.2g}", f"{drift:.2g}", f"{peak_gb():.1f}"),
        "yes" if share > 0.5 and drift < MAX_DRIFT * moved else "NO",
    ]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=STAGES, default=STAGES, help="sft always runs")
    parser.add_argument("--tiny", action="store_true", default=not HAS_GPU, help="a tiny shape")
    args = parser.parse_args()
    began, rows = time.perf_counter(), []
    with tempfile.TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        base, data, sft, other = (Path(scratch, name) for name in ("base", "data", "sft", "other"))
        write_backbone(base, args.tiny)
        write_data(data, args.tiny)
        for stage, extra in product(dict.fromkeys(["sft", *args.only]), ({}, LORA)):
            keys = {"dataset": data, "model_name_or_path": base if stage == "sft" else sft}
            keys |= {"output_dir": other if sft.exists() else sft}
            keys |= {"max_tokens": 300} if args.tiny else {}
            rows.append(check(stage, SHORT_RUN | keys | extra))
            print(f"After {time.perf_counter() - began:.0f} s:", *rows[-1], flush=True)
            shutil.rmtree(other, ignore_errors=True)
    device = torch.cuda.get_device_name() if HAS_GPU else "the CPU"
    print(f"{'A tiny shape' if args.tiny else 'Qwen3-4B'} on {device}, torch {torch.__version__}\n")
    print(table(COLUMNS, rows))
    return any(row[-1] != "yes" for row in rows)


if __name__ == "__main__":
    sys.exit(main())
