"""What an operator has enrolled and removed on a receiver, kept so that it can be done to the next source model."""

from pathlib import Path
from typing import TypeVar

import msgspec
import numpy as np
from msgspec import Struct

from rffi.decisions.open_set import OpenSetClassifier
from rffi.dsp.tuning import Tuning
from rffi.enrolment.emitters import Changes
from rffi.errors import ModelError
from rffi.framing.bursts import Cuts, is_sound
from rffi.framing.wire import Unpacker, pack
from rffi.models.correction import Correction
from rffi.models.file import Model
from rffi.models.manifest import Manifest
from rffi.system.files import atomic_write

FORMAT = 1
KEPT_BURSTS = 200
"""Of each enrolled emitter, evenly spread."""


class _Stored(Struct, kw_only=True):
    format: int = FORMAT


Stored = TypeVar("Stored", bound=_Stored)


class Amendments(_Stored, kw_only=True):
    """All by which one base model differs from its source model."""

    source: str
    enrolled: dict[str, str] = {}
    """For each label, the base in which it was first enrolled. It stays here even if it could not be carried over."""
    removed: list[str] = []
    manifest: bytes = b""
    """The base's, as JSON. With the source's network, it is the whole base."""

    def followed_by(self, changes: Changes, base: str) -> "Amendments":
        enrolled = {label: first for label, first in self.enrolled.items() if label not in changes.remove}
        removed = sorted({*self.removed, *changes.remove} - {*changes.enrol})
        return Amendments(source=self.source, enrolled=enrolled | dict.fromkeys(changes.enrol, base), removed=removed)


class EnrolmentCuts(_Stored, kw_only=True):
    """The raw cuts of one enrolment, and how the receiver heard the other emitters at the time."""

    profile: str
    tuning: Tuning
    cuts: dict[str, Cuts]
    correction: Correction
    carriers_hz: dict[str, float]

    @classmethod
    def of(cls, changes: Changes, serving: Manifest) -> "EnrolmentCuts":
        cuts = {
            label: raw.select(np.linspace(0, len(raw) - 1, min(len(raw), KEPT_BURSTS)).astype(int))
            for label, raw in changes.enrol.items()
        }
        heard_hz = serving.statistics.offsets_hz + serving.correction.frequency_hz
        return cls(
            profile=serving.profile.name,
            tuning=serving.tuning,
            cuts=cuts,
            correction=serving.correction,
            carriers_hz=dict(zip(serving.labels, heard_hz.tolist(), strict=True)),
        )

    def fits(self, label: str, manifest: Manifest) -> bool:
        framed_alike = (self.profile, self.tuning) == (manifest.profile.name, manifest.tuning)
        cut_samples = manifest.profile.cut_samples(manifest.tuning.rate_hz)
        return framed_alike and label in self.cuts and is_sound(self.cuts[label], cut_samples)

    def enrolled_in(self, model: Model, label: str) -> Model:
        """A child of `model` that knows `label`, or `model` itself if it was trained on that emitter."""
        raw, correction = self.cuts[label], self._correction_for(model.manifest)
        if label in model.manifest.labels:
            predictions = OpenSetClassifier(model.derive("correction", correction=correction)).of_cuts(raw)
            if np.mean(predictions.accepted & (predictions.nearest == model.manifest.labels.index(label))) > 0.5:
                return model
        return Changes({label: raw}).applied_through(correction, model)

    def _correction_for(self, manifest: Manifest) -> Correction:
        """A new model needs this receiver's correction only if it was trained elsewhere, which its carriers show."""
        known = zip(manifest.labels, manifest.statistics.offsets_hz, strict=True)
        shifts_hz = [self.carriers_hz[label] - offset_hz for label, offset_hz in known if label in self.carriers_hz]
        if not shifts_hz:
            return manifest.correction

        def error_hz(correction: Correction) -> float:
            return float(np.median(abs(np.array(shifts_hz) - correction.frequency_hz)))

        return min(manifest.correction, self.correction, key=error_hz)


def save_record(path: Path, record: _Stored) -> None:
    with atomic_write(path, private=True) as file:
        file.write(pack(record))


def load_record(path: Path, kind: type[Stored]) -> Stored | None:
    """None if the file is missing or damaged."""
    try:
        data = path.read_bytes()
        if (found := Unpacker(_Stored).one(data).format) > FORMAT:
            raise ModelError(f"{path}: has format {found}. Upgrade gr-rffi.")
        return Unpacker(kind).one(data)
    except (FileNotFoundError, msgspec.DecodeError):
        return None
    except OSError as error:
        raise ModelError(f"{path}: cannot be read ({error.strerror}). Run this as the receiver's user.") from error
