"""`rffi run --config`."""

import signal
from contextlib import suppress
from pathlib import Path

from rffi.config.file import load_config
from rffi_blocks.service import Service
from rffi_cli.listing import Listing
from rffi_cli.output import note_tally


def serve(config_path: Path, as_json: bool) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    service = Service(load_config(config_path), Listing(as_json))
    with suppress(KeyboardInterrupt):
        service.play()
    note_tally(service.receiver.aggregator.monitor.tally)
