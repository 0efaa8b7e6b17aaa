from typing import Annotated

import typer


def command(name: Annotated[str | None, typer.Argument(help="The profile to print.")] = None) -> None:
    """List the built-in profiles, or print one to copy and edit."""
    from rffi.framing.profile import built_in_names, load_profile, profile_path
    from rffi_cli.terminal.output import print_table

    if name:
        load_profile(name)
        print(profile_path(name).read_text("utf-8-sig"), end="")
        return
    rows = [(name, profile_path(name).read_text().splitlines()[0].lstrip("# ")) for name in built_in_names()]
    print_table(["profile", "for"], rows, text_columns=(0, 1))
