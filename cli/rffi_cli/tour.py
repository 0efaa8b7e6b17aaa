"""The tour that `rffi demo` gives. It runs the commands that it shows."""

import shlex
import subprocess
import sys
import tempfile

from rffi.errors import RffiError

_STEPS = [
    ("Six simulated WiFi transmitters of one make are recorded.", "simulate lab --emitters 6 --bursts 200"),
    ("A model learns their fingerprints.", "train lab --profile wifi --out lab.rffi"),
    ("Later they are on the air again, with two strangers.", "simulate air --emitters 8 --bursts 2 --seed 1"),
    ("GNU Radio names each burst, or rejects it.", "run --model lab.rffi --input air"),
    ("The decisions are scored against the truth.", "evaluate air --model lab.rffi"),
]


def tour() -> None:
    with tempfile.TemporaryDirectory(prefix="rffi-demo-") as folder:
        for story, line in _STEPS:
            print(f"\n{story}\n$ rffi {line}", flush=True)
            if subprocess.run([sys.executable, "-m", "rffi_cli", *shlex.split(line)], cwd=folder).returncode:
                raise RffiError(f"The demo stopped at `rffi {line}`.")
