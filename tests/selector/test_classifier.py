import json
import shutil

import numpy as np
import pytest
import torch
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from oracles import clause_lists, propagate
from transformers import AutoModelForCausalLM, AutoTokenizer

import varselect
from varselect import Formula, InputError, generate, simplify
from varselect.cnf.propagation import index_clauses
from varselect.cnf.symmetry import shuffle
from varselect.heuristics.selectors import HEURISTICS
from varselect.heuristics.weights import most_promising
from varselect.selector.checkpoint import add_head
from varselect.selector.torch_selector import TorchSelector

INPUTS = ROOT / "tests/inputs"


def dimacs_selector(backbone, **head):
    return TorchSelector(*add_head(backbone, head), backbone)


@pytest.mark.parametrize("side", ["left", "right"])
def test_dimacs_logits_are_the_head_on_the_language_models_last_real_token(backbone, side):
    model, _ = add_head(backbone, {})
    tokenizer = AutoTokenizer.from_pretrained(backbone, padding_side=side)
    texts = ["p cnf 2 1\n1 -2 0\n", "p cnf 3 2\n1 2 3 0\n-1 -3 0\n"]
    batch = tokenizer(texts, padding=True, return_tensors="pt")
    logits = model.eval()(batch["input_ids"], batch["attention_mask"])
    assert logits.shape == (2, 601)
    language_model = AutoModelForCausalLM.from_pretrained(backbone)
    for text, row in zip(texts, logits, strict=True):
        ids = tokenizer(text, return_tensors="pt")["input_ids"]
        hidden = language_model(ids, output_hidden_states=True).hidden_states[-1][0, -1]
        torch.testing.assert_close(row, model.head(hidden))


def test_dimacs_text_is_renumbered_and_only_free_variables_get_probability(backbone):
    selector = dimacs_selector(backbone)
    state = simplify(Formula.from_clauses([[5], [-5, 70, -9000], [9000, 800]]))
    encoded = selector.encoding.encode(state)
    text = "".join(selector.encoding.tokenizer.convert_ids_to_tokens(encoded.tokens))
    assert (text, encoded.slots.tolist()) == ("p cnf 3 2\n1 -3 0\n3 2 0\n", [0, 70, 800, 9000])
    assert np.exp(selector.score([state])[0]).sum() == pytest.approx(1)


def test_symmetric_copy_keeps_each_slot_on_its_variable(backbone):
    encoding = dimacs_selector(backbone).encoding
    # Variable 10 n occurs n times, which identifies it under any renaming.
    state = Formula.from_clauses([[10 * n for n in range(low, 7)] for low in range(1, 7)])
    texts = set()
    for seed in range(5):
        encoded = encoding.encode_shuffled(state, np.random.default_rng(seed))
        texts.add(text := "".join(encoding.tokenizer.convert_ids_to_tokens(encoded.tokens)))
        counts = np.bincount(np.abs(varselect.parse_dimacs(text).literals))
        assert encoded.slots.tolist() == (10 * counts).tolist()
    assert len(texts) == 5


@pytest.mark.parametrize("head", [{"max_variables": 20}, {"max_tokens": 200}])
@pytest.mark.parametrize("long_clause", [[], [list(range(1, 5000))]])
def test_large_state_is_reduced_to_whole_dimacs_and_the_user_is_told(
    backbone, caplog, head, long_clause
):
    hub = [[sign * 777, n, n + 1] for n in range(1, 40) for sign in (1, -1)]
    state = simplify(Formula.from_clauses(generate("parity", 99).clauses() + hub + long_clause))
    selector = dimacs_selector(backbone, **head)
    encoded = selector.encoding.encode(state)
    assert len(encoded.tokens) <= selector.model.config.max_tokens
    text = "".join(selector.encoding.tokenizer.convert_ids_to_tokens(encoded.tokens))
    shown = varselect.parse_dimacs(text).num_variables
    assert shown == len(encoded.slots) - 1 <= selector.model.config.max_variables
    [best] = most_promising(index_clauses(state), state.can_split, 1)
    assert state.variables[best] in encoded.slots
    assert shown > 16 or len(encoded.tokens) > 175  # The limit is used, not merely kept.
    assert np.isfinite(selector.score([state])[0]).sum() == shown
    assert "1 of 1 states exceed" in caplog.text


@pytest.mark.parametrize("name", ["model", "occurrences", "jeroslow_wang", "lookahead", "backbone"])
@pytest.mark.parametrize("family", ["random_ksat", "power_law", "random_csp"])
def test_scores_ignore_names_signs_and_order(sft, name, family):
    selector = varselect.load_selector(sft if name == "model" else name)
    state = simplify(generate(family, 50))
    copy, images = shuffle(state, np.random.default_rng(0))
    before, after = selector.score([state, copy])
    assert len(set(before)) > 5
    np.testing.assert_allclose(after[np.abs(images) - 1], before, rtol=1e-4)


def test_scores_do_not_depend_on_the_rest_of_the_batch(sft, backbone):
    states = [simplify(generate("random_ksat", size)) for size in (12, 30, 20)]
    for selector in (varselect.load_selector(sft), dimacs_selector(backbone)):
        for state, together in zip(states, selector.score(states), strict=True):
            np.testing.assert_allclose(together, selector.score([state])[0], atol=1e-4)


@given(clause_lists, st.sampled_from([*HEURISTICS, "model"]))
def test_prediction_is_always_a_free_variable(sft, clauses, name):
    left = propagate(clauses)
    selector = varselect.load_selector(sft if name == "model" else name)
    prediction = varselect.predict(Formula.from_clauses(clauses), selector, top=99)
    assert set(prediction.top) == {abs(x) for clause in left or [] for x in clause}
    assert prediction.status == ("UNSAT" if left is None else "UNKNOWN" if left else "SAT")


@pytest.mark.parametrize("clauses", [[list(range(1, 9001))], [[-n, n + 1] for n in range(1, 3000)]])
def test_extreme_formula_gets_finite_scores(sft, clauses):
    for name in (sft, *HEURISTICS):
        prediction = varselect.predict(Formula.from_clauses(clauses), varselect.load_selector(name))
        assert len(prediction.scores) == 5 and np.isfinite(prediction.scores).all()


def test_predict_answers_in_the_files_own_numbers_with_the_shipped_selector(cli):
    names = ["sparse-numbers.cnf", "tautology.cnf", "repeated-literal.cnf"]
    code, out, _ = cli("predict", *(INPUTS / name for name in names), "--json")
    sparse, tautology, refuted = map(json.loads, out.splitlines())
    assert code == 0 and sorted(sparse["top"]) == [7, 1999999999]
    assert sorted(tautology["top"]) == [2, 3] and tautology["variable"] == tautology["top"][0]
    assert (refuted["variable"], refuted["status"]) == (None, "UNSAT")


def test_unusable_checkpoint_is_refused_by_its_cause(sft, backbone, tmp_path):
    with pytest.raises(InputError, match="no head"):
        varselect.load_selector(backbone)
    with pytest.raises(InputError, match="no such folder"):
        varselect.load_selector("lookahed")
    copy = shutil.copytree(sft, tmp_path / "copy")
    (copy / "model.safetensors").write_bytes((sft / "model.safetensors").read_bytes()[:999])
    with pytest.raises(InputError, match="cannot be loaded"):
        varselect.load_selector(copy)
    (copy / "config.json").write_text(json.dumps({"model_type": "varselect", "format_version": 9}))
    with pytest.raises(InputError, match="checkpoint format 9"):
        varselect.load_selector(copy)
