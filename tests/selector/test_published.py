import json

import pytest
import torch
from torch import nn
from transformers import AutoModelForCausalLM, AutoTokenizer

import varselect
from varselect import QwenVarClassifier, cnf_valid_mask

# A comment, a unit clause, unused variables and odd spacing: all of it is text to the model.
TEXT = "c 7 7\np cnf 40 4\n 3 -17 0\n17  30 5 0\n9 0\n-9 -5 30 0\n"


class PlainClassifier(nn.Module):
    """Written from the model card, with none of the package's code."""

    def __init__(self, backbone):
        super().__init__()
        self.qwen = AutoModelForCausalLM.from_pretrained(backbone)
        self.head = nn.Sequential(nn.LayerNorm(16), nn.Linear(16, 601))

    def forward(self, input_ids):
        return self.head(self.qwen(input_ids, output_hidden_states=True).hidden_states[-1][:, -1])


@pytest.fixture
def published(backbone, tmp_path):
    """Write a model.pt whose weights are not the backbone's, and return its logits on TEXT."""
    torch.manual_seed(1)
    plain = PlainClassifier(backbone)
    for weights in plain.parameters():
        weights.data += torch.randn_like(weights) / 5
    torch.save(plain.state_dict(), tmp_path / "model.pt")
    return plain(AutoTokenizer.from_pretrained(backbone)(TEXT, return_tensors="pt")["input_ids"])


def card_usage(backbone, path):
    model = QwenVarClassifier(backbone, max_vars=600)
    model.load_state_dict(torch.load(path, weights_only=True))
    inputs = AutoTokenizer.from_pretrained(backbone)(TEXT, return_tensors="pt")
    return model.eval()(inputs["input_ids"], inputs["attention_mask"])


def test_cards_module_gives_the_plain_unmasked_logits(backbone, published, tmp_path):
    torch.testing.assert_close(card_usage(backbone, tmp_path / "model.pt"), published)


def test_mask_marks_the_variables_of_the_clauses_alone():
    mask = cnf_valid_mask(TEXT + "601 -600 0\n", max_vars=600)
    assert len(mask) == 601 and [v for v in range(601) if mask[v]] == [3, 5, 9, 17, 30, 600]


def test_imported_model_reads_the_raw_file_and_exports_again(cli, backbone, published, tmp_path):
    assert cli("import", tmp_path / "model.pt", "--base", backbone, "--out", tmp_path / "m")[0] == 0
    (tmp_path / "f.cnf").write_text(TEXT)
    result = json.loads(cli("predict", tmp_path / "f.cnf", "--model", tmp_path / "m", "--json")[1])
    assert sorted(result["top"]) == [3, 5, 17, 30]
    expected = published[0, result["top"]].log_softmax(0).tolist()
    assert result["scores"] == pytest.approx(expected, abs=1e-5)

    assert cli("export", tmp_path / "m", "-o", tmp_path / "again.pt")[0] == 0
    torch.testing.assert_close(card_usage(backbone, tmp_path / "again.pt"), published)
    far = varselect.Formula.from_clauses([[700, 800], [-700, 900]])
    assert varselect.predict(far, varselect.load_selector(tmp_path / "m")).variable in far.variables


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda weights: weights | {"more": nn.ReLU()}, "not a plain state dict"),
        (lambda weights: weights | {"qwen.model.norm.weight": torch.ones(3)}, "does not fit"),
        (lambda weights: weights | {"qwen.model.layers.2.x": torch.ones(3)}, "has no place for"),
    ],
)
@pytest.mark.usefixtures("published")
def test_wrong_model_pt_is_refused_and_leaves_nothing(cli, backbone, tmp_path, change, message):
    torch.save(change(torch.load(tmp_path / "model.pt")), tmp_path / "model.pt")
    code, _, err = cli("import", tmp_path / "model.pt", "--base", backbone, "--out", tmp_path / "m")
    assert code == 1 and message in err
    assert [path.name for path in tmp_path.iterdir()] == ["model.pt"]
