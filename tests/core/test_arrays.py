"""Data as users hold it gives the result of a clean array, and is never changed."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sample_points import METHODS, METRICS, draw, integers
from scipy import sparse
from scipy.spatial import distance
from tree_checks import assert_same_bits

from agglo import AgglomerativeClustering, audit, linkage, pdist
from agglo._core import arrays
from agglo._core.instruction_sets import kernels

X = draw(integers, 30, 5) + np.eye(30, 5, -3)
X[:, 0] = 7 + np.arange(30) % 3  # no row is constant or zero
CONDENSED = distance.pdist(X, "cityblock")


def unaligned(y):
    copy = np.empty(y.nbytes + 1, np.uint8)[1:].view(y.dtype).reshape(y.shape)
    copy[...] = y
    return copy


def table(y, dtype=None):
    return (pd.Series if y.ndim == 1 else pd.DataFrame)(y).astype(dtype or y.dtype)


def mixed_table(y):
    dtypes = ["Int64", "float32", "category", "Float64", "uint8", object]
    return table(y) if y.ndim == 1 else table(y, {k: dtypes[k % 6] for k in range(y.shape[1])})


DTYPES = [
    "int8",
    "uint8",
    "int32",
    "int64",
    "uint64",
    "float16",
    "float32",
    "longdouble",
    "object",
    "str",
    ">f8",
    ">f4",
    ">i4",
]
FORMS = {
    **{dtype: lambda y, dtype=dtype: y.astype(dtype) for dtype in DTYPES},
    "list": np.ndarray.tolist,
    "tuple of rows": tuple,
    "Fortran": np.asfortranarray,
    "Fortran float32": lambda y: np.asfortranarray(y, np.float32),
    "strided": lambda y: np.repeat(y, 3, axis=-1)[..., ::3],
    "reversed": lambda y: np.flip(np.flip(y).copy()),
    "unaligned": unaligned,
    "unaligned float32": lambda y: unaligned(y.astype(np.float32)),
    "read-only": lambda y: np.frombuffer(y.tobytes()).reshape(y.shape),
    "memoryview": memoryview,
    "matrix": lambda y: y.view(np.matrix) if y.ndim == 2 else y,
    "nothing masked": lambda y: np.ma.array(y, mask=False),
    "timedelta": lambda y: y.astype("m8[s]"),
    "pandas": table,
    "pandas nullable": lambda y: table(y, "Int64"),
    "pandas mixed": mixed_table,
    "Series of arrays": lambda y: pd.Series(list(y), index=-np.arange(len(y))),
    "Series of lists": lambda y: pd.Series(y.tolist()).to_numpy(),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_any_form(form):
    for metric in METRICS:
        assert_same_bits(pdist(form(X), metric), pdist(X, metric))
        assert_same_bits(linkage(form(X), "average", metric), linkage(X, "average", metric))
    square = distance.squareform(CONDENSED)
    for y, metric in (X, "euclidean"), (CONDENSED, "euclidean"), (square, "precomputed"):
        for method in "single", "centroid", "ward":
            for ties in "scipy", "canonical":
                expected = linkage(y, method, metric, ties=ties)
                assert_same_bits(linkage(form(y), method, metric, ties=ties), expected)


@pytest.mark.parametrize("metric", METRICS)
def test_booleans(metric):
    flags = np.median(X, axis=0) < X
    flags[:, 0], flags[:, 1] = np.arange(30) % 2 == 0, np.arange(30) % 2 == 1
    kwargs = {"VI": np.eye(5)} if metric == "mahalanobis" else {}
    for ties in "scipy", "canonical":
        expected = linkage(flags.astype(float), "complete", metric, ties=ties, **kwargs)
        for y in flags, np.asfortranarray(flags), table(flags, "boolean"):
            assert_same_bits(linkage(y, "complete", metric, ties=ties, **kwargs), expected)


@pytest.mark.parametrize("metric", METRICS)
def test_work_in_chunks_changes_nothing(metric, monkeypatch):
    expected = linkage(X, "average", metric, ties="canonical")
    monkeypatch.setattr(arrays, "ENTRIES_AT_ONCE", 35)
    assert_same_bits(linkage(X.astype(np.float32), "average", metric, ties="canonical"), expected)
    with pytest.raises(ValueError, match="row 30 has nan in column 2"):
        linkage([*X, [1, 1, np.nan, 1, 1]], metric=metric)
    with pytest.raises(ValueError, match=r"y\[30, 1\] is 'x'"):
        linkage(np.array([*X, [1, "x", 1, 1, 1]], object), metric=metric)


@pytest.mark.parametrize("square", [False, True])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_given_distances_are_read_in_place(dtype, square, tmp_path):
    y = distance.pdist(draw(integers, 2500, 6)).astype(dtype)
    np.save(tmp_path / "y.npy", distance.squareform(y) if square else y)
    mapped = np.load(tmp_path / "y.npy", mmap_mode="r")  # a write would end the process
    for method in METHODS:
        expected = linkage(y, method)
        tracemalloc.start()
        Z = linkage(mapped, method, "precomputed")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert_same_bits(Z, expected)
        # The pool of rows is reserved whole, though it is touched only as far as needed.
        assert peak < 1000 * 2500 + (method != "single") * kernels.row_bytes(2500, 0, False)


@pytest.mark.parametrize("ties", ["scipy", "canonical"])
def test_input_is_never_changed(ties):
    def vandal(u, v):
        u[:] = v[:] = 0
        return 1

    for scale in 1, 1e-250:  # the second is rescaled
        calls = [(X, "average", metric) for metric in (*METRICS, vandal)]
        calls += [(y, method, "euclidean") for y in (X, CONDENSED) for method in METHODS]
        for y, method, metric in calls:
            given = scale * y
            Z = linkage(given, method, metric, ties=ties)
            assert_same_bits(given, scale * y)
            assert Z.flags.writeable and not np.shares_memory(Z, given)


@pytest.mark.parametrize("function", [linkage, pdist])
@pytest.mark.parametrize(
    ("y", "error", "message"),
    [
        (np.ma.masked_equal(X, 0), ValueError, "masked entries"),
        (list(np.ma.masked_equal(X, 0)), ValueError, "masked entries"),
        (X + 0j, ValueError, "complex numbers"),
        ([[1, 2j], [3, 4]], TypeError, "complex numbers"),
        (np.array([[1, np.complex64(2j)], [3, 4]], object), TypeError, "complex numbers"),
        (sparse.csr_matrix(X * 1j), ValueError, "complex"),
        ([[1, 2], [3]], ValueError, "inhomogeneous"),
        (pd.DataFrame({"size": [1, 2], "name": ["a", "b"]}), ValueError, r"1\] .*'name'\) is 'a'"),
        (pd.DataFrame([[1, 2], [None, 4]], dtype="Int64"), TypeError, r"\[1, 0\] .* is <NA>"),
        ((row for row in X), TypeError, "not a generator"),
        (np.zeros((3, 1), [("position", float, 2)]), TypeError, "structured array"),
    ],
)
def test_what_is_not_an_array_of_numbers(function, y, error, message):
    with pytest.raises(error, match=message):
        function(y)


def test_a_missing_date_is_not_a_number():
    dates = np.array([["2020-01-01"], ["2020-01-31"], ["NaT"]], "M8[D]")
    assert_same_bits(pdist(dates), np.array([30, np.nan, np.nan]))
    with pytest.raises(ValueError, match="row 2"):
        linkage(dates)


TABLE = pd.DataFrame(X[:4, :3] + np.eye(4, 3), index=list("wxyz"), columns=["age", "mass", "size"])
SQUARE = pd.DataFrame(distance.squareform(distance.pdist(TABLE)), TABLE.index, TABLE.index)


def with_entry(frame, where, value):
    frame = frame.astype(float if isinstance(value, float) else object)
    frame.loc[where] = value
    return frame


@pytest.mark.parametrize(
    ("y", "metric", "message"),
    [
        (
            with_entry(TABLE, ("y", "mass"), np.nan),
            "euclidean",
            r"2 \(index 'y'\).*1 \(named 'mass'\)",
        ),
        (
            with_entry(TABLE, ("y", "mass"), "?"),
            "euclidean",
            r"\(index 'y', column 'mass'\) is '\?'",
        ),
        (with_entry(TABLE, "x", 0.0), "cosine", r"Row 1 \(index 'x'\) is all zeros"),
        (TABLE.assign(size=1), "seuclidean", r"column 2 \(named 'size'\)"),
        (
            with_entry(TABLE, "z", -TABLE.loc["w"]),
            "braycurtis",
            r"\(index 'w'\) and 3 \(index 'z'\)",
        ),
        (with_entry(SQUARE, ("z", "x"), np.nan), "precomputed", r"\(index 'z', column 'x'\)"),
        (pd.Series([None, [1, 2], [3, 4]]), "euclidean", r"row 0 \(index 0\) has shape \(\)"),
        (pd.Series([[1, 2], [3]], index=[70, 80]), "euclidean", r"row 1 \(index 80\) has shape"),
    ],
)
def test_errors_name_a_table_s_labels(y, metric, message):
    for call in (
        lambda: linkage(y, "average", metric),
        lambda: audit(linkage(TABLE), y, "average", metric),
        lambda: AgglomerativeClustering(metric=metric, linkage="average").fit(y),
    ):
        with pytest.raises(ValueError, match=message):
            call()
