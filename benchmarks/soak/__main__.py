"""`make soak`. The status is 1 if a check failed."""

import argparse
import signal
import sys
import tempfile
from pathlib import Path

from crowded import CrowdedBench
from harness import Bench
from soak.plan import CROWDED, CROWDED_EMITTERS, CROWDED_RATE_HZ, PLANS
from soak.report import failures, progress_line, summary
from soak.run import soak
from soak.scoring import Episode


def _show(episode: Episode) -> None:
    print(progress_line(episode), file=sys.stderr)


def main() -> int:
    parser = argparse.ArgumentParser(description="Run the four services under faults, on a simulated band.")
    parser.add_argument("plans", nargs="+", choices=PLANS)
    parser.add_argument("--seed", type=int, default=0)
    arguments, failed = parser.parse_args(), False
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no service is left behind
    for name in arguments.plans:
        with tempfile.TemporaryDirectory() as folder:
            if PLANS[name].traffic is CROWDED:
                bench = CrowdedBench("sensors", CROWDED_RATE_HZ, CROWDED_EMITTERS, arguments.seed, Path(folder))
            else:
                bench = Bench("ism", arguments.seed, Path(folder))
            result = soak(bench.scene, bench.model_path, PLANS[name], Path(folder), arguments.seed, _show)
        problems = [f"FAILED: {failure}" for failure in failures(result)]
        print(f"## {name}\n", *summary(result), "", *(problems or ["All checks passed."]), sep="\n", flush=True)
        failed |= bool(problems)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
