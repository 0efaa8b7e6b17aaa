"""One simulated recording in the forms that other programs write."""

import json
import struct

import numpy as np

from rffi.decisions.identify import Identifier
from rffi.recordings.hints import Hints
from rffi.recordings.opening import open_recording

STEM = "g001_433.92M_250k"
_GUID_TAIL = bytes.fromhex("000000001000800000aa00389b71")


class Air:
    """`samples` lie on a grid that every type holds exactly, so each form must decide as the clean file does."""

    def __init__(self, lab):
        samples, self.truth = lab.stream([2] * 4, seed=5)
        values = samples.view("f4")
        self.steps = np.rint(values * (120 / np.abs(values).max()))
        self.samples = (self.steps / 128).astype("f4").view("c8")
        self.lab, self._identify = lab, Identifier([lab.model])
        self.path = lab.folder / f"{STEM}.cf32"
        self.samples.tofile(self.path)
        self.expected = self.decide(self.path)
        assert len(self.expected) == 8

    def stored(self, code):
        kind = np.dtype(code)
        scale = 1 / 128 if kind.kind == "f" else 2.0 ** (8 * kind.itemsize - 8)
        return ((self.steps.astype("f8") + 128 * (kind.kind == "u")) * scale).astype(kind).tobytes()

    def decide(self, path, hints=Hints()):
        return [(d.start_sample, d.sample_count, d.nearest) for d in self._identify(open_recording(path, hints))]

    def same(self, path, hints=Hints()):
        assert self.decide(path, hints) == self.expected


def metadata(datatype="cf32_le", captures=None, annotations=None, **general):
    """`general` and the keys of the entries get the prefix `core:`."""

    def core(entry):
        return {f"core:{key}": value for key, value in entry.items()}

    document = {"global": core({"datatype": datatype, "sample_rate": 250e3, **general})}
    document["captures"] = [core(entry) for entry in captures or [{"sample_start": 0, "frequency": 433.92e6}]]
    return document | ({"annotations": [core(entry) for entry in annotations]} if annotations else {})


def sigmf_pair(folder, data, document, stem="air"):
    (folder / f"{stem}.sigmf-data").write_bytes(data)
    (folder / f"{stem}.sigmf-meta").write_text(json.dumps(document))
    return folder / f"{stem}.sigmf-meta"


def wav(data, bits=16, coding=1, channels=2, size=None, before=b"", after=b"", extensible=False, riff=b"RIFF"):
    block = channels * bits // 8
    form = struct.pack("<HHIIHH", 0xFFFE if extensible else coding, channels, 250_000, 250_000 * block, block, bits)
    form += struct.pack("<HHIH", 22, bits, 3, coding) + _GUID_TAIL if extensible else b""
    body = b"WAVE" + before + chunk(b"fmt ", form) + b"data" + struct.pack("<I", len(data) if size is None else size)
    return riff + struct.pack("<I", len(body + data + after)) + body + data + after


def chunk(kind, body):
    return kind + struct.pack("<I", len(body)) + body + b"\0" * (len(body) % 2)
