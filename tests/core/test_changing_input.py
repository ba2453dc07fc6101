"""Another thread writes to the input during a call: any tree may come out, or an exception."""

import faulthandler
import threading
import time
from contextlib import contextmanager, suppress

import fresh_process
import numpy as np
from sample_points import METHODS, decimals, draw
from tree_checks import assert_well_formed

import agglo


@contextmanager
def scribbling_on(y, rng):
    original, stop, style = y.copy(), threading.Event(), rng.integers(4)

    def scribble():
        time.sleep(rng.uniform(0, 0.003))
        while not stop.is_set():
            if style == 0:
                np.multiply(original, rng.choice([0.01, 1, 3]), out=y)
            elif style == 1:
                y[::-1] = original * rng.choice([-1, 1])
            else:
                some = rng.integers(len(y), size=len(y) // 10 ** rng.integers(3))
                y[some] = np.nan if style == 2 else 0
                y[some] = original[some]

    writer = threading.Thread(target=scribble)
    writer.start()
    try:
        yield
    finally:
        stop.set()
        writer.join()
        y[...] = original


def cluster_while_scribbling(seed=0):
    faulthandler.dump_traceback_later(500, exit=True)
    rng, trees = np.random.default_rng(seed), 0
    inputs = [(draw(decimals, n, d), n) for n, d in ((400, 9), (3000, 40), (10_000, 2))]
    inputs += [(agglo.pdist(draw(decimals, n, 3)), n) for n in (500, 1200, 2200)]
    for y, n in inputs:
        for method in METHODS:
            for ties in "scipy", "canonical":
                metric = "cosine" if method == "weighted" else "euclidean"
                with scribbling_on(y, rng), suppress(ValueError, RuntimeError):
                    assert_well_formed(agglo.linkage(y, method, metric, ties=ties, workers=2), n)
                    trees += 1
    print(trees)


def test_no_crash_and_no_hang():
    code = "from core import test_changing_input as test; test.cluster_while_scribbling()"
    assert int(fresh_process.run(code)) > 20
