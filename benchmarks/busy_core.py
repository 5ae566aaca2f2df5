"""Time CPU training on a quiet machine, and beside another process that keeps a core busy.

python benchmarks/busy_core.py DATA SFT
"""

import os
import re
import subprocess
import sys
import tempfile
from statistics import median

from varselect.runtime.catalogue import bundled

POLICIES = {"default": {}, "never spin": {"OMP_WAIT_POLICY": "PASSIVE"}}


def seconds(policy: dict, other_work: str) -> float:
    command = [sys.executable, "-m", "varselect", "train", bundled("recipes/small/dpo.yaml")]
    command += ["--dataset", sys.argv[1], "--model_name_or_path", sys.argv[2]]
    command += ["--max_steps", "150", "--eval_strategy", "no", "--output_dir"]
    with (
        tempfile.TemporaryDirectory() as out,
        subprocess.Popen([sys.executable, "-c", other_work]) as other,
    ):
        try:
            log = subprocess.check_output(
                [*command, out], stderr=subprocess.STDOUT, env=os.environ | policy
            )
        finally:
            other.kill()
    return float(re.search(rb"train_runtime': '([\d.]+)", log)[1])


if __name__ == "__main__":
    cases = [(name, work) for name in POLICIES for work in ("pass", "while True: pass")]
    rounds = [[seconds(POLICIES[name], work) for name, work in cases] for _ in range(3)]
    for (name, work), times in zip(cases, zip(*rounds, strict=True), strict=True):
        print(f"{name}, {'quiet' if work == 'pass' else 'busy'}: {median(times):.1f} s")
