"""How unlike each other single bursts are, before anything is known of their senders."""

import numpy as np

from rffi.dsp.arrays import Floats, Records
from rffi.dsp.tuning import Tuning
from rffi.models.fitting import fit_carriers
from rffi.models.modes import modes_of_each, plain_misfits

DIFFERENT = 6.0
"""Bursts that are further apart than this, in the scatter expected of one cheap transmitter, have two senders."""
_START_UP_WEIGHT = 0.3
"""Start-up changes with clipping and temperature, which no label is there to reveal."""


def carrier_sigmas_hz(bursts: Records, tuning: Tuning) -> Floats:
    """How far the carrier of each burst's sender is expected to wander."""
    return np.array([fit_carriers(bursts[row : row + 1], tuning)[1][0, 1] for row in range(len(bursts))])


def keying_misfits(bursts: Records, others: Records) -> Floats:
    """[bursts, others], as chi-squared: of signalling and start-up, for bursts that were measured whole."""
    signalling, start_up = plain_misfits(bursts["features"], modes_of_each(others["features"]))
    return signalling + _START_UP_WEIGHT * start_up
