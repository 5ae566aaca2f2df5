"""Formulas and models at each scale, from seeds that nothing else uses."""

from pathlib import Path

import numpy as np
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import PreTrainedTokenizerFast, Qwen3Config, Qwen3ForCausalLM, set_seed
from trl import ModelConfig

from varselect import Formula, generate, to_dimacs
from varselect.cdcl_trace.formulas import random_3sat, seeded
from varselect.neurosat.pairs import draw
from varselect.selector.adapters import add_adapter, save_classifier_config
from varselect.selector.checkpoint import add_head, save_checkpoint

SEED, SCALES = 7007, (1, 10)


def write_formulas(folder: Path) -> None:
    def save(name: str, formula: Formula) -> None:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(to_dimacs(formula))

    def large(clauses: int, ratio: float) -> Formula:
        literals = rng.integers(1, clauses / ratio, 3 * clauses) * rng.choice([-1, 1], 3 * clauses)
        return Formula.from_lengths(literals, np.full(clauses, 3))

    rng, families = np.random.default_rng(SEED), {"colouring": 140, "miter": 16, "clique": 20}
    for clauses in (30_000, 300_000, 3_000_000):
        save(f"{clauses}.cnf", large(clauses, 4.3))
    for scale in SCALES:
        save(f"easy-{30_000 * scale}.cnf", large(30_000 * scale, 2.5))
        for n in range(5 * scale):
            for family, size in families.items():
                save(f"formulas-{scale}/{family}/{n}.cnf", generate(family, size, SEED + n))
        for n in range(10 * scale):
            save(f"sr-{scale}/{n}.cnf", draw("sr", 40, rng).satisfiable)
            save(
                f"small-{scale}/{n}.cnf", Formula.from_clauses(random_3sat(10, seeded("", SEED, n)))
            )


def write_models(folder: Path) -> None:
    """A random Qwen3 of 50 MB a scale, its classifier, and an adapter of that."""
    set_seed(SEED)
    vocabulary = {token: n for n, token in enumerate(["<eos>", *"pcnf0123456789- \n"])}
    characters = Tokenizer(models.WordLevel(vocabulary, unk_token="<eos>"))
    characters.pre_tokenizer = pre_tokenizers.Split("", "isolated")
    widths = {"hidden_size": 512, "intermediate_size": 1360, "head_dim": 64}
    heads = {"num_attention_heads": 8, "num_key_value_heads": 8}
    for scale in SCALES:
        base, adapter = folder / f"base-{scale}", folder / f"adapter-{scale}"
        config = Qwen3Config(vocab_size=32, num_hidden_layers=4 * scale, **widths, **heads)
        Qwen3ForCausalLM(config).save_pretrained(base)
        PreTrainedTokenizerFast(tokenizer_object=characters).save_pretrained(base)
        model, encoding = add_head(base, {})
        save_checkpoint(model, encoding, folder / f"text-{scale}")
        (adapted := add_adapter(model, ModelConfig(use_peft=True))).save_pretrained(adapter)
        save_classifier_config(adapted, adapter)
