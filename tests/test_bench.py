"""The benchmarks run, and every contestant gives the same answers. No time is judged here."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from support import ROOT

pytest.importorskip("weir", reason="the package is not built; `make test` builds it")


def run_module(weir, *arguments):
    command = [sys.executable, "-m", *arguments]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | {"WEIR": str(weir)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "suite",
    [
        "peers",
        "loops",
        "shapes",
        "files",
        "small",
        "live",
        "server",
        "cubes",
        "store",
        "kafka",
        "upkeep",
        "scaling",
        "clients",
    ],
)
def test_suite(suite, weir, tmp_path):
    saved = tmp_path / "results.json"
    run_module(weir, "bench", suite, "--rows", "5000", "--keys", "50", "--repeats", "1", "--save", saved)
    assert {comparison["suite"] for comparison in json.loads(saved.read_text())["comparisons"]} == {suite}
    if suite == "peers":
        shutil.copytree(ROOT / "docs", tmp_path / "docs")
        shutil.copy(ROOT / "README.md", tmp_path)
        run_module(weir, "bench.publish", saved, "--root", tmp_path)
        for page in ("docs/performance.svg", "docs/performance.md", "README.md"):
            assert "5,000 rows" in (tmp_path / page).read_text()


def test_the_loops_take_any_key():
    import numpy as np

    from bench.data import Shape, make_streams
    from bench.native import run_loop

    streams = make_streams(Shape(20_000, 5000), seed=1)
    keys = np.random.default_rng(1).integers(-(2**63), 2**63, size=5000)
    keys[:3] = -(2**63), 0, 2**63 - 1
    renamed = [table.set_column(1, "key", [keys[table["key"].to_numpy()]]) for table in streams]
    for name in ("tumble", "apply_avg", "snapshot", "asof"):
        assert run_loop(name, *renamed, 9_000_500, 2) == pytest.approx(
            run_loop(name, *streams, 9_000_500, 2), rel=1e-12
        )


@pytest.mark.parametrize("other", [(2, 1.0), (1, 1.000001), (1, float("nan"))])
def test_a_different_answer_is_noticed(other):
    from bench.timing import DisagreementError, race

    with pytest.raises(DisagreementError):
        race({"one": lambda: (1, 1.0), "other": lambda: other}, repeats=1)


def test_the_sweep_checks_its_digests(weir, tmp_path):
    families = ["cast", "order", "stream"]
    saved = tmp_path / "results.json"
    run_module(weir, "bench", "breadth", "--only", *families, "--rows", "5000", "--repeats", "1", "--save", saved)
    names = [comparison["name"] for comparison in json.loads(saved.read_text())["comparisons"]]
    assert {name.removeprefix("small, worst of ").partition(":")[0] for name in names} == set(families)
