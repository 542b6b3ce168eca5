"""The capsule head of ERNIE-CapsNet (Shan, Zhang, Xing and Feng), in the paper's order.

B is the batch, T its tokens, and N the primary capsules. Padding never changes a text's result.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

WINDOWS = (3, 4, 5)
FILTERS = 64
PRIMARY_KINDS, PRIMARY_SIZE = 8, 8
CLASS_SIZE = 16
ROUNDS = 3


def lengths(capsules: Tensor) -> Tensor:
    return ((capsules * capsules).sum(dim=-1) + 1e-9).sqrt()


def squash(capsules: Tensor) -> Tensor:
    length = lengths(capsules)[..., None]
    return capsules * (length / (1 + length * length))


ACTIVATIONS: dict[str, Callable[[Tensor], Tensor]] = {
    "gelu": functional.gelu,
    "squash": squash,
    "relu": functional.relu,
    "elu": functional.elu,
}


def route(votes: Tensor, shares: Tensor, activation: Callable[[Tensor], Tensor]) -> Tensor:
    """Dynamic routing, from votes (B, N, 2, 16) to class capsules (B, 2, 16).

    Votes are averaged by `shares` (B, N), not summed: else GELU would grow with the text.
    """
    agreement = torch.zeros_like(votes[..., 0])
    for round_ in range(ROUNDS):
        coupling = agreement.softmax(dim=2) * shares[..., None]
        capsules = activation((coupling[..., None] * votes).sum(dim=1))
        if round_ < ROUNDS - 1:
            agreement = agreement + (votes * capsules[:, None]).sum(dim=-1)
    return capsules


class Convolution(nn.Module):
    """Over (B, T, inputs), as a matrix product, which int8 runs quickly."""

    def __init__(self, inputs: int, outputs: int, width: int, stride: int = 1) -> None:
        super().__init__()
        self.width, self.stride = width, stride
        self.linear = nn.Linear(inputs * width, outputs)

    def forward(self, values: Tensor) -> Tensor:
        padded = functional.pad(values, (0, 0, 0, self.width))
        shifted = [padded[:, n : n - self.width : self.stride] for n in range(self.width)]
        result: Tensor = self.linear(torch.cat(shifted, dim=-1))
        return result


class Branch(nn.Module):
    def __init__(self, inputs: int, window: int) -> None:
        super().__init__()
        self.convolution = Convolution(inputs, FILTERS, window)
        self.primary = Convolution(FILTERS, PRIMARY_KINDS * PRIMARY_SIZE, width=4, stride=2)
        # Shared by all places in the text, so that any length will do.
        self.transforms = nn.Parameter(torch.randn(PRIMARY_KINDS, PRIMARY_SIZE, 2 * CLASS_SIZE))

    def forward(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """Each primary capsule's vote for each class: (B, T / 2 × kinds, 2, 16)."""
        features = self.convolution(tokens).relu() * mask[..., None]
        primary = squash(self.primary(features).reshape(-1, PRIMARY_KINDS, PRIMARY_SIZE))
        votes = torch.einsum("nki,kio->nko", primary, self.transforms)
        return votes.reshape(tokens.shape[0], -1, 2, CLASS_SIZE)


class Head(nn.Module, ABC):
    """In two steps: texts are summarised in groups of like length, then scored together."""

    @abstractmethod
    def summarise(self, tokens: Tensor, mask: Tensor) -> Tensor:
        """From token vectors (B, T, H), with 1 in the mask (B, T) for each real token."""


class CapsuleHead(Head):
    def __init__(self, inputs: int, activation: str) -> None:
        super().__init__()
        self.branches = nn.ModuleList(Branch(inputs, window) for window in WINDOWS)
        self.activation = ACTIVATIONS[activation]
        self.normalisation = nn.BatchNorm1d(2 * CLASS_SIZE)
        # Around zero, ham and spam would lie opposite each other and so be equally long.
        nn.init.ones_(self.normalisation.bias)

    def summarise(self, tokens: Tensor, mask: Tensor) -> Tensor:
        tokens = tokens * mask[..., None]
        votes = torch.cat([branch(tokens, mask) for branch in self.branches], dim=1)
        is_real = mask[:, ::2, None].repeat(1, len(WINDOWS), PRIMARY_KINDS).flatten(1)
        return route(votes, is_real / is_real.sum(dim=1, keepdim=True), self.activation).flatten(1)

    def forward(self, capsules: Tensor) -> Tensor:
        scores = lengths(self.normalisation(capsules).reshape(-1, 2, CLASS_SIZE))
        return scores[:, 1] - scores[:, 0]
