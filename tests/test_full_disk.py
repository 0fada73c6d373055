"""A database on a small file system of its own, which another program fills to the last byte."""

import contextlib
import os
import subprocess
from pathlib import Path

import pytest

from server import Server

NOISE = "CREATE TABLE noise AS SELECT sqrt(a.n * 1000 + b.n) AS x FROM 'numbers.csv' a, 'numbers.csv' b"
NUMBERS = "n\n" + "".join(f"{n}\n" for n in range(700))


class Disk:
    """It is mounted on `db` in a namespace, in which `weir` runs the command."""

    def __init__(self, holder, weir, folder):
        self.folder = folder
        self.root = Path(f"/proc/{holder.pid}/root{folder}/db")
        self.weir = folder / "weir"
        enter = f'nsenter -t {holder.pid} -U -m --preserve-credentials --wdns="$PWD"'
        self.weir.write_text(f'#!/bin/sh\nexec {enter} "{weir}" "$@"\n')
        self.weir.chmod(0o700)

    def fill(self):
        with (self.root / "filler").open("ab", buffering=0) as filler, contextlib.suppress(OSError):
            while True:
                filler.write(bytes(4096))
        assert os.statvfs(self.root).f_bavail == 0

    def run(self, sql):
        words = [self.weir, "run", "--db", "db", "-c", sql]
        return subprocess.run(words, cwd=self.folder, capture_output=True, text=True, timeout=60, check=False)


@pytest.fixture
def disk(weir, tmp_path):
    (tmp_path / "db").mkdir()
    words = ["unshare", "-rm", "sh", "-c", "mount -t tmpfs -o size=12m,mode=700 tmpfs db && echo mounted && cat"]
    with subprocess.Popen(words, cwd=tmp_path, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user may not mount a file system in a namespace")
        yield Disk(holder, weir, tmp_path)


def test_a_table_is_read_and_dropped(disk):
    (disk.folder / "numbers.csv").write_text(NUMBERS)
    assert disk.run(f"{NOISE}; CREATE TABLE kept AS SELECT 1::BIGINT AS a").stderr == ""
    disk.fill()
    assert disk.run("SELECT count(*) FROM noise").stdout == "count\n490000\n"
    disk.fill()
    assert "No space left" in disk.run("INSERT INTO kept SELECT x * 1e9 FROM noise").stderr
    disk.fill()
    assert disk.run("DROP TABLE noise; INSERT INTO kept VALUES (3); SELECT * FROM kept").stdout == "a\n1\n3\n"


def test_a_server_drops_stops_and_starts(disk):
    with Server(disk.weir, disk.folder, env={"WEIR_PASSWORD": "long enough to pass"}) as server:
        (disk.root / "files/numbers.csv").write_text(NUMBERS)
        server.sql(
            f"{NOISE}; CREATE STREAM s (n BIGINT); CREATE TABLE t (n BIGINT); CREATE SINK k INTO t AS SELECT n FROM s;"
            "CREATE VIEW total AS SELECT count(*) AS n FROM s; CREATE VIEW spare AS SELECT n FROM s;"
            "INSERT INTO s VALUES (1), (2)"
        )
        disk.fill()
        server.sql("DROP VIEW spare")
        disk.fill()
        server.stop()
        disk.fill()
        server.start()
        disk.fill()
        server.sql("DROP TABLE noise; INSERT INTO s VALUES (3); FLUSH")
        assert server.sql("SELECT count(*) AS n FROM t") == server.sql("SELECT * FROM total") == [{"n": 3}]
