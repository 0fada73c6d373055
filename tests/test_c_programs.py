"""Runs the cmocka programs of tests/c, and the C examples, under the sanitizers."""

import subprocess

import pytest

from support import ROOT

PROGRAMS = [f"tests/{path.stem}" for path in sorted(ROOT.glob("tests/c/*_test.c"))]
PROGRAMS += [f"examples/{path.stem}" for path in sorted(ROOT.glob("examples/embed/*.c"))]


@pytest.mark.parametrize("program", PROGRAMS)
def test_c_program(program, weir_asan, tmp_path):
    done = subprocess.run(
        [weir_asan.parent / program], cwd=tmp_path, capture_output=True, errors="replace", timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
