"""Our DPO beside the plain one, on the same backbone, pairs and machine.

    python benchmarks/dpo_speed.py throughput DATA SFT
    python benchmarks/dpo_speed.py throughput DATA qwen3-4b
    python benchmarks/dpo_speed.py reward DATA SFT

`throughput` gives pairs per second, reference pass included, and peak memory. SFT is a checkpoint
of the dimacs encoding. "qwen3-4b" builds that shape with random weights, and fills every input to
8,192 tokens; it needs a GPU. `reward` gives the validation reward by training time,
without the time of validation itself. Each run has a process of its own.
"""

import argparse
import json
import resource
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stdout
from functools import partial
from itertools import islice
from pathlib import Path

import loky
import numpy as np
import plain_dpo
import torch
from transformers import AutoConfig, AutoModelForCausalLM, TrainerCallback, set_seed

from varselect.checkpoints.folders import locate
from varselect.data.dataset import Dataset, prefer_unsat
from varselect.runtime.catalogue import bundled
from varselect.selector.checkpoint import load_checkpoint, skeleton
from varselect.selector.classifier import VariableClassifier
from varselect.selector.dimacs_encoding import DimacsEncoding
from varselect.selector.modeling_varselect import ClassifierConfig
from varselect.selector.protocol import pick
from varselect.selector.torch_selector import TorchSelector
from varselect.training.preflight import preflight
from varselect.training.selector.dpo import Dpo
from varselect.training.selector.examples import Examples
from varselect.training.selector.objective import IGNORED
from varselect.training.selector.trainer import SelectorTrainer

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
FULL_SIZE = "qwen3-4b"


class CharacterTokenizer:
    """For random weights: one token a character, repeated up to the full length."""

    def __call__(self, text: str, verbose: bool) -> dict[str, list[int]]:
        return {"input_ids": np.resize(list(text.encode()), 8192).tolist()}


def peak_gb() -> float:
    if DEVICE == "cuda":
        return torch.cuda.max_memory_allocated() / 1e9
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def now() -> float:
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def examples_of(args: argparse.Namespace, encoding, limit: int | None) -> Examples:
    states = Dataset.open(args.data).states("train")
    metadata = prefer_unsat(states.metadata)
    chosen = metadata.sample(min(limit or len(metadata), len(metadata)), random_state=0).index
    examples = Examples(states, chosen.tolist(), encoding, Dpo())
    examples.drop_unlabelled()
    return examples


def shuffled_pairs(examples: Examples) -> Iterator[plain_dpo.Pair]:
    """Encode ahead of time, as we do, so that the baseline's clock sees none of it."""
    states, pairs = [], []
    for position in range(len(examples)):
        example = examples[position]
        tensors = [torch.tensor(example[k], device=DEVICE) for k in ("tokens", "attention_mask")]
        is_free = torch.tensor(example["slots"] != 0, device=DEVICE)
        states.append((tuple(tensor[None] for tensor in tensors), is_free))
        slots = example["candidate_slots"][np.argwhere(example["labels"] != IGNORED)]
        pairs.append(np.insert(slots, 0, position, axis=1))
    order = np.random.default_rng(0).permutation(np.concatenate(pairs))
    return ((*states[position], chosen, rejected) for position, chosen, rejected in order)


def text_setting(args: argparse.Namespace) -> tuple[ClassifierConfig, DimacsEncoding]:
    if args.sft == FULL_SIZE:
        shape = json.loads(Path(__file__).with_name("qwen3_4b.json").read_text())
        with torch.device("meta"):
            return skeleton(shape, {}).config, DimacsEncoding(CharacterTokenizer(), 600, 8192)
    config = AutoConfig.from_pretrained(folder := locate(args.sft))
    config.max_tokens = args.max_tokens or config.max_tokens
    return config, DimacsEncoding.load(config, folder)


def plain_throughput(args: argparse.Namespace) -> tuple[float, float]:
    config, encoding = text_setting(args)
    pairs = shuffled_pairs(examples_of(args, encoding, args.states))
    # The time and memory of a step do not depend on the values of the weights.
    with torch.device(DEVICE):
        language_model = AutoModelForCausalLM.from_config(config.text_config, dtype=args.dtype)
        model = plain_dpo.PlainClassifier(language_model).to(language_model.dtype)
    if args.plain_checkpointing:
        language_model.activation_checkpointing_enable()
    precision = partial(torch.autocast, DEVICE, torch.bfloat16)
    start = now()
    *_, done = plain_dpo.train(model, islice(pairs, 2 * plain_dpo.ACCUMULATION), 1e-6, precision)
    return done / (now() - start), peak_gb()


def our_throughput(args: argparse.Namespace) -> tuple[float, float]:
    config, encoding = text_setting(args)
    examples = examples_of(args, encoding, args.states)
    pairs = examples.drop_unlabelled()
    config.text_config.dtype = getattr(torch, args.dtype)
    with torch.device(DEVICE):
        model = VariableClassifier(config).to(config.text_config.dtype)
    with tempfile.TemporaryDirectory() as out:
        keys = {"dataset": args.data, "model_name_or_path": out, "output_dir": out}
        keys |= {"num_train_epochs": 1, "eval_strategy": "no", "save_strategy": "no"}
        # Two optimiser steps, like the baseline: the second meets Adam's state in memory.
        keys |= {"gradient_accumulation_steps": -(-len(examples) // 2)}
        plan = preflight(bundled("recipes/dpo.yaml"), use_cpu=DEVICE == "cpu", **keys)
        trainer = SelectorTrainer(plan, (model, examples, None))
        start = now()
        trainer.train()
        return pairs / (now() - start), peak_gb()


class Curve(TrainerCallback):
    """Validation rewards by training time."""

    def __init__(self, args: argparse.Namespace, selector: TorchSelector) -> None:
        self.states = Dataset.open(args.data).states("validation")
        self.indices = prefer_unsat(self.states.metadata).index.tolist()
        self.formulas = [self.states.formula(index) for index in self.indices]
        encoded = {id(formula): selector.encoding.encode(formula) for formula in self.formulas}
        self.encode = lambda formula: encoded[id(formula)]
        self.selector, selector.encoding = selector, self
        self.points: list[tuple[float, float]] = []
        self.start, self.due = now(), 1.0

    def measure_if_due(self) -> float:
        seconds = now() - self.start
        if seconds >= self.due:
            self.selector.model.eval()
            picks = pick(self.selector, self.formulas)
            self.points.append((seconds, np.mean(self.states.score_picks(self.indices, picks))))
            self.start, self.due = now() - seconds, seconds * 1.4
        return seconds

    def on_step_end(self, *args, **kwargs) -> None:
        self.measure_if_due()


def plain_curve(args: argparse.Namespace, learning_rate: float) -> list[tuple[float, float]]:
    model, encoding = load_checkpoint(folder := locate(args.sft))
    pairs = shuffled_pairs(examples_of(args, encoding, None))
    curve = Curve(args, TorchSelector(model.to(DEVICE), encoding, folder))
    for _ in plain_dpo.train(model, pairs, learning_rate, torch.enable_grad):
        if curve.measure_if_due() > args.seconds:
            break
    return curve.points


def our_curve(args: argparse.Namespace) -> list[tuple[float, float]]:
    with tempfile.TemporaryDirectory() as out:
        keys = {"dataset": args.data, "model_name_or_path": args.sft, "output_dir": out}
        plan = preflight(args.recipe, eval_strategy="no", save_strategy="no", **keys)
        trainer, folder = SelectorTrainer(plan), locate(args.sft)
        curve = Curve(args, TorchSelector(trainer.model, trainer.examples.encoding, folder))
        trainer.add_callback(curve)
        trainer.train()
    return curve.points


def quietly(function, *arguments):
    set_seed(0)
    with redirect_stdout(sys.stderr):
        return function(*arguments)


def in_own_process(function, *arguments):
    with loky.ProcessPoolExecutor(1) as pool:
        return pool.submit(quietly, function, *arguments).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["throughput", "reward"])
    parser.add_argument("data")
    parser.add_argument("sft")
    parser.add_argument("--states", type=int, default=32)
    parser.add_argument("--max-tokens", type=int, help="in place of the checkpoint's")
    parser.add_argument("--dtype", help="of the weights (default: float32; bfloat16 for qwen3-4b)")
    parser.add_argument("--plain-checkpointing", action="store_true", help="if it does not fit")
    parser.add_argument("--recipe", default=bundled("recipes/small/dpo.yaml"))
    parser.add_argument("--plain-rates", type=float, nargs="+", default=[1e-3, 3e-3])
    parser.add_argument("--seconds", type=float, default=60, help="of each plain run")
    args = parser.parse_args()
    args.dtype = args.dtype or ("bfloat16" if args.sft == FULL_SIZE else "float32")
    if args.sft == FULL_SIZE and DEVICE == "cpu":
        raise SystemExit(f"{FULL_SIZE} needs a GPU.")
    if args.measure == "throughput":
        for name, run in (("ours", our_throughput), ("plain", plain_throughput)):
            speed, peak = in_own_process(run, args)
            print(f"{name}: {speed:.2f} pairs/s, peak {peak:.2f} GB on {DEVICE}", flush=True)
        return
    runs = {f"plain, learning rate {rate}": (plain_curve, args, rate) for rate in args.plain_rates}
    for name, call in {"ours": (our_curve, args), **runs}.items():
        points = ", ".join(f"{s:.0f} s {reward:.3f}" for s, reward in in_own_process(*call))
        print(f"{name}: {points}", flush=True)


if __name__ == "__main__":
    main()
