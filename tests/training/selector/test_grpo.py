import math

import numpy as np
import pytest
import torch
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st

import varselect
from varselect import InputError, Outcome
from varselect.data import dataset
from varselect.data.rewards import REWARDS
from varselect.selector.protocol import pick
from varselect.training.selector.grpo import Grpo
from varselect.training.selector.keys import SelectorKeys
from varselect.training.selector.sampler import StepSampler

GRPO = ROOT / "recipes/small/grpo.yaml"


@pytest.fixture
def states(data):
    return dataset.Dataset.open(data).states("train")


def batch_of(states, reference):
    slots = torch.tensor(states.formula(0).variables[: reference.shape[1]])[None]
    given = {"slots": slots, "is_pickable": slots > 0, "reference": reference}
    return {"index": torch.tensor([[0]]), **given}


def test_named_rewards_follow_their_definitions():
    outcome = Outcome(None, 1, conflicts=79, branch_conflicts=(29, 39))
    values = {name: 2 ** reward(outcome) for name, reward in REWARDS.items()}
    tree_work = 80 / (30**1.4 + 40**1.4) ** (1 / 1.4)
    assert values == pytest.approx(
        {"cube_score": 80 / 50, "total_work": 80 / 70, "slower_branch": 2, "tree_work": tree_work}
    )


def test_loss_is_the_clipped_gain_on_standardised_rewards_plus_the_divergence(states):
    drawn = []

    def reward(outcome):
        drawn.append(outcome.variable)
        return outcome.variable

    objective = Grpo(
        states, SelectorKeys(reward=reward, num_generations=16, num_iterations=2, beta=0.5)
    )
    reference, old, new = torch.tensor([[[0.2, 0.3, 0.5]], [[0.4, 0.3, 0.3]], [[0.1, 0.33, 0.57]]])
    batch = batch_of(states, reference.log())
    objective.total_loss(old.log(), batch, step=0)
    loss = objective.total_loss(new.log(), batch, step=1)

    assert len(drawn) == 16 and len(set(drawn)) == 3
    slots = [batch["slots"][0].tolist().index(variable) for variable in drawn]
    advantages = (np.array(drawn) - np.mean(drawn)) / np.std(drawn)
    ratios = (new / old)[0, slots].numpy()
    gain = np.minimum(ratios * advantages, ratios.clip(0.8, 1.2) * advantages).mean()
    divergence = (new * (new / reference).log()).sum().item()
    assert gain < (ratios * advantages).mean() - 0.1
    assert loss.item() == pytest.approx(0.5 * divergence - gain, abs=1e-3)


def test_unstored_variable_is_solved_once(states, monkeypatch):
    solved, measure = [], dataset.measure_split
    monkeypatch.setattr(dataset, "measure_split", lambda *a: solved.append(a[1]) or measure(*a))
    batch = batch_of(states, torch.full((1, 30), -math.log(30)))
    objective = Grpo(states, SelectorKeys(num_generations=200))
    for step in range(2):
        objective.total_loss(batch["reference"], batch, step)
    assert sorted(solved) == sorted(
        set(batch["slots"][0].tolist()) - set(states.metadata.candidates[0])
    )


def test_own_reward_function_is_what_gets_learnt(data, sft, states, tmp_path):
    def rarity(state, variable):
        return -float((np.abs(state.literals) == variable).sum())

    def mean_rarity(model):
        formulas = [states.formula(index) for index in states.metadata.index]
        picks = pick(varselect.load_selector(model), formulas)
        return np.mean([*map(rarity, formulas, picks, strict=True)])

    keys = {"dataset": data, "model_name_or_path": sft, "max_steps": 40, "eval_strategy": "no"}
    keys |= {"learning_rate": 0.01}
    varselect.train(
        GRPO, reward=lambda o: rarity(o.state, o.variable), output_dir=tmp_path / "a", **keys
    )
    assert mean_rarity(tmp_path / "a") > 0.7 * mean_rarity(sft)
    with pytest.raises(InputError, match="the reward function gave"):
        varselect.train(GRPO, reward=lambda o: math.nan, output_dir=tmp_path / "b", **keys)


@given(
    st.lists(st.integers(1, 99), min_size=1, max_size=40),
    st.integers(1, 8),
    st.sampled_from(["random", "sequential", "group_by_length"]),
    st.integers(2, 3),
)
def test_sampler_covers_every_example_and_repeats_whole_steps(lengths, step, strategy, repeats):
    assert sorted(StepSampler(lengths, step, strategy, 1, 0)) == list(range(len(lengths)))
    sampler = StepSampler(lengths, step, strategy, repeats, 0)
    rounds = np.array(list(sampler)).reshape(-1, repeats, step)
    assert rounds.size == len(sampler) and set(rounds.ravel()) == set(range(len(lengths)))
    assert (rounds == rounds[:, :1]).all()


def test_grouping_by_length_saves_padding():
    lengths = np.random.default_rng(0).integers(1, 8192, 2048)

    def padded(strategy):
        order = list(StepSampler(lengths.tolist(), 8, strategy, 1, 0))
        return lengths[order].reshape(-1, 8).max(axis=1).sum()

    assert padded("group_by_length") < 0.65 * padded("random")
