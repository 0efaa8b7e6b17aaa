import pytest

import rffi_adaptation
from support import Lab


@pytest.fixture(scope="session")
def sensors(tmp_path_factory, rtl_433):
    """Four simulated sensors and a rare fifth in `heap`, a `model` of them, and `air`, where tx6 poses as tx0."""
    lab = Lab("sensors", tmp_path_factory.mktemp("sensors"), "ism")
    lab.heap = lab.record("heap", [12] * 4 + [2], seed=1)
    lab.model = rffi_adaptation.train(lab.heap, decoder="rtl_433", epochs=2)
    lab.model_path = lab.folder / "model.rffi"
    lab.model.save(lab.model_path)
    lab.scene.forgers = {6: 0}
    lab.air = lab.record("air", [5, 3, 3, 3, 2, 0, 5], seed=2)
    return lab
