"""The time and the memory of a shell command."""

import os
import re
import shutil
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from runpy import run_path
from statistics import median

import psutil

from varselect.runtime.catalogue import bundled

LONG_S = 15


def held_megabytes(pid: int) -> float:
    """A page that several processes share counts once."""
    with suppress(psutil.Error, OSError):
        family = (top := psutil.Process(pid), *top.children(recursive=True))
        text = "".join(Path(f"/proc/{one.pid}/smaps_rollup").read_text() for one in family)
        return sum(map(int, re.findall(r"Pss_Anon: +(\d+)", text))) / 1000
    return 0


def run_once(line: str, out: Path, settings: dict[str, str], watches: bool) -> tuple[float, float]:
    """Seconds and megabytes."""
    for earlier in (out, cache := out.with_name("cache")):
        shutil.rmtree(earlier, ignore_errors=True)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | settings | {"PATH": path, "HF_DATASETS_CACHE": str(cache)}
    began, peak = time.perf_counter(), 0.0
    with out.with_name("log").open("w") as log:
        run = subprocess.Popen(
            line, shell=True, cwd=out.parent, env=environment, stdout=log, stderr=log
        )
        while watches and run.poll() is None:
            peak = max(peak, held_megabytes(run.pid))
            time.sleep(min(0.2, (time.perf_counter() - began) / 20))
        assert run.wait() in (0, 10, 20), f"{line} failed: see {log.name}"
    return time.perf_counter() - began, peak


def measure(line: str, out: Path) -> list[float]:
    with run_path(str(bundled("tests/fake_hub.py")))["FakeHub"]() as hub:
        threading.Thread(target=hub.serve_forever, args=[0.05], daemon=True).start()
        settings = {"HF_ENDPOINT": hub.url, "HF_TOKEN": "made-up", "NO_PROXY": "127.0.0.1"}
        settings |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        first, peak = run_once(line, out, settings, watches=True)
        more = [
            run_once(line, out, settings, watches=False)[0] for _ in range(2 * (first < LONG_S))
        ]
        hub.shutdown()
    return [median([first, *more]), peak]
