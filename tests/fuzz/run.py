"""Fuzz one parser with atheris, which is not part of any extra: pip install atheris.

python tests/fuzz/run.py {dimacs,file,table,yaml} -runs=500000 -seed=1
"""

import sys
import tempfile
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["varselect", "yaml.constructor"]):
    from targets import TARGETS

if __name__ == "__main__":
    check, seeds = TARGETS[sys.argv[1]]
    with tempfile.TemporaryDirectory() as corpus, tempfile.TemporaryDirectory() as folder:
        for number, seed in enumerate(seeds):
            Path(corpus, str(number)).write_bytes(seed)
        # Instrumented code leaks some 10 kB an input, so take two seeds for a million.
        flags = [
            "-seed=1",
            "-max_len=96",
            "-timeout=10",
            "-rss_limit_mb=10000",
            *sys.argv[2:],
            corpus,
        ]
        atheris.Setup([sys.argv[0], *flags], lambda content: check(content, Path(folder)))
        atheris.Fuzz()
