"""Where torch runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from rffi.errors import RffiError
from rffi_adaptation.networks.base import Network


def pick_device(name: str = "auto") -> torch.device:
    """`auto` is a GPU if there is one."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        return torch.zeros(1, device=name).cpu().to(name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise RffiError(f"--device {name}: torch cannot use it here. Use cpu, or auto.") from error


@contextmanager
def threads_for(network: Network) -> Iterator[None]:
    before = torch.get_num_threads()
    torch.set_num_threads(network.threads or before)
    try:
        yield
    finally:
        torch.set_num_threads(before)
