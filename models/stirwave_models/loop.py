"""The one training loop."""

import copy
import logging
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import torch
from torch import nn

from stirwave.cli.console import progress
from stirwave.errors import UserError
from stirwave_models.options import Run

log = logging.getLogger(__name__)

_REPORT_SHARE = 0.1

type Batch = tuple[Any, ...]  # arrays or tensors


@dataclass(frozen=True)
class Epoch:
    loss: float
    validation: float | None
    seconds: float  # of computing since the start


@dataclass
class History:
    epochs: list[Epoch] = field(default_factory=list)
    best: int = 0  # index of the epoch whose weights were kept
    interrupted: bool = False
    earlier_bests: list[int] = field(default_factory=list)  # where networks trained in turn

    def kept_numbers(self) -> list[int]:
        return [index + 1 for index in (*self.earlier_bests, self.best)]

    def extend(self, later: History) -> None:
        spent_s = self.epochs[-1].seconds if self.epochs else 0
        self.earlier_bests += [self.best] if self.epochs else []
        self.best, self.interrupted = len(self.epochs) + later.best, later.interrupted
        self.epochs += [replace(epoch, seconds=spent_s + epoch.seconds) for epoch in later.epochs]


def warm_cosine(done: float) -> float:
    """The learning rate's factor when the share `done` of the training is over."""
    return min(1.0, 0.02 + done / 0.05) * (1 + math.cos(math.pi * done)) / 2


def constant(done: float) -> float:
    return 1.0


def prepare(run: Run) -> torch.device:
    """Seeds PyTorch and checks the device. Call it before reading data or building a network."""
    try:
        device = torch.device(run.device)
        torch.zeros(1, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError) as error:
        cause = str(error).splitlines()[0].split(". ")[0]
        raise UserError(f"cannot train on --device {run.device}: {cause}") from None
    torch.manual_seed(run.seed)
    torch.backends.cudnn.deterministic = True
    # Decayed weights and optimiser averages otherwise slow the processor many times over.
    torch.set_flush_denormal(True)
    return device


def shuffled_batches(count: int, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """The indices below `count`, in batches of at most `size` that differ by one at most."""
    return np.array_split(rng.permutation(count), math.ceil(count / size))


def fit(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    run: Run,
    *,
    batches: Callable[[np.random.Generator], Iterable[Batch]],
    steps_per_epoch: int,
    default_epochs: int,
    loss: Callable[..., torch.Tensor],
    validate: Callable[[], float] | None,
    schedule: Callable[[float], float] = warm_cosine,
    patience: int | None = None,
    max_gradient: float | None = None,
) -> History:
    """Trains `network`, and leaves it on the CPU in evaluation mode with its best weights.

    `batches(rng)` gives one epoch, and `loss(*batch)` receives a batch as tensors on the device.
    `validate()` returns a figure to minimise, such as the validation loss; without it the last
    weights are kept. `schedule` sees the share of the epochs or of the time that is spent, so a
    run bounded by time still ends at a low learning rate. Ctrl-C ends the training, not the
    command.
    """
    network.to(run.device)
    rng = np.random.default_rng(run.seed)
    rates = [group["lr"] for group in optimiser.param_groups]
    epochs = run.epochs or (math.inf if run.minutes else default_epochs)
    budget_s = run.minutes * 60 if run.minutes else math.inf
    history, best_state, best_figure = History(), None, math.inf
    # This thread's own time: a busy machine then takes longer, but trains as much.
    start_s, steps, done, reported = time.thread_time(), 0, 0.0, -1.0

    with progress("Training", total=1.0) as advance:
        while done < 1 and len(history.epochs) < epochs and not history.interrupted:
            losses = []
            try:
                network.train()
                for batch in batches(rng):
                    for group, rate in zip(optimiser.param_groups, rates, strict=True):
                        group["lr"] = rate * schedule(done)
                    optimiser.zero_grad()
                    value = loss(*(torch.as_tensor(part, device=run.device) for part in batch))
                    value.backward()
                    if max_gradient is not None:
                        nn.utils.clip_grad_norm_(network.parameters(), max_gradient)
                    optimiser.step()
                    losses.append(value.item())
                    steps += 1
                    spent = (time.thread_time() - start_s) / budget_s
                    before, done = done, min(1.0, max(spent, steps / (epochs * steps_per_epoch)))
                    advance(done - before)
                    if spent >= 1:
                        break
                figure = _validation(network, validate)
            except KeyboardInterrupt:
                if not steps:
                    raise
                log.warning("Stopped: keeping the best model so far.")
                history.interrupted = True
                if not losses:
                    break
                figure = _validation(network, validate)

            mean_loss = float(np.mean(losses))
            if not math.isfinite(mean_loss) or not math.isfinite(figure or 0):
                if best_state is None:
                    raise UserError("training diverged at once: the loss is not a number")
                log.warning("Training diverged: keeping the best model so far.")
                break
            if figure is None or figure <= best_figure:
                best_state = copy.deepcopy(network.state_dict())
                best_figure = math.inf if figure is None else figure
                history.best = len(history.epochs)
            history.epochs.append(Epoch(mean_loss, figure, time.thread_time() - start_s))
            if done >= reported + _REPORT_SHARE:  # a log file shows no progress bar
                checked = "" if figure is None else f", validation {figure:.4g}"
                log.info("Epoch %d: loss %.4g%s", len(history.epochs), mean_loss, checked)
                reported = done
            if patience is not None and len(history.epochs) - history.best > patience:
                break

    assert best_state is not None
    network.load_state_dict(best_state)
    network.cpu().eval()
    return history


def _validation(network: nn.Module, validate: Callable[[], float] | None) -> float | None:
    network.eval()
    with torch.no_grad():
        return None if validate is None else float(validate())
