from pathlib import Path
from typing import Annotated

import typer


def command(
    name: Annotated[str, typer.Argument(help="The instance: one for each radio, like roof.")] = "main",
    model: Annotated[Path | None, typer.Option(help="A model file to copy beside the configuration.")] = None,
    root: Annotated[Path, typer.Option(help="Write the files under this folder, and run nothing.")] = Path("/"),
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would be done, and do none of it.")] = False,
) -> None:
    """Install the systemd units, their user and a configuration for one radio. It starts nothing."""
    import sys

    from rffi.deployment.install import carry_out, plan_install
    from rffi.deployment.instances import CONFIG_DIR, USER
    from rffi_cli.terminal.output import note

    plan = plan_install(name, root, model)
    if not dry_run:
        carry_out(plan)
    for path in plan.files:
        print("Would write" if dry_run else "Wrote", path)
    if plan.config_path not in plan.files:
        print("Would keep" if dry_run else "Kept", plan.config_path)
    for line in plan.commands:
        print("Would run" if dry_run else "Ran", *line)
    for warning in plan.warnings:
        note(f"rffi: {warning}")
    config = CONFIG_DIR / plan.config_path.name
    print(f"\nNext, name your radio{'' if model else ' and your model'} in {config}, then:")
    print(f"  sudo -u {USER} {sys.executable} -m rffi_cli doctor --config {config}")
    print(f"  sudo systemctl enable --now rffi@{name}.target")
