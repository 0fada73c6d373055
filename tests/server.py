"""`weir serve` on free loopback ports. The fixtures `serve` and `server` of conftest.py stop it after the test."""

import http.client
import json
import os
import re
import signal
import socket
import ssl
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlencode

PATIENCE = 60


def wait_until(condition, what="the condition"):
    """Gives the first true value of `condition()`."""
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def make_certificate(folder):
    """Gives the paths of a self-signed certificate for localhost and 127.0.0.1, and of its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    options = "-x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 -subj /CN=localhost"
    names = "subjectAltName=DNS:localhost,IP:127.0.0.1"
    command = ["openssl", "req", *options.split(), "-addext", names, "-out", certificate, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def lines(self):
        return [json.loads(line) for line in self.text.split("\n") if line]

    @property
    def error(self):
        return self.lines[-1]["error"]


class Events:
    """A subscription, which has begun once this is made. `next` gives a row, or {"error": …}."""

    def __init__(self, connection, response):
        self.connection, self.response = connection, response

    def __iter__(self):
        return self

    def __next__(self):
        for line in self.response:
            if line.startswith(b"data: "):
                return json.loads(line.removeprefix(b"data: "))
        raise StopIteration

    def __enter__(self):
        return self

    def __exit__(self, *failure):
        self.response.close()
        self.connection.close()


class Server:
    """`folder` holds the database `db`, the script and the log. With `tls`, `certificate` is what clients trust."""

    def __init__(self, weir, folder, *flags, script=None, env=None, tls=False, **popen):
        self.weir, self.folder, self.flags, self.popen = weir, Path(folder), list(flags), popen
        self.folder.mkdir(parents=True, exist_ok=True)
        self.directory = self.folder / "db"
        self.files = self.directory / "files"
        self.env = {name: value for name, value in os.environ.items() if name != "WEIR_PASSWORD"} | (env or {})
        self.process = self.certificate = None
        if script is not None:
            (self.folder / "script.sql").write_text(script)
            self.flags.append("script.sql")
        if tls:
            self.certificate, key = make_certificate(self.folder)
            self.flags += ["--tls-cert", self.certificate, "--tls-key", key]

    def start(self, http_port=0):
        """Each start takes new ports, unless it is given one, and begins a new log."""
        command = [self.weir, "serve", "db", "--pg", "127.0.0.1:0", "--http", f"127.0.0.1:{http_port}"]
        command += map(str, self.flags)
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=self.folder, env=self.env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.popen
            )
        self.link = wait_until(self.find_link, "the server to start")[1]
        self.pg_port = int(re.search(r"PostgreSQL on \S+:(\d+)", self.log)[1])
        self.http_port = int(re.search(r"HTTP on \S+:(\d+)", self.log)[1])
        self.url = self.link.partition("/#")[0]
        self.password = self.env.get("WEIR_PASSWORD") or (self.directory / "password").read_text().strip()
        return self

    def find_link(self):
        assert self.process.poll() is None, f"the server has ended:\n{self.log}"
        return re.search(r"Studio at (\S+)\n", self.log)

    def stop(self):
        """Sends SIGTERM, and checks that the server ends well."""
        process, self.process = self.process, None
        if process:
            process.send_signal(signal.SIGTERM)
            try:
                assert process.wait(PATIENCE) == 0, self.log
            finally:
                process.kill()

    def kill(self):
        process, self.process = self.process, None
        process.kill()
        assert process.wait() == -signal.SIGKILL, self.log

    def restart(self, kill=False):
        self.kill() if kill else self.stop()
        return self.start()

    def __enter__(self):
        return self.start()

    def __exit__(self, *failure):
        self.stop()

    @property
    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    @property
    def dsn(self):
        """For psql and psycopg."""
        return f"host=127.0.0.1 port={self.pg_port} user=weir dbname=weir password='{self.password}'"

    def resident_bytes(self):
        return int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")

    def descriptor_count(self):
        return len(list(Path(f"/proc/{self.process.pid}/fd").iterdir()))

    def idle_descriptor_count(self):
        """A port's thread opens its own descriptors after the start, and before it sees a client off."""
        for port in (self.pg_port, self.http_port):
            with socket.create_connection(("127.0.0.1", port), PATIENCE) as client:
                client.shutdown(socket.SHUT_WR)
                while client.recv(4096):
                    pass
        return self.descriptor_count()

    def connect(self):
        if not self.certificate:
            return http.client.HTTPConnection("127.0.0.1", self.http_port, timeout=PATIENCE)
        context = ssl.create_default_context(cafile=self.certificate)
        return http.client.HTTPSConnection("127.0.0.1", self.http_port, timeout=PATIENCE, context=context)

    def send(self, method, path, body=None, headers=None, connection=None):
        """Gives the connection and the unread response. A header whose value is None is left out."""
        connection = connection or self.connect()
        headers = {"Authorization": f"Bearer {self.password}"} | (headers or {})
        body = body.encode() if isinstance(body, str) else body
        connection.request(method, path, body, {name: value for name, value in headers.items() if value is not None})
        return connection, connection.getresponse()

    def request(self, method, path, body=None, headers=None):
        connection = self.connect()
        try:
            _, response = self.send(method, path, body, headers, connection)
            return Answer(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def sql(self, sql):
        """The rows, as dictionaries, of SQL that must succeed."""
        answer = self.request("POST", "/api/sql", sql)
        assert answer.status == 200, answer.text
        return answer.lines

    def sql_error(self, sql):
        """The error, as a terminal would show it, of SQL that must fail."""
        answer = self.request("POST", "/api/sql", sql)
        assert answer.status >= 400, answer.text
        return answer.error["text"]

    def try_push(self, name, rows, key=None, content_type=None, **options):
        """`rows` is text, bytes or a list of dictionaries."""
        body = "".join(json.dumps(row) + "\n" for row in rows) if isinstance(rows, list) else rows
        path = f"/api/streams/{quote(name, safe='')}" + (f"?{urlencode(options)}" if options else "")
        return self.request("POST", path, body, {"Idempotency-Key": key, "Content-Type": content_type})

    def push(self, name, rows, **more):
        answer = self.try_push(name, rows, **more)
        assert answer.status == 200, answer.text
        return answer.lines[0]

    def subscribe(self, name):
        connection, response = self.send("GET", f"/api/subscribe/{quote(name, safe='')}")
        assert response.status == 200, response.read()
        return Events(connection, response)

    def metrics(self):
        """Each sample's value, under its name and labels as written."""
        lines = self.request("GET", "/metrics").text.splitlines()
        return {line.rpartition(" ")[0]: float(line.rpartition(" ")[2]) for line in lines if not line.startswith("#")}
