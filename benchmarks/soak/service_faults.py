"""Faults of the processes, their sockets and their files. Each goes on until a service has been seen to meet it."""

import os
import resource
import signal
from contextlib import closing

import msgspec
import numpy as np
import zmq

from rffi.dsp.tuning import Tuning
from rffi.errors import ModelError
from rffi.events.schema import VERSION
from rffi.events.sockets import attach, open_socket
from rffi.events.tap import Tapped
from rffi.framing.bursts import Cuts
from rffi.framing.wire import pack
from rffi.models.file import load_model
from rffi.store.models import Store
from services import health
from soak.plan import FAULT_SLOTS
from soak.rig import status
from soak.stream import Stream


def stalled_subscriber(stream: Stream) -> None:
    """One that never reads, for the rest of the run. The other services also freeze for a while."""
    rig = stream.rig
    deaf = rig.enter_context(closing(open_socket(zmq.SUB, 1)))
    deaf.subscribe("")
    attach(deaf, rig.config.receiver_endpoint, bind=False)
    frozen = [process for name, process in rig.running.items() if name != "receiver"]
    for process in frozen:
        process.send_signal(signal.SIGSTOP)
    stream.play(FAULT_SLOTS)
    stream.drain()
    for process in frozen:
        process.send_signal(signal.SIGCONT)
    stream.await_adapter()
    stream.await_exporter()


def malformed_tap(stream: Stream) -> None:
    rig, manifest = stream.rig, load_model(stream.rig.config.model.path).manifest
    frames = np.ones((2, manifest.profile.cut_samples(manifest.tuning.rate_hz)), np.complex64)
    cuts = Cuts.of_frames(frames)
    bad_cuts = [
        Cuts.none(frames.shape[1]),
        Cuts(cuts.bursts, frames[:1]),
        Cuts(cuts.bursts, frames.real.copy()),
        *(Cuts.of_frames(bad) for bad in (frames[:, :-1], frames * np.float32(np.nan), frames * 0)),
    ]
    messages: list[bytes | bytearray] = [b"", stream.rng.bytes(1000), pack(Tapped(manifest.tuning, cuts))[:-9]]
    messages += [pack(Tapped(Tuning(1.0), cuts))]
    messages += [pack(Tapped(manifest.tuning, bad)) for bad in bad_cuts]

    def counted() -> int:
        return rig.adapter_health.bad_messages if rig.adapter_health else 0

    due = counted() + len(messages)
    with open_socket(zmq.PUSH, 0) as socket:
        attach(socket, rig.config.tap_endpoint, bind=False)
        for message in messages:
            socket.send(message)
        stream.play(FAULT_SLOTS)
        stream.wait(lambda: counted() == due, "the adapter to count bad messages", on_air=True)


def malformed_events(stream: Stream) -> None:
    rig, start = stream.rig, b'{"event":"health"'

    def report(**changes: object) -> bytes:
        origin = {"version": VERSION, "receiver": rig.neighbour.name, "run": "0"}
        return msgspec.json.encode(msgspec.to_builtins(health()) | origin | changes)

    messages = [start + stream.rng.bytes(1000), start + b',"x":' + b"[" * 100_000, report()[:-9]]
    messages += [report(version=VERSION + 1), report(receiver="nobody"), report(samples="many")]
    messages += [report(samples=10**400), report(skipped={"overload": 10**400}), report(bursts=-1)]

    def counted() -> list[float]:
        return [rig.metric("rffi_exporter_bad_messages_total") or 0, rig.hub.bad_messages]

    def subscribed() -> bool:
        while socket.poll(0):
            awaited.discard(socket.recv()[1:])
        return not awaited

    due, awaited = [count + len(messages) for count in counted()], {start, b""}
    with open_socket(zmq.XPUB, 0) as socket:
        attach(socket, rig.neighbour.receiver_endpoint, bind=True)
        stream.wait(subscribed, "the exporter and the hub to subscribe", on_air=True)
        for message in messages:
            socket.send(message)
        stream.play(FAULT_SLOTS)
        stream.wait(lambda: counted() == due, "the exporter and the hub to count bad messages", on_air=True)


def corrupt_models(stream: Stream) -> None:
    """Every stored model is cut short, overwritten or has a byte flipped. No operator comes to mend them."""
    rig, store = stream.rig, Store(stream.rig.config.store_dir)
    refused = stream.health.refused_models

    def mended() -> bool:
        try:
            store.load(store.state().base)
            return load_model(store.current_path).id == stream.health.model
        except ModelError:
            return False

    rig.running["adapter"].send_signal(signal.SIGSTOP)  # or it might mend them before the receiver has looked
    for path in store.folder.glob("????????.rffi"):
        data = path.read_bytes()
        half = len(data) // 2
        damaged = [data[:half], stream.rng.bytes(half), data[:half] + bytes([data[half] ^ 1]) + data[half + 1 :]]
        path.write_bytes(damaged[stream.rng.integers(len(damaged))])
    stream.wait(lambda: stream.health.refused_models > refused, "the receiver to refuse a model", on_air=True)
    rig.running["adapter"].send_signal(signal.SIGCONT)
    stream.play(FAULT_SLOTS)
    stream.wait(mended, "the store to be mended", on_air=True)


def full_disk(stream: Stream) -> None:
    """No process can add a byte to any file, its log included."""
    rig = stream.rig
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)

    def unsaved() -> int:
        return stream.health.counts.get("evidence_dropped_write_failed", 0)

    def failed() -> int:
        return sum(verdict.verdict == "failed" for verdict in rig.rounds)

    before = unsaved(), failed()
    for process in rig.running.values():
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (0, usual[1]))
    stream.play(FAULT_SLOTS)
    stream.wait(lambda: unsaved() > before[0] and failed() > before[1], "writes to fail", on_air=True)
    stream.wait(lambda: "cannot be written" in rig.page("/"), "the hub's page to say so", on_air=True)
    for process in rig.running.values():
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, usual)


def kill_receiver(stream: Stream) -> None:
    """With samples in flight."""
    stream.play(FAULT_SLOTS)
    decoders = stream.rig.decoders()
    stream.rig.kill("receiver")
    stream.wait(lambda: all(status(pid).get("State", "Z")[0] == "Z" for pid in decoders), "its decoders to end")
    stream.radio.reopen()
    stream.rig.launch("receiver")
    stream.await_receiver()


def kill_adapter(stream: Stream) -> None:
    _restart(stream, "adapter")
    stream.await_adapter()


def kill_exporter(stream: Stream) -> None:
    _restart(stream, "exporter")
    stream.await_exporter()


def kill_hub(stream: Stream) -> None:
    _restart(stream, "hub")
    stream.await_hub()


def kill_decoder(stream: Stream) -> None:
    _signal_decoders(stream, signal.SIGKILL)


def frozen_decoder(stream: Stream) -> None:
    _signal_decoders(stream, signal.SIGSTOP)


def _signal_decoders(stream: Stream, number: int) -> None:
    stream.play(FAULT_SLOTS // 2)
    stream.wait(stream.rig.decoders, "a decoder to run", on_air=True)
    struck = set(stream.rig.decoders())
    for pid in struck:
        os.kill(pid, number)
    stream.play(FAULT_SLOTS // 2)
    stream.wait(lambda: struck.isdisjoint(stream.rig.decoders()), "the decoder to be replaced", on_air=True)


def _restart(stream: Stream, name: str) -> None:
    stream.play(FAULT_SLOTS // 2)
    stream.rig.kill(name)
    stream.play(FAULT_SLOTS // 2)
    stream.rig.launch(name)
