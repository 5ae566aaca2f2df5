"""Each kind of stored file is emptied, cut short or overwritten in part, and the run repeated."""

import shutil
from random import Random

import pytest
from conftest import LABEL, ROOT
from oracles import is_refutation

import varselect
from varselect.solving.journal import default_path

UNSAT = varselect.generate("random_ksat", 110, 2)


@pytest.fixture(params=["empty", "truncate", "overwrite"])
def damage(request):
    def apply(path, seed=0):
        content, rng = path.read_bytes(), Random(f"{path.name}{seed}")
        size = min(rng.choice([4, 64, 512, 8192]), len(content) // 2)
        at = rng.randrange(len(content) - size)
        filling = rng.choice([bytes(size), b"\xff" + rng.randbytes(size - 1)])
        overwritten = content[:at] + filling + content[at + size :]
        path.write_bytes({"empty": b"", "truncate": content[:at]}.get(request.param, overwritten))

    return apply


def is_refusal_of(path, code, out, error):
    return (code, out) == (1, "") and error.splitlines()[-1].startswith(f"{path}: ")


@pytest.mark.parametrize("is_default", [True, False])
def test_journal(cli, inline, damage, tmp_path, is_default):
    (cnf := tmp_path / "in.cnf").write_text(varselect.to_dimacs(UNSAT))
    command = ["solve", cnf, "--no-whole", "--cubes", 12, "--proof", proof := tmp_path / "proof"]
    whole = tmp_path / "whole"
    assert cli(*command, "--journal", whole)[0] == 20
    journal = default_path(UNSAT, proof) if is_default else tmp_path / "journal"
    for seed in range(20):
        damage(shutil.copyfile(whole, journal), seed)
        proof.unlink(missing_ok=True)
        result = cli(*command, *([] if is_default else ["--journal", journal]))
        if is_default or not is_refusal_of(journal, *result):
            assert result[:2] == (20, "s UNSATISFIABLE\n"), seed
            assert is_refutation(proof.read_text(), UNSAT.clauses()), seed


@pytest.mark.parametrize("name", ["train.parquet", "test.parquet", "manifest.json"])
def test_dataset(cli, damage, formulas, data, tmp_path, name):
    folder = shutil.copytree(data, tmp_path / "data")
    damage(folder / name)
    for command in (
        ["label", formulas, *LABEL, "--out", folder],
        ["report", "--data", folder, "--split", "all", "--out", tmp_path / "report"],
        ["push", folder, "me/states"],
    ):
        assert is_refusal_of(folder / name, *cli(*command))


def test_partial_labelling(cli, damage, formulas, tmp_path):
    (bad := tmp_path / "bad.cnf").write_text("A bad file makes the run keep its parts.")
    command = [
        "label",
        *sorted(formulas.glob("miter/[0-3].cnf")),
        bad,
        *LABEL,
        "--out",
        tmp_path / "out",
    ]
    expected = cli(*command)[:2], (tmp_path / "out/manifest.json").read_text()
    parts = sorted(tmp_path.glob("out/.parts/*.parquet"))
    for part in parts[1:]:
        damage(part)
    assert len(parts) == 4
    assert (cli(*command)[:2], (tmp_path / "out/manifest.json").read_text()) == expected


def test_caches(damage, data, sft, tmp_path, monkeypatch):
    def train(name):
        keys = {"dataset": data, "max_steps": 20, "output_dir": tmp_path / name}
        varselect.train(ROOT / "recipes/small/sft.yaml", **keys)
        return (tmp_path / name / "model.safetensors").read_bytes()

    monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path / "cache")
    train("first")
    cached = sorted(tmp_path.glob("cache/*/*.arrow"))
    assert {path.name for path in cached} == {"states.arrow", "encoded.arrow"}
    for path in cached:
        copy = shutil.copyfile(path, tmp_path / path.name)  # The first run still maps the original.
        damage(copy)
        copy.replace(path)
    assert train("second") == (sft / "model.safetensors").read_bytes()


@pytest.mark.parametrize("name", ["model.safetensors", "config.json", "training.json"])
def test_checkpoint(cli, damage, formulas, data, sft, tmp_path, name):
    for seed in range(5):
        folder = shutil.copytree(sft, tmp_path / str(seed))
        damage(folder / name, seed)
        assert is_refusal_of(
            folder / name, *cli("predict", formulas / "miter/0.cnf", "--model", folder)
        )
    assert is_refusal_of(folder / name, *cli("push", folder, "me/selector"))
    again = [ROOT / "recipes/small/sft.yaml", "--dataset", data, "--max_steps", 20]
    assert is_refusal_of(folder / name, *cli("train", *again, "--output_dir", folder))


@pytest.fixture(scope="module")
def dpo(data, sft, tmp_path_factory):
    flags = ["--dataset", data, "--model_name_or_path", sft, "--max_steps", 4, "--eval_steps", 2]
    flags = [*map(str, flags), "--load_best_model_at_end", "false"]
    varselect.train(
        ROOT / "recipes/small/dpo.yaml", flags, output_dir=(out := tmp_path_factory.mktemp("dpo"))
    )
    return ["train", ROOT / "recipes/small/dpo.yaml", *flags, "--output_dir"], out


@pytest.mark.parametrize(
    "name", ["optimizer.pt", "model.safetensors", "trainer_state.json", "rng_state.pth"]
)
def test_state_of_a_stopped_run(cli, damage, dpo, tmp_path, name):
    command, whole = dpo
    folder = shutil.copytree(whole, tmp_path / "cut")
    (folder / "training.json").unlink()
    damage(folder / "checkpoint-4" / name)
    damage(folder / "reference-train.npy")
    code, _, error = cli(*command, folder)
    assert code == 0 and f"{name} is damaged" in error and "cut/checkpoint-2." in error
    for result in ("model.safetensors", "training.json"):
        assert (folder / result).read_bytes() == (whole / result).read_bytes()


def test_best_checkpoint_of_a_stopped_run(cli, damage, data, tmp_path):
    # At this rate nothing changes, so the first checkpoint stays the best.
    flags = ["--dataset", data, "--max_steps", 3, "--eval_steps", 1, "--learning_rate", 0]
    command = ["train", ROOT / "recipes/small/sft.yaml", *flags, "--output_dir"]
    assert cli(*command, tmp_path / "first")[1].startswith("Kept step 1 of 3")
    folder = (tmp_path / "first").rename(tmp_path / "moved")
    (folder / "training.json").unlink()
    assert cli(*command, folder)[1].startswith("Kept step 1 of 3")
    (folder / "training.json").unlink()
    damage(best := folder / "checkpoint-1/model.safetensors")
    assert is_refusal_of(best, *cli(*command, folder))
    shutil.rmtree(best.parent)
    assert cli(*command, folder)[1].startswith("Kept step 3 of 3")
