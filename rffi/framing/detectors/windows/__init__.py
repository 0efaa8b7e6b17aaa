"""`kind = "windows"`: bursts are fixed windows, for signals that are always on."""

from typing import TYPE_CHECKING

from rffi.framing.detectors.entry import Entry

if TYPE_CHECKING:
    from rffi.framing.detectors.base import Detector, Stream


class Windows(Entry, frozen=True, tag="windows"):
    def start(self, stream: "Stream") -> "Detector":
        from rffi.framing.detectors.windows.detector import WindowDetector

        return WindowDetector(stream)
