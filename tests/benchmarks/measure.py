"""Measure the wall time and peak resident memory of a Python process."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from threading import Timer
from typing import NamedTuple


class Measurement(NamedTuple):
    seconds: float
    peak_mib: float
    output: str | None  # None if the process failed or timed out


def measure_process(*arguments, timeout=600, stdin=None):
    """Run Python with `arguments`, and kill it after `timeout` seconds."""
    with tempfile.TemporaryFile("w+", errors="replace") as output:
        start = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            stdin=stdin,
            stdout=output,
            stderr=subprocess.DEVNULL,
        )
        timer = Timer(timeout, process.kill)
        timer.start()
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        timer.cancel()
        output.seek(0)
        peak = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return Measurement(seconds, peak, None if process.returncode else output.read())


def measure_median(*arguments, repeats=5, stdin=None):
    measurements = sorted(measure_process(*arguments, stdin=stdin) for _ in range(repeats))
    if any(r.output is None for r in measurements):
        raise SystemExit(f"command failed: python {' '.join(map(str, arguments))}")
    return measurements[repeats // 2]


def run_worker(*arguments, timeout=600):
    """Return the JSON result of a worker.py job with its peak memory, or None if it failed."""
    result = measure_process(Path(__file__).with_name("worker.py"), *arguments, timeout=timeout)
    return result.output and json.loads(result.output.splitlines()[-1]) | {
        "peak_mib": result.peak_mib
    }
