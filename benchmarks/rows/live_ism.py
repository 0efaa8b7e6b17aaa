"""All four services on an emulated radio: 25 MS/s of crowded ISM band, with 50 emitters and 200 bursts a second."""

from collections.abc import Iterator

from crowded import DUTY, CrowdedBench
from harness import Figure, Suite
from rows.live import air, listen

RATE_HZ, EMITTERS, BURSTS_PER_S = 25e6, 50, 200

_LAP_S = 3
_LONGEST_BURST_S = 0.04


def measure(suite: Suite) -> Iterator[Figure]:
    bench, count = CrowdedBench("ism", RATE_HZ, EMITTERS, suite.seed, suite.folder), _LAP_S * BURSTS_PER_S
    traffic = bench.scene.traffic([2 * count // EMITTERS] * EMITTERS, seed=1, duty=DUTY)
    steady = traffic[count // 2 :][:count]  # all begin together, and end one by one
    recording = air(bench, bench.scene, steady, _LAP_S, _LONGEST_BURST_S)
    print(f"On average, {sum(a.count for a in recording.annotations) / recording.sample_count:.1f} bursts overlap.")
    yield from listen("live ISM", bench, recording, suite.live_seconds)
