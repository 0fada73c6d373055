"""The server beside Debian's PostgreSQL, both durable and with their default settings, over TCP on loopback."""

import contextlib
import os
import secrets
import shutil
import signal
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import psycopg

from bench.plan import Plan
from bench.timing import Answer, Comparison, check_agreement

HERE = Path(__file__).resolve().parent
COLUMNS = "(ts TIMESTAMP, key BIGINT, val DOUBLE PRECISION)"
INSERT = "INSERT INTO events VALUES (now(), $1, $2)"
NOTIFY = f"WITH pushed AS ({INSERT} RETURNING val) SELECT pg_notify('events', val::text) FROM pushed"
TOTALS = "SELECT count(*), sum(val) FROM events"
WINDOWS = "SELECT key, count(*) AS n, sum(val) AS total FROM events [TUMBLE 1 MINUTE] GROUP BY key"
KEEP_ALL = "WITH (retain = 100000000)"


@dataclass(frozen=True)
class Trial:
    """What one server is given: its tables, the arguments of pg_client, and the query that checks the rows."""

    setup: str
    arguments: list[str]
    check: str = TOTALS


def pg_config(option: str) -> str:
    return subprocess.check_output(["pg_config", option], text=True).strip()


def build_client(folder: Path) -> Path:
    files = [f"-I{pg_config('--includedir')}", str(HERE / "pg_client.c"), "-o", str(folder / "pg_client")]
    subprocess.run([os.environ.get("CC", "cc"), "-O2", "-pthread", *files, "-lpq"], check=True)
    return folder / "pg_client"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


@contextlib.contextmanager
def running(command: list[str], folder: Path, port: int, password: str, user: str | None = None) -> Iterator[str]:
    """Gives the connection string, once the server answers."""
    dsn = f"host=127.0.0.1 port={port} user=bench dbname=postgres password={password} sslmode=disable"
    environment = os.environ | {"WEIR_PASSWORD": password}
    with (folder / "log").open("w") as log:
        process = subprocess.Popen(command, cwd=folder, env=environment, stdout=log, stderr=log, user=user)
    try:
        while psycopg.pq.PGconn.connect(dsn.encode()).status != psycopg.pq.ConnStatus.OK:
            if process.poll() is not None:
                raise RuntimeError((folder / "log").read_text())
            time.sleep(0.05)
        yield dsn
    finally:
        process.send_signal(signal.SIGINT)
        process.wait()


def start_weir(folder: Path) -> contextlib.AbstractContextManager[str]:
    folder.mkdir(exist_ok=True)
    port, weir = free_port(), os.environ.get("WEIR", str(HERE.parent / "build/weir"))
    return running([weir, "serve", "db", "--pg", str(port), "--http", "0"], folder, port, secrets.token_hex())


def start_postgres(folder: Path) -> contextlib.AbstractContextManager[str]:
    folder.mkdir()
    port, password, programs = free_port(), secrets.token_hex(), pg_config("--bindir")
    (folder / "password").write_text(password)
    user = "nobody" if os.getuid() == 0 else None  # PostgreSQL refuses to run as root.
    if user:
        shutil.chown(folder, user)
    folder.chmod(0o700)
    make = [f"{programs}/initdb", "db", "-U", "bench", "-A", "scram-sha-256", "--pwfile=password", "--no-locale", "-N"]
    subprocess.run(make, cwd=folder, user=user, check=True, capture_output=True)
    command = [f"{programs}/postgres", "-D", "db", "-h", "127.0.0.1", "-p", str(port), "-k", ""]
    return running(command, folder, port, password, user)


def run_trial(client: Path, dsn: str, trial: Trial, is_weir: bool) -> tuple[float, Answer]:
    with psycopg.connect(dsn, autocommit=True) as db:
        db.execute(trial.setup.encode())
        seconds = float(subprocess.check_output([client, dsn, *trial.arguments]))
        start = time.perf_counter()
        if is_weir:
            db.execute("FLUSH" if trial.check == TOTALS else "ADVANCE events TO '2026-01-02'")
        answer = db.execute(trial.check.encode()).fetchall()[0]
        if trial.check != TOTALS:  # The clock runs until the view has taken every row.
            seconds += time.perf_counter() - start
        db.execute("DROP STREAM events CASCADE" if is_weir else "DROP TABLE events; CHECKPOINT")
    return seconds, answer


def trials(plan: Plan) -> Iterator[tuple[str, Trial, Trial, float]]:
    table, pushed = f"CREATE TABLE events {COLUMNS}", f"CREATE STREAM events {COLUMNS} EVENT TIME ARRIVAL {KEEP_ALL}"
    batches, each, rounds = max(plan.rows // 30_000, 1), max(plan.rows // 5_000, 1), max(plan.rows // 2_000, 1)
    copy = ["copy", str(batches), "1000"]
    windowed = f"CREATE STREAM events {COLUMNS}; CREATE VIEW minutes {KEEP_ALL} AS {WINDOWS}"
    totals = "SELECT sum(n), sum(total) FROM minutes"
    yield f"COPY, {batches} x 10,000 rows", Trial(windowed, copy, totals), Trial(table, copy), 4
    insert = ["insert", str(each), INSERT]
    yield f"INSERT, 16 clients x {each:,} rows", Trial(pushed, insert), Trial(table, insert), 1
    subscribe = ["notice", str(rounds), INSERT, "COPY (SUBSCRIBE SELECT val FROM events) TO STDOUT"]
    listen = ["notice", str(rounds), NOTIFY, "LISTEN events"]
    yield "push to subscriber, p99", Trial(pushed, subscribe), Trial(table, listen), 1


def postgres(plan: Plan) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o711)
        client = build_client(folder)
        with start_weir(folder / "weir") as weir_dsn, start_postgres(folder / "postgres") as peer_dsn:
            for label, ours, theirs, target in trials(plan):
                costs, peer_costs = [], []
                for _ in range(plan.repeats):
                    cost, answer = run_trial(client, weir_dsn, ours, is_weir=True)
                    peer_cost, peer_answer = run_trial(client, peer_dsn, theirs, is_weir=False)
                    check_agreement({"Weir": answer, "PostgreSQL": peer_answer})
                    costs.append(cost)
                    peer_costs.append(peer_cost)
                cost, peer_cost = statistics.median(costs), statistics.median(peer_costs)
                yield Comparison("server", label, cost, "Postgres", peer_cost, target, is_ceiling="p99" in label)
