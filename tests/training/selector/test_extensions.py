"""An encoding, a feature set or a reward takes one definition and one registration."""

import sys
from importlib import import_module, reload

import numpy as np
import pytest
from conftest import ROOT

import varselect
from varselect import InputError
from varselect.data.dataset import Dataset
from varselect.data.rewards import REWARDS
from varselect.runtime import caches
from varselect.selector.encoding import ENCODINGS, Encoded, Encoding
from varselect.selector.feature_encoding import FEATURE_SETS, FeatureEncoding, FeatureSet
from varselect.selector.torch_selector import TorchSelector
from varselect.training.selector.examples import Examples
from varselect.training.selector.sft import Sft

SFT, DPO = (ROOT / f"recipes/small/{stage}.yaml" for stage in ("sft", "dpo"))
FORMULA = varselect.generate("random_ksat", 30)


def counts_of(state):
    return np.bincount(state.positions)


def test_new_encoding_trains_saves_loads_and_predicts(data, tmp_path, request):
    class CountEncoding(Encoding, name="counts"):
        def encode(self, state):
            tokens = np.tile(np.log(counts_of(state), dtype=np.float32)[:, None], 2)
            return Encoded(tokens, state.variables, False)

        @staticmethod
        def logits(model, tokens, attention_mask):
            embedded = tokens.repeat(1, 1, model.config.text_config.hidden_size // 2)
            hidden = model.backbone(inputs_embeds=embedded, attention_mask=attention_mask)[0]
            return model.head(hidden).squeeze(-1)

    request.addfinalizer(lambda: ENCODINGS.pop("counts", None))
    keys = {"dataset": data, "output_dir": tmp_path, "encoding": "counts", "max_steps": 2}
    assert varselect.check_recipe(SFT, **keys).steps == varselect.train(SFT, **keys)["steps"]
    selector = varselect.load_selector(tmp_path)
    assert isinstance(selector.encoding, CountEncoding)
    assert varselect.predict(FORMULA, selector).variable in FORMULA.variables
    del ENCODINGS["counts"]
    with pytest.raises(InputError, match='needs the encoding "counts"'):
        varselect.load_selector(tmp_path)


def test_new_feature_set_and_reward_are_taken_by_name(data, tmp_path, monkeypatch):
    def most_frequent(state, limit):
        shortlist = np.argsort(-counts_of(state))[:limit]
        return shortlist, {"count": np.repeat(counts_of(state)[shortlist, None], 2, axis=1)}

    def lowest(outcome):
        judged.append(outcome.variable)
        return -outcome.variable

    judged, sft = [], tmp_path / "sft"
    monkeypatch.setitem(FEATURE_SETS, "frequent", FeatureSet(("count",), most_frequent))
    monkeypatch.setitem(REWARDS, "lowest", lowest)
    keys = {"dataset": data, "max_steps": 2}
    varselect.train(SFT, output_dir=sft, feature_set="frequent", **keys)
    varselect.train(
        DPO, output_dir=tmp_path / "dpo", model_name_or_path=sft, reward="lowest", **keys
    )
    assert judged and TorchSelector.load(tmp_path / "dpo").encoding.feature_names == ("count",)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"encoding": "feature"}, 'unknown encoding "feature". Did you mean "features"'),
        ({"feature_set": "quik"}, 'unknown feature_set "quik". Did you mean "quick"'),
        ({"stage": "sfft"}, 'unknown stage "sfft". Did you mean "sft"'),
        ({"vote_weight": 1}, "vote_weight does not apply to a selector. It is a key of NeuroSAT"),
    ],
)
def test_name_that_is_not_registered_is_the_only_problem(data, keys, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        varselect.check_recipe(SFT, dataset=data, **keys)
    assert "\n" not in str(refusal.value)


def test_changed_feature_is_never_read_from_the_cache(data, tmp_path, monkeypatch):
    source = """import numpy as np
def compute(state, limit):
    return np.arange(2), {"x": np.full((2, 2), VALUE)}"""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    states = Dataset.open(data).states("test")
    for value in (1, 20):
        (tmp_path / "my_features.py").write_text(source.replace("VALUE", str(value)))
        compute = reload(import_module("my_features")).compute
        monkeypatch.setitem(FEATURE_SETS, "mine", FeatureSet(("x",), compute))
        caches.source_digest.cache_clear()  # As in a new process.
        caches._read_module.cache_clear()
        examples = Examples(states, [0], FeatureEncoding(("x",), 2, "mine"), Sft())
        assert (examples[0]["tokens"] == value).all()


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")  # `datasets` forks.
def test_encoding_in_several_processes_keeps_the_states_order(data, monkeypatch):
    monkeypatch.setattr("varselect.data.dataset.BATCH_STATES", 2)
    monkeypatch.setattr("varselect.training.selector.examples.count_workers", lambda _: 2)
    states, encoding = Dataset.open(data).states("test"), FeatureEncoding(("binary",), 3, "quick")
    examples = Examples(states, states.metadata.index.tolist(), encoding, Sft())
    assert len(examples) >= 16
    for index in range(len(examples)):
        assert (examples[index]["slots"] == encoding.encode(states.formula(index)).slots).all()
