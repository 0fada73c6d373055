"""What the tests of the connectors share."""

import csv
import json
import signal
import subprocess
from contextlib import contextmanager
from datetime import datetime, timedelta

from server import wait_until

COLUMNS = "(ts TIMESTAMP, n BIGINT)"


def stamp(second):
    return str(datetime(2026, 1, 1) + timedelta(seconds=second))


def events(numbers):
    return [{"ts": stamp(n), "n": n} for n in numbers]


def numbers(rows):
    return [row["n"] for row in rows]


def with_clause(**options):
    return "WITH ({})".format(", ".join(f"{name} = '{value}'" for name, value in options.items())) if options else ""


class Runner:
    """`weir run` in a folder."""

    def __init__(self, weir, folder):
        self.weir, self.folder = weir, folder

    def command(self, sql, flags):
        return [self.weir, "run", "--format", "jsonl", "-c", sql, *flags]

    def __call__(self, sql, *flags, status=0):
        done = subprocess.run(self.command(sql, flags), cwd=self.folder, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        done.rows = [json.loads(line) for line in done.stdout.splitlines()]
        return done

    def error(self, sql):
        return self(sql, status=1).stderr

    def counting(self, count):
        """A stream `s` of that many events."""
        (self.folder / "s.jsonl").write_text("".join(json.dumps(row) + "\n" for row in events(range(count))))
        return f"CREATE STREAM s {COLUMNS} FROM 's.jsonl';"

    def rejects(self):
        with open(self.folder / "bad.csv", newline="") as file:
            return list(csv.DictReader(file))

    @contextmanager
    def live(self, sql, *flags, check=True):
        """Runs it until Ctrl-C. The process's `rows(count)` waits for that many."""
        output = self.folder / "output.jsonl"

        def rows(count):
            wait_until(lambda: output.read_text().count("\n") >= count or process.poll() is not None)
            return [json.loads(line) for line in output.read_text().split("\n")[:-1]]

        with output.open("w") as file:
            process = subprocess.Popen(
                self.command(sql, flags),
                cwd=self.folder,
                stdin=subprocess.PIPE,
                stdout=file,
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        process.rows = rows
        try:
            yield process
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == -signal.SIGINT or not check
        finally:
            process.kill()
            process.stdin.close()


def link_of(server, kind, name):
    """The row of SHOW STREAMS or SHOW SINKS."""
    return next(row for row in server.sql(f"SHOW {kind}") if row["name"] == name)


def await_state(server, kind, name, state):
    """Gives the whole status, once it starts so."""
    return wait_until(lambda: (status := link_of(server, kind, name)["status"]).startswith(state) and status)


def await_rows(server, query, count):
    return wait_until(lambda: len(rows := server.sql(query)) >= count and rows)
