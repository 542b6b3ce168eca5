"""Fine-tune a pretrained encoder under the capsule head, and export both as int8 ONNX."""

import logging
import tempfile
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from postlion.filters.ernie_capsnet import import_onnxruntime, to_stored, token_ids
from postlion.filters.settings import ErnieCapsNetOptions
from postlion.store.models import StoredModel
from postlion.train.capsules import CapsuleHead, Head
from postlion.train.encoders import load_encoder
from postlion.train.fine_tuning import Task, batch_count, device, fine_tune
from postlion.train.texts import Labelled

if TYPE_CHECKING:
    from postlion.train.progress import Progress

_BATCH = 32
_GROUP = 8  # Texts that are padded to one length.
_ENCODER_RATE, _HEAD_RATE = 1e-4, 1e-3


class Classifier(nn.Module):
    def __init__(self, encoder: Any, head: Head) -> None:
        super().__init__()
        self.encoder, self.head = encoder, head

    def forward(self, ids: Tensor) -> Tensor:
        """For texts of one length, as when serving."""
        tokens = self.encoder(input_ids=ids).last_hidden_state
        margins: Tensor = self.head(self.head.summarise(tokens, torch.ones_like(tokens[..., 0])))
        return margins

    def margins(self, texts: Sequence[list[int]]) -> Tensor:
        """The encoder takes groups of like length, which spares it most padding.

        The batch itself stays mixed: length often gives the class away, and normalising a batch
        of one class would erase what it has in common.
        """
        order = np.argsort([len(ids) for ids in texts], kind="stable")
        summaries = []
        for group in np.array_split(order, batch_count(len(order), _GROUP)):
            rows = [torch.tensor(texts[row], device=self.encoder.device) for row in group]
            ids = nn.utils.rnn.pad_sequence(rows, batch_first=True, padding_value=-1)
            mask = ids >= 0
            tokens = self.encoder(input_ids=ids * mask, attention_mask=mask).last_hidden_state
            summaries.append(self.head.summarise(tokens, mask.to(tokens)))
        margins: Tensor = self.head(torch.cat(summaries)[np.argsort(order)])
        return margins


def train_classifier(
    options: ErnieCapsNetOptions,
    training: Labelled,
    validation: Labelled,
    progress: "Progress",
    make_head: Callable[[int, str], Head] = CapsuleHead,
) -> tuple[Classifier, Tokenizer]:
    torch.manual_seed(0)
    tokenizer, encoder = load_encoder(options)
    # The table is most of the weights, and a site's mail touches little of it.
    encoder.get_input_embeddings().requires_grad_(False)
    network = Classifier(encoder, make_head(encoder.config.hidden_size, options.activation))
    network.to(device())

    def task(mail: Labelled) -> Task:
        ids = [token_ids(tokenizer, text) for text in mail.texts]
        return Task(lambda rows: network.margins([ids[row] for row in rows]), mail.is_spam)

    groups = [
        {"params": [p for p in encoder.parameters() if p.requires_grad], "lr": _ENCODER_RATE},
        {"params": list(network.head.parameters()), "lr": _HEAD_RATE},
    ]
    steps = options.epochs * batch_count(len(training.texts), _BATCH)
    fine_tune(
        network,
        torch.optim.AdamW(groups, fused=True),
        task(training),
        task(validation),
        options.epochs,
        _BATCH,
        progress("Fine-tuning ernie-capsnet", steps),
    )
    return network, tokenizer


def export(network: Classifier, tokenizer: Tokenizer) -> bytes:
    import_onnxruntime()
    from onnxruntime.quantization import quantize_dynamic

    example = torch.tensor([token_ids(tokenizer, "a b c d e f g")])
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        exact, small = Path(folder, "float.onnx"), Path(folder, "int8.onnx")
        torch.onnx.export(
            network.cpu().eval(),
            (example,),
            exact,
            input_names=["ids"],
            dynamic_axes={"ids": {1: "tokens"}},
            opset_version=17,
            dynamo=False,
        )
        logging.disable(logging.WARNING)  # The quantiser gives its advice through the root logger.
        try:
            # Seven bits, since a processor without VNNI overflows on eight.
            quantize_dynamic(
                exact, small, ["MatMul", "Gather"], per_channel=True, reduce_range=True
            )
        finally:
            logging.disable(logging.NOTSET)
        return small.read_bytes()


def fit_ernie_capsnet(
    options: ErnieCapsNetOptions, training: Labelled, validation: Labelled, progress: "Progress"
) -> StoredModel:
    network, tokenizer = train_classifier(options, training, validation, progress)
    progress("Exporting ernie-capsnet", 1)
    return to_stored(tokenizer, export(network, tokenizer), options.encoder)
