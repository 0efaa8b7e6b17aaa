from pathlib import Path
from typing import Annotated

import typer

from rffi_cli.arguments import options


def command(
    config: Annotated[Path | None, typer.Option(help="Also check a receiver's TOML file, and what it names.")] = None,
    model: Annotated[Path | None, typer.Option(help="Also check a model file.")] = None,
    radios: Annotated[bool, typer.Option("--radios", help="Look for radios. It broadcasts on the network.")] = False,
    as_json: options.Json = False,
) -> None:
    """Check this installation, and say how to mend it. The status is 1 if a check failed."""
    from rffi.deployment.doctor import examine
    from rffi_cli.terminal.output import printable, write_json

    failed = False
    for finding in examine(config, model, radios):
        failed |= finding.status == "failed"
        if as_json:
            write_json([finding])
        else:
            status = finding.status if finding.status == "ok" else finding.status.upper()
            print(f"{status:8}{finding.check:15} {printable(finding.message)}", flush=True)
    raise typer.Exit(int(failed))
