"""What the trainers of all models share: safe checkpoints, and keeping the best of them."""

import logging
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NoReturn

from accelerate.utils import send_to_device
from torch import Tensor
from torch.utils.data import Dataset, SequentialSampler
from transformers import PreTrainedModel, Trainer, TrainerCallback
from transformers.trainer_utils import rotate_checkpoints

from varselect.errors import InputError
from varselect.runtime.activations import Activations
from varselect.runtime.checksums import files_in, seal
from varselect.training.muon import MuonWithAdam
from varselect.training.plan import Keys, Plan
from varselect.training.resuming import step_folder

log = logging.getLogger(__name__)

TRAINERS: dict[str, Any] = {}


class BaseTrainer(Trainer):
    """A subclass that is declared with its `stages`, in any module named trainer, is registered.

    It is built from a plan alone.
    """

    keys_class: ClassVar[type[Keys]]
    metrics: tuple[str, ...]  # Those of a validation that the run's summary keeps.
    families: list[str]  # Those that it trains on.

    def __init_subclass__(cls, stages: Sequence[str] = ()) -> None:
        TRAINERS.update(dict.fromkeys(stages, cls))

    def __init__(self, model: Any, plan: Plan[Any], **parts: Any) -> None:
        if plan.keys.muon:
            parts["optimizers"] = (MuonWithAdam(model, plan.training), None)
        if isinstance(model, PreTrainedModel):
            # Some weights are renamed on saving, and the trainer would not find them on resuming.
            keeping_names = partial(model.save_pretrained, save_original_format=False)
            model.save_pretrained = keeping_names  # type: ignore[method-assign]
        super().__init__(model, plan.training, **parts)
        self.plan = plan
        self.add_callback(_Checkpoints(plan.keys.steps_per_batch))

    @property
    def num_examples_offered(self) -> int:
        return len(self.train_dataset)  # type: ignore[arg-type]

    @property
    def has_trained_start(self) -> bool:
        return self.plan.start is not None

    @classmethod
    def known_metrics(cls, keys: Any) -> tuple[str, ...]:
        return cls.metrics

    @staticmethod
    def starting_model(plan: Plan[Any]) -> Any:
        """The same model on every call, random parts included."""
        raise NotImplementedError

    @classmethod
    def preview(cls, plan: Plan[Any]) -> tuple[Any, int]:
        """Check the inputs. Return the model, which may hold no weights, and an epoch's size."""
        return cls.starting_model(plan), 0

    @staticmethod
    def activations(keys: Any, config: Any) -> Activations:
        """Those of the largest example."""
        raise NotImplementedError

    def save_result(self) -> None:
        self.save_model()

    def save_start(self) -> None:
        """In place of `save_result`, and in the main process alone."""
        self.starting_model(self.plan).save_pretrained(self.plan.folder, save_original_format=False)
        if self.processing_class is not None:
            self.processing_class.save_pretrained(self.plan.folder)

    def train(self, resume_from_checkpoint: Any = None, *args: Any, **kwargs: Any) -> Any:
        is_wanted = self.has_trained_start or self.args.eval_on_start
        can_validate = self.args.eval_strategy != "no" and not resume_from_checkpoint
        self.args.eval_on_start = is_wanted and can_validate
        return super().train(resume_from_checkpoint, *args, **kwargs)

    def step_to_keep(self) -> int:
        """0 if the best checkpoint is wanted, and none has beaten the starting model."""
        args, state = self.args, self.state
        has_best = args.load_best_model_at_end and state.best_model_checkpoint
        step = (has_best and state.best_global_step) or state.global_step
        name = (args.metric_for_best_model or "").removeprefix("eval_")
        found = {at["step"]: at[f"eval_{name}"] for at in state.log_history if f"eval_{name}" in at}
        beats = operator.gt if args.greater_is_better else operator.lt
        if not {0, step} <= found.keys() or beats(found[step], found[0]):
            return step
        outcome = "so the start is kept" if args.load_best_model_at_end else "but the end is kept"
        figures = f"{found[step]:.3f} at step {step}, against {found[0]:.3f}"
        log.warning("Training did not beat its start (%s of %s), %s.", name, figures, outcome)
        return 0 if args.load_best_model_at_end else step

    def check_loss(self, loss: Tensor) -> None:
        if not loss.isfinite():
            self.stop("the loss is not finite")

    def _prepare_inputs(self, inputs: dict[str, Any]) -> dict[str, Any]:
        # Under DeepSpeed the default would also round the reference and the features to bf16.
        return send_to_device(inputs, self.args.device)

    def _run_epoch(self, *args: Any, **kwargs: Any) -> None:
        # Resumed from a last step that lies within an epoch, the trainer would take one more.
        if self.state.global_step < self.state.max_steps:
            super()._run_epoch(*args, **kwargs)

    def _save_checkpoint(self, model: Any, trial: Any) -> None:
        # The trainer would drop old checkpoints by their times, and warn where those are close.
        limit, self.args.save_total_limit = self.args.save_total_limit, None
        super()._save_checkpoint(model, trial)
        self.args.save_total_limit = limit
        if self.args.should_save:
            seal(*files_in(step_folder(self.plan.folder, self.state.global_step)))
            rotate_checkpoints(str(self.plan.folder), limit, self.state.best_model_checkpoint)

    def _save_rng_state(self, output_dir: str) -> None:
        super()._save_rng_state(output_dir)
        # The state that marks a checkpoint as whole comes next, and must wait for every rank.
        self.accelerator.wait_for_everyone()

    def _save(self, output_dir: str | None = None, state_dict: Any = None) -> None:
        if self.args.should_save:
            # Under ZeRO-3 the model holds no weights of its own, and `state_dict` has them.
            for name, weights in (state_dict or self.model.state_dict()).items():  # type: ignore[union-attr]
                if not weights.isfinite().all():
                    self.stop(f"the weights of {name} are not finite")
            if state_dict == {}:
                raise InputError("ZeRO-3 gathered no weights. Set zero3_save_16bit_model: true.")
        super()._save(output_dir, state_dict)

    def stop(self, cause: str) -> NoReturn:
        hint = "Use bf16 in place of fp16" if self.args.fp16 else "Lower learning_rate"
        raise InputError(
            f"stopped after step {self.state.global_step}: {cause}. {hint}, in a new output_dir. "
            f"The checkpoints in {self.args.output_dir} are from before this."
        )


class GeneratedDataTrainer(BaseTrainer):
    """For examples that are generated as they are needed."""

    collate: Callable[..., Any]
    validate: Callable[..., dict[str, float]]
    draw: Callable[..., Any]  # From the index alone, so that a resumed run meets the same ones.

    def __init__(self, model: Any, plan: Plan[Any], **parts: Any) -> None:
        stream = _Stream(self.draw, plan.training.max_steps * plan.examples_per_step)
        super().__init__(model, plan, train_dataset=stream, data_collator=self.collate, **parts)

    def evaluate(self, *args: Any, **kwargs: Any) -> dict[str, float]:
        metrics = {f"eval_{name}": value for name, value in self.validate().items()}
        self.log(metrics)
        self.control = self.callback_handler.on_evaluate(
            self.args, self.state, self.control, metrics
        )
        return metrics

    def _get_train_sampler(self, *args: Any, **kwargs: Any) -> Any:
        return SequentialSampler(range(self.num_examples_offered))


@dataclass
class _Stream(Dataset[Any]):
    draw: Callable[[int], Any]
    length: int

    def __len__(self) -> int:
        return self.length

    def __getitem__(self, index: int) -> Any:
        return self.draw(index)


class _Checkpoints(TrainerCallback):
    """Tie saving to validation, so that the best weights can be kept, and fit both to GRPO."""

    def __init__(self, repeats: int) -> None:
        self.repeats = repeats
        self.waiting = (False, False)

    def on_train_begin(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        # The run's folder may have moved, or the best checkpoint been deleted.
        best = step_folder(Path(args.output_dir), state.best_global_step)
        state.best_model_checkpoint = str(best)
        if not best.exists():
            state.best_model_checkpoint = state.best_global_step = state.best_metric = None

    def on_step_end(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        validates = control.should_evaluate or self.waiting[0]
        saves = control.should_save or self.waiting[1]
        if args.load_best_model_at_end:
            validates = saves = validates or saves
        # A checkpoint does not hold the sampled groups, so it waits for their last iteration.
        must_wait = state.global_step % self.repeats and not control.should_training_stop
        due, nothing = (validates, saves), (False, False)
        self.waiting, due = (due, nothing) if must_wait else (nothing, due)
        control.should_evaluate, control.should_save = due

    on_epoch_end = on_step_end
