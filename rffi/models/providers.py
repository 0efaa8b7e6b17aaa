"""Choosing the hardware that ONNX Runtime computes on."""

import sys
from contextlib import redirect_stdout
from functools import cache

import onnxruntime

from rffi.errors import RffiError

_SUFFIX = "ExecutionProvider"
CPU = f"CPU{_SUFFIX}"
_ON_CUDA = ("cuda", "tensorrt")


class ProviderError(RffiError):
    """An execution provider is not installed, or does not start."""


def provider_named(name: str | None) -> str:
    """ONNX Runtime's name of an installed execution provider, given in full or like "cuda". By default, the CPU's."""
    installed = {_short(provider): provider for provider in onnxruntime.get_available_providers()}
    if name and _short(name) not in installed:
        raise ProviderError(
            f"{name}: the installed ONNX Runtime has no such execution provider. Use one of {', '.join(installed)}, "
            "or replace onnxruntime with a build that has it, like onnxruntime-gpu or onnxruntime-openvino."
        )
    return installed[_short(name)] if name else CPU


def uses_cuda(name: str) -> bool:
    return _short(name) in _ON_CUDA


@cache
def load_cuda() -> None:
    """Load CUDA and cuDNN. ONNX Runtime does not look for pip's copies by itself."""
    with redirect_stdout(sys.stderr):  # it prints what it misses
        onnxruntime.preload_dlls()


def check_started(provider: str, session: onnxruntime.InferenceSession) -> None:
    """ONNX Runtime falls back to the CPU when a provider lacks its device or its libraries."""
    if provider not in session.get_providers():
        raise ProviderError(
            f"{_short(provider)}: this execution provider is installed, but did not start. "
            "Check its device, driver and libraries, or use cpu."
        )


def _short(name: str) -> str:
    return name.lower().removesuffix(_SUFFIX.lower())
