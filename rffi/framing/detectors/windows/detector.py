"""Fixed windows, for signals that are always on."""

import numpy as np

from rffi.framing.bursts import BURST, Cuts
from rffi.framing.detectors.base import Detector


class WindowDetector(Detector):
    """Calls every `max_frames` frames, end to end, a burst."""

    _next = 0

    def _detect(self, last: bool) -> tuple[Cuts, int]:
        frame, per_burst = self._ddc.frame, self._profile.max_frames
        trail = 0 if last else self._ddc.width - self._ddc.lead - frame
        count = max(self._history.end - trail - self._next, 0) // frame
        if not last:
            count -= count % per_burst
        starts = self._next + frame * np.arange(count)
        self._next += frame * count
        bursts = np.zeros(-(-count // per_burst), BURST)
        bursts["start"] = starts[::per_burst]
        bursts["frames"] = np.minimum(per_burst, count - per_burst * np.arange(len(bursts)))
        bursts["count"] = bursts["frames"].astype(np.int64) * frame
        bursts["snr_db"] = np.nan
        cuts = self._cut(starts)
        self._power(cuts[:, self._ddc.lead :][:, :frame])  # for its count of samples that are not finite
        return Cuts(bursts, cuts), self._next
