"""Run a recipe: check it, then train, resume, or find that it is already done."""

import atexit
import logging
import os
import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext, redirect_stdout
from typing import Any

from varselect.checkpoints import hub
from varselect.checkpoints.integrity import seal_checkpoint
from varselect.checkpoints.weights import delayed_progress_bars
from varselect.runtime.files import PathLike, read_json, write_json
from varselect.runtime.runs import SUMMARY_FILE, check_folder, claim_folder
from varselect.runtime.spinning import spin_only_when_alone
from varselect.training.base_trainer import TRAINERS, BaseTrainer
from varselect.training.dry_run import dry_run
from varselect.training.estimate import estimate
from varselect.training.plan import Plan
from varselect.training.preflight import preflight
from varselect.training.resuming import last_whole_checkpoint

log = logging.getLogger(__name__)


def train(recipe: PathLike, flags: Sequence[str] = (), **overrides: Any) -> dict[str, Any]:
    """Run a recipe, with keywords in place of its keys, and return the run's summary.

    `output_dir` ends up as the checkpoint with the best validation reward, which may be the start.
    For DPO and GRPO, `reward` may be a function from an `Outcome` to a number.
    """
    # The trainer and DeepSpeed print their logs, and standard output is for results.
    with redirect_stdout(sys.stderr), delayed_progress_bars():
        plan = preflight(recipe, flags, **overrides)
        args = plan.training
        if args.world_size > 1:
            atexit.unregister(_let_collectives_end)
            atexit.register(_let_collectives_end)
        dry_run(plan)
        is_public = args.hub_private_repo is False
        if plan.push_to and args.should_save:
            hub.prepare(plan.push_to, "model", is_public)  # A bad token should not cost a run.
        settings = plan.identity(plan.start_digest)
        check_folder(plan.folder, settings)
        with claim_folder(plan.folder, settings) if args.should_save else nullcontext():
            if (plan.folder / SUMMARY_FILE).exists():
                log.info("%s is already trained.", plan.folder)
                summary = read_json(plan.folder / SUMMARY_FILE)
            else:
                summary = _train(plan)
            if plan.push_to and args.should_save:
                log.info("Pushed to %s.", hub.push(plan.folder, plan.push_to, public=is_public))
        return summary


def _let_collectives_end() -> None:
    """Gloo's threads need the GIL to free their last tensors, and abort if Python is shutting down.

    They cannot be joined: DeepSpeed keeps the group alive even after `destroy_process_group`.
    """
    time.sleep(1)


def _train(plan: Plan[Any]) -> dict[str, Any]:
    args, folder, resume_from = plan.training, plan.folder, last_whole_checkpoint(plan.folder)
    spin_only_when_alone()
    trainer = TRAINERS[plan.keys.stage](plan)
    precision = "bf16" if args.bf16 else "fp16" if args.fp16 else plan.model.dtype
    log.info("%s", estimate(plan, trainer.model, trainer.num_examples_offered))
    log.info("Computing on %s in %s.", args.device, precision)
    trainer.train(resume_from_checkpoint=resume_from and str(resume_from))
    summary = _summarise(plan, trainer, trainer.step_to_keep())
    if summary["kept_step"]:
        trainer.save_result()
    elif args.should_save:
        trainer.save_start()
    if args.should_save:
        seal_checkpoint(folder)
        write_json(folder / SUMMARY_FILE, summary)  # Last: it marks the run as finished.
    trainer.accelerator.wait_for_everyone()
    return summary


def _summarise(plan: Plan[Any], trainer: BaseTrainer, kept_step: int) -> dict[str, Any]:
    """What the report and the model card say of a run. It holds no local path."""
    state, name = trainer.state, plan.model.model_name_or_path
    zero_stage = trainer.deepspeed.zero_optimization_stage() if trainer.deepspeed else None
    recipe = {
        key: value
        for key, value in plan.settings.items()
        if key not in ("dataset", "model_name_or_path") and os.sep not in str(value)
    }
    return {
        "stage": plan.keys.stage,
        "base_model": name if plan.is_remote else None,
        "recipe": recipe,
        "processes": trainer.accelerator.num_processes,
        "zero_stage": zero_stage,
        "steps": state.global_step,
        "kept_step": kept_step,
        "train_states": trainer.num_examples_offered,
        "train_families": trainer.families,
        "validation": [
            {"step": entry["step"]}
            | {key: entry[logged] for key in trainer.metrics if (logged := f"eval_{key}") in entry}
            for entry in state.log_history
            if f"eval_{trainer.metrics[0]}" in entry
        ],
    }
