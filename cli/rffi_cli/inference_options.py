"""The options that say where a network runs."""

from typing import Annotated

import typer

_PANEL = "Speed"

Threads = Annotated[int, typer.Option(help="For the network. 0 is as many as suit it.", rich_help_panel=_PANEL)]
Provider = Annotated[
    str | None,
    typer.Option(help="ONNX Runtime's execution provider: cpu (default), cuda, openvino...", rich_help_panel=_PANEL),
]
