"""The three services as processes, and all that can be seen of them from outside."""

import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import msgspec
from prometheus_client.parser import text_string_to_metric_families

from rffi.config.file import Config, load_config
from rffi.decisions.decision import Decision
from rffi.events.bus import Subscriber
from rffi.events.schema import AdapterHealth, Health, Round
from rffi.events.sockets import private_folder
from services import Processes, fetch, free_port
from soak.plan import EVIDENCE_MB, PATIENCE_S, Plan

COMMANDS = {"receiver": "run", "adapter": "adapter", "exporter": "exporter"}


class Broken(Exception):
    """A service died or hung, so the run cannot go on."""


class Rig(Processes):
    """The exporter also follows a `neighbour`, which is not running, so that the soak can publish in its name."""

    def __init__(self, folder: Path, model_path: Path, plan: Plan) -> None:
        super().__init__(folder)
        self.radio_endpoint, self._port = f"ipc://{folder}/iq", free_port()
        common = {"model": {"path": str(model_path)}, "exporter": {"listen": f"127.0.0.1:{self._port}"}}
        self.neighbour = self._configure("neighbour", **common)
        self.config = self._configure(
            "roof",
            radio={
                "kind": "zeromq",
                "address": self.radio_endpoint,
                "socket": "pull",
                "tags": True,
                "stall_s": PATIENCE_S,
            },
            adapter={"buffer_bursts": plan.buffer_bursts, "min_new_bursts": 10, "interval_s": plan.round_interval_s},
            evidence={"enabled": True, "quota_mb": EVIDENCE_MB, "ring_mb": 64},
            events={"health_s": plan.health_s},
            **common,
        )
        endpoints = [self.config.receiver_endpoint, self.config.adapter_endpoint]
        self._events = self.enter_context(closing(Subscriber(endpoints)))
        self.running: dict[str, subprocess.Popen[bytes]] = {}
        self.decisions: list[Decision] = []
        """Since this list was last emptied."""
        self.rounds: list[Round] = []
        self.health: Health | None = None
        self.adapter_health: AdapterHealth | None = None

    def _configure(self, name: str, **tables: Any) -> Config:
        path = self.folder / f"{name}.toml"
        path.write_bytes(msgspec.toml.encode({"state_dir": name, **tables}))
        config = load_config(path)
        private_folder(config.socket_dir)
        return config

    def launch(self, name: str) -> None:
        files = ["roof", "neighbour"] if name == "exporter" else ["roof"]
        arguments = [word for file in files for word in ("--config", self.folder / f"{file}.toml")]
        # The adapter runs at idle priority. Outside a session of its own, a busy machine may starve it for minutes.
        wrappers = ["setsid"] * (name == "adapter") + ["setpriv", "--pdeathsig", "KILL"]
        line = [*wrappers, sys.executable, "-m", "rffi_cli", COMMANDS[name], *arguments]
        self.running[name] = self.start(name, *line, stdout=subprocess.DEVNULL)

    def kill(self, name: str) -> None:
        """SIGKILL it, and forget its last report."""
        process = self.running.pop(name)
        process.kill()
        process.wait()
        self.listen(0.2)
        if name == "receiver":
            self.health = None
        elif name == "adapter":
            self.adapter_health = None

    def listen(self, timeout_s: float) -> None:
        for _, event, _ in self._events.receive(timeout_s):
            if type(event) is Decision:
                self.decisions.append(event)
            elif isinstance(event, Health):
                self.health = event
            elif isinstance(event, AdapterHealth):
                self.adapter_health = event
            elif isinstance(event, Round):
                self.rounds.append(event)
        for name, process in self.running.items():
            if process.poll() is not None:
                raise Broken(f"The {name} ended with status {process.returncode}: {self.err(name)[-2000:]}")

    def metric(self, name: str, **labels: str) -> float | None:
        """None if the exporter does not answer, or has no such series."""
        with suppress(OSError):
            for family in text_string_to_metric_families(fetch(self._port, "/metrics")):
                for sample in family.samples:
                    if sample.name == name and sample.labels == labels:
                        return sample.value
        return None

    def usage(self) -> dict[str, float]:
        """Megabytes of each process's own memory and of the state folder, and the count of open files."""
        usage, files, size = {}, 0, 0
        for name, process in self.running.items():
            status = Path(f"/proc/{process.pid}/status").read_text()
            usage[f"{name} MB"] = int(status.partition("RssAnon:")[2].split()[0]) * 1024 / 1e6
            files += len(list(Path(f"/proc/{process.pid}/fd").iterdir()))
        for path in self.config.state.rglob("*"):
            with suppress(FileNotFoundError):
                size += path.lstat().st_size
        return usage | {"disk MB": size / 1e6, "open files": files}
