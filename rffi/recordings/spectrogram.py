"""A whole recording as a spectrogram of fixed size."""

import numpy as np
from scipy import fft

from rffi.dsp.arrays import Floats, Indices
from rffi.recordings.recording import Recording

BINS = 128
MAX_COLUMNS = 1000
_CHUNK_SAMPLES = 1 << 18


def column_count(recording: Recording) -> int:
    return min(max(recording.sample_count // BINS, 1), MAX_COLUMNS)


def columns_of(recording: Recording, samples: Indices) -> Indices:
    """The column that shows each of the positions `samples`."""
    count = column_count(recording)
    return np.minimum(samples * count // recording.sample_count, count - 1)


def spectrogram_db(recording: Recording) -> Floats:
    """[BINS, columns] in dB of full scale, from the lowest frequency up, and NaN where nothing is known.

    Each column holds the peak of its spectra, so that a short burst still shows in a long recording.
    """
    peaks = np.zeros((column_count(recording), BINS), np.float32)
    window = (np.hanning(BINS) / np.hanning(BINS).sum()).astype(np.float32)
    for segment in recording.segments:
        position = segment.start
        for chunk in recording.chunks(segment, _CHUNK_SAMPLES):
            rows = chunk[: len(chunk) // BINS * BINS].reshape(-1, BINS)
            middles = position + BINS // 2 + BINS * np.arange(len(rows))
            position += len(chunk)
            if not len(rows):
                continue
            columns, firsts = np.unique(columns_of(recording, middles), return_index=True)
            with np.errstate(invalid="ignore", over="ignore"):
                sizes = np.abs(fft.fft(rows * window, overwrite_x=True))
            peaks[columns] = np.fmax(peaks[columns], np.fmax.reduceat(sizes, firsts))
    peaks[(peaks == 0) | np.isinf(peaks)] = np.nan
    return 20 * np.log10(fft.fftshift(peaks, axes=1).T)
