"""The real services on an emulated radio, seen from outside."""

import os
import shutil
import time
from collections import Counter
from pathlib import Path
from subprocess import Popen
from types import SimpleNamespace

from harness import Bench
from rffi.config.file import load_config
from rffi.events.bus import Subscriber
from rffi.events.schema import Event, Health
from rffi.recordings.recording import Recording
from services import Processes, write_config

_PATIENCE_S = 60


class ReceiverSession(Processes):
    """A receiver with a 100 ms buffer that plays `air` for ever, and any side services. `tables` are its settings."""

    def __init__(self, name: str, bench: Bench, air: Recording, **tables: dict) -> None:
        super().__init__(bench.folder / name)
        shutil.rmtree(self.folder, ignore_errors=True)  # the last run's store would hold an adapted model
        self.folder.mkdir()
        inputs = SimpleNamespace(air=air.name, model_path=bench.model_path)
        self._path = write_config(
            self.folder / "rx.toml", inputs, {"buffer_s": 0.1}, events={"health_s": 1.0}, **tables
        )
        self.config = load_config(self._path)
        self.running: dict[str, Popen] = {}
        self.reports = self.follow("health", "round", "adapter_health")
        self.heard: list[Event] = []

    def serve(self, command: str, *options: object) -> None:
        self.running[command] = self.rffi(command, command, "--config", self._path, *options)

    def finish(self) -> Health:
        """Stop the receiver and then the hub, which stores what it holds. Returns the receiver's last report."""
        self.stop("run", self.running.pop("run"))
        while not (health := self.next()).stopped:
            pass
        self.stop("hub", self.running.pop("hub"))
        return health

    def follow(self, *kinds: str) -> Subscriber:
        subscriber = Subscriber([self.config.receiver_endpoint, self.config.adapter_endpoint], kinds)
        self.callback(subscriber.close)
        return subscriber

    def next(self, kind: type = Health) -> Event:
        """The next report of `kind`. All reports are kept in `heard`."""
        deadline_s = time.monotonic() + _PATIENCE_S
        while time.monotonic() < deadline_s:
            for name, process in self.running.items():
                if process.poll() is not None:
                    raise RuntimeError(f"rffi {name} ended with {process.returncode}:\n{self.err(name)}")
            events = [message.event for message in self.reports.receive(0.5)]
            self.heard += events
            if wanted := [event for event in events if type(event) is kind]:
                return wanted[-1]
        raise RuntimeError(f"No {kind.__name__} report came within {_PATIENCE_S} s.")

    def cpu_s(self) -> Counter[str]:
        """The time used so far by each service, and by each of the receiver's named threads."""
        used: Counter[str] = Counter()
        for name, process in self.running.items():
            used[f"rffi {name}"] = _name_and_cpu_s(Path(f"/proc/{process.pid}/stat"))[1]
        for path in Path(f"/proc/{self.running['run'].pid}/task").glob("*/stat"):
            thread, seconds = _name_and_cpu_s(path)
            used[f"rffi run: {thread}"] += seconds
        return used


def _name_and_cpu_s(stat: Path) -> tuple[str, float]:
    name, _, rest = stat.read_text().partition("(")[2].rpartition(")")
    return name, sum(map(int, rest.split()[11:13])) / os.sysconf("SC_CLK_TCK")


def print_load(used_s: Counter[str], seconds: float) -> None:
    print("Of a core:", ", ".join(f"{name} {value / seconds:.1%}" for name, value in sorted(used_s.items())))
