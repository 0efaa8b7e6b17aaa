"""The files that a command is asked to write, checked before any work is done."""

import os
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rffi.errors import RffiError
from rffi.files import writing
from rffi.recordings.opening import is_dataset, is_recording
from rffi.recordings.recording import Recording
from rffi.recordings.stdin import STDIN

if TYPE_CHECKING:
    from rffi_cli.plot import Plot


def check_output(out: Path, inputs: Iterable[str | Path]) -> None:
    """Refuse an output that would replace an input or a recording."""
    with writing(out):
        if out.is_dir():
            raise RffiError(f"{out}: is a folder. Name the file to write.")
        if not out.exists():
            return
    present = [Path(path).resolve() for path in inputs if os.path.exists(path)]  # noqa: PTH110
    among_data = any(out.parent.resolve().is_relative_to(path) for path in present) and not zipfile.is_zipfile(out)
    if is_dataset(out) or is_recording(out, among_data) or any(map(out.samefile, present)):
        raise RffiError(f"{out}: is an input, and would be overwritten. Choose another name.")
    if not out.is_file():
        raise RffiError(f"{out}: is not a regular file, and would be replaced by one. Choose another name.")


def check_suffix(out: Path, *suffixes: str) -> None:
    """Refuse a picture or page under another name: `--plot *.cu8` would take the first recording for it."""
    if out.suffix.lower() not in suffixes:
        raise RffiError(f"{out}: would hold {suffixes[0][1:].upper()}. Give it a name that ends in {suffixes[0]}.")


def open_plot(path: Path | None, recordings: Sequence[Recording]) -> "Plot | None":
    """The picture that `--plot` asks for, if it does."""
    if path is None:
        return None
    if any(recording.name == STDIN for recording in recordings):
        raise RffiError("standard input: can be read only once, and --plot reads twice. Save it to a file first.")
    check_output(path, [recording.data_path for recording in recordings])
    check_suffix(path, ".png")
    from rffi_cli.plot import Plot  # matplotlib is slow to import

    return Plot(path, recordings)
