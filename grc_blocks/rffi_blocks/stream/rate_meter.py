"""Measuring a live stream's sample rate against the host's clock."""

from collections import deque

import numpy as np

_POINT_S = 0.05
_SHORTEST_S, _LONGEST_S = 3.0, 30.0
_PAUSE_S = 1.0
"""Longer than the 0.52 s between the deliveries of an RTL-SDR at 250 kS/s."""
_JITTER_S = 0.15


class RateMeter:
    """Samples can arrive late but never early, so at the true rate their least delay stays the same.

    It is taken in each third of the last 3 to 30 s. A wrong rate moves it from each third to the next, where a
    hiccup moves it once. That shows an error of 15% after 3 s, and of 1.5% after 30 s.
    """

    def __init__(self) -> None:
        self._points: deque[tuple[float, int]] = deque(maxlen=round(_LONGEST_S / _POINT_S))
        self._due_s = 0.0

    def restart(self) -> None:
        self._points.clear()

    def add(self, now_s: float, samples: int) -> bool:
        """Note that `samples` have arrived in all. Returns whether a new reading is due, which is once a second."""
        points = self._points
        if points and now_s - points[-1][0] > _PAUSE_S:
            points.clear()
        if not points:
            self._due_s = now_s + _SHORTEST_S
        elif now_s // _POINT_S == points[-1][0] // _POINT_S:
            points.pop()
        points.append((now_s, samples))
        while now_s - points[0][0] > _LONGEST_S:
            points.popleft()
        if due := now_s >= self._due_s:
            self._due_s = now_s + 1
        return due

    @property
    def rate_hz(self) -> float:
        """Roughly."""
        times_s, samples = (np.array(self._points) - self._points[0]).T
        return float(np.polyfit(times_s, samples, 1)[0])

    def fits(self, rate_hz: float) -> bool:
        times_s, samples = (np.array(self._points) - self._points[0]).T
        thirds = np.searchsorted(times_s, np.arange(3) * times_s[-1] / 3)
        steps_s = np.diff(np.minimum.reduceat(times_s - samples / rate_hz, thirds))
        return not (steps_s.min() > _JITTER_S or steps_s.max() < -_JITTER_S)
