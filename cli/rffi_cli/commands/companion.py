from typing import Annotated

import typer


def command(
    flowgraphs: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[FLOWGRAPH]...",
            help="A .grc file, or an example to copy here: demo, replay, usrp_live, usrp_headless or usrp_record.",
        ),
    ] = None,
    compile_only: Annotated[
        bool, typer.Option("--compile", help="Write each flowgraph's Python here instead. It needs no display.")
    ] = False,
) -> None:
    """Open GNU Radio Companion with the RFFI blocks."""
    from rffi_cli.runners.companion import launch

    launch(flowgraphs or [], compile_only)
