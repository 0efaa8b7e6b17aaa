"""The misfits of features, which are compiled only where numba is loaded anyway."""

import subprocess
import sys

import numpy as np

from rffi.framing.features import FEATURES, WEIGHT
from rffi.models import modes


def test_misfits_are_the_same_with_and_without_numba(monkeypatch):
    rng = np.random.default_rng(0)
    features, known = rng.uniform(0.1, 9, (300, *FEATURES)), rng.uniform(0.1, 9, (7, *modes.SHAPE))
    features[..., WEIGHT] *= rng.integers(2, size=features.shape[:2])
    classes, (warmth, overdrive) = rng.integers(7, size=(300, 20)), rng.uniform(1, 5, (2, 300, 20))

    def both():
        return modes.misfits(features, known, classes, warmth, overdrive), modes.plain_misfits(features, known)

    modes.load_kernel()
    compiled = both()
    monkeypatch.delitem(sys.modules, "numba")
    for one, other in zip(compiled, both(), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-9, atol=1e-9)


def test_comparing_saved_bursts_does_not_load_numba():
    code = (
        "import sys, numpy, rffi.enrolment.amendments; from rffi.models import modes\n"
        "assert modes.typical(numpy.ones((5, *modes.FEATURES))).all() and 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
