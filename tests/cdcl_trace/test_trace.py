import json
import shutil
from collections import defaultdict

import pytest
import torch
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from oracles import clause_lists, is_satisfiable
from safetensors.torch import load_file
from transformers import AutoTokenizer

import varselect
from varselect import Formula, InputError, Status
from varselect.cdcl_trace import environment
from varselect.cdcl_trace.episode import Episode
from varselect.cdcl_trace.formulas import random_3sat, seeded, varied
from varselect.cdcl_trace.language import WORDS, Segment, Token, segments, to_text
from varselect.cdcl_trace.metrics import token_accuracy
from varselect.cdcl_trace.model import load_model
from varselect.cdcl_trace.scratchpad import CDCLScratchpad
from varselect.cdcl_trace.solve import checked_answer, is_refutation, start_episode
from varselect.cdcl_trace.solver import TracedSolver
from varselect.cdcl_trace.trainer import NO_LOSS, pack
from varselect.checkpoints.model_card import model_card
from varselect.cnf.solver import solve
from varselect.training.preflight import preflight

RECIPES = ROOT / "recipes/cdcl_trace"
QUICK = {"bf16": False, "max_eval_states": 2, "max_steps": 2, "eval_steps": 2, "warmup_steps": 0}
QUICK |= {"per_device_train_batch_size": 1, "max_variables": 5}
TWO_CLAUSES = Formula.from_clauses([[1, 2], [-1, -2]])


def tokens(text):
    return [WORDS.index(word) for word in text.split()]


def traces_of(formula):
    solver = TracedSolver(start_episode(formula).pad)
    solver.call(Token.SOLVE_BEGIN)
    return solver.traces


def replay(formula):
    """Give the environment only the tokens that a model would write."""
    traces, episode = traces_of(formula), start_episode(formula)
    while not episode.is_over:
        [call] = [n for n, trace in enumerate(episode.traces) if trace is episode.trace]
        episode.take(traces[call][len(episode.trace)])
    assert episode.traces == traces
    return checked_answer(formula, episode)


def say(formula, text, repeats=1):
    episode = start_episode(formula)
    for token in tokens(text) * repeats:
        if not episode.is_over:
            episode.take(token)
    return checked_answer(formula, episode)


@pytest.fixture(autouse=True)
def one_thread():
    """On a busy machine, torch's threads wait for each other in each of these many tiny calls."""
    usual = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(usual)


@pytest.fixture(scope="module")
def shipped():
    return varselect.TraceSolver()


def test_solver_and_its_replayed_traces_agree_with_cadical():
    statuses = []
    for seed in range(120):
        rng = seeded("solver", seed)
        clauses = (random_3sat if seed % 2 else varied)(rng.randint(5, 25 if seed % 2 else 12), rng)
        statuses.append(replay(Formula.from_clauses(clauses)).status)
        assert statuses[-1] == solve(clauses, 10**6).status
    assert min(statuses.count(Status.SAT), statuses.count(Status.UNSAT)) > 20


@given(clause_lists, st.booleans())
def test_units_repeats_tautologies_and_empty_clauses_are_solved(clauses, has_empty):
    clauses = clauses + [[]] * has_empty
    expected = Status.SAT if is_satisfiable(clauses) else Status.UNSAT
    assert replay(Formula.from_clauses(clauses)).status == expected


def test_a_step_depends_on_nothing_outside_it():
    follows = defaultdict(set)
    for seed in range(150):
        for trace in traces_of(Formula.from_clauses(random_3sat(5, seeded("steps", seed)))):
            for segment in segments(trace, by_step=True):
                for at in (at for at, is_learned in enumerate(segment.is_learned()) if is_learned):
                    follows[tuple(segment.tokens[:at])].add(segment.tokens[at])
    assert len(follows) > 10_000 and max(map(len, follows.values())) == 1


def test_loss_is_zero_on_bos_the_task_and_reads_and_packed_pieces_stay_apart():
    text = "[BOS] SOLVE_BEGIN LEARN READ_CONFLICT READ_BEGIN x1 READ_END WRITE_CLAUSES x1"
    long, short = Segment(tokens(text), 2), Segment(tokens("[BOS] SOLVE_BEGIN DECIDE SAT"), 3)
    batch = pack([(segment, [*range(len(segment.tokens))]) for segment in (short, long, short)])
    learned = [to_text(row[row != NO_LOSS].tolist()) for row in batch.pop("labels")]
    assert learned == ["LEARN READ_CONFLICT WRITE_CLAUSES x1", "SAT SAT"]
    model = load_model("shipped-trace")
    alone = model(torch.tensor([short.tokens])).logits[0]
    torch.testing.assert_close(model(**batch).logits[1, 4:8], alone, atol=1e-4, rtol=1e-4)


def test_stored_checkpoint_keeps_its_logits_and_its_tokenizers_ids():
    stored = ROOT / "tests/stored/v1"
    logits = load_model(stored / "trace")(
        torch.tensor([tokens("[BOS] SOLVE_BEGIN PROPAGATE")])
    ).logits
    expected = json.loads((stored / "trace_logits.json").read_text())
    assert logits[0, -1, :8].tolist() == pytest.approx(expected, abs=1e-3)
    tokenizer = AutoTokenizer.from_pretrained(stored / "trace")
    assert tokenizer("\n ".join(WORDS))["input_ids"] == [*range(len(WORDS))]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("BACKTRACK", "no level to take back"),
        ("WRITE_ASSIGNMENTS x1 -x1 WRITE_END", "x1 is assigned twice"),
        ("WRITE_CLAUSES x1 SAT", "WRITE_CLAUSES is followed by SAT"),
        ("FIND_REASONS x1", "x1 has no reason"),
        ("READ_BEGIN", "out of place"),
        ("SOLVE_BEGIN", "cannot call"),
        ("DECIDE", "endless loop"),
        ("WRITE_CLAUSES x1 WRITE_END LEARN", "endless loop"),
        ("RETURN", "no verdict"),
        ("SAT RETURN", "does not satisfy"),
        ("UNSAT RETURN", "do not refute"),
        ("WRITE_CLAUSES WRITE_END UNSAT RETURN", "do not refute"),
    ],
)
def test_wrong_run_is_unknown_with_its_reason(text, reason):
    answer = say(TWO_CLAUSES, text, repeats=1000)
    assert answer.status is Status.UNKNOWN and reason in answer.reason


@given(st.lists(st.sampled_from([*WORDS[:6], *WORDS[50:]]), max_size=40))
def test_no_tokens_give_a_wrong_answer_or_a_crash(words):
    assert say(TWO_CLAUSES, " ".join([*words, "UNSAT", "RETURN"])).status is not Status.UNSAT


def test_each_lemma_must_follow_by_propagation():
    clauses = [[1, 2], [1, -2], [-1, 2], [-1, -2]]
    assert is_refutation(clauses, [[1]]) and not is_refutation(clauses, [])
    assert not is_refutation(clauses[1:], [[1]])


@pytest.mark.parametrize("library", ["onnxruntime", "torch"])
@pytest.mark.parametrize("context", ["step", "call"])
def test_batched_cache_gives_the_plain_tokens(context, library, monkeypatch, tmp_path):
    monkeypatch.setattr(environment, "MAX_BATCH", 2)
    model = load_model("shipped-trace")
    model.config.trace_context = context
    model.save_pretrained(tmp_path, save_original_format=False)
    formulas = [random_3sat(3 + n, seeded("cache", n))[: 3 + n] for n in range(3)]
    ours, plain = ([Episode(CDCLScratchpad(f), max_tokens=240) for f in formulas] for _ in "ab")
    environment.AutoregressiveCDCLEnvironment(model if library == "torch" else tmp_path).run(ours)
    for episode in plain:
        while not episode.is_over:
            logits = model(torch.tensor([episode.context(context == "step")])).logits
            episode.take(int(logits[0, -1].argmax()))
    assert [e.traces for e in ours] == [e.traces for e in plain]


def test_shipped_model_solves_fresh_formulas_and_is_small(shipped):
    formulas = [random_3sat(5 + n % 7, seeded("shipped", n)) for n in range(40)]
    answers = shipped.solve([*map(Formula.from_clauses, formulas)])
    truths = [Status.SAT if is_satisfiable(clauses) else Status.UNSAT for clauses in formulas]
    assert all(
        a.status in (truth, Status.UNKNOWN) for a, truth in zip(answers, truths, strict=True)
    )
    for status in (Status.SAT, Status.UNSAT):
        assert sum(a.status is status for a in answers) >= 0.8 * truths.count(status) > 0
    assert sum(f.stat().st_size for f in (ROOT / "varselect/shipped/trace").iterdir()) < 10**7


def test_command_answers_in_the_files_own_numbers_and_refuses_a_large_formula(cli, tmp_path):
    sat, unsat, large = (tmp_path / name for name in ("sat.cnf", "unsat.cnf", "large.cnf"))
    sat.write_text("p cnf 9000 2\n9000 0\n-9000 -70 0\n")
    unsat.write_text("p cnf 2 4\n1 2 0\n1 -2 0\n-1 2 0\n-1 -2 0\n")
    large.write_text(" ".join(map(str, range(1, 27))) + " 0\n")
    code, out, error = cli("trace", "solve", sat, "--show-trace")
    assert code == 10 and out.splitlines()[1:] == ["s SATISFIABLE", "v -70 9000 0"]
    assert "PROPAGATED x2" in error and error.endswith("SAT RETURN\n")
    assert cli("trace", "solve", unsat)[0] == 20
    code, out, error = cli("trace", "solve", unsat, large, sat, "--json")
    assert code == 1 and "large.cnf: the formula has 26 variables" in error
    assert [json.loads(line).get("status") for line in out.splitlines()] == ["UNSAT", None, "SAT"]


@pytest.mark.parametrize("name", ["solve", "unit_propagation", "conflict_analysis", "mixed"])
def test_papers_recipe_trains_for_a_few_steps(name, tmp_path):
    recipe = RECIPES / f"paper_{name}.yaml"
    assert 9.4e6 < varselect.check_recipe(recipe).parameters < 9.6e6
    summary = varselect.train(recipe, output_dir=tmp_path, **QUICK | {"max_eval_states": 1})
    assert summary["steps"] == 2 and len(summary["train_families"]) == (3 if name == "mixed" else 1)
    assert "varselect trace solve" in model_card(tmp_path, "user/model")


def test_traces_over_the_context_are_counted_and_a_resumed_run_matches(tmp_path, caplog):
    backbone = {"model_type": "gpt_neox", "num_hidden_layers": 1, "num_attention_heads": 2}
    backbone |= {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 24}
    keys = QUICK | {"backbone": backbone, "max_steps": 4}
    whole = varselect.train(RECIPES / "small.yaml", output_dir=tmp_path / "whole", **keys)
    assert 0 < whole["validation"][0]["left_out"] < whole["validation"][1]["left_out"]
    assert "longer than the context" in caplog.text
    shutil.copytree(tmp_path / "whole", tmp_path / "cut")
    shutil.rmtree(tmp_path / "cut/checkpoint-4")
    (tmp_path / "cut/training.json").unlink()
    assert varselect.train(RECIPES / "small.yaml", output_dir=tmp_path / "cut", **keys) == whole
    weights = (load_file(tmp_path / run / "model.safetensors") for run in ("whole", "cut"))
    torch.testing.assert_close(*weights)

    content = varselect.make_trace_report(
        tmp_path / "r", [tmp_path / "cut"], generations=2, formulas=1
    )
    [cells], [run] = content["models"].values(), content["end_to_end"].values()
    assert cells["solve"]["out_of_distribution"]["over_context"] == 2
    assert cells["solve"]["out_of_distribution"]["exact_match"] == 0
    assert sum(run["unknown"].values()) == 21
    assert "no like-for-like comparison" in (tmp_path / "r/report.html").read_text()


def test_report_measures_the_shipped_model(cli, tmp_path):
    code, out, _ = cli("trace", "report", "--out", tmp_path, "--generations", 3, "--formulas", 0)
    cells = json.loads((tmp_path / "report.json").read_text())["models"]["shipped-trace"]
    assert code == 0 and "Exact match" in out
    assert all(cell["in_distribution"]["exact_match"] == 1 for cell in cells.values())
    assert token_accuracy([1, 2, 9], [1, 2, 3, 4]) == token_accuracy([1, 2, 3, 4], [1, 2, 9]) == 0.5


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"max_variables": 26}, "the language has 25"),
        ({"procedures": ["solv"]}, 'Did you mean "solve"'),
        ({"backbone": {"model_type": "qwen3"}}, "model_type gpt_neox"),
        ({"curriculum": 0.5}, "key of NeuroSAT alone"),
    ],
)
def test_wrong_setting_is_named(keys, cause):
    with pytest.raises(InputError, match=cause):
        preflight(RECIPES / "small.yaml", **keys)
