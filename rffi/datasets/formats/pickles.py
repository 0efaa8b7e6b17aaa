"""Reading pickles without running them: only NumPy arrays and plain containers get through."""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import Any

import numpy as np

from rffi.errors import RecordingError


class _Refused(Exception):
    pass


class _Type:
    """Stands in for `numpy.dtype`, whose pickled state could pass raw bytes off as pointers."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "biufcSU":
            raise _Refused(f"an array of {self.dtype.name}")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray):
    def __setstate__(self, state: tuple[Any, ...]) -> None:  # type: ignore[override]
        *head, kind, fortran, data = state
        super().__setstate__((*head, kind.dtype, fortran, data))  # type: ignore[arg-type]


def _from_buffer(data: bytes, kind: _Type, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(data, kind.dtype).reshape(shape, order=order)


def _scalar(kind: _Type, data: bytes | str) -> Any:
    if not kind.dtype.itemsize:
        return ""
    return np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, kind.dtype)[0].item()


_ADMITTED: dict[str, Any] = {
    "numpy.ndarray": None,  # only ever an argument of `_reconstruct`
    "numpy.dtype": _Type,
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(0),
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _from_buffer,
    "collections.OrderedDict": OrderedDict,
    "builtins.set": set,
    "builtins.frozenset": frozenset,
    # How Python 3 writes bytes in protocols that Python 2 can read.
    "builtins.bytes": lambda: b"",
    "_codecs.encode": lambda text, _: str.encode(text, "latin1"),
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = f"{module}.{name}".replace("numpy._core.", "numpy.core.").replace("__builtin__.", "builtins.")
        if key not in _ADMITTED:
            raise _Refused(ascii(f"{module}.{name}"[:100]))
        return _ADMITTED[key]


def load_pickle(name: str) -> Any:
    """The content of the pickle `name`, written by Python 2 or 3 and NumPy 1 or 2."""
    with Path(name).open("rb") as file:
        try:
            return _Unpickler(file, encoding="latin1").load()
        except _Refused as error:
            raise RecordingError(
                f"{name}: asks for {error}, and only arrays of numbers or text and plain containers are read from "
                "a pickle. If you trust it, load it yourself and save it as .npz."
            ) from None
        except Exception as error:  # a damaged pickle can raise nearly anything
            raise RecordingError(
                f"{name}: is not a whole pickle, or does not fit in memory ({type(error).__name__}). "
                "Fetch and unpack it again."
            ) from error
