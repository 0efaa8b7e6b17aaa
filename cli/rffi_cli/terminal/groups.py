"""The groups that `rffi discover` found, for people."""

from collections.abc import Sequence
from pathlib import Path

from rffi_adaptation.discovery.groups import Group, Moment
from rffi_cli.terminal.output import print_table, write_json


def show_groups(groups: Sequence[Group], as_json: bool) -> None:
    if as_json:
        write_json(groups)
        return
    several = len({moment.file for group in groups for moment in (group.first, group.last)}) > 1
    rows = [
        (
            *(group.label, group.bursts, group.recordings),
            "-" if group.frequency_hz is None else f"{group.frequency_hz / 1e6:.4f}",
            f"{group.frequency_offset_hz:.0f}",
            "-" if group.snr_db is None else group.snr_db,
            *(_when(group.first, several), _when(group.last, several)),
        )
        for group in groups
    ]
    headings = ["group", "bursts", "recordings", "MHz", "offset Hz", "SNR dB", "first", "last"]
    print_table(headings, rows, text_columns=(0, 6, 7))


def _when(moment: Moment, several_files: bool) -> str:
    if moment.time:
        return moment.time[:19] + "Z"
    return Path(moment.file).name if several_files else f"{moment.seconds:.3f} s"
