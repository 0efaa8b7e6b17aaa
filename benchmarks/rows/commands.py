"""The time and the peak memory of `rffi` commands."""

import gc
import importlib
import multiprocessing
import os
import re
import signal
import sys
import time
from multiprocessing.connection import Connection
from pathlib import Path
from typing import NamedTuple

_LOADED = [
    "rffi_cli.main",
    "rffi.decisions.identify",
    "rffi.evaluation.metrics",
    "rffi_adaptation.training.trainer",
    "rffi_adaptation.auto.round",
    "torch._dynamo",  # the first optimiser imports it
    "torch.onnx",
    "onnx",
    "scipy.fft",
    "pydantic",
    "typer._adapters",
    "rich.progress",
    "rich.table",
]


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    cpu_s: float


def cost(words: list[object], out: Path, warm: bool) -> Cost:
    """Run `rffi WORDS` in a process of its own, with its standard output in `out`.

    A `warm` process has its libraries loaded already, torch included. Loading them would hide how the work grows.
    """
    return costs_in_turn([words], out, warm)[0]


def costs_in_turn(lines: list[list[object]], out: Path, warm: bool) -> list[Cost]:
    """The same for several commands in one process, so that only the first loads anything. `out` is the last one's."""
    multiprocessing.set_forkserver_preload(_LOADED)
    context = multiprocessing.get_context("forkserver" if warm else "spawn")
    reader, writer = context.Pipe(duplex=False)
    process = context.Process(target=_run, args=([list(map(str, words)) for words in lines], out, writer))
    process.start()
    process.join()
    if process.exitcode:
        raise RuntimeError(f"rffi {lines[0][0]} ended with {process.exitcode}:\n{out.with_suffix('.err').read_text()}")
    return [reader.recv() for _ in lines]


def _run(lines: list[list[str]], out: Path, writer: Connection) -> None:
    for words in lines:
        for descriptor, path in ((1, out), (2, out.with_suffix(".err"))):
            with path.open("wb") as file:
                os.dup2(file.fileno(), descriptor)
        gc.collect()  # what the last command left would count towards this one's peak
        cpu_s, sys.stdout = time.process_time(), sys.__stdout__
        main, started_s = importlib.import_module("rffi_cli.main").main, time.perf_counter()
        try:
            main(words)
        except SystemExit as ending:
            if ending.code:
                raise
        signal.alarm(0)  # a receiver that has stopped gives its process a deadline
        # getrusage would give the parent's peak, which a child inherits.
        peak_kb = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]
        writer.send(Cost(time.perf_counter() - started_s, int(peak_kb) * 1024 / 1e6, time.process_time() - cpu_s))
