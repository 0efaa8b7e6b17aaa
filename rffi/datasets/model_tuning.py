"""The tuning of a new model whose cuts are centred on their bursts, so that its recordings may be tuned anywhere."""

import logging
import math
from collections import Counter
from collections.abc import Sequence

import numpy as np

from rffi.datasets.labelling import UNLABELLED
from rffi.dsp.arrays import Records
from rffi.dsp.tuning import Tuning
from rffi.dsp.units import format_hz
from rffi.errors import RecordingError
from rffi.framing.downconverter import USABLE_SHARE
from rffi.recordings.recording import Recording

log = logging.getLogger(__name__)


def common_tuning(recordings: Sequence[Recording]) -> Tuning:
    """The slowest rate of `recordings`, at the frequency that most of them give."""
    tunings = [tuning for each in recordings for tuning in dict.fromkeys(part.tuning for part in each.segments)]
    known = Counter(tuning.frequency_hz for tuning in tunings if tuning.frequency_hz is not None)
    usual_hz = max(known, key=known.__getitem__, default=None)
    unknown = [each.name for each in recordings if each.segments[0].tuning.frequency_hz is None]
    if unknown and len(known) > 1:
        raise RecordingError(
            f"{unknown[0]}: does not say its frequency, and the other recordings have {len(known)} different ones. "
            "Give it with --frequency, or in the file's name, like g001_433.92M_250k.cu8."
        )
    if unknown and usual_hz:
        log.warning(
            "%d recording(s), like %s, do not say their frequency. Taking it for the others' %s.",
            *(len(unknown), unknown[0], format_hz(usual_hz)),
        )
    return Tuning(min(tuning.rate_hz for tuning in tunings), usual_hz)


def holding_rate_hz(bursts: Records, labels: np.ndarray, rate_hz: float, most_hz: float) -> float:
    """`rate_hz`, doubled until it holds the usual burst of each label, but `most_hz` at most."""
    widths_hz = [np.median(bursts["bandwidth_hz"][labels == label]) for label in set(labels) - {UNLABELLED}]
    lacking = max(widths_hz, default=0) / (USABLE_SHARE * rate_hz)
    return min(rate_hz * 2.0 ** math.ceil(math.log2(lacking)), most_hz) if lacking > 1 else rate_hz
