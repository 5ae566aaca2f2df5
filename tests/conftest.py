import os
import sys
import tempfile
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from pathlib import Path

# Set before any Hugging Face library is imported: no network, no telemetry, no shared cache.
_CACHE = tempfile.TemporaryDirectory(prefix="varselect-tests-")
os.environ.update(HF_HOME=_CACHE.name, HF_HUB_OFFLINE="1", HF_HUB_DISABLE_TELEMETRY="1")
os.environ.update(VARSELECT_CACHE=_CACHE.name, ORT_DISABLE_TELEMETRY="1")

import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

import varselect  # noqa: E402
from varselect.cli.main import main  # noqa: E402
from varselect.runtime import pool  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parent.parent
VARSELECT = Path(sys.executable).with_name("varselect")
# The options of the `data` fixture.
LABEL = ["--states-per-formula", "4", "--min-conflicts", "20", "--test-share", "0.25"]
LABEL += ["--expert", "lookahead"]


@pytest.fixture
def cli(capsys):
    """Run a command, and return its exit code, standard output and standard error."""

    def run(*args):
        capsys.readouterr()
        code = main([str(arg) for arg in args])
        return code, *capsys.readouterr()

    return run


class Inline(Executor):
    def submit(self, task, *args):
        future = Future()
        try:
            future.set_result(task(*args))
        except Exception as error:
            future.set_exception(error)
        return future


@pytest.fixture
def inline(monkeypatch):
    """Everything of `solve` but its processes, which take a third of a second to start."""

    @contextmanager
    def open_pool(count, scheduler=None, shared=None):
        monkeypatch.setitem(pool._received, "inline", shared)
        yield pool.Pool(pool.Retrying(Inline(), BrokenExecutor), lambda: 1, "inline")

    monkeypatch.setattr("varselect.solving.race.open_pool", open_pool)


@pytest.fixture
def cluster():
    from distributed import LocalCluster

    keys = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(
        n_workers=2, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **keys
    ) as c:
        yield c


@pytest.fixture(scope="session")
def formulas(tmp_path_factory):
    folder = tmp_path_factory.mktemp("formulas")
    for family, size in (("random_ksat", 70), ("pigeonhole", 8), ("miter", 11)):
        (folder / family).mkdir()
        for seed in range(8):
            text = varselect.to_dimacs(varselect.generate(family, size, seed))
            (folder / family / f"{seed}.cnf").write_text(text)
    return folder


@pytest.fixture(scope="session")
def data(formulas, tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    options = {"states_per_formula": 4, "min_conflicts": 20, "test_share": 0.25}
    varselect.label(formulas, folder, expert="lookahead", **options)
    return folder


@pytest.fixture(scope="session")
def sft(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sft")
    varselect.train(ROOT / "recipes/small/sft.yaml", dataset=data, output_dir=folder, max_steps=20)
    return folder


@pytest.fixture(scope="session")
def backbone(tmp_path_factory):
    """A tiny causal Qwen3 with random weights, whose tokenizer pads with EOS on the left."""
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast, Qwen3Config, Qwen3ForCausalLM, set_seed

    folder = tmp_path_factory.mktemp("backbone")
    vocabulary = {token: n for n, token in enumerate(["<eos>", *"pcnf0123456789- \n"])}
    characters = Tokenizer(models.WordLevel(vocabulary, unk_token="<eos>"))
    characters.pre_tokenizer = pre_tokenizers.Split("", "isolated")
    PreTrainedTokenizerFast(
        tokenizer_object=characters, eos_token="<eos>", pad_token="<eos>", padding_side="left"
    ).save_pretrained(folder)
    set_seed(0)
    config = Qwen3Config(
        vocab_size=len(vocabulary),
        hidden_size=16,
        intermediate_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        num_key_value_heads=1,
        head_dim=8,
    )
    Qwen3ForCausalLM(config).save_pretrained(folder)
    return folder
