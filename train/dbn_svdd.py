"""Fit the novelty check: two RBMs by contrastive divergence, then a sphere around their output."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from postlion.filters.dbn_svdd import BeliefNetwork, NoveltyModel, character_mix
from postlion.filters.layers import Array
from postlion.train.fine_tuning import device, shuffled_batches, to_array
from postlion.train.svdd import smallest_sphere

MOST_MESSAGES = 4_000  # A mix of characters is soon learned.
_EPOCHS = 15
STEPS = 2 * _EPOCHS  # How often fitting reports progress.

_BATCH = 64
_LEARNING_RATE = 2e-3
_MAIL_HIDDEN = (64, 16)
_LEAST_SPREAD = 0.02  # Of a character's input. Else one accent would outweigh a whole message.
_SHORTEST_CUT, _LONGEST_CUT = 10, 300


class Rbm(NamedTuple):
    weights: Tensor  # Visible by hidden.
    visible_bias: Tensor
    hidden_bias: Tensor
    is_gaussian: bool  # Whether the visible units are real-valued, with unit variance.

    def hidden(self, visible: Tensor) -> Tensor:
        return (visible @ self.weights + self.hidden_bias).sigmoid()

    def visible(self, hidden: Tensor) -> Tensor:
        means = hidden @ self.weights.T + self.visible_bias
        return means if self.is_gaussian else means.sigmoid()


def fit_rbm(
    data: Tensor,
    units: int,
    is_gaussian: bool,
    advance: Callable[[int], None],
    rate: float = _LEARNING_RATE,
) -> Rbm:
    """Contrastive divergence with one Gibbs step (CD-1)."""
    weights = 0.01 * torch.randn(data.shape[1], units).to(data)
    rbm = Rbm(weights, data.new_zeros(data.shape[1]), data.new_zeros(units), is_gaussian)
    optimiser = torch.optim.Adam(rbm[:3], rate, fused=True)
    for _ in range(_EPOCHS):
        for rows in shuffled_batches(len(data), _BATCH):
            seen = data[rows]
            hidden = rbm.hidden(seen)
            dreamt = rbm.visible(torch.bernoulli(hidden))
            dreamt_hidden = rbm.hidden(dreamt)
            rbm.weights.grad = (dreamt.T @ dreamt_hidden - seen.T @ hidden) / len(rows)
            rbm.visible_bias.grad = (dreamt - seen).mean(dim=0)
            rbm.hidden_bias.grad = (dreamt_hidden - hidden).mean(dim=0)
            optimiser.step()
        advance(1)
    return rbm


def fit_belief_network(
    inputs: Array,
    offset: Array,
    spread: Array,
    hidden: tuple[int, int],
    advance: Callable[[int], None] = lambda steps: None,
    seed: int = 0,
    rate: float = _LEARNING_RATE,
) -> BeliefNetwork:
    """The network sees (inputs - offset) / spread."""
    torch.manual_seed(seed)
    scale = np.reciprocal(spread)
    visible = torch.from_numpy((inputs - offset) * scale).to(device())
    lower = fit_rbm(visible, hidden[0], True, advance, rate)
    upper = fit_rbm(lower.hidden(visible), hidden[1], False, advance, rate)
    tensors = lower.weights, lower.hidden_bias, lower.visible_bias, upper.weights, upper.hidden_bias
    return BeliefNetwork(offset, scale, *map(to_array, tensors))


def enclose(
    network: BeliefNetwork, inputs: Array, outliers: float, with_error: bool = True
) -> NoveltyModel:
    """Without the reconstruction error, this is the paper's model."""
    code, error = network.encode(inputs)
    error_scale = 1 / (float(error.std()) or 1) if with_error else 0.0
    sphere = smallest_sphere(np.column_stack([code, error * error_scale]), outliers)
    # Serving rounds to float32, which must not push a support vector outside.
    radius = sphere.radius * 1.0001 + 1e-4
    return NoveltyModel(network, error_scale, sphere.centre.astype(np.float32), radius)


def fit_mail_novelty(
    texts: Sequence[str],
    outliers: float,
    advance: Callable[[int], None] = lambda steps: None,
    with_error: bool = True,
) -> NoveltyModel:
    """Each text also counts cut short, so that brevity alone is not novel."""
    random = np.random.default_rng(0)
    lengths = random.permutation(np.geomspace(_SHORTEST_CUT, _LONGEST_CUT, len(texts), dtype=int))
    mixes = np.array(
        [(character_mix(t), character_mix(t[:n])) for t, n in zip(texts, lengths, strict=True)]
    )
    # The RBMs restore their own mail better than new mail, so the sphere is fitted on the rest.
    own, other = (np.concatenate(half) for half in np.array_split(random.permutation(mixes), 2))
    spread = own.std(axis=0).clip(_LEAST_SPREAD)
    network = fit_belief_network(own, own.mean(axis=0), spread, _MAIL_HIDDEN, advance)
    return enclose(network, other, outliers, with_error)
