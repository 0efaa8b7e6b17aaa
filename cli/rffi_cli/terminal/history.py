"""Records as a table, as JSON Lines or as CSV."""

import csv
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime, timezone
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


def write_json_lines(records: Iterable[Record], columns: Sequence[str]) -> None:
    write_json([dict(zip(columns, _cells(record, columns), strict=True)) for record in records])


def write_csv(records: Iterable[Record], columns: Sequence[str]) -> None:
    writer = csv.writer(sys.stdout, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(columns)
    for record in records:
        writer.writerow(map(_as_text, _cells(record, columns)))


def write_table(records: Iterable[Record], columns: Sequence[str]) -> None:
    shown = [column for column in columns if column not in ("known", "last_heard", "ended")]
    rows = []
    for record in records:
        row = dict(zip(shown, _cells(record, shown, local=True), strict=True))
        if isinstance(record, Visit) and record.ended != "left":
            row["left"] = f"{row['left']} *" if record.ended else "still here"
        rows.append(["-" if cell is None else cell for cell in row.values()])
    texts = [index for index, column in enumerate(shown) if column not in _NUMBERS]
    print_table([_HEADINGS.get(column, column) for column in shown], rows, texts)
    if "left" in shown and any(row[shown.index("left")].endswith("*") for row in rows):
        print("* It was still on the air when the receiver stopped.")


def _cells(record: Record, columns: Sequence[str], local: bool = False) -> list[Any]:
    def written(time_s: float) -> str:
        moment = datetime.fromtimestamp(time_s, None if local else timezone.utc)
        return moment.strftime("%Y-%m-%d %H:%M:%S" if local else "%Y-%m-%dT%H:%M:%S.%fZ")

    last = written(record.time_s)
    row = msgspec.structs.asdict(record) | {"time": last, "last_heard": last}
    if isinstance(record, Visit):
        row |= {"arrived": written(record.arrived_s), "left": record.ended and last}
    return [row[column] for column in columns]


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run a name that starts like a formula, even in quotes."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell
