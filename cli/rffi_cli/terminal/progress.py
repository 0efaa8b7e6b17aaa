"""The progress of a training run: a bar on a terminal, and otherwise a line now and then."""

import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from rffi_cli.terminal.output import note

if TYPE_CHECKING:
    from rffi_adaptation.training.supervised import Epoch

_LINE_EVERY_S = 5.0


@contextmanager
def epoch_progress(title: str = "Training") -> Iterator[Callable[["Epoch"], None]]:
    columns = title, BarColumn(20), MofNCompleteColumn(), TimeElapsedColumn(), "{task.description}"
    bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
    task, due_s = bar.add_task("", total=None), -math.inf

    def show(epoch: "Epoch") -> None:
        nonlocal due_s
        if not sys.stderr.isatty():
            if time.monotonic() >= due_s or epoch.number == epoch.limit:
                note(f"{title}, epoch {epoch.number} of {epoch.limit}: {_scores(epoch)}")
                due_s = time.monotonic() + _LINE_EVERY_S
            return
        bar.update(task, completed=epoch.number, total=epoch.limit, description=_scores(epoch))
        if not bar.live.is_started:  # not before, so that bad input gets its message and nothing else
            stack.enter_context(bar)

    with ExitStack() as stack:
        yield show


def _scores(epoch: "Epoch") -> str:
    if epoch.accuracy is not None:
        return f"held-out loss {epoch.loss:.3f}, the network alone names {epoch.accuracy:.1%}"
    return f"loss {epoch.loss:.3f}"
