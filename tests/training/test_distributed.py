"""Two CPU processes on loopback, under plain data parallelism and real DeepSpeed."""

import json
import socket
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from accelerate.commands.config.config_args import load_config_from_file
from conftest import ROOT
from safetensors.torch import load_file

import varselect
from varselect.data.dataset import Dataset, prefer_unsat
from varselect.selector.protocol import pick

BIN = Path(sys.executable).parent
ENGINES = {"ddp": None, "zero2": 2, "zero3": 3}
RUNS = [*product(["sft", "dpo", "grpo", "text"], ["full", "lora"])]


def launch(engine, *args):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = str(server.getsockname()[1])
    if engine == "ddp":
        command = [BIN / "torchrun", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]
        command += ["--master-port", port]
    else:
        config = f"accelerate_configs/cpu_{engine}.yaml"
        command = [
            BIN / "accelerate",
            "launch",
            "--config_file",
            config,
            "--main_process_port",
            port,
        ]
    done = subprocess.run([*command, *args], cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr[-6000:]
    return done.stdout


@pytest.fixture(scope="module")
def job(data, sft, backbone):
    def describe(stage, method, out, batch, **more):
        keys = {"model_name_or_path": str(sft), "dataset": str(data), "output_dir": str(out)}
        if stage == "text":
            keys |= {"model_name_or_path": str(backbone), "encoding": "dimacs", "max_tokens": 300}
            keys |= {"activation_checkpointing": True}
        keys |= {"max_steps": 4, "eval_steps": 2, "warmup_steps": 0, "max_eval_states": 7}
        keys |= {"per_device_train_batch_size": batch, "gradient_accumulation_steps": 2}
        keys |= {"per_device_eval_batch_size": 2, "max_train_states": 45, "max_grad_norm": 0}
        # So large an epsilon makes Adam's step follow the gradient's scale, as SGD's does.
        keys |= {"adam_epsilon": 1.0, "learning_rate": 0.3, "use_peft": method == "lora"}
        keys |= {"lora_dropout": 0.0}
        return [str(ROOT / f"recipes/small/{stage.replace('text', 'sft')}.yaml"), keys | more]

    return describe


@pytest.fixture(scope="module")
def alone(job, tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    for stage, method in RUNS:
        recipe, keys = job(stage, method, folder / stage / method, batch=4)
        varselect.train(recipe, **keys)
    return folder


@pytest.fixture(scope="module", params=ENGINES)
def together(request, job, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param)
    jobs = [job(stage, method, folder / stage / method, batch=2) for stage, method in RUNS]
    for method, more in product(["full", "lora"], [{"cut_at": 3}, {}]):
        jobs.append(job("dpo", method, folder / "resumed" / method, batch=2, **more))
    (folder / "jobs.json").write_text(json.dumps(jobs))
    launch(request.param, "tests/distributed_runs.py", folder / "jobs.json")
    return folder, ENGINES[request.param]


def summary(folder):
    return json.loads((folder / "training.json").read_text())


@pytest.mark.parametrize(("stage", "method"), RUNS)
def test_two_processes_give_the_checkpoint_that_one_gives(alone, together, data, stage, method):
    one, two = alone / stage / method, together[0] / stage / method
    assert (summary(two)["processes"], summary(two)["zero_stage"]) == (2, together[1])
    for name in ("checkpoint-2", "checkpoint-4", "."):
        [file] = (one / name).glob("*model.safetensors")
        found = load_file(two / name / file.name)
        torch.testing.assert_close(found, load_file(file), atol=1e-4, rtol=1e-3)
    early, late = (load_file(next(two.glob(f"checkpoint-{n}/*.safetensors"))) for n in (2, 4))
    assert max((early[key] - late[key]).abs().max() for key in early) > 1e-3

    # Reloaded, it earns the reward that both ranks measured for it while it trained.
    states = Dataset.open(data).states("validation")
    indices = prefer_unsat(states.metadata).sample(7, random_state=42).index.tolist()
    picks = pick(varselect.load_selector(two), [states.formula(index) for index in indices])
    best = max(point["reward"] for point in summary(two)["validation"])
    assert np.mean(states.score_picks(indices, picks)) == pytest.approx(best)


@pytest.mark.parametrize("method", ["full", "lora"])
def test_resumed_run_on_two_processes_matches_the_uninterrupted_one(together, method):
    whole, resumed = (
        load_file(next((together[0] / name / method).glob("checkpoint-4/*.safetensors")))
        for name in ("dpo", "resumed")
    )
    torch.testing.assert_close(resumed, whole)


def test_accelerate_launches_a_recipe_under_zero_3(data, sft, tmp_path):
    flags = ["--model_name_or_path", sft, "--dataset", data, "--output_dir", tmp_path]
    out = launch("zero3", "recipes/small/dpo.yaml", *flags, "--max_steps", "4")
    assert out.count("Kept step") == 1
    assert (summary(tmp_path)["processes"], summary(tmp_path)["zero_stage"]) == (2, 3)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("accelerate_configs/*.yaml")), ids=lambda p: p.name
)
def test_accelerate_accepts_the_config(path):
    config, written = load_config_from_file(str(path)), yaml.safe_load(path.read_text())
    assert config.distributed_type.value == written["distributed_type"]
    if (config.deepspeed_config or {}).get("zero_stage") == 3:
        assert config.deepspeed_config["zero3_save_16bit_model"]


def test_slurm_script_gives_each_node_its_own_rank(tmp_path):
    fakes = {
        "scontrol": "echo first; echo second",
        "srun": 'for node in 0 1; do SLURM_NODEID=$node "$@"; done',
        "accelerate": 'printf "%s|" "$@"; echo',
    }
    for name, body in fakes.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin", "SLURM_JOB_NODELIST": "x", "SLURM_JOB_ID": "7"}
    env |= {"SLURM_NNODES": "2", "SLURM_GPUS_ON_NODE": "4"}
    command = ["bash", ROOT / "accelerate_configs/multi_node.slurm", "my recipe.yaml"]
    lines = subprocess.check_output(command, env=env, text=True).splitlines()
    assert [line.split("|")[2] for line in lines] == ["0", "1"]
    assert "|--num_processes|8|--main_process_ip|first|" in lines[1]
    assert lines[1].endswith("|my recipe.yaml|")
