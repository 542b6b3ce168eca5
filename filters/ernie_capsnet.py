"""ERNIE-CapsNet, the heavy deep path: a tokenizer and an int8 ONNX graph, each kept as bytes."""

import os
from typing import Any, Self

import numpy as np
from tokenizers import Tokenizer

from postlion.store.models import StoredModel

_CHARACTERS_PER_TOKEN = 8  # Generous: it only spares the tokenizer text that would be cut off.


def import_onnxruntime() -> Any:
    """Its builds report their use to its maker, unless told not to before they are imported."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    return onnxruntime


def token_ids(tokenizer: Tokenizer, text: str) -> list[int]:
    """The tokenizer carries its own limit on length."""
    limits: Any = tokenizer.truncation
    ids: list[int] = tokenizer.encode(text[: _CHARACTERS_PER_TOKEN * limits["max_length"]]).ids
    return ids


class ErnieCapsNet:
    def __init__(self, tokenizer: Tokenizer, graph: bytes) -> None:
        onnxruntime = import_onnxruntime()
        options = onnxruntime.SessionOptions()
        # There is a worker for each core, and a pool of threads would not survive the fork.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self.tokenizer = tokenizer
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])

    def margin(self, text: str) -> float:
        """By how much the spam capsule is longer than the ham capsule."""
        ids = np.array([token_ids(self.tokenizer, text)], np.int64)
        return float(self._session.run(None, {"ids": ids})[0][0])

    @classmethod
    def from_stored(cls, stored: StoredModel) -> Self:
        tokenizer, graph = (stored.arrays[name].tobytes() for name in ("tokenizer", "graph"))
        try:
            return cls(Tokenizer.from_buffer(tokenizer), graph)
        except Exception as error:  # Neither library has a narrower class for all its errors.
            raise ValueError(f"ernie-capsnet: {error}") from error


def to_stored(tokenizer: Tokenizer, graph: bytes, encoder: str) -> StoredModel:
    arrays = {"tokenizer": tokenizer.to_str().encode(), "graph": graph}
    return StoredModel(
        {"encoder": encoder}, {name: np.frombuffer(data, np.uint8) for name, data in arrays.items()}
    )
