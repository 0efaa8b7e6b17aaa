"""Three simulated receivers hear the same weak bursts, and five strangers. Their clocks differ by tens of ms."""

import argparse
import tempfile
from collections import Counter, defaultdict
from datetime import datetime, timezone
from pathlib import Path

import numpy as np

import rffi
import rffi_adaptation
from rffi.events.bus import Message
from rffi.events.schema import VERSION, Origin
from rffi.history.recorder import seconds
from rffi.recordings.formats.sigmf.writer import write_sigmf
from rffi.simulation.bands import band_named
from rffi.simulation.scene import Scene, Transmission
from rffi_hub.fleet import Fleet, Totals

KNOWN, STRANGERS = 6, 5
CLOCKS_S = {"attic": 0.0, "porch": 0.04, "shed": -0.03}
EPOCH_S = 1.8e9


def trained(scene: Scene) -> rffi.Model:
    """On all three receivers, at the simulator's usual 25 dB."""
    with tempfile.TemporaryDirectory() as folder:
        for k, name in enumerate(CLOCKS_S):
            heard = scene.record(scene.traffic([20] * KNOWN, seed=k), scene.receiver(k), multipath=k)
            write_sigmf(Path(folder, name), heard, scene.tuning, "Simulated")
        return rffi_adaptation.train([str(Path(folder, name)) for name in CLOCKS_S], "ism")


def listen(scene: Scene, model: rffi.Model, traffic: list[Transmission], snr_db: float) -> list[tuple]:
    """The true time, the receiver and the decision of each reception. Each receiver has noise of its own."""
    heard = []
    for k, (name, clock_s) in enumerate(CLOCKS_S.items()):
        samples = np.concatenate([chunk for chunk, _ in scene.record(traffic, scene.receiver(k), snr_db, multipath=k)])
        for decision in rffi.identify(rffi.from_array(samples, scene.tuning.rate_hz, scene.tuning.frequency_hz), model):
            time_s = EPOCH_S + decision.start_sample / scene.tuning.rate_hz
            decision.time = datetime.fromtimestamp(time_s + clock_s, timezone.utc).isoformat()
            heard.append((time_s, name, decision))
    return heard


def report(traffic: list[Transmission], heard: list[tuple]) -> None:
    starts_s, senders = np.array([p.start_s for p in traffic]), [f"tx{packet.emitter}" for packet in traffic]
    fleet, pooled, step_s = Fleet(Totals("benchmark")), [], 0.0
    for time_s, name, decision in sorted(heard, key=lambda entry: entry[0]):
        fleet.take([Message(Origin(VERSION, name, "run"), decision, b"")], time_s)
        if time_s > step_s:
            pooled, step_s = pooled + fleet.decide(time_s), time_s + 0.5
    pooled += fleet.decide(step_s + 10)

    def packet_of(decision, receiver: str) -> int:
        return int(np.searchsorted(starts_s, seconds(decision.time) - CLOCKS_S[receiver] - EPOCH_S + 0.015) - 1)

    def score(title: str, found: list) -> float:
        """A burst counts by its strongest decision. One that is missed, rejected or misnamed is an error."""
        strongest = dict(sorted(found, key=lambda entry: entry[1].snr_db or 0))
        known = [(k, strongest.get(k)) for k, packet in enumerate(traffic) if packet.emitter < KNOWN]
        error = np.mean([not (d and d.emitter == senders[k]) for k, d in known])
        nearest = np.mean([not (d and d.nearest == senders[k]) for k, d in known])
        passed = sum(bool(d.emitter) for k, d in strongest.items() if traffic[k].emitter >= KNOWN)
        print(
            f"  {title:<7}{len(found):5d} decisions, error {error:6.1%}, of `nearest` {nearest:6.1%}, "
            f"strangers' bursts named {passed / (len(traffic) - len(known)):5.1%}"
        )
        return error

    best = min(score(name, [(packet_of(d, r), d) for _, r, d in heard if r == name]) for name in CLOCKS_S)
    error = score("pooled", [(packet_of(decision, decision.receivers[0]), decision) for decision in pooled])
    print(f"  pooled / best alone: {error / best:.2f}" if best else "  no error to halve")
    owners = defaultdict(Counter)
    for _, name, decision in heard:
        if decision.track and not decision.emitter:
            owners[name, decision.track][senders[packet_of(decision, name)]] += 1
    names = defaultdict(Counter)
    for (name, track), counts in owners.items():
        names[counts.most_common(1)[0][0]][fleet.receivers[name].tracks[track].emitter] += 1
    for sender, counts in sorted(names.items()):
        print(f"  {sender}: " + ", ".join(f"{name} ({count} tracks)" for name, count in counts.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--snr", type=float, nargs="+", default=[10, 6, 3, 0])
    parser.add_argument("--bursts", type=int, default=50, help="from each emitter")
    parser.add_argument("--hardware", type=int, default=0, help="the seed of all transmitters and receivers")
    arguments = parser.parse_args()
    scene = Scene(band_named("ism"), arguments.hardware)
    model = trained(scene)
    traffic = scene.traffic([arguments.bursts] * (KNOWN + STRANGERS), seed=10)
    for snr_db in arguments.snr:
        print(f"{snr_db:g} dB across the input, {len(traffic)} bursts:")
        report(traffic, listen(scene, model, traffic, snr_db))


if __name__ == "__main__":
    main()
