"""BiLSTM-K-means' network in torch, with the variations that the paper compares it to."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn

from postlion.filters.campaigns.bilstm import Batch, BiLstm, Lstm, Vocabulary
from postlion.filters.layers import Array
from postlion.train.fine_tuning import to_array

_WIDTHS = (100, 20)  # Of each layer's output, both directions together.
_DROPOUT = 0.5
_CELLS = {"lstm": nn.LSTM, "gru": nn.GRU, "rnn": nn.RNN}


@dataclass(frozen=True)
class Recipe:
    """The defaults are the product. The rest is for the benchmark."""

    cell: Literal["lstm", "gru", "rnn"] = "lstm"
    directions: int = 2
    word2vec: bool = True
    seed: int = 0


class Network(nn.Module):
    def __init__(self, embeddings: Array, classes: int, recipe: Recipe) -> None:
        super().__init__()
        self.embeddings = nn.Parameter(torch.tensor(embeddings))
        # A cell for each direction, since torch's packed sequences are slow on a CPU.
        self.cells = [
            [
                _CELLS[recipe.cell](inputs, width // recipe.directions, batch_first=True)
                for _ in range(recipe.directions)
            ]
            for inputs, width in zip((embeddings.shape[1], *_WIDTHS), _WIDTHS, strict=False)
        ]
        self.registered = nn.ModuleList(map(nn.ModuleList, self.cells))
        self.dropout = nn.Dropout(_DROPOUT)
        self.output = nn.Linear(_WIDTHS[-1], classes)

    def forward(self, batch: Batch) -> list[Tensor]:
        """Each layer's pooled vectors."""
        ids, steps, shares = map(torch.from_numpy, batch)
        mirror = torch.arange(len(ids))[:, None], steps
        states = nn.functional.embedding(ids, self.embeddings)  # Texts by steps by features.
        pooled = []
        for forwards, *backwards in self.cells:
            inputs = self.dropout(states)
            halves = [forwards(inputs)[0], *(cell(inputs[mirror])[0][mirror] for cell in backwards)]
            states = torch.cat(halves, dim=2)
            pooled.append((states * shares[:, :, None]).sum(dim=1))
        return pooled

    def export(self, vocabulary: Vocabulary, categories: list[str]) -> BiLstm:
        output = np.vstack([to_array(self.output.weight.T), to_array(self.output.bias)])
        layers = [(_export(forwards), _export(backwards)) for forwards, backwards in self.cells]
        embeddings = to_array(self.embeddings)
        return BiLstm(vocabulary, embeddings, layers, categories, output[:, : len(categories)])


def _export(cell: nn.Module) -> Lstm:
    inward, recurrent, first_bias, second_bias = cell.parameters()
    return Lstm(to_array(inward.T), to_array(recurrent.T), to_array(first_bias + second_bias))
