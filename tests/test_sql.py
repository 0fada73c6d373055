"""Runs each SQL test file plainly, and again under settings that must not change its answers."""

import pytest

from support import ROOT, SHARED
from support.sql_file import first_failure, read_runs

FILES = sorted((ROOT / "tests/sql").rglob("*.test"))
VARIANTS = {
    "plain": ("weir", ""),
    "one_row_batches": ("weir_asan", "--threads 1 --set batch_size=1"),
    "no_optimizer": ("weir_asan", "--threads 2 --set optimizer=off"),
    "restored": ("weir_asan", "--threads 1 --set batch_size=2 --set restore_each_batch=on"),
    "five_threads": ("weir_asan", "--threads 5 --set batch_size=3"),
    "slices": ("weir_asan", "--threads 3 --set batch_size=1 --set always_slice=on"),
    "slice_races": ("weir_tsan", "--threads 2 --set batch_size=2 --set always_slice=on"),
    "races": ("weir_tsan", "--threads 2 --set batch_size=2"),
}


def check(path, runs, weir, options, folder):
    if failure := first_failure(runs, weir, options, folder):
        pytest.fail(f"{path}:{failure}", pytrace=False)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_sql(path, variant, request, tmp_path):
    build, options = VARIANTS[variant]
    check(path, read_runs(path.read_text("utf-8")), request.getfixturevalue(build), options.split(), tmp_path)


def test_shared_cases(weir, tmp_path):
    if not (SHARED / "cases").is_dir():
        pytest.skip("../shared/cases is absent")
    cases = {path: read_runs(path.read_text("utf-8")) for path in sorted((SHARED / "cases").rglob("*.case"))}
    cases = {path: runs for path, runs in cases.items() if not any("--db" in run.command.words for run in runs)}
    assert cases
    failures = []
    for number, (path, runs) in enumerate(cases.items()):
        folder = tmp_path / str(number)
        folder.mkdir()
        (folder / "data").symlink_to(SHARED / "data")
        if failure := first_failure(runs, weir, [], folder):
            failures.append(f"{path}:{failure}")
    if failures:
        pytest.fail("\n".join(failures), pytrace=False)


@pytest.mark.parametrize(
    "text",
    [
        "=== run\nSELECT 1 AS x\n=== expect\nx\n2\n",
        "=== run\nSELECT 1 AS x\n=== expect\ny\n1\n",
        "=== run\nSELECT 1 AS x\n=== expect\nx\n1\n1\n",
        "=== run\nSELECT 1.001 AS x\n=== expect approx\nx\n1\n",
        "=== run\nSELECT 9007199254740993 AS x\n=== expect\nx\n9007199254740992\n",
        "=== file t.csv\nx\n1\n2\n=== run\nSELECT x FROM 't.csv' ORDER BY x\n=== expect ordered\nx\n2\n1\n",
        "=== run\nSELECT 1 AS x\n=== expect-error\n",
        "=== run\nSELECT 1 AS x\n=== expect-text\n!x\n",
        "=== run\nSELECT nothing\n=== expect-error\ndivision\n",
        "=== run\nSELECT nothing\n",
    ],
)
def test_the_runner_notices_a_wrong_answer(text, weir, tmp_path):
    assert first_failure(read_runs(text), weir, [], tmp_path)
