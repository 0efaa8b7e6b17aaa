"""Where an installed instance keeps things, and what its configuration must respect for that."""

import pwd
import stat
from collections.abc import Iterator
from pathlib import Path

from rffi.config.file import Config, load_config
from rffi.config.radio import FileRadio
from rffi.errors import RffiError

USER = "rffi"
CONFIG_DIR = Path("/etc/rffi")
STATE_DIR = Path("/var/lib/rffi")
UNIT_DIR = Path("/etc/systemd/system")

_HIDDEN = ("/home", "/root", "/run/user", "/tmp", "/var/tmp")


def obstacle(path: Path) -> str | None:
    """Why the services could not read `path`, if they could not."""
    for spelling in (path.absolute(), path.resolve()):
        if hidden := next((folder for folder in _HIDDEN if spelling.is_relative_to(folder)), None):
            return f"the services' sandbox hides {hidden}"
    for part in [*reversed(path.resolve().parents), path]:
        if _is_closed(part):
            return f"{part} is closed to the user {USER}"
    return None


def other_ports(config_path: Path) -> dict[int, Path]:
    """The exporter's port in each of the other configurations beside `config_path`."""
    ports = {}
    for path in sorted(config_path.parent.glob("*.toml")):
        if path.name != config_path.name:
            try:
                ports[load_config(path).exporter.address()[1]] = path
            except RffiError:
                continue  # a profile, or another instance's trouble
    return ports


def conflicts(config: Config, config_path: Path, root: Path = Path("/")) -> Iterator[str]:
    """What would keep the configuration, which is installed under `root`, from working as a service."""
    state = STATE_DIR / config_path.stem
    if config.state_dir != state:
        yield (
            f"{config_path}: the services can write only to {state}, and every command must look there. "
            f'Put `state_dir = "{state}"` above the first table.'
        )
    port = config.exporter.address()[1]
    if other := other_ports(config_path).get(port):
        yield f"{config_path}: has the exporter port {port}, as {other} has. Set another `listen` under [exporter]."
    recording = config.radio.path if isinstance(config.radio, FileRadio) else None
    for path in filter(None, [config.model.path, config.model.modulation, recording, *config.adapter.anchors]):
        installed = Path("/") / path.relative_to(root) if path.is_relative_to(root) else path
        if why := obstacle(installed):
            yield f"{path}: cannot be read as a service, because {why}. Copy it to {CONFIG_DIR}, readable by all."


def _is_closed(path: Path) -> bool:
    try:
        status = path.stat()
    except OSError:
        return False  # whoever opens it will say that it is missing
    if status.st_mode & (stat.S_IXOTH if path.is_dir() else stat.S_IROTH):
        return False
    try:
        user = pwd.getpwnam(USER)
    except KeyError:
        return True
    return status.st_uid != user.pw_uid and status.st_gid != user.pw_gid
