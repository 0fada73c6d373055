"""Each query of the sweep gives the values that DuckDB gives."""

import pytest

pytest.importorskip("weir", reason="the package is not built; `make test` builds it")

import pyarrow as pa

from bench.breadth.cases import CASES
from bench.breadth.suite import Contest
from bench.breadth.table import make_table


@pytest.fixture(scope="module")
def contest():
    return Contest(make_table(2500, seed=3))


@pytest.mark.parametrize("case", CASES, ids=lambda case: f"{case.family}: {case.name}")
def test_case(case, contest):
    expected = pa.table(contest.duckdb.sql(case.duckdb))["x"]
    actual = contest.weir.sql(case.weir).to_arrow()["x"].cast(expected.type)
    if case.family != "order":
        actual, expected = actual.sort(), expected.sort()
    assert len(expected) > 0
    if pa.types.is_floating(expected.type):
        assert actual.to_numpy() == pytest.approx(expected.to_numpy(), rel=1e-11, nan_ok=True)
    else:
        assert actual.equals(expected)
