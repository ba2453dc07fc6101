"""Peak memory and time of one linkage, in a fresh process. It reads /proc, so it needs Linux."""

import json
import os
import pickle
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import agglo

from . import settings
from .timing import ONCE_ABOVE_SECONDS, best_of


class Run(NamedTuple):
    seconds: float
    peak: int  # resident bytes beyond the input and the imported libraries
    Z: np.ndarray


def run_isolated(y, method, metric="euclidean", *, repeat=False, **options):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "y").write_bytes(pickle.dumps(y))
        request = json.dumps([folder, method, metric, options, repeat and not settings.tiny])
        paths = os.pathsep.join(map(os.path.abspath, sys.path))
        command = [sys.executable, "-m", __name__, request]
        output = subprocess.check_output(command, env=os.environ | {"PYTHONPATH": paths})
        seconds, peak = json.loads(output)
        return Run(seconds, peak, np.load(Path(folder, "Z.npy")))


def _status(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _serve(request):
    folder, method, metric, options, repeat = json.loads(request)
    y, peaks = pickle.loads(Path(folder, "y").read_bytes()), []
    # The libraries that a large call imports are not its working memory.
    agglo.linkage(np.random.default_rng(0).normal(size=(2000, 16)), "single")
    import psutil  # noqa: F401

    def call():
        Z = agglo.linkage(y, method, metric, **options)
        peaks.append(_status("VmHWM"))
        return Z

    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    before = _status("VmRSS")
    seconds, Z = best_of(call, once_above=ONCE_ABOVE_SECONDS * repeat)
    np.save(Path(folder, "Z.npy"), Z)
    print(json.dumps([seconds, max(peaks[0] - before, 1)]))


if __name__ == "__main__":
    _serve(sys.argv[1])
