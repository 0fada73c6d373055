"""The quick, seeded share of the comparison with the model, and checks that the comparison can fail."""

from random import Random

import pytest

from support.sql_file import first_failure, read_runs

from .check import check_round, make_round
from .engine import faults
from .served import served_faults
from .shrink import as_sql_test
from .tree import Node


@pytest.mark.parametrize("seed", range(15))
def test_random_queries_agree(weir, seed):
    failures, test = check_round(weir, seed)
    if failures:
        pytest.fail(test, pytrace=False)


@pytest.mark.parametrize("seed", range(15, 20))
def test_random_queries_agree_under_the_sanitizers(weir_asan, seed):
    failures, test = check_round(weir_asan, seed)
    if failures:
        pytest.fail(test, pytrace=False)


@pytest.mark.parametrize("build", ["weir", "weir_asan"])
def test_random_queries_agree_in_a_server_that_restarts(serve, build, request):
    for seed in range(request.config.getoption("--served-rounds")):
        data, cases = make_round(2 * seed + (build == "weir"))
        server = serve(weir=request.getfixturevalue(build))
        found = served_faults(server, data, [query for query, _ in cases[:50]], Random(seed))
        server.stop()
        assert found
        if any(found.values()):
            wrong = [f"{sql}\n{fault}" for sql, fault in found.items() if fault]
            pytest.fail(f"round {seed}: {len(wrong)} disagree, such as\n{min(wrong, key=len)}", pytrace=False)


def test_the_quick_share_has_every_operator_and_kind():
    nodes = [node for seed in range(3) for query, _ in make_round(seed)[1] for node in query.node.walk()]
    assert {type(node) for node in nodes} == set(Node.__subclasses__())
    assert {node.shape.kind for node in nodes} == {"table", "points", "windows", "intervals", "relation"}


def test_a_row_too_few_or_too_many_is_noticed(weir):
    data, cases = make_round(0)
    cases = [(query, answer) for query, answer in cases if answer.rows]
    wrong = [(query, answer._replace(rows=answer.rows[1:])) for query, answer in cases]
    wrong += [(query, answer._replace(rows=answer.rows + answer.rows[:1])) for query, answer in cases]
    assert cases
    assert all(faults(weir, data, wrong))


def test_a_case_is_written_as_a_sql_test(weir, tmp_path):
    data, cases = make_round(1)
    for query, _ in cases[::10]:
        assert first_failure(read_runs(as_sql_test(query, data, "")), weir, [], tmp_path) is None
