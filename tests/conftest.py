"""Fixtures that name the builds under test. `make test` sets WEIR, WEIR_ASAN and WEIR_TSAN."""

import os
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

import brokers
from server import Server
from support import ROOT
from support.links import Runner

# A sanitizer's usual exit status is 1, which would pass for an expected error.
for variable in ("ASAN_OPTIONS", "UBSAN_OPTIONS", "TSAN_OPTIONS"):
    os.environ[variable] = "exitcode=99:halt_on_error=1:allocator_may_return_null=1"


def pytest_addoption(parser):
    parser.addoption("--cube-trials", type=int, default=40, help="how many random tables the cubes are tried on")
    parser.addoption("--served-rounds", type=int, default=2, help="how many data sets the model checks a server on")
    parser.addoption("--split-rounds", type=int, default=4, help="how many data sets queries are run in parts on")
    parser.addoption("--all-workloads", action="store_true", help="run all ten workloads on Spark, and not three")
    parser.addoption("--kills", type=int, default=8, help="how often the server is killed")
    parser.addoption("--soak-seconds", type=int, default=0, help="how long the server is watched under load")
    parser.addoption("--update-docs", action="store_true", help="rewrite the output that the docs show")


# Tests that share one of these fixtures go to the same worker, which starts it once.
SLOW_TO_START = ["kafka", "browser"]
# These begin first, so that no worker is left alone with one at the end.
LONGEST = ["test_spark.py", "test_c_programs.py", "test_bench.py", "test_install.py"]


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if shared := [name for name in SLOW_TO_START if name in item.fixturenames]:
            item.add_marker(pytest.mark.xdist_group(shared[0]))
    items.sort(key=lambda item: LONGEST.index(item.path.name) if item.path.name in LONGEST else len(LONGEST))


def build_named_by(variable):
    if variable not in os.environ:
        pytest.skip(f"{variable} names no build")
    return Path(os.environ[variable]).resolve()


@pytest.fixture(scope="session")
def weir():
    return Path(os.environ.get("WEIR", ROOT / "build/weir")).resolve()


@pytest.fixture(scope="session")
def weir_asan():
    return build_named_by("WEIR_ASAN")


@pytest.fixture(scope="session")
def weir_tsan():
    return build_named_by("WEIR_TSAN")


@pytest.fixture(scope="session")
def certificates(tmp_path_factory):
    return brokers.Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="session")
def kafka(tmp_path_factory, certificates):
    with closing(brokers.Kafka(tmp_path_factory.mktemp("kafka"), certificates)) as broker:
        yield broker


@pytest.fixture
def mosquitto(tmp_path_factory, certificates):
    with closing(brokers.Mosquitto(tmp_path_factory.mktemp("mosquitto"), certificates)) as broker:
        yield broker


@pytest.fixture
def receiver():
    with closing(brokers.Receiver()) as server:
        yield server


@pytest.fixture
def serve(weir, tmp_path_factory):
    """Starts a Server in a new folder: serve(*flags, script=…, env=…, tls=…, weir=…)."""
    with ExitStack() as servers:

        def start(*flags, weir=weir, **more):
            return servers.enter_context(Server(weir, tmp_path_factory.mktemp("server"), *flags, **more))

        yield start


@pytest.fixture
def server(serve):
    return serve()


@pytest.fixture
def weir_run(weir, tmp_path):
    return Runner(weir, tmp_path)
