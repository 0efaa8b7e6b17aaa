"""Results on standard output, as JSON Lines or for people. Everything else goes to standard error."""

import os
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import msgspec

if TYPE_CHECKING:
    from rffi.framing.tally import Tally

_ENCODER = msgspec.json.Encoder()


def write_json(events: Iterable[Any]) -> None:
    sys.stdout.buffer.write(_ENCODER.encode_lines(events))
    sys.stdout.buffer.flush()


def reserve_stdout() -> None:
    """Keep standard output for results. GNU Radio and UHD log to its descriptor, which now leads to standard error."""
    sys.stdout.flush()
    results = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
    os.dup2(2, 1)
    sys.stdout = results


def note(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """`text` without the control characters by which a label could steer a terminal."""
    return text if text.isprintable() else text.encode("unicode_escape").decode()


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: Sequence[int] = (0,)) -> None:
    """Columns other than `text_columns` hold numbers, and are aligned to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for index, heading in enumerate(headings):
        table.add_column(heading, justify="left" if index in text_columns else "right", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(str(cell))) for cell in row))
    Console(width=None if sys.stdout.isatty() else 160).print(table)


def note_tally(tally: "Tally") -> None:
    skipped = ", ".join(f"{count:,} {reason}" for reason, count in sorted(tally.skipped.items()))
    lost = f" Lost {tally.lost_samples:,} samples." if tally.lost_samples else ""
    note(
        f"{tally.bursts:,} burst(s) in {tally.samples:,} samples.{lost}" + (f" Skipped: {skipped}." if skipped else "")
    )
