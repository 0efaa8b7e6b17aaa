"""RadioML 2016 (O'Shea and West): a pickle of `{(modulation, SNR in dB): (count, 2, 128)}`."""

from typing import Any

import numpy as np

from rffi.datasets.dataset import DataSet, as_examples, as_text, published_tuning
from rffi.recordings.hints import Hints

RATE_HZ = 200e3
"""Nominal: the signals are synthetic."""


def read_radioml(name: str, content: dict[tuple[str, int], Any], hints: Hints) -> DataSet:
    keys = sorted(content)
    cells = [as_examples(name, content[key]) for key in keys]
    counts = [len(cell) for cell in cells]
    labels = np.repeat(as_text([modulation for modulation, _ in keys]), counts)
    snr_db = np.repeat([float(snr_db) for _, snr_db in keys], counts)
    return DataSet(name, np.concatenate(cells), published_tuning(name, hints, RATE_HZ, None), labels, snr_db=snr_db)
