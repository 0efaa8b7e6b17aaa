"""The sizes of a soak run, and its pass marks."""

from dataclasses import dataclass

PATIENCE_S = 180.0
"""Whatever takes longer has hung."""
EVIDENCE_MB = 1.0

FAULT_SLOTS = 12
RECOVERY_SLOTS = 10
"""After a fault, before bursts must be right again."""
CHECKED_SLOTS = 40
"""The first bursts after that. They are scored apart, so that a long calm cannot hide a slow recovery."""
MIN_ACCURACY = 0.85
MAX_GROWTH = 0.10


@dataclass(frozen=True)
class Plan:
    stream_s: float
    """At least. Every fault gets its full length, however little is asked for."""
    cycles: int
    """How often each fault comes, kills apart."""
    paced: bool = False
    error_ppm: float = 10.0
    """Of the receiver's clock, for the adapter to find before the faults begin."""
    round_interval_s: float = 30.0
    buffer_bursts: int = 150
    health_s: float = 0.05
    in_flight_samples: int = 1 << 21
    """Sent, but not yet reported on. The receiver's socket holds them."""
    last_kills: bool = True
    """Whether each process is killed at the end too, and not only at the start."""


PLANS = {
    "fast": Plan(24 * 3600, cycles=3, in_flight_samples=1 << 24),
    "paced": Plan(20 * 60, cycles=2, paced=True, health_s=0.25),
    "short": Plan(0, cycles=2, error_ppm=0, round_interval_s=1, buffer_bursts=20, last_kills=False),
}
