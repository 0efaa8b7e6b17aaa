"""From raw cuts to what a network reads."""

import numpy as np

from rffi.arrays import Floats, Frames, mean_power
from rffi.framing.bursts import Cuts, per_frame
from rffi.framing.profile import MARGIN, Profile
from rffi.models.equaliser import equalise

_TINY = np.float32(1e-30)


def condition(cuts: Cuts, profile: Profile, rate_hz: float) -> Floats:
    """float32 [frames, 2, frame_samples]: I and Q, equalised and normalised as `profile` says."""
    frames = cuts.samples
    if is_raw(cuts, profile):
        frames = frames[:, MARGIN:-MARGIN]
        if profile.equalise and len(frames):
            offsets_hz = per_frame(cuts.bursts, cuts.bursts["offset_hz"])
            frames = equalise(frames, offsets_hz, rate_hz, profile.frame_samples)
    return normalise(frames[:, : profile.frame_samples], profile.normalise)


def is_raw(cuts: Cuts, profile: Profile) -> bool:
    """Cuts without margins come from a data set. They are frames already, equalised or not."""
    return cuts.samples.shape[1] != profile.frame_samples


def normalise(frames: Frames, method: str) -> Floats:
    """Split I from Q, and scale each frame to unit power ("rms") or to the range -1 to 1 ("min-max")."""
    planes = np.empty((len(frames), 2, frames.shape[1]), np.float32)
    planes[:, 0], planes[:, 1] = frames.real, frames.imag
    if method == "rms":
        planes *= (1 / np.sqrt(mean_power(frames) + _TINY))[:, None, None]
        return planes
    planes -= planes.min(axis=(1, 2), keepdims=True)
    return planes * (2 / (planes.max(axis=(1, 2), keepdims=True) + _TINY)) - 1
