"""What a server costs while nothing happens, and how long it takes to come back after kill -9."""

import json
import os
import re
import statistics
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np
import polars as pl

from bench.plan import Plan
from bench.timing import Comparison, check_agreement

KEYS, PUSH_ROWS, IDLE_SECONDS = 1000, 10_000, 3
SCRIPT = """
CREATE STREAM events (ts TIMESTAMP, key BIGINT, val BIGINT);
CREATE VIEW recent AS SELECT key, sum(val) AS total FROM events [PARTITION BY key ROWS 1] GROUP BY key;
CREATE VIEW minutes AS SELECT key, avg(val) AS mean FROM events [TUMBLE 1 MINUTE] GROUP BY key;
"""


class Served:
    """A server on the database in `folder`, which is ready once this is made. Closing it is kill -9."""

    def __init__(self, folder: str) -> None:
        command = [os.environ.get("WEIR", "build/weir"), "serve", folder, "--pg", "0", "--http", "0"]
        environment = os.environ | {"WEIR_PASSWORD": "bench"}
        self.process = subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)
        assert self.process.stderr
        self.url = next(link[1] for line in self.process.stderr if (link := re.search(r"Studio at (\S+)/#", line)))

    def post(self, path: str, body: str) -> str:
        request = urllib.request.Request(self.url + path, body.encode(), {"Authorization": "Bearer bench"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as answer:
            return str(answer.read().decode())

    def push(self, first: int, count: int) -> None:
        for start in range(first, first + count, PUSH_ROWS):
            ids = np.arange(start, min(start + PUSH_ROWS, first + count))
            rows = pl.DataFrame({"ts": (ids * 10).astype("datetime64[ms]"), "key": ids % KEYS, "val": ids})
            self.post("/api/streams/events", rows.write_csv())

    def totals(self) -> tuple[float, ...]:
        return tuple(json.loads(self.post("/api/sql", "SELECT count(*) AS n, sum(total) AS s FROM recent")).values())

    def status(self, pattern: str, field: str) -> int:
        texts = (path.read_text() for path in Path(f"/proc/{self.process.pid}").glob(pattern))
        return sum(int(number) for text in texts for number in re.findall(rf"{field}:\s*(\d+)", text))

    def close(self) -> None:
        self.process.kill()
        self.process.communicate()


def idle() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder, closing(Served(folder)) as server:
        server.post("/api/sql", SCRIPT)
        server.push(0, KEYS)
        time.sleep(1)
        before = server.status("task/*/status", "ctxt_switches")
        time.sleep(IDLE_SECONDS)
        wakings = max(server.status("task/*/status", "ctxt_switches") - before, 0) / IDLE_SECONDS
        yield Comparison(
            "upkeep", "idle, resident", server.status("status", "VmRSS") / 1000, "limit", 20, 1, True, "MB"
        )
        yield Comparison("upkeep", "idle, wake-ups", wakings, "limit", 1, 1, True, "/s")


def restart_seconds(rows: int, repeats: int) -> float:
    """From the start to the first answer. Each kill comes right after a push, wherever the checkpoints stand."""
    seconds = []
    with tempfile.TemporaryDirectory() as folder:
        server = Served(folder)
        try:
            server.post("/api/sql", SCRIPT)
            server.push(0, rows)
            for pushed in range(rows, rows + repeats * KEYS, KEYS):
                server.push(pushed, KEYS)
                server.post("/api/sql", "FLUSH")
                server.close()
                start = time.perf_counter()
                server = Served(folder)
                totals = server.totals()
                seconds.append(time.perf_counter() - start)
                check_agreement({"Weir": totals, "expected": (KEYS, sum(range(pushed, pushed + KEYS)))})
        finally:
            server.close()
    return statistics.median(seconds)


def upkeep(plan: Plan) -> Iterator[Comparison]:
    yield from idle()
    short, long = (restart_seconds(rows, plan.repeats) for rows in (plan.rows // 10, plan.rows))
    yield Comparison("upkeep", "restart after kill -9", long, "1/10 rows", short, 1.5, True)
