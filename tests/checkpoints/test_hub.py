import json
import os
import shutil
import subprocess
import threading
from itertools import count

import huggingface_hub.utils._http
import numpy as np
import pytest
from conftest import ROOT, VARSELECT
from fake_hub import DROP, FakeHub, Repo
from huggingface_hub import constants, hf_api

import varselect
from varselect import InputError
from varselect.data.dataset import Dataset
from varselect.data.trl.dataset import open_dataset

STATE = varselect.generate("pigeonhole", 4)
TOKEN = "hf_made_up_for_the_tests"


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with FakeHub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        template = server.url + "/{repo_id}/resolve/{revision}/{filename}"
        for name, value in (
            ("ENDPOINT", server.url),
            ("HUGGINGFACE_CO_URL_TEMPLATE", template),
            ("HF_HUB_OFFLINE", False),
            ("HF_HUB_DISABLE_XET", True),
            ("HF_HUB_CACHE", str(tmp_path / "cache")),
        ):
            monkeypatch.setattr(constants, name, value)
        monkeypatch.setattr(hf_api.api, "endpoint", server.url)
        monkeypatch.setattr(huggingface_hub.utils._http.time, "sleep", lambda seconds: None)
        monkeypatch.setenv("HF_TOKEN", TOKEN)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server
        server.shutdown()


def scores(model):
    return varselect.predict(STATE, varselect.load_selector(model), top=99).scores


def test_pushed_checkpoint_is_private_and_loads_by_id_to_the_same_scores(cli, hub, sft, tmp_path):
    folder = shutil.copytree(sft, tmp_path / "copy")
    (folder / "notes.json").write_text("not for the Hub")
    assert cli("push", folder, "me/selector")[:2] == (0, f"{hub.url}/me/selector\n")
    repo = hub.repos["model", "me/selector"]
    assert repo.private
    assert repo.files.keys() == {"README.md", "config.json", "model.safetensors", "training.json"}
    reward = json.loads(repo.files["training.json"])["validation"][-1]["reward"]
    assert f"| {reward:.3f} |" in repo.files["README.md"].decode()
    assert "| learning_rate | 0.002 |" in repo.files["README.md"].decode()
    np.testing.assert_array_equal(scores("me/selector"), scores(sft))


def test_recipe_pushes_without_paths_or_token_and_a_rerun_mends_a_failed_push(
    hub, data, backbone, tmp_path
):
    keys = {"dataset": data, "model_name_or_path": backbone, "output_dir": tmp_path / "out"}
    keys |= {"max_steps": 1, "max_tokens": 200, "push_to_hub": True, "hub_model_id": "me/text"}
    hub.fault = ("/commit/", 500)
    with pytest.raises(InputError, match="can be repeated"):
        varselect.train(ROOT / "recipes/sft.yaml", **keys)
    trained_at, hub.fault = (tmp_path / "out/model.safetensors").stat().st_mtime_ns, None
    varselect.train(ROOT / "recipes/sft.yaml", **keys)
    assert (tmp_path / "out/model.safetensors").stat().st_mtime_ns == trained_at
    for content in hub.repos["model", "me/text"].files.values():
        assert str(tmp_path.parent).encode() not in content and TOKEN.encode() not in content
    np.testing.assert_array_equal(scores("me/text"), scores(tmp_path / "out"))


def test_dataset_is_pushed_and_opened_by_id(hub, data):
    varselect.push(data, "me/states")
    assert hub.repos["dataset", "me/states"].private
    assert "run.json" not in hub.repos["dataset", "me/states"].files
    remote, local = (Dataset.open(name).states("test") for name in ("me/states", data))
    assert remote.rows.data.table.equals(local.rows.data.table)


def test_public_repository_needs_consent_and_loses_only_stale_weights(cli, hub, sft):
    files = {"model-00001-of-00002.safetensors": b"old", "LICENSE": b"theirs"}
    files |= dict.fromkeys(["models/v1/adapter.safetensors", "model_ema.safetensors"], b"theirs")
    hub.repos["model", "me/open"] = repo = Repo(private=False, files=dict(files))
    code, _, err = cli("push", sft, "me/open")
    assert code == 1 and "is public" in err and repo.files == files
    assert cli("push", sft, "me/open", "--public")[0] == 0
    assert files.keys() - repo.files.keys() == {"model-00001-of-00002.safetensors"}


@pytest.mark.parametrize("stage", ["/repos/create", "/preupload/", "/blob/", "/commit/"])
@pytest.mark.parametrize(
    ("status", "cause"),
    [(401, "hf auth login"), (429, "limiting"), (503, "status 503"), (DROP, "cannot be reached")],
)
def test_failed_upload_names_its_cause_and_can_be_repeated(cli, hub, sft, stage, status, cause):
    hub.fault = (stage, status)
    code, _, err = cli("push", sft, "me/selector")
    assert code == 1 and cause in err.splitlines()[-1] and TOKEN not in err
    assert not any(repo.files for repo in hub.repos.values())
    hub.fault = None
    assert cli("push", sft, "me/selector")[0] == 0
    pushed = hub.repos["model", "me/selector"].files["model.safetensors"]
    assert pushed == (sft / "model.safetensors").read_bytes()


def test_full_quota_and_full_disk_are_named(cli, hub, sft, monkeypatch):
    def fail(*args, **keys):
        raise RuntimeError(
            "Data processing error: I/O error: No space left on device (os error 28)"
        )

    hub.fault = ("/commit/", 403, "Private repository storage limit reached")
    assert "no room for it: Private repository storage" in cli("push", sft, "me/selector")[2]
    monkeypatch.setattr("varselect.checkpoints.hub.snapshot_download", fail)  # As Xet does.
    with pytest.raises(InputError, match="the disk is full"):
        varselect.load_selector("me/selector")


def test_absent_repository_is_named(hub):
    with pytest.raises(InputError, match="me/absent: the Hub has no such repository"):
        varselect.load_selector("me/absent")


def test_absent_revision_is_named(hub, data, sft, tmp_path):
    varselect.push(sft, "me/start")
    keys = {"dataset": data, "model_name_or_path": "me/start", "model_revision": "v9"}
    with pytest.raises(InputError, match="me/start: the repository has no such revision"):
        varselect.train(ROOT / "recipes/small/dpo.yaml", output_dir=tmp_path / "run", **keys)


def test_loading_never_runs_a_checkpoints_code(data, backbone, tmp_path):
    folder, keys = tmp_path / "out", {"max_steps": 1, "max_tokens": 200, "dataset": data}
    varselect.train(
        ROOT / "recipes/sft.yaml", model_name_or_path=backbone, output_dir=folder, **keys
    )
    expected = scores(folder)
    (folder / "code.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    classes = {"AutoConfig": "code.C", "AutoModel": "code.M", "AutoTokenizer": ["code.T", "code.T"]}
    for name in ("config.json", "tokenizer_config.json"):
        config = json.loads((folder / name).read_text())
        config["auto_map"] = config.get("text_config", {})["auto_map"] = classes
        (folder / name).write_text(json.dumps(config))
    assert scores(folder) == expected and not (tmp_path / "ran").exists()


def test_push_that_is_killed_at_any_request_leaves_all_or_nothing(hub, sft):
    online = {"HF_ENDPOINT": hub.url, "HF_HUB_OFFLINE": "0", "HF_HUB_DISABLE_XET": "1"}
    hub.handle_error = lambda *_: None  # Replies to the killed client fail.
    for last in count():
        requests = count()
        run = subprocess.Popen([VARSELECT, "push", sft, "me/cut"], env=os.environ | online)
        hub.on_request = lambda: next(requests) == last and run.kill()  # noqa: B023
        code = run.wait()
        assert len(hub.repos.get(("model", "me/cut"), Repo(True)).files) in (0, 4)
        if code >= 0:
            break
    assert code == 0 and last > 4 and scores("me/cut") == scores(sft)


def test_token_that_only_reads_is_refused_before_training(hub, data, tmp_path):
    hub.fault = ("auth-check", 403)
    keys = {"dataset": data, "push_to_hub": True, "hub_model_id": "me/x"}
    with pytest.raises(InputError, match="may only read"):
        varselect.train(ROOT / "recipes/small/sft.yaml", output_dir=tmp_path / "run", **keys)
    assert not (tmp_path / "run").exists()


def test_silent_hub_and_invalid_id_are_named(hub, sft, monkeypatch):
    with pytest.raises(InputError, match="Cannot have --"):
        varselect.push(sft, "me/a--b")
    monkeypatch.setattr("varselect.checkpoints.hub.TIMEOUT_S", 0.1)
    is_over = threading.Event()
    hub.on_request, hub.handle_error = is_over.wait, lambda *_: None
    try:
        with pytest.raises(InputError, match="ReadTimeout"):
            varselect.push(sft, "me/silent")
    finally:
        is_over.set()


def test_rows_in_trls_columns_open_by_id(hub):
    row = json.dumps({"prompt": "p cnf 3 1\n1 2 3 0\n", "completion": "2"}).encode()
    files = {"README.md": b"# Labels", "data/test-0.jsonl": row, "load.py": b"raise SystemExit"}
    hub.repos["dataset", "lab/labels"] = Repo(private=False, files=files)
    assert open_dataset("lab/labels").states("test").labels(0) == [2]
