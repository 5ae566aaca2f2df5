import json
import shutil
import subprocess
import sys
import sysconfig

import numpy as np
import pytest
from conftest import ROOT

import varselect
from varselect.checkpoints.folders import FORMAT_VERSION
from varselect.checkpoints.model_card import model_card
from varselect.selector import modeling_varselect
from varselect.selector.checkpoint import add_head, save_checkpoint

TEXTS = [
    "c 7\r\np cnf 40 3\r\n 3 -17 0\r\n17  30\t5 0\r\n-5 30 0\r\n",
    "p cnf 9000 2\n9000 -2 0\n2 7 0\n",
    varselect.to_dimacs(varselect.generate("random_ksat", 8, 1)),
]
REFUSED = {
    "p cnf 2 2\n1 0\n1 2 0\n": "Clause 1 has under two literals",
    "p cnf 2 1\n1 -1 2 0\n": "a variable twice",
    "p cnf 2 2\n1 2 0\n": "header says 2 clauses",
    "Pick one. p cnf 2 1 1 2 0": "not plain DIMACS",
    varselect.to_dimacs([range(1, 52)]): "51 variables",
    varselect.to_dimacs([[1, 2]] * 400): "over 2000 tokens",
}
PLAIN = """
import importlib.util, json, sys
from transformers import pipeline

assert importlib.util.find_spec("varselect.selector") is None
texts, refused = json.load(sys.stdin)
for folder in sys.argv[1:]:
    pick, messages = pipeline("text-classification", folder, trust_remote_code=True), []
    for text in refused:
        try:
            pick(text)
        except ValueError as error:
            messages.append(str(error))
    print(json.dumps([pick(texts[0]), pick(texts, top_k=None, batch_size=2), messages]))
"""


@pytest.fixture
def checkpoints(backbone, tmp_path):
    folders = [tmp_path / "renumbered", tmp_path / "raw"]
    for folder, renumber in zip(folders, (True, False), strict=True):
        head = {"max_variables": 50, "max_tokens": 2000, "renumber": renumber}
        save_checkpoint(*add_head(backbone, head), folder)
    return folders


def test_pipeline_picks_as_predict_does_where_varselect_is_not_installed(checkpoints, tmp_path):
    # Without the site module, the libraries are found but not the link to this checkout.
    code = f"import sys; sys.path.append({sysconfig.get_path('purelib')!r}){PLAIN}"
    command = [sys.executable, "-I", "-S", "-c", code, *checkpoints]
    lines = subprocess.check_output(command, input=json.dumps([TEXTS, [*REFUSED]]), text=True)
    for folder, line in zip(checkpoints, lines.splitlines(), strict=True):
        [best], rankings, messages = json.loads(line)
        assert best["label"] == rankings[0][0]["label"]
        for text, ranking in zip(TEXTS, rankings, strict=True):
            expected = varselect.predict(varselect.parse_dimacs(text), folder, top=99)
            assert [int(pick["label"]) for pick in ranking] == expected.top
            chances = [pick["score"] for pick in ranking]
            np.testing.assert_allclose(chances, np.exp(expected.scores), atol=1e-5)
        assert all(cause in said for cause, said in zip(REFUSED.values(), messages, strict=True))


def test_checkpoint_carries_the_file_that_we_run_and_we_never_run_its_copy(checkpoints):
    folder, own = checkpoints[0], ROOT / "varselect/selector/modeling_varselect.py"
    assert (folder / own.name).read_bytes() == own.read_bytes()
    assert modeling_varselect.ClassifierConfig.format_version == FORMAT_VERSION
    assert 'pipeline("text-classification", "me/text"' in model_card(folder, "me/text")
    for file in folder.glob("*.py"):
        file.write_text("raise SystemExit")
    assert varselect.predict([[1, 2], [-1, 3]], folder).variable in (1, 2, 3)


def test_other_encodings_offer_no_pipeline(sft, tmp_path):
    folder = shutil.copytree(sft, tmp_path / "copy")
    assert not [*folder.glob("*.py")] and "pipeline" not in model_card(folder, "me/features")
