"""Receiver, adapter and exporter on an emulated radio at 56 MS/s, with a 25 MS/s model and 2,000 bursts a second."""

import time
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness import EMITTERS, Bench, Figure, Suite, nearest_annotations
from rffi.events.schema import AdapterHealth, Health, Round
from rffi.recordings.formats.sigmf.writer import write_sigmf
from rffi.recordings.opening import open_recording
from rffi.recordings.recording import Recording
from rffi.simulation.bands import band_named
from rffi.simulation.scene import Scene
from rows.session import ReceiverSession, print_load
from services import eventually, fetch, free_port

RATE_HZ, BURSTS_PER_S, LATENCY_S = 56e6, 2000, 0.01

_BURSTS = 1200
_CLOCK_ERROR_PPM = 10
"""The adapter has something to learn."""


def air(wifi: Bench) -> Recording:
    """The transmitters of `wifi`, at the live rate. Their gaps are stretched to give just `BURSTS_PER_S`."""
    scene, duration_s = Scene(band_named("wifi", RATE_HZ), wifi.scene.seed), _BURSTS / BURSTS_PER_S
    traffic = scene.traffic([_BURSTS // EMITTERS] * EMITTERS, seed=1, duty=0.064)
    stretch = (duration_s - 1 / BURSTS_PER_S) / traffic[-1].start_s
    traffic = [replace(packet, start_s=packet.start_s * stretch) for packet in traffic]
    receiver = replace(wifi.receiver, clock_ppm=wifi.receiver.clock_ppm + _CLOCK_ERROR_PPM)
    pieces = scene.record(traffic, receiver, duration_s=duration_s)
    return open_recording(write_sigmf(wifi.folder / "air", pieces, scene.band.tuning, "Simulated"))


def share_right_now(session: ReceiverSession, recording: Recording) -> float:
    """Of the next second's decisions. Following them all along would take processor time from the services."""
    subscriber, decisions = session.follow("decision"), []
    while len(decisions) < BURSTS_PER_S and (messages := subscriber.receive(5)):
        decisions += [message.event for message in messages]
    lost = session.next().lost_samples  # positions leave these out; an overflow within this second spoils the check
    rows = nearest_annotations(recording, [(d.start_sample + lost) % recording.sample_count for d in decisions])
    right = [recording.annotations[row].label == d.nearest for row, d in zip(rows, decisions, strict=True)]
    return sum(right) / max(len(right), 1)


def measure(suite: Suite) -> Iterator[Figure]:
    recording, port = air(suite.wifi), free_port()
    tables = {"adapter": {"interval_s": 0.1}, "exporter": {"listen": f"127.0.0.1:{port}"}}
    with ReceiverSession("live", suite.wifi, recording, **tables) as session:
        session.serve("exporter")
        session.serve("adapter")
        eventually(lambda: fetch(port, "/metrics"), "the exporter")
        session.next(AdapterHealth)
        session.serve("run")
        first = last = session.next()
        before, started_s, scrapes = session.cpu_s(), time.monotonic(), 0
        while time.monotonic() < started_s + suite.live_seconds:
            last = session.next()
            scrapes += "rffi_" in fetch(port, "/metrics")
        used_s, seconds = session.cpu_s() - before, time.monotonic() - started_s
        right = share_right_now(session, recording)

    rounds = [event for event in session.heard if type(event) is Round]
    outcomes = Counter(f"{event.verdict} ({'+'.join(event.steps) or 'no step'})" for event in rounds)
    stream_s = last.stream_s - first.stream_s
    print(f"{seconds:.0f} s: {(last.samples - first.samples) / stream_s / 1e6:.1f} MS/s,", end=" ")
    print(f"{(last.bursts - first.bursts) / stream_s:,.0f} bursts/s, {scrapes} scrapes, {last.swaps} model swaps.")
    print(f"Skipped: {last.skipped or 'nothing'}. Rounds of adaptation: {dict(outcomes) or 'none'}.")
    print_load(used_s, seconds)
    yield from figures(last, suite.wifi.model.manifest.profile.detector.closing_s)
    yield Figure.at_least("live: rounds of adaptation", len(rounds), 1, "{:,}")
    yield Figure.right("live, at the end", right)


def figures(health: Health, hang_s: float) -> Iterator[Figure]:
    """From the receiver's start, warm-up included."""
    bounds, shares = health.latency_s.bounds, np.cumsum(health.latency_s.counts) / max(sum(health.latency_s.counts), 1)
    print("Decided within:", ", ".join(f"{1e3 * b:g} ms {share:.2%}" for b, share in zip(bounds, shares, strict=False)))
    in_time = shares[np.searchsorted(bounds, LATENCY_S + hang_s, "right") - 1]
    yield Figure.at_most("live: lost samples", health.lost_samples, 0, "{:,}")
    yield Figure.at_most("live: bursts shed", health.skipped.get("overload", 0), 0, "{:,}")
    yield Figure.at_least(f"live: decisions within {1e3 * (LATENCY_S + hang_s):g} ms", in_time, 0.99, "{:.2%}")
