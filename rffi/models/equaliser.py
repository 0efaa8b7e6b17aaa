"""Removing the channel from 802.11 preambles, as the WiSig data set does."""

import numpy as np

from rffi.arrays import Floats, Frames, phasors
from rffi.framing import ofdm


def equalise(preambles: Frames, offsets_hz: Floats, rate_hz: float, length: int) -> Frames:
    """The first `length` samples of `preambles`, MMSE-equalised from their long symbols.

    The carrier offset is removed for the estimate and then put back, since it belongs to the transmitter.
    """
    from scipy import fft  # it takes a third of the start-up time of a command, and few profiles equalise

    period, field = round(ofdm.LONG_PERIOD_S * rate_hz), preambles.shape[1] // 2
    carrier = phasors(offsets_hz / rate_hz, preambles.shape[1])
    # Within a field the signal is periodic, so each stretch of one period can be filtered circularly.
    starts = np.array([0, period, field - period, field, field + period // 2, 2 * field - period])
    stretches = starts[:, None] + np.arange(period)
    spectra = fft.fft((preambles * carrier.conj())[:, stretches], overwrite_x=True)

    first, second = spectra[:, -2, ofdm.SUBCARRIERS], spectra[:, -1, ofdm.SUBCARRIERS]
    channel = (first + second) * (ofdm.LONG / 2).astype(np.float32)
    gain = np.square(np.abs(channel))
    noise = np.square(np.abs(first - second)).mean(axis=1, keepdims=True) / 2
    weights = np.zeros((len(preambles), 1, period), np.complex64)
    weights[:, 0, ofdm.SUBCARRIERS] = channel.conj() / (gain + noise + np.float32(1e-30))

    filtered = fft.ifft(spectra * weights, overwrite_x=True).reshape(len(preambles), -1)
    source = np.empty(preambles.shape[1], int)
    source[stretches.ravel()[::-1]] = np.arange(stretches.size)[::-1]  # where stretches overlap, the earlier one
    return np.ascontiguousarray(filtered[:, source[:length]]) * carrier[:, :length]
