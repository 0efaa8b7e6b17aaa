"""Everything that needs torch: networks, training, adaptation and ONNX export. See docs/reference/python.md."""

# ruff: noqa: F401

from typing import TYPE_CHECKING

from rffi.system.lazy import lazy_names

if TYPE_CHECKING:
    from rffi_adaptation.api import adapt, discover, finetune, train

__all__, __getattr__, __dir__ = lazy_names(
    __name__,
    {
        "rffi_adaptation.api": "adapt discover finetune train",
    },
)
