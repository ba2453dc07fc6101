"""The same bits from every instruction set, and the choice among them."""

import hashlib
import json
from functools import cache

import fresh_process
import numpy as np
import pytest
from pinned_trees import forms
from sample_points import METHODS, METRICS, PATHS, below_float32, decimals, draw, gaussian, repeats
from scipy.spatial import distance
from threadpoolctl import threadpool_limits
from tree_checks import assert_same_bits, forced, needs_reference_scipy

import agglo
from agglo._core.instruction_sets import AVAILABLE


def results():
    for metric in METRICS:
        for d in 3, 70:
            X = draw(decimals, 150, d, metric)
            yield f"pdist {metric} {d}", agglo.pdist(X, metric)
            yield f"average {metric} {d}", agglo.linkage(X, "average", metric)
    for name, X, method, metric, keywords in forms():
        yield f"{name} {method} {metric}", agglo.linkage(X, method, metric, **keywords)
    y = agglo.pdist(draw(decimals, 1700, 3))
    for ties in "scipy", "canonical":
        for method in METHODS:
            for dtype in "float32", "float64":
                yield f"{method} {dtype} {ties}", forced(y.astype(dtype), method, ties=ties)
        for path in PATHS:
            for shape, d in (decimals, 3), (below_float32, 9), (repeats, 37):
                X = draw(
                    shape,
                    700 if path[2] not in ("k-d tree", "members") or d == 3 else 200,
                    d,
                    path[1],
                )
                yield f"{path} {d} {ties}", forced(X, *path, ties, threads=2)
    for method in "single", "ward":
        yield (
            f"bytes {method}",
            forced(draw(repeats, 500, 70), method, index="filter", in_bytes=True),
        )
    X = np.r_[np.eye(150), 0.01 * draw(gaussian, 300, 150) - 0.5]
    for budget in np.geomspace(1e6, 1e8, 9):
        yield (
            f"hand-over {budget}",
            forced(X, "ward", index="filter", ties="canonical", budget=budget),
        )


@cache
def digests():
    return {name: hashlib.sha256(result).hexdigest() for name, result in results()}


def digests_with(**environment):
    code = "import json, core.test_instruction_sets as t; print(json.dumps(t.digests()))"
    return json.loads(fresh_process.run(code, **environment))


@pytest.mark.parametrize("variant", AVAILABLE)
def test_instruction_sets(variant):
    assert digests_with(AGGLO_SIMD=variant) == digests()


@needs_reference_scipy
@pytest.mark.parametrize("threads", [1, 2, 3])
def test_blas_threads(threads):
    """Only the default `VI` of mahalanobis uses the BLAS. Its bits move as SciPy's do."""
    X = draw(gaussian, 320, 300)
    with threadpool_limits(threads):
        assert_same_bits(agglo.pdist(X, "mahalanobis"), distance.pdist(X, "mahalanobis"))


@pytest.mark.parametrize("asked", ["", *AVAILABLE])
def test_the_variant_in_use_is_the_one_reported(asked):
    code = "import agglo; agglo.show_config(); print(agglo._core.instruction_sets.kernels.__name__)"
    output, variant = fresh_process.run(code, AGGLO_SIMD=asked), asked or AVAILABLE[-1]
    assert f"agglo {agglo.__version__}" in output
    assert f"instruction set: {variant} " in output
    assert output.rstrip().endswith(variant.replace("-", "_"))


def test_an_unknown_variant_is_refused():
    with pytest.raises(AssertionError, match=f"AGGLO_SIMD='mmx'.*choose from {AVAILABLE[0]}"):
        fresh_process.run("import agglo; agglo.linkage([1])", AGGLO_SIMD="mmx")


@pytest.mark.skipif(len(AVAILABLE) < 2, reason="needs a choice")
def test_the_choice_is_among_the_variants_that_were_built():
    code = f"""
        import sys
        sys.modules["agglo._kernels_{AVAILABLE[-1].replace("-", "_")}"] = None
        import agglo
        agglo.show_config()
    """
    assert f"instruction set: {AVAILABLE[-2]} " in fresh_process.run(code, AGGLO_SIMD="")


def test_tiny_numbers_survive_the_import():
    """A module that was linked with fast-math makes the whole process flush them to zero."""
    assert fresh_process.run("import agglo; print(agglo.linkage([5e-324])[0, 2] > 0)") == "True\n"
