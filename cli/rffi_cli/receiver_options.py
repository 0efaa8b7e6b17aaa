"""The option of the commands that act on a configured receiver."""

from pathlib import Path
from typing import Annotated

import typer

ConfigPath = Annotated[Path, typer.Option("--config", help="The receiver's TOML file.")]
