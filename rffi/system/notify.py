"""Telling systemd how a `Type=notify` service is doing. Outside one, these calls do nothing."""

import logging
import os
import socket

log = logging.getLogger(__name__)


def ready() -> None:
    """The service has started. The watchdog runs from now on."""
    _send(b"READY=1")


def alive() -> None:
    """Feed the watchdog. Call it from the code whose progress it is to prove."""
    _send(b"WATCHDOG=1")


def stopping() -> None:
    _send(b"STOPPING=1")


def _send(state: bytes) -> None:
    address = os.environ.get("NOTIFY_SOCKET")
    if not address:
        return
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
            manager.settimeout(1.0)
            manager.sendto(state, "\0" + address[1:] if address.startswith("@") else address)
    except OSError as error:
        log.debug("%s: systemd cannot be notified (%s).", address, error)
