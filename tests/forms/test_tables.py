"""Gower's distance on tables of mixed types."""

import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from make_r_results import GRADES, from_r, table
from numpy.testing import assert_allclose
from tree_checks import assert_same_bits, assert_tree_of_distances

import agglo

pytestmark = pytest.mark.filterwarnings("error")
TABLE = table()
CODED = TABLE.assign(grade=TABLE.grade.cat.codes.replace(-1, np.nan))
ARROW = pa.Table.from_pandas(TABLE)
POLARS = pl.from_arrow(ARROW).with_columns(pl.col("grade").cast(pl.String).cast(pl.Enum(GRADES)))
HOLDERS = {
    "Arrow": ARROW,
    "Arrow in chunks": pa.concat_tables([ARROW[:4], ARROW[4:]]),
    "Arrow batch": ARROW.to_batches()[0],
    "periods": TABLE.assign(day=TABLE.day.dt.to_period("D")),
    "large integers": TABLE.assign(children=TABLE.children + 2**60),
    "polars": POLARS,
    "polars with other types": POLARS.cast({"town": pl.Categorical, "day": pl.Date}),
    "categories": TABLE.astype({"town": pd.CategoricalDtype(["Pune", "Oslo", "Lima"])}),
    "time zone": TABLE.assign(day=TABLE.day.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
    "durations": TABLE.assign(day=TABLE.day - TABLE.day.min()),
    "pandas on Arrow": CODED.convert_dtypes(dtype_backend="pyarrow"),
    "objects": CODED.astype(object),
    "array of objects": CODED.to_numpy(),
    "lists": CODED.to_numpy().tolist(),
    "records": CODED.to_records(index=False),
}


def test_r():
    assert_allclose(agglo.pdist(TABLE, "gower"), from_r("gower"), 1e-14)
    assert_allclose(agglo.pdist(TABLE, "gower", w=range(1, 7)), from_r("weighted-gower"), 1e-14)


@pytest.mark.parametrize("y", HOLDERS.values(), ids=HOLDERS)
def test_any_library(y):
    assert_same_bits(agglo.pdist(y, "gower"), agglo.pdist(TABLE, "gower"))
    expected = agglo.linkage(TABLE, "average", "gower", ties="canonical")
    assert_same_bits(agglo.linkage(y, "average", "gower", ties="canonical"), expected)
    model = agglo.AgglomerativeClustering(linkage="average", metric="gower", ties="canonical")
    assert_same_bits(model.fit(y).linkage_matrix_, expected)


@pytest.mark.parametrize("categorical", [["code"], "code", [1], [-1], 1, [False, True]])
def test_categorical(categorical):
    y = pd.DataFrame({"size": [0, 1, 4], "code": [0.1, 0.2, 0.1]})
    assert agglo.pdist(y, "gower", categorical=categorical).tolist() == [0.625, 0.5, 0.875]


def test_repeated_names():
    y = TABLE.set_axis([*"aabbcc"], axis=1)
    assert_same_bits(agglo.pdist(y, "gower"), agglo.pdist(TABLE, "gower"))


def test_masked_records():
    y = np.ma.array([(1, 1), (-1, 2), (3, 4)], "i8, i8", mask=[(0, 0), (1, 0), (0, 0)])
    assert_allclose(agglo.pdist(y, "gower"), [1 / 3, 1, 2 / 3])


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame, pa.table])
@pytest.mark.parametrize("cells", [[[1], [2, 3]], [{"a": 1, "b": 2}] * 2])
def test_nested_cells(table, cells):
    with pytest.raises(ValueError, match=r"Column 1 \(named 'tags'\) has several values"):
        agglo.pdist(table({"size": [1, 2], "tags": cells}), "gower")


def test_a_constant_column_counts_and_an_empty_one_does_not():
    y = [[1e308, 7, None], [-1e308, 7, None], [0, 7, None]]
    assert agglo.pdist(y, "gower").tolist() == [0.5, 0.25, 0.25]


@pytest.mark.parametrize("method", ["single", "complete", "average", "weighted"])
@pytest.mark.parametrize("gaps", [False, True])
def test_trees(method, gaps):
    rng = np.random.default_rng(0)
    y = pd.DataFrame(rng.integers(0, 4, (80, 7))).mask(rng.random((80, 7)) < 0.05 * gaps)
    Z = assert_tree_of_distances(y, method, "gower", categorical=[1, 2])
    order = rng.permutation(80)
    moved = agglo.linkage(
        y.iloc[order] * 0.3 + 5, method, "gower", ties="canonical", categorical=[1, 2]
    )
    expected = agglo.squareform(agglo.cophenet(Z))[np.ix_(order, order)]
    assert_allclose(agglo.squareform(agglo.cophenet(moved)), expected, 1e-9)


def test_text_among_numbers_is_ambiguous():
    y = pd.DataFrame({"age": [20, "n/a", 40, 60], "size": [1, 1, 1, 1]})
    with pytest.raises(ValueError, match=r"'age'.*'n/a'.*by NaN.*`categorical=\['age'\]`"):
        agglo.pdist(y, "gower")
    assert set(agglo.pdist(y, "gower", categorical=["age"])) == {0.5}
    assert set(agglo.pdist(y.replace("n/a", np.nan), "gower")) == {0, 0.25, 0.5}


@pytest.mark.parametrize(
    ("y", "keywords", "message"),
    [
        (TABLE, {"method": "ward"}, "requires the distance metric to be Euclidean, since"),
        (TABLE, {"categorical": ["colour"]}, "'colour', which is neither"),
        (TABLE, {"categorical": [True]}, "needs 6 entries"),
        (TABLE.assign(income=np.inf), {}, r"row 0 .* has inf in column 0 \(named 'income'\)"),
    ],
)
def test_refusals(y, keywords, message):
    with pytest.raises(ValueError, match=message):
        agglo.linkage(y, metric="gower", **keywords)


def test_no_table_library_is_imported():
    code = (
        "import sys, agglo; agglo.linkage([[1, 'a'], [2, None], [4, 'b']], metric='gower');"
        "assert not {'pandas', 'polars', 'pyarrow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
