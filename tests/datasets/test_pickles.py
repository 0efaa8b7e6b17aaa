import pickle
import struct
from fractions import Fraction

import numpy as np
import pytest

from rffi.datasets.formats.pickles import load_pickle
from rffi.errors import RecordingError


@pytest.fixture
def load(tmp_path):
    def load(content):
        (tmp_path / "set.pkl").write_bytes(content)
        return load_pickle(str(tmp_path / "set.pkl"))

    return load


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_arrays_and_containers_survive_every_protocol(load, protocol):
    grid = np.arange(6.0).reshape(2, 3)
    arrays = [grid, grid.T, grid.astype(">f4"), grid * 1j, np.zeros((0, 256, 2)), np.array(["1-19", "é"])]
    plain = {"set": {1}, (np.str_("8PSK"), np.int64(-4)): [None, 1.5, b"", b"\xff"]}
    got_arrays, got_plain = load(pickle.dumps((arrays, plain), protocol))
    assert got_plain == plain
    for got, array in zip(got_arrays, arrays, strict=True):
        np.testing.assert_array_equal(got, array)


@pytest.mark.parametrize("core", [b"numpy.core", b"numpy._core"])
def test_python_2_strings_are_read_as_text_and_as_samples(load, core):
    text = "".join(f"\\x{byte:02x}" for byte in struct.pack("<2f", 1.5, -2)).encode()
    content = load(
        b"(d(S'QPSK'\nI2\ntc" + core + b".multiarray\n_reconstruct\n(cnumpy\nndarray\n(I0\ntS'b'\ntR(I1\n(I2\nt"
        b"cnumpy\ndtype\n(S'f4'\nI0\nI1\ntR(I3\nS'<'\nNNNI-1\nI-1\nI0\ntbI00\nS'" + text + b"'\ntbs."
    )
    assert content["QPSK", 2].tolist() == [1.5, -2]


def test_callable_is_refused_by_name_and_never_called(load, tmp_path):
    with pytest.raises(RecordingError, match=r"set\.pkl: asks for 'os\.mkdir'"):
        load(f"cos\nmkdir\n(V{tmp_path / 'made'}\ntR.".encode())
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("content", "named"), [(Fraction(1, 3), "fractions.Fraction"), (np.load, "load"), (np.array([None]), "object")]
)
def test_other_objects_are_refused(load, content, named):
    with pytest.raises(RecordingError, match=f"asks for .*{named}"):
        load(pickle.dumps({"data": [content]}))


@pytest.mark.parametrize("content", [b"", b"<html>", pickle.dumps(np.ones(100))[:-200]])
def test_damaged_pickle_is_refused(load, content):
    with pytest.raises(RecordingError, match="is not a whole pickle"):
        load(content)
