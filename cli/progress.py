"""Progress bars on a terminal, and one line a stage anywhere else."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import Progress as Bars

if TYPE_CHECKING:
    from postlion.train.progress import Progress


@contextmanager
def progress_bars() -> Iterator["Progress"]:
    console = Console(stderr=True)
    with Bars(console=console, disable=not console.is_terminal) as bars:

        def finish_earlier_stages() -> None:
            for task in bars.tasks:
                bars.update(task.id, completed=task.total)

        def begin(stage: str, total: int) -> Callable[[int], None]:
            finish_earlier_stages()
            if not console.is_terminal:
                console.print(f"{stage} ...", markup=False, highlight=False)
            task = bars.add_task(stage, total=total)
            return lambda steps: bars.advance(task, steps)

        yield begin
        finish_earlier_stages()
