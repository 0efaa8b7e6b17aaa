"""The progress bar of a training run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

if TYPE_CHECKING:
    from rffi_adaptation.training.supervised import Epoch, OnEpoch


@contextmanager
def epoch_bar(title: str = "Training") -> Iterator["OnEpoch"]:
    columns = (
        TextColumn(title),
        BarColumn(20),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}"),
    )
    progress = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
    task = progress.add_task("", total=None)

    def show(epoch: "Epoch") -> None:
        held_out = f"held-out loss {epoch.loss:.3f}, frames right {epoch.accuracy:.1%}"
        progress.update(task, completed=epoch.number, total=epoch.limit, description=held_out)
        progress.start()  # not before, so that bad input gets its message and nothing else

    try:
        yield show
    finally:
        if progress.live.is_started:
            progress.stop()
