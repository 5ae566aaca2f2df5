"""Run a recipe: check it, then train, resume, or find that it is already done."""

import atexit
import logging
import os
import shutil
import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from pathlib import Path
from typing import Any

from transformers.trainer import TRAINER_STATE_NAME

from varselect.checkpoints import hub
from varselect.checkpoints.folders import weights_digest
from varselect.checkpoints.weights import delayed_progress_bars
from varselect.errors import InputError
from varselect.runtime.files import PathLike, read_json, write_json
from varselect.runtime.runs import SUMMARY_FILE, check_folder, claim_folder
from varselect.training.base_trainer import TRAINERS, BaseTrainer
from varselect.training.estimate import estimate
from varselect.training.plan import Plan
from varselect.training.preflight import preflight

log = logging.getLogger(__name__)


def train(recipe: PathLike, flags: Sequence[str] = (), **overrides: Any) -> dict[str, Any]:
    """Run a recipe, with keywords in place of its keys, and return the run's summary.

    `output_dir` ends up as the checkpoint with the best validation reward. For DPO and GRPO,
    `reward` may be a function from an `Outcome` to a number.
    """
    # The trainer and DeepSpeed print their logs, and standard output is for results.
    with redirect_stdout(sys.stderr), delayed_progress_bars():
        plan = preflight(recipe, flags, **overrides)
        args = plan.training
        if args.world_size > 1:
            atexit.unregister(_let_collectives_end)
            atexit.register(_let_collectives_end)
        is_public = args.hub_private_repo is False
        if plan.push_to and args.should_save:
            hub.prepare(plan.push_to, "model", is_public)  # A bad token should not cost a run.
        start = plan.starting_folder()
        # Inputs count by their content: they may move, but a changed one makes another run.
        settings = plan.settings | {
            "dataset": plan.keys.data_digests,
            "model_name_or_path": start and weights_digest(start),
            "processes": args.world_size,
        }
        check_folder(plan.folder, settings)
        with claim_folder(plan.folder, settings) if args.should_save else nullcontext():
            if (plan.folder / SUMMARY_FILE).exists():
                log.info("%s is already trained.", plan.folder)
                summary = read_json(plan.folder / SUMMARY_FILE)
            else:
                summary = _train(plan, start)
            if plan.push_to and args.should_save:
                log.info("Pushed to %s.", hub.push(plan.folder, plan.push_to, public=is_public))
        return summary


def _let_collectives_end() -> None:
    """Gloo's threads need the GIL to free their last tensors, and abort if Python is shutting down.

    They cannot be joined: DeepSpeed keeps the group alive even after `destroy_process_group`.
    """
    time.sleep(1)


def _train(plan: Plan[Any], start: Path | None) -> dict[str, Any]:
    args, folder, resume_from = plan.training, plan.folder, _last_whole_checkpoint(plan.folder)
    trainer = TRAINERS[plan.keys.stage](plan, start)
    precision = "bf16" if args.bf16 else "fp16" if args.fp16 else plan.model.dtype
    log.info("%s", estimate(plan, trainer.model, trainer.num_examples_offered))
    log.info("Computing on %s in %s.", args.device, precision)
    trainer.train(resume_from_checkpoint=resume_from)
    trainer.save_result()
    summary = _summarise(plan, trainer)
    if args.should_save:
        write_json(folder / SUMMARY_FILE, summary)  # Last: it marks the run as finished.
    trainer.accelerator.wait_for_everyone()
    return summary


def _last_whole_checkpoint(folder: Path) -> str | None:
    """The trainer writes its state last, so a checkpoint without one was cut off."""
    saved = [path for path in folder.glob("checkpoint-*") if path.name[11:].isdigit()]
    for path in sorted(saved, key=lambda path: -int(path.name[11:])):
        try:
            read_json(path / TRAINER_STATE_NAME)
        except (InputError, FileNotFoundError):
            shutil.rmtree(path, ignore_errors=True)
        else:
            log.info("Resuming from %s.", path)
            return str(path)
    return None


def _summarise(plan: Plan[Any], trainer: BaseTrainer) -> dict[str, Any]:
    """What the report and the model card say of a run. It holds no local path."""
    state, name = trainer.state, plan.model.model_name_or_path
    keeps_best = plan.training.load_best_model_at_end and state.best_model_checkpoint
    zero_stage = trainer.deepspeed.zero_optimization_stage() if trainer.deepspeed else None
    recipe = {
        key: value
        for key, value in plan.settings.items()
        if key not in ("dataset", "model_name_or_path") and os.sep not in str(value)
    }
    return {
        "stage": plan.keys.stage,
        "base_model": name if name and hub.may_be_remote(name) else None,
        "recipe": recipe,
        "processes": trainer.accelerator.num_processes,
        "zero_stage": zero_stage,
        "steps": state.global_step,
        "kept_step": state.best_global_step if keeps_best else state.global_step,
        "train_states": trainer.num_examples_offered,
        "train_families": trainer.families,
        "validation": [
            {"step": entry["step"]} | {key: entry[f"eval_{key}"] for key in trainer.metrics}
            for entry in state.log_history
            if f"eval_{trainer.metrics[0]}" in entry
        ],
    }
