"""GNU Radio blocks: thin shells round the stages of the `rffi` engine."""

from importlib import import_module
from importlib.util import find_spec

from rffi.errors import RffiError

if find_spec("gnuradio") is None:
    raise RffiError(
        "GNU Radio is not available to this Python. Install it (`apt install gnuradio`, or conda-forge's "
        "gnuradio-core), and install gr-rffi into an environment that sees it: "
        "`/usr/bin/python3 -m venv --system-site-packages`. `rffi identify` works without it."
    )
try:
    import_module("gnuradio.gr")
except ImportError as error:
    if "numpy" not in str(error.__cause__ or error):
        raise
    from rffi.deployment.machine import wrong_numpy  # pip upgrades numpy unless it is told not to

    raise RffiError(f"numpy {wrong_numpy(str(error))}") from error
