"""How long work tells its caller where it has got to."""

from collections.abc import Callable
from typing import Protocol


class Progress(Protocol):
    def __call__(self, stage: str, total: int) -> Callable[[int], None]:
        """Begin a stage, and return what to call with each number of its steps that are done."""
        ...
