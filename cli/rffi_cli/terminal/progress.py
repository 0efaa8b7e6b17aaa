"""The progress of a training run: a bar on a terminal, and otherwise a line now and then."""

import math
import sys
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING

from rffi_cli.terminal.output import note

if TYPE_CHECKING:
    from rffi_adaptation.training.supervised import Epoch, OnEpoch

_LINE_EVERY_S = 5.0


def epoch_progress(title: str = "Training") -> AbstractContextManager["OnEpoch"]:
    return _bar(title) if sys.stderr.isatty() else nullcontext(_lines(title))


def _lines(title: str) -> "OnEpoch":
    due_s = -math.inf

    def show(epoch: "Epoch") -> None:
        nonlocal due_s
        if time.monotonic() >= due_s or epoch.number == epoch.limit:
            note(f"{title}, epoch {epoch.number} of {epoch.limit}: {_held_out(epoch)}")
            due_s = time.monotonic() + _LINE_EVERY_S

    return show


def _held_out(epoch: "Epoch") -> str:
    return f"held-out loss {epoch.loss:.3f}, frames right {epoch.accuracy:.1%}"


@contextmanager
def _bar(title: str) -> Iterator["OnEpoch"]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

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
        progress.update(task, completed=epoch.number, total=epoch.limit, description=_held_out(epoch))
        progress.start()  # not before, so that bad input gets its message and nothing else

    try:
        yield show
    finally:
        if progress.live.is_started:
            progress.stop()
