"""Records as a table, as JSON Lines or as CSV."""

import csv
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime, timezone
from itertools import starmap
from operator import attrgetter
from typing import Any

import msgspec

from rffi.history.records import TABLES, Record, Visit
from rffi_cli.terminal.output import print_table, write_json

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
_HEADINGS = {"snr_db": "SNR dB", "frequency_offset_hz": "offset Hz"}
_NUMBERS = ("bursts", *_HEADINGS)


def columns_of(table: str, fleet: bool) -> list[str]:
    """Only a hub has the fleet's name for each track."""
    times = {"arrived_s": ["arrived"], "time_s": ["left", "last_heard"] if table == "visits" else ["time"]}
    columns = [name for field in TABLES[table].__struct_fields__ for name in times.get(field, [field])]
    return [*(["emitter"] if fleet and "emitter" in columns else []), *(c for c in columns if c != "emitter")]


def write_json_lines(records: Sequence[Record], columns: Sequence[str]) -> None:
    line = msgspec.defstruct("Line", columns, gc=False)
    write_json(starmap(line, _rows(records, columns)))


def write_csv(records: Sequence[Record], columns: Sequence[str]) -> None:
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    writer.writerows(map(_as_text, row) for row in _rows(records, columns))


def write_table(records: Sequence[Record], columns: Sequence[str]) -> None:
    shown = [column for column in columns if column not in ("known", "last_heard", "ended")]
    rows = []
    for record, cells in zip(records, _rows(records, shown, _local), strict=True):
        row = dict(zip(shown, cells, strict=True))
        if isinstance(record, Visit) and record.ended != "left":
            row["left"] = f"{row['left']} *" if record.ended else "still here"
        rows.append(["-" if cell is None else cell for cell in row.values()])
    texts = [index for index, column in enumerate(shown) if column not in _NUMBERS]
    print_table([_HEADINGS.get(column, column) for column in shown], rows, texts)
    if "left" in shown and any(row[shown.index("left")].endswith("*") for row in rows):
        print("* It was still on the air when the receiver stopped.")


def _utc(times_s: Iterable[float]) -> list[str]:
    texts = msgspec.to_builtins([datetime.fromtimestamp(time_s, timezone.utc) for time_s in times_s])
    return [text if "." in text else text.replace("Z", ".000000Z") for text in texts]


def _local(times_s: Iterable[float]) -> list[str]:
    return [datetime.fromtimestamp(time_s).isoformat(" ", "seconds") for time_s in times_s]


def _rows(
    records: Sequence[Record], columns: Sequence[str], written: Callable[[Iterable[float]], list[str]] = _utc
) -> Iterator[tuple[Any, ...]]:
    """It works a column at a time, which is several times as fast."""

    def values(field: str) -> Iterator[Any]:
        return map(attrgetter(field), records)

    last = written(values("time_s"))
    times: dict[str, Iterable[str | None]] = {"time": last, "last_heard": last}
    if "arrived" in columns:
        times["arrived"] = written(values("arrived_s"))
        times["left"] = (ended and time for ended, time in zip(values("ended"), last, strict=True))
    return zip(*(times[column] if column in times else values(column) for column in columns), strict=True)


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula, even in quotes."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell
