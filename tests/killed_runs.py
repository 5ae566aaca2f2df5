"""Kill a command at random moments until it ends by itself, and print how often.

    python tests/killed_runs.py SEED SECONDS train RECIPE ...

Each try is a fork of this process, so that the kills fall on the work and not on the imports. A try
lives for up to SECONDS, and for longer after each kill.
"""

import multiprocessing
import sys
from itertools import count
from random import Random

import varselect.training.run  # noqa: F401
from varselect.cli.main import main
from varselect.runtime import import_matching

if __name__ == "__main__":
    import_matching("trainer")
    rng, seconds = Random(sys.argv[1]), float(sys.argv[2])
    for kills in count():
        run = multiprocessing.get_context("fork").Process(
            target=lambda: sys.exit(main(sys.argv[3:]))
        )
        run.start()
        run.join(seconds * rng.uniform(0.3, 1) * 1.1**kills)
        run.kill()
        run.join()
        if run.exitcode >= 0:
            print(kills)
            sys.exit(run.exitcode)
