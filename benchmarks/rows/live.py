"""All four services on an emulated radio: 56 MS/s of WiFi, with a 25 MS/s model and 2,000 bursts a second."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from harness import EMITTERS, Bench, Figure, Suite
from hub_books import read_hub
from rffi.decisions.decision import Decision
from rffi.events.schema import AdapterHealth, Health, Round
from rffi.recordings.formats.sigmf.writer import write_sigmf
from rffi.recordings.opening import open_recording
from rffi.recordings.recording import Annotation, Recording
from rffi.simulation.bands import band_named
from rffi.simulation.scene import Scene, Transmission
from rows.session import ReceiverSession, print_load
from services import eventually, fetch, free_port

RATE_HZ, BURSTS_PER_S, LATENCY_S = 56e6, 2000, 0.01

_BURSTS = 1200
_CLOCK_ERROR_PPM = 10
"""The adapter has something to learn."""


def measure(suite: Suite) -> Iterator[Figure]:
    scene, duration_s = Scene(band_named("wifi", RATE_HZ), suite.seed), _BURSTS / BURSTS_PER_S
    traffic = scene.traffic([_BURSTS // EMITTERS] * EMITTERS, seed=1, duty=0.064)
    recording = air(suite.wifi, scene, traffic, duration_s, margin_s=1 / BURSTS_PER_S)
    health = yield from listen("live WiFi", suite.wifi, recording, suite.live_seconds)
    yield in_time("live WiFi", health, LATENCY_S + suite.wifi.model.manifest.profile.detector.closing_s)


def air(bench: Bench, scene: Scene, traffic: list[Transmission], duration_s: float, margin_s: float) -> Recording:
    """One lap of a radio's loop. The starts of `traffic` are stretched to fill it, but for `margin_s` at each end."""
    starts_s = [packet.start_s for packet in traffic]
    starts_s = np.interp(starts_s, [starts_s[0], starts_s[-1]], [margin_s, duration_s - margin_s]).tolist()
    traffic = [replace(packet, start_s=start_s) for packet, start_s in zip(traffic, starts_s, strict=True)]
    receiver = replace(bench.receiver, clock_ppm=bench.receiver.clock_ppm + _CLOCK_ERROR_PPM)
    pieces = scene.record(traffic, receiver, duration_s=duration_s)
    return open_recording(write_sigmf(bench.folder / f"{bench.band}-air", pieces, scene.tuning, "Simulated"))


def listen(name: str, bench: Bench, recording: Recording, seconds: float) -> Iterator[Figure]:
    """Play `recording` round and round to all four services. Returns the receiver's last report.

    Its counts are from its start, warm-up included. The exporter and the hub's page are read once a second.
    """
    metrics, page = free_port(), free_port()
    tables = {"adapter": {"interval_s": 0.1}, "exporter": {"listen": f"127.0.0.1:{metrics}"}}
    with ReceiverSession(f"live-{bench.band}", bench, recording, **tables) as session:
        database = session.folder / "hub.sqlite"
        session.serve("hub", "--database", database, "--listen", f"127.0.0.1:{page}")
        session.serve("exporter")
        session.serve("adapter")
        eventually(lambda: fetch(metrics, "/metrics") and fetch(page, "/"), "the exporter and the hub")
        session.next(AdapterHealth)
        session.serve("run")
        first = last = session.next()
        before, started_s, scrapes = session.cpu_s(), time.monotonic(), 0
        while time.monotonic() < started_s + seconds:
            lost, last = last.lost_samples, session.next()
            if last.lost_samples > lost:
                print(f"At {last.stream_s:.0f} s, {last.lost_samples - lost:,} samples were lost.")
            scrapes += "rffi_" in fetch(metrics, "/metrics") and "rffi hub" in fetch(page, "/")
        used_s, seconds = session.cpu_s() - before, time.monotonic() - started_s
        lap = next_lap(session, recording)
        final = session.finish()
    hub = read_hub(database, session.config.name)

    rounds = [event for event in session.heard if type(event) is Round]
    outcomes = Counter(f"{event.verdict} ({'+'.join(event.steps) or 'no step'})" for event in rounds)
    stream_s = last.stream_s - first.stream_s
    print(f"{seconds:.0f} s: {(last.samples - first.samples) / stream_s / 1e6:.1f} MS/s,", end=" ")
    print(f"{(last.bursts - first.bursts) / stream_s:,.0f} bursts/s, {scrapes} scrapes, {final.swaps} model swaps.")
    print(f"Skipped: {final.skipped or 'nothing'}. Rounds of adaptation: {dict(outcomes) or 'none'}.")
    print_load(used_s, seconds)
    taken_s = (last.samples - first.samples) / recording.segments[0].tuning.rate_hz  # lost samples cost nothing
    sent = len(recording.annotations) * final.samples / recording.sample_count
    yield Figure.at_most(f"{name}: lost samples", final.lost_samples, 0, "{:,}")
    yield Figure.at_most(f"{name}: bursts shed", final.skipped.get("overload", 0), 0, "{:,}")
    yield Figure.at_most(f"{name}: the receiver, of a core", used_s["rffi run"] / taken_s, 1, "{:.0%}")
    yield Figure.at_most(f"{name}: bursts too many or too few", abs(final.bursts / sent - 1), 0.01, "{:.2%}")
    yield Figure.right(f"{name}, last lap", share_right(recording, lap))
    yield Figure.at_most(f"{name}: decisions not at the hub", abs(final.bursts - hub.report.decisions), 0, "{:,}")
    yield Figure.at_least(f"{name}: rounds of adaptation", len(rounds), 1, "{:,}")
    recording.data_path.unlink()
    return final


def next_lap(session: ReceiverSession, recording: Recording) -> list[tuple[int, Decision]]:
    """Decisions on a whole lap, each with its place in `recording`. Following all would take time from the services."""
    subscriber, decisions, length = session.follow("decision"), [], recording.sample_count
    while messages := subscriber.receive(5):
        decisions += [message.event for message in messages]
        if decisions[-1].start_sample > decisions[0].start_sample + 1.5 * length:
            break
    subscriber.close()
    lost = session.next().lost_samples  # positions leave these out; an overflow within this lap spoils the check
    begin = decisions[0].start_sample + length // 4 if decisions else 0  # bursts that overlap end out of order
    return [((d.start_sample + lost) % length, d) for d in decisions if 0 <= d.start_sample - begin < length]


def share_right(recording: Recording, decisions: Iterable[tuple[int, Decision]]) -> float:
    """The share of annotated bursts that have one decision, which accepts them under the right name."""
    names: dict[Annotation, list[str | None]] = {burst: [] for burst in recording.annotations}
    for start, decision in decisions:
        middle = start + decision.sample_count // 2
        for burst in recording.annotations:
            in_band = not burst.edges_hz or burst.edges_hz[0] <= decision.frequency_hz <= burst.edges_hz[1]
            if in_band and 0 <= middle - burst.start < burst.count:
                names[burst].append(decision.emitter)
    found, rejected = sum(map(bool, names.values())), sum(given == [None] for given in names.values())
    print(f"Of the last lap's {len(names):,} bursts, {found:,} were found and {rejected:,} rejected.")
    return sum(given == [burst.label] for burst, given in names.items()) / len(names)


def in_time(name: str, health: Health, limit_s: float) -> Figure:
    bounds, shares = health.latency_s.bounds, np.cumsum(health.latency_s.counts) / max(sum(health.latency_s.counts), 1)
    print("Decided within:", ", ".join(f"{1e3 * b:g} ms {share:.2%}" for b, share in zip(bounds, shares, strict=False)))
    share = shares[np.searchsorted(bounds, limit_s, "right") - 1]
    return Figure.at_least(f"{name}: decisions within {1e3 * limit_s:g} ms", share, 0.99, "{:.2%}")
