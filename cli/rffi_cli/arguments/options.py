"""Arguments and options that several commands take. Those that describe the input are in `hint_options`."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from rffi.dsp.units import parse_hz
from rffi.errors import RffiError

DEFAULT_RULE = "log-probability"
HERTZ: dict[str, Any] = {"parser": parse_hz, "metavar": "HZ"}
"""The settings of an option that takes a rate or a frequency, like 433.92M."""


def panel(title: str) -> Callable[..., Any]:
    """Makes the options that --help lists under `title`, each from its help and then Typer's other arguments."""
    return lambda text, *names, **settings: typer.Option(*names, help=text, rich_help_panel=title, **settings)


def pairs(option: str, texts: list[str] | None) -> dict[str, str]:
    """The values of an option like `--rename OLD=NEW`."""
    parts = [text.partition("=") for text in texts or ()]
    if wrong := ["".join(part) for part in parts if not (part[0].strip() and part[2].strip())]:
        raise RffiError(f"{option} {wrong[0]}: needs a name on each side of an `=`. See --help.")
    values: dict[str, str] = {}
    for key, value in ((part[0].strip(), part[2].strip()) for part in parts):
        if values.setdefault(key, value) != value:
            raise RffiError(f"{option} {key}: is given both {values[key]!r} and {value!r}. Keep one.")
    return values


Files = Annotated[
    list[str], typer.Argument(metavar="FILE...", help="Recordings, folders of them, or - for standard input.")
]
Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA...", help="Annotated SigMF, folders with one subfolder of recordings per emitter, or data sets."
    ),
]
NewRecording = Annotated[Path, typer.Argument(help="The recording to write: OUT.sigmf-meta and OUT.sigmf-data.")]
ConfigPath = Annotated[Path, typer.Option("--config", help="The receiver's TOML file.")]
Profile = Annotated[str, typer.Option(help="A name from `rffi profile`, or a TOML file of your own.")]
ProfileOrDecoders = Annotated[
    str | None,
    typer.Option("--profile", help="A name from `rffi profile`, or a TOML file. With --decoder it may be left out."),
]
Decoder = Annotated[
    str | None,
    typer.Option(help="Read the identity that each burst claims: {decoders}. -R and -X may follow rtl_433."),
]
ModelPath = Annotated[Path, typer.Option("--model", help="A model file.")]
ModelPaths = Annotated[list[Path], typer.Option("--model", help="A model file. Repeat it to add a modulation model.")]
Out = Annotated[Path, typer.Option(help="The model file to write.")]
Force = Annotated[
    bool, typer.Option("--force", help="Replace a file that rffi did not write, or a model with other enrolments.")
]
Json = Annotated[bool, typer.Option("--json", help="Write JSON Lines, and nothing else, to standard output.")]
Plot = Annotated[Path | None, typer.Option(metavar="PNG", help="Draw the spectrogram with its bursts.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
Device = Annotated[str, typer.Option(help="For torch: auto, cpu, cuda, cuda:1, mps.")]
OwnNet = Annotated[
    str | None, typer.Option("--net", metavar="FILE.py:NAME", help="The module that it was trained with, if your own.")
]
Tasks = Literal["emitter", "modulation"]
Task = Annotated[Tasks, typer.Option(help="What the labels are.")]
Rule = Annotated[str, typer.Option(help="How a burst's frames are combined: log-probability, vote or multinomial.")]
Accept = Annotated[
    float | None,
    typer.Option(help="Set the threshold at this share of training's held-out bursts, if not the model's own."),
]
_speed = panel("Speed")
Threads = Annotated[int, _speed("For the network. 0 is as many as suit it.")]
Provider = Annotated[str | None, _speed("ONNX Runtime's execution provider: cpu (default), cuda, openvino...")]
