"""Making the next item of an iterator while the last one is in use."""

import threading
from collections.abc import Iterable, Iterator
from queue import SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")


def ahead(items: Iterable[T]) -> Iterator[T]:
    """`items`, made in another thread, exactly one ahead. What that raises is raised here, in its turn.

    >>> list(ahead(range(3)))
    [0, 1, 2]
    """
    wanted: SimpleQueue[bool] = SimpleQueue()
    made: SimpleQueue[Any] = SimpleQueue()

    def make(iterator: Iterator[T]) -> None:
        try:
            while wanted.get():
                made.put(next(iterator))
        except BaseException as error:
            made.put(error)

    # Not an executor's thread, which would keep the process alive while it waits on a silent pipe.
    threading.Thread(target=make, args=(iter(items),), name="rffi-ahead", daemon=True).start()
    try:
        wanted.put(True)
        while not isinstance(item := made.get(), BaseException):
            wanted.put(True)
            yield item
        if not isinstance(item, StopIteration):
            raise item
    finally:
        wanted.put(False)
