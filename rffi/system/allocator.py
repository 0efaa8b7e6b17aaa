"""Keeping a long-running process at the memory that it uses."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGE_BYTES = 1 << 20


def return_large_blocks() -> None:
    """Have freed blocks of over 1 MB go back to the system.

    Left alone, glibc raises that limit to the largest block that it has seen, and each thread then keeps
    the memory of its worst backlog for good. Other C libraries need nothing.
    """
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        mallopt(_M_TRIM_THRESHOLD, 2 * _LARGE_BYTES)


def return_free_pages() -> None:
    """Give back what a backlog of small blocks left free in the middle of the heap."""
    if malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        malloc_trim(0)
