"""Who a decoder heard, for people."""

from collections.abc import Sequence

from rffi.datasets.identities import Heard
from rffi_cli.terminal.output import note, print_table, write_json

_MOST_ROWS = 100


def show_heard(heard: Sequence[Heard], bursts: int, as_json: bool) -> None:
    """`bursts` is how many were found, with a claim or without."""
    note(f"Decoded {sum(entry.bursts for entry in heard):,} of {bursts:,} bursts, from {len(heard):,} identities.")
    if as_json:
        write_json(heard)
        return
    shown = [entry for row, entry in enumerate(heard) if entry.label or row < _MOST_ROWS]
    rows = [
        (
            *(entry.claimed, entry.bursts, entry.recordings, f"{entry.frequency_offset_hz:.0f}", entry.snr_db),
            entry.label or f"(left out: {str(entry.left_out).replace('_', ' ')})",
        )
        for entry in shown
    ]
    print_table(["heard", "bursts", "recordings", "offset Hz", "SNR dB", "emitter"], rows, text_columns=(0, 5))
    print(f" and {len(heard) - len(shown):,} more that are left out\n" if len(shown) < len(heard) else "", flush=True)
