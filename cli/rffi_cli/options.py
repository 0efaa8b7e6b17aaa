"""Arguments and options that several commands take."""

import os
import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rffi.errors import RffiError
from rffi.files import writing
from rffi.units import parse_hz

if TYPE_CHECKING:
    from rffi.recordings.hints import Hints
    from rffi.recordings.recording import Recording
    from rffi_cli.plot import Plot as Picture

RAW = "What a recording does not say itself"
CHOICE = "Data sets"

Files = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="Recordings, folders of them, or - for standard input.")
]
Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA...", help="Annotated SigMF, folders with one subfolder of recordings per emitter, or data sets."
    ),
]
Profile = Annotated[str, typer.Option(help="A name from `rffi profile`, or a TOML file of your own.")]
ModelPath = Annotated[Path, typer.Option("--model", help="A model file.")]
ModelPaths = Annotated[list[Path], typer.Option("--model", help="A model file. Repeat it to add a modulation model.")]
Out = Annotated[Path, typer.Option(help="The model file to write.")]
Json = Annotated[bool, typer.Option("--json", help="Write JSON Lines, and nothing else, to standard output.")]
Plot = Annotated[Path | None, typer.Option(metavar="PNG", help="Draw the spectrogram with its bursts.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
Device = Annotated[str, typer.Option(help="For torch: auto, cpu, cuda, cuda:1, mps.")]
Rule = Annotated[str, typer.Option(help="How a burst's frames are combined: log-probability, vote or multinomial.")]
Accept = Annotated[
    float | None,
    typer.Option(help="The share of known bursts to accept, if not the model's own (0.98 by default)."),
]
Format = Annotated[
    str | None, typer.Option("--format", help="cu8, cs8, cs16, cs32, cf32 or cf64.", rich_help_panel=RAW)
]
Rate = Annotated[
    float | None,
    typer.Option(parser=parse_hz, metavar="HZ", help="Sample rate, like 250k or 25e6.", rich_help_panel=RAW),
]
Frequency = Annotated[
    float | None,
    typer.Option(parser=parse_hz, metavar="HZ", help="Centre frequency, like 433.92M.", rich_help_panel=RAW),
]
Channel = Annotated[int | None, typer.Option(min=0, help="Which of several channels, from 0.", rich_help_panel=RAW)]
Override = Annotated[
    bool, typer.Option("--override", help="Let these options replace what the file says.", rich_help_panel=RAW)
]
Receivers = Annotated[
    list[str] | None,
    typer.Option("--receiver", help="Only this receiver, like 1-19. May be repeated.", rich_help_panel=CHOICE),
]
Days = Annotated[
    list[str] | None,
    typer.Option("--day", help="Only this day, like 2021_03_01. May be repeated.", rich_help_panel=CHOICE),
]


def hints(
    sample_format: Format,
    rate: Rate,
    frequency: Frequency,
    receivers: Receivers = None,
    days: Days = None,
    *,
    channel: Channel = None,
    override: Override = False,
) -> "Hints":
    """The options that describe recordings and DATA."""
    from rffi.recordings.hints import Hints

    return Hints(sample_format, rate, frequency, tuple(receivers or ()), tuple(days or ()), channel, override)


def check_suffix(out: Path, *suffixes: str) -> None:
    """Refuse a picture or page under another name: `--plot *.cu8` would take the first recording for it."""
    if out.suffix.lower() not in suffixes:
        raise RffiError(f"{out}: would hold {suffixes[0][1:].upper()}. Give it a name that ends in {suffixes[0]}.")


def open_plot(path: Path | None, recordings: Sequence["Recording"]) -> "Picture | None":
    """The picture that `--plot` asks for, if it does."""
    if path is None:
        return None
    if any(recording.name == "-" for recording in recordings):
        raise RffiError("standard input: can be read only once, and --plot reads twice. Save it to a file first.")
    check_output(path, [recording.data_path for recording in recordings])
    check_suffix(path, ".png")
    from rffi_cli.plot import Plot as Picture  # matplotlib is slow to import

    return Picture(path, recordings)


def check_output(out: Path, inputs: Iterable[str | Path]) -> None:
    """Refuse, before any work is done, an output that would replace an input or a recording."""
    from rffi.recordings.opening import is_dataset, is_recording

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
