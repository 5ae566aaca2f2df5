"""Run several recipes in one launch, which spares the tests a start-up for each."""

import json
import sys
from pathlib import Path

import varselect
from varselect.training.selector.trainer import SelectorTrainer

step = SelectorTrainer.training_step


def cut_at(last_step):
    def training_step(self, *args):
        if self.state.global_step == last_step:
            raise KeyboardInterrupt
        return step(self, *args)

    return training_step


for recipe, keys in json.loads(Path(sys.argv[1]).read_text()):
    SelectorTrainer.training_step = cut_at(keys.pop("cut_at", None))
    try:
        varselect.train(recipe, **keys)
    except KeyboardInterrupt:
        continue

sys.setswitchinterval(10)  # Widens the race between Gloo's threads and the interpreter's exit.
