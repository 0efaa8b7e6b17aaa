from typing import Annotated

import typer


def command(
    fleet: Annotated[bool, typer.Option("--fleet", help="Show three receivers on a hub's page instead.")] = False,
) -> None:
    """Watch a model adapt to a new receiver, all simulated. Needs no hardware and no download."""
    import rffi_blocks  # noqa: F401  (it says at once if GNU Radio is missing)
    from rffi_cli.runners import demo, fleet_demo

    (fleet_demo if fleet else demo).tour()
