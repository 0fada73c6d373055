"""The programs in drivers/ use the server through JDBC, lib/pq and pgx. Maven and Go fetch the drivers."""

import subprocess

import pytest

from support import ROOT
from support.maven import fetch_jars

DRIVERS = ROOT / "tests/drivers"


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


@pytest.mark.parametrize("driver", ["pq", "pgx"])
def test_go(server, driver):
    lines = output_of("go", "run", ".", driver, server.dsn, cwd=DRIVERS / "go")
    assert lines == ["1", "true 12.5 0.1 it's é true 7", "500500", "t", "42703", "true"]


def test_jdbc(server):
    java = ["java", "-XX:TieredStopAtLevel=1", "-cp", f"{fetch_jars(DRIVERS / 'java/pom.xml')}/*"]
    url = f"jdbc:postgresql://127.0.0.1:{server.pg_port}/weir"
    assert output_of(*java, DRIVERS / "java/UseJdbc.java", url, server.password) == [
        *["300", "2", "[2026-01-01T10:00:00.123456 -12.50 it's 2026-03-04]", "numeric", "302", "7"],
        *["my_table TABLE", "s TABLE", "weir_rejects TABLE", "latest VIEW"],
        *["id int4 1", "ts timestamp 2", "price numeric 3", "name text 4", "day date 5", "10 2"],
        *["public", "public 2 true", "cancelled"],
    ]
