"""The supervised loop that both deep networks use: seeded, and stopped early on validation."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from postlion.filters.layers import Array
from postlion.train.examples import Flags, Indices

_PATIENCE = 3  # Epochs without a better validation loss.
_WARM_UP = 0.06  # The share of the steps over which the learning rate rises.
_SCORED_AT_ONCE = 256


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def to_array(tensor: Tensor) -> Array:
    return np.ascontiguousarray(tensor.detach().cpu().numpy(), np.float32)


def batch_count(rows: int, size: int) -> int:
    return max(math.ceil(rows / size), 1)


def shuffled_batches(rows: int, size: int) -> list[Indices]:
    """Even in size, since batch normalisation cannot use a leftover of one."""
    return np.array_split(torch.randperm(rows).numpy(), batch_count(rows, size))


class Task(NamedTuple):
    margins: Callable[[Indices], Tensor]  # Runs the network on these rows.
    is_spam: Flags

    def loss(self, rows: Indices) -> Tensor:
        margins = self.margins(rows)
        return binary_cross_entropy_with_logits(
            margins, torch.as_tensor(self.is_spam[rows]).to(margins)
        )


def fine_tune(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    training: Task,
    validation: Task,
    epochs: int,
    batch_size: int,
    advance: Callable[[int], None],
) -> None:
    """Leaves the network as it was after its best epoch, ready to score."""
    steps = epochs * batch_count(len(training.is_spam), batch_size)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
    )
    best_loss, best_epoch, best_state = math.inf, 0, {}
    for epoch in range(epochs):
        network.train()
        for rows in shuffled_batches(len(training.is_spam), batch_size):
            optimiser.zero_grad()
            torch.autograd.backward(training.loss(rows))
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimiser.step()
            schedule.step()
            advance(1)
        network.eval()
        loss = _total_loss(validation) if epochs > 1 else 0.0
        if loss <= best_loss:
            best_loss, best_epoch = loss, epoch
            best_state = {name: value.clone() for name, value in network.state_dict().items()}
        elif epoch - best_epoch >= _PATIENCE:
            break
    network.load_state_dict(best_state)


def _total_loss(task: Task) -> float:
    rows = np.arange(len(task.is_spam))
    batches = [rows[start : start + _SCORED_AT_ONCE] for start in rows[::_SCORED_AT_ONCE]]
    with torch.no_grad():
        return sum(float(task.loss(batch)) * len(batch) for batch in batches)
