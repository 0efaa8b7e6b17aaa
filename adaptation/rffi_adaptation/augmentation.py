"""Random receivers, so that a network learns what belongs to the transmitter."""

from dataclasses import dataclass

import numpy as np

from rffi.arrays import Floats, Frames, mean_power
from rffi.framing.bursts import Cuts, per_frame
from rffi.framing.corpus import Task
from rffi.framing.profile import Profile
from rffi.models.correction import filter_cuts, shift_cuts
from rffi.simulation.hardware import complex_noise
from rffi.tuning import Tuning


@dataclass(frozen=True)
class Augmentation:
    """Each burst gets a receiver of its own. Sizes are relative to the signal."""

    rate_hz: float
    frequency_sigma_hz: float
    echo: float = 0.05
    image: float = 0.04
    dc: float = 0.02
    snr_db: tuple[float, float] = (18, 45)

    @classmethod
    def suited_to(cls, profile: Profile, tuning: Tuning, drift_hz: float, task: Task = "emitter") -> "Augmentation":
        if task == "modulation":  # nothing about the carrier or the path should matter
            return cls(tuning.rate_hz, tuning.rate_hz / 16, echo=0.2, snr_db=(5, 35))
        # Equalising leaves traces of the channel, which strong echoes teach the network to ignore.
        return cls(tuning.rate_hz, 2 * drift_hz, echo=0.4 if profile.equalise else 0.05)

    def __call__(self, cuts: Cuts, rng: np.random.Generator) -> Cuts:
        """Impair raw `cuts`. Conditioning comes afterwards, as it does in service."""

        def random(size: float, columns: int = 1) -> Frames:
            values = complex_noise(len(cuts) * columns, rng).reshape(-1, columns)
            return per_frame(cuts.bursts, values * (size * rng.random((len(cuts), 1), np.float32)))

        taps = random(self.echo, 5)
        taps[:, 2] = 1
        taps *= np.exp(2j * np.pi * rng.random((len(taps), 1)))
        samples = filter_cuts(cuts.samples, taps)
        samples += random(self.image) * samples.conj() + random(self.dc) * np.sqrt(mean_power(samples))[:, None]
        noisy = add_noise(Cuts(cuts.bursts, samples), 10.0 ** (rng.uniform(*self.snr_db, len(cuts)) / -10), rng)
        return shift_cuts(noisy, rng.normal(0, self.frequency_sigma_hz, len(cuts)), self.rate_hz)


def add_noise(cuts: Cuts, noise_ratios: Floats, rng: np.random.Generator) -> Cuts:
    """Add white noise, of `noise_ratios` (one per burst) times the power of each cut."""
    level = np.sqrt(mean_power(cuts.samples) * per_frame(cuts.bursts, noise_ratios)).astype(np.float32)
    noise = complex_noise(cuts.samples.size, rng).reshape(cuts.samples.shape)
    return Cuts(cuts.bursts, cuts.samples + noise * level[:, None])
