"""Whether an installed instance's units let it use the GPU that its configuration asks for."""

import re
from collections.abc import Iterator

from rffi.config.file import Config
from rffi.deployment.instances import UNIT_DIR
from rffi.models.providers import uses_cuda

_TRUE = ("yes", "true", "on", "1")


def hidden_gpus(config: Config, instance: str) -> Iterator[str]:
    """A GPU that works in a shell may still be outside a service's sandbox."""
    wanted = {
        "receiver": uses_cuda(config.model.provider),
        "adapter": config.adapter.enabled and config.adapter.device.startswith("cuda"),
    }
    for service in filter(wanted.get, wanted):
        if missing := _missing_lines(_unit_text(service, instance)):
            unit = f"rffi-{service}@{instance}.service"
            yield f"{unit}: hides the GPU. Run `sudo systemctl edit {unit}`, and add {missing} under [Service]."


def _unit_text(service: str, instance: str) -> str:
    """The unit and then its drop-ins, in the order in which systemd reads them."""
    template, own = f"rffi-{service}@.service", f"rffi-{service}@{instance}.service"
    units = [*UNIT_DIR.glob(own), *UNIT_DIR.glob(template)]
    drop_ins = {path.name: path for name in (template, own) for path in UNIT_DIR.glob(f"{name}.d/*.conf")}
    paths = [*units[:1], *(drop_ins[name] for name in sorted(drop_ins))]
    return "\n".join(path.read_text(errors="replace") for path in paths)


def _missing_lines(text: str) -> str:
    def values(key: str) -> list[str]:
        return re.findall(rf"^[ \t]*{key}[ \t]*=[ \t]*(\S*)", text, re.MULTILINE)

    private = any(value in _TRUE for value in values("PrivateDevices")[-1:])
    # ProtectClock closes all devices that are not listed, too, on older releases of systemd.
    closed = values("DevicePolicy") or values("ProtectClock")
    unlisted = closed and not any("nvidia" in value for value in values("DeviceAllow"))
    return " and ".join(["`PrivateDevices=no`"] * private + ["`DeviceAllow=char-nvidia* rw`"] * bool(unlisted))
