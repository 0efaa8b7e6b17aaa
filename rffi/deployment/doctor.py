"""The checks of `rffi doctor`. They change nothing, and open no radio."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np
from msgspec import Struct

from rffi.config.file import Config, load_config
from rffi.config.radio import FileRadio
from rffi.deployment.instances import CONFIG_DIR, USER, conflicts
from rffi.errors import BandError, RffiError
from rffi.framing.replay import check_coverage
from rffi.framing.tuner import Tuner
from rffi.models.classifier import check_together
from rffi.models.file import load_model
from rffi.models.inference import Scorer
from rffi.models.store import Store
from rffi.shipped import shipped
from rffi.tuning import Tuning

_PATIENCE_S = 90
_FINDERS = {
    "USRP": (["uhd_find_devices"], "UHD Device", "uhd-host"),
    "Soapy": (["SoapySDRUtil", "--find"], "Found device", "soapysdr-tools"),
}


class Finding(Struct, tag_field="event", tag="check"):
    check: str
    status: Literal["ok", "warning", "failed"]
    message: str


class Probe(Struct):
    """The answers of `rffi_blocks.probe`."""

    version: str = ""
    radios: list[str] = []
    block_paths: list[str] | None = None
    arrays_pass: bool = False
    errors: str = ""


def examine(config_path: Path | None = None, model_path: Path | None = None, radios: bool = False) -> Iterator[Finding]:
    """Only with `radios` is anything sent to the network."""
    probe = _probe()
    yield from judge_gnuradio(probe)
    if model_path:
        yield _attempt("model", lambda: _model(model_path))
    if config_path:
        yield from _configuration(config_path, probe)
    if radios:
        yield from (_find_radios(kind, *finder) for kind, finder in _FINDERS.items())


def judge_gnuradio(probe: Probe) -> Iterator[Finding]:
    cause = probe.errors.strip().rpartition("\n")[2].removeprefix("rffi.errors.RffiError: ") or "it crashed"
    if not probe.version and "numpy" not in probe.errors.lower():
        remedy = "" if "Install it" in cause else ". Build the environment on GNU Radio's own Python: `make setup`."
        yield Finding("GNU Radio", "failed", cause + remedy)
        return
    if probe.version and [int(part) for part in probe.version.lstrip("v").split(".")[:2]] < [3, 10]:
        yield Finding("GNU Radio", "failed", f"{probe.version} is too old. Install 3.10 or later.")
    elif probe.version:
        yield Finding("GNU Radio", "ok", f"{probe.version}, with {', '.join(probe.radios) or 'no radio drivers'}")
    if probe.arrays_pass:
        yield Finding("numpy", "ok", f"{np.__version__} passes samples through a Python block")
    else:
        other = "numpy<2" if int(np.__version__.split(".")[0]) >= 2 else "numpy>=2"
        remedy = f"Install the release that it was built for: `{sys.executable} -m pip install '{other}'`."
        yield Finding("numpy", "failed", f"{np.__version__} does not work with this GNU Radio ({cause}). {remedy}")
    if probe.version:
        yield _block_path(probe.block_paths)


def _probe() -> Probe:
    output, errors = _run([sys.executable, "-m", "rffi_blocks.probe"])
    answers = [msgspec.json.decode(line) for line in output.splitlines() if line.startswith("{")]
    return Probe(**{key: value for answer in answers for key, value in answer.items()}, errors=errors)


def _block_path(searched: list[str] | None) -> Finding:
    ours = shipped("grc_blocks/grc").resolve()
    count = len(list(ours.glob("*.block.yml")))
    if not count:
        return Finding("block path", "failed", f"{ours}: holds no blocks. Install gr-rffi again.")
    if searched is None:
        remedy = "To draw flowgraphs, install Debian's gnuradio or conda-forge's gnuradio-grc."
        return Finding("block path", "warning", f"Companion is not installed. {remedy}")
    folders = [Path(folder).resolve() for folder in searched]
    copies = [path for folder in folders for path in folder.rglob("rffi_*.block.yml") if path.parent != ours]
    if copies:
        remedy = "Delete them, or take that folder out of GRC_BLOCKS_PATH."
        return Finding("block path", "warning", f"{copies[0].parent}: has other copies of the blocks. {remedy}")
    where = "on Companion's path" if ours in folders else "which `rffi companion` puts on Companion's path"
    return Finding("block path", "ok", f"{count} blocks in {ours}, {where}")


def _configuration(path: Path, probe: Probe) -> Iterator[Finding]:
    try:
        config = load_config(path)
    except RffiError as error:
        yield Finding("configuration", "failed", str(error))
        return
    troubles = list(conflicts(config, path)) if path.absolute().parent == CONFIG_DIR else []
    yield from (Finding("configuration", "failed", trouble) for trouble in troubles)
    if not troubles:
        yield Finding("configuration", "ok", f"{path}: receiver {config.name}, metrics on {config.exporter.listen}")
    yield (model := _attempt("model", lambda: _model(config.model.path, config.model.provider)))
    if modulation := config.model.modulation:
        beside = config.model.path if model.status == "ok" else None
        yield _attempt("modulation model", lambda: _model(modulation, config.model.provider, beside))
    if config.radio is None:
        yield Finding("radio", "warning", f"{path}: has no [radio] table. Add one, unless a flowgraph is the receiver.")
    elif model.status == "ok":
        yield _attempt("radio", lambda: _radio(config, probe))
    yield _attempt("state", lambda: _state(config))
    if config.adapter.enabled and not find_spec("torch"):
        remedy = "Install gr-rffi's `train` extra, or set `enabled = false` under [adapter]."
        yield Finding("adapter", "warning", f"torch is not installed. {remedy}")
    if mqtt := config.exporter.mqtt:
        yield _attempt("MQTT", lambda: f"{mqtt.broker}, {'with a' if mqtt.secret() else 'without'} password; not tried")


def _model(path: Path, provider: str | None = None, beside: Path | None = None) -> str:
    """`beside` is another model, with which it must share a stream."""
    model = Scorer(load_model(path), provider=provider).model
    if beside:
        check_together([load_model(beside), model])
    return f"{path}: {model.id}, {len(model.manifest.labels)} labels, {model.manifest.tuning}"


def _radio(config: Config, probe: Probe) -> str:
    radio, manifest = config.radio, load_model(config.model.path).manifest
    assert radio
    kind = radio.__struct_config__.tag
    if isinstance(radio, FileRadio):
        check_coverage(radio.open(), manifest.profile, manifest.tuning)
        return f"{kind}, {radio.path} covers the model's band"
    if probe.version and kind not in probe.radios:
        raise RffiError(f"This GNU Radio lacks gr-{kind}. Install gnuradio-{kind}.")
    tuning = Tuning(radio.rate or manifest.tuning.rate_hz, radio.frequency or manifest.tuning.frequency_hz)
    try:
        Tuner(manifest.profile, tuning, manifest.tuning)
    except BandError as error:
        raise RffiError(f"[radio]: {error}") from None
    return f"{kind}, {tuning} covers the model's band; not opened"


def _state(config: Config) -> str:
    nearest = next(folder for folder in (config.state, *config.state.parents) if os.path.lexists(folder))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise RffiError(
            f"{nearest}: is not a folder that this user can write to. Run the command as the receiver's user "
            f"(`sudo -u {USER} ...`), or set another `state_dir`."
        )
    store = Store(config.store_dir)
    state = store.state()
    if state.current is None:
        return f"{config.state}: no model stored yet"
    Scorer(store.load(state.current))
    return f"{config.state}: serving {state.current}" + (", pinned" if state.pinned else "")


def _find_radios(kind: str, command: list[str], sign: str, package: str) -> Finding:
    check = f"{kind} radios"
    if not shutil.which(command[0]):
        return Finding(check, "warning", f"{command[0]}: is not installed. Install it: `apt install {package}`.")
    output, _ = _run(command)
    if sign not in output:
        remedy = f"Check the cable and this user's access to the device, and read the output of `{' '.join(command)}`."
        return Finding(check, "warning", f"None was found. {remedy}")
    return Finding(check, "ok", " ".join(word for word in output[output.index(sign) :].split() if word.strip("-")))


def _attempt(check: str, describe: Callable[[], str]) -> Finding:
    try:
        return Finding(check, "ok", describe())
    except RffiError as error:
        return Finding(check, "failed", str(error))


def _run(command: list[str]) -> tuple[str, str]:
    """Its standard output and error, however it ends."""
    try:
        result = subprocess.run(command, capture_output=True, timeout=_PATIENCE_S)
    except subprocess.TimeoutExpired as error:
        return (error.stdout or b"").decode(errors="replace"), f"no answer in {_PATIENCE_S} s"
    return result.stdout.decode(errors="replace"), result.stderr.decode(errors="replace")
