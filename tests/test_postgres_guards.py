"""Who gets in on the PostgreSQL port, and what becomes of bad messages. Another client stays served throughout."""

import contextlib
import os
import random
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from server import PATIENCE, Server, wait_until

VERSION_3, CANCEL, TLS, GSS = 3 << 16, 80877102, 80877103, 80877104


def message(kind, body=b""):
    return kind + struct.pack("!i", len(body) + 4) + body


def packet(code, body=b""):
    return message(b"", struct.pack("!i", code) + body)


def dial(server):
    return socket.create_connection(("127.0.0.1", server.pg_port), timeout=PATIENCE)


@contextlib.contextmanager
def signed_in(server):
    """A socket on which libpq has signed in."""
    with contextlib.closing(psycopg.connect(server.dsn)) as db, socket.socket(fileno=os.dup(db.fileno())) as raw:
        raw.settimeout(PATIENCE)
        yield raw


def answers(raw):
    """The types of the messages until the server hangs up; for an error, its code."""
    found = []
    with raw.makefile("rb") as stream:
        while header := stream.read(5):
            body = stream.read(struct.unpack("!i", header[1:])[0] - 4)
            found.append(body.partition(b"\0C")[2][:5].decode() if header[:1] == b"E" else chr(header[0]))
    return " ".join(found)


def parse(sql, *oids):
    return message(b"P", b"\0" + sql + b"\0" + struct.pack(f"!h{len(oids)}i", len(oids), *oids))


def bind(*values):
    fields = b"".join(struct.pack("!i", len(value)) + value for value in values)
    return message(b"B", b"\0\0" + struct.pack("!3h", 1, 1, len(values)) + fields + b"\0\0")


def execute(limit=0):
    return message(b"E", b"\0" + struct.pack("!i", limit))


SYNC, TERMINATE = message(b"S"), message(b"X")


@pytest.fixture(scope="module")
def guarded(weir, tmp_path_factory):
    with Server(os.environ.get("WEIR_ASAN", weir), tmp_path_factory.mktemp("guarded"), "--max-body", "1") as server:
        server.sql("CREATE TABLE t (a INTEGER)")
        with psycopg.connect(server.dsn, autocommit=True) as bystander:
            yield server
            assert bystander.execute("SELECT count(*) FROM t").fetchall() == [(0,)]


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (b"GET / HTTP/1.1\r\n\r\n", "08P01"),
        (struct.pack("!i", 3), "08P01"),
        (packet(2 << 16), "0A000"),
        (packet(VERSION_3, b"user\0weir"), "08P01"),
        (packet(VERSION_3, b"client_encoding\0LATIN1\0\0"), "22023"),
        (packet(VERSION_3, b"default_transaction_read_only\0surely\0\0"), "22023"),
        (packet(VERSION_3, b"TimeZone\0Asia/Tokyo\0_pq_.new\0on\0\0") + TERMINATE, "v R 08P01"),
        (packet(VERSION_3, b"\0") + message(b"Q", b"SELECT 1\0"), "R 08P01"),
        (packet(VERSION_3, b"\0") + message(b"p", b"password\0"), "R 08P01"),
        (packet(VERSION_3 + 2, b"\0") + b"p" + struct.pack("!i", 1 << 19), "v R 54000"),
        (packet(TLS) + packet(VERSION_3, b"\0"), "08P01"),
        (packet(CANCEL, struct.pack("!2i", 1, 1)), ""),
    ],
)
def test_bad_greetings_are_refused(guarded, sent, expected):
    with dial(guarded) as raw:
        raw.sendall(sent)
        assert answers(raw) == expected


@pytest.mark.parametrize("requests", [(GSS, TLS), (TLS, GSS)])
def test_a_client_may_ask_for_each_kind_of_encryption(guarded, requests):
    with dial(guarded) as raw:
        for code in requests:
            raw.sendall(packet(code))
            assert raw.recv(1) == b"N"
        raw.sendall(packet(VERSION_3, b"\0") + TERMINATE)
        assert answers(raw) == "R 08P01"


@pytest.mark.parametrize(
    ("sent", "expected"),
    [
        (b"Q" + struct.pack("!i", 2**31 - 1), "54000"),
        (b"Q" + struct.pack("!i", -1), "08P01"),
        (message(b"?"), "08P01"),
        (message(b"Q", b"SELECT 1"), "08P01"),
        (message(b"Q", b"SELECT '\xff'\0"), "22021 Z"),
        (message(b"Q", b" -- nothing\0") + message(b"Q", b";;\0"), "I Z I Z"),
        (message(b"F") + message(b"d", b"stray"), "0A000 Z"),
        (parse(b"SELECT $1") + bind() + execute() + SYNC, "1 08P01 Z"),
        (parse(b"SELECT $1", 23) + bind(b"123") + SYNC, "1 22P03 Z"),
        (parse(b"SELECT $1", 25) + bind(b"a\0b") + SYNC, "1 22021 Z"),
        (parse(b"SELECT $1", 25) + bind(b"\xff") + execute() + SYNC, "1 2 22021 Z"),
        (parse(b"SELECT $1", 17) + bind(b"x") + SYNC, "1 0A000 Z"),
        (parse(b"SELECT 1; SELECT 2") + bind() + SYNC + execute() + SYNC, "42601 Z 34000 Z"),
        (parse(b"VALUES (1), (2), (3)") + bind() + execute(2) + execute(2) + SYNC, "1 2 D D s D C Z"),
        (message(b"Q", b"COPY t FROM STDIN\0") + message(b"d", b"1\n"), "G 08P01"),
        pytest.param(
            message(b"Q", b"COPY t FROM STDIN\0") + message(b"d", b"1\n" * 500000) * 18, "G 54000 Z", id="huge"
        ),
    ],
)
def test_bad_requests_are_refused(guarded, sent, expected):
    with signed_in(guarded) as raw:
        raw.sendall(sent + TERMINATE)
        assert answers(raw) == expected


def test_damaged_requests_harm_no_one(guarded):
    number = struct.pack("!6h", 2, 0, 0, 2, 12, 3400)
    good = parse(b"SELECT $1, $2", 1700, 1186) + bind(number, bytes(16)) + message(b"D", b"P\0") + execute() + SYNC
    chance = random.Random(1)
    for damage in [0] + [1, 3] * 50:
        sent = bytearray(good)
        for _ in range(damage):
            sent[chance.randrange(len(sent))] = chance.choice([0, 1, 127, 128, 255])
        with signed_in(guarded) as raw:
            raw.sendall(sent + TERMINATE)
            if damage:
                raw.shutdown(socket.SHUT_WR)
            assert answers(raw) == "1 2 T D C Z" or damage


@pytest.mark.parametrize("password", ["pässword Ⅳ long enough", "not normalised Ⅳ 🔑", "soft\u00adhyphen"])
def test_the_password_is_needed(serve, password):
    server = serve(env={"WEIR_PASSWORD": password})
    psycopg.connect(server.dsn).close()
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        psycopg.connect(server.dsn, password="guess")
    assert "password authentication failed" in server.log and "guess" not in server.log


def test_tls_is_required_once_there_is_a_certificate(serve):
    server = serve(tls=True)
    with pytest.raises(psycopg.OperationalError, match="only TLS"):
        psycopg.connect(server.dsn, sslmode="disable")
    for binding in ["require", "disable"]:
        options = {"sslmode": "verify-full", "sslrootcert": server.certificate, "channel_binding": binding}
        with psycopg.connect(server.dsn, **options) as db:
            assert db.execute("SELECT %s", ["x" * 3000000]).fetchone() == ("x" * 3000000,)


def test_connections_are_limited_and_strangers_crowd_no_one_out(serve):
    server = serve("--max-connections", "2")
    with contextlib.ExitStack() as stack:
        strangers = [stack.enter_context(dial(server)) for _ in range(10)]
        first, second = (stack.enter_context(psycopg.connect(server.dsn, autocommit=True)) for _ in range(2))
        assert answers(strangers[0]) == ""
        with pytest.raises(psycopg.OperationalError, match="limit of 2 connections"):
            psycopg.connect(server.dsn)
        second.close()
        assert first.execute("SELECT 1").fetchone() == (1,)
        wait_until(lambda: psycopg.pq.PGconn.connect(server.dsn.encode()).status == psycopg.pq.ConnStatus.OK)


def test_quiet_clients_are_dropped(serve):
    server = serve("--max-idle", "1")
    with dial(server) as stranger, signed_in(server) as idle, signed_in(server) as stalled:
        stalled.sendall(b"Q\0\0\1\0SELECT")
        assert [answers(raw) for raw in (stranger, idle, stalled)] == ["57P05"] * 3


def test_stopping_ends_every_session(server):
    server.sql("CREATE STREAM s (ts TIMESTAMP)")
    with signed_in(server) as idle, signed_in(server) as subscriber:
        subscriber.sendall(message(b"Q", b"SUBSCRIBE s\0"))
        subscriber.recv(1, socket.MSG_PEEK)
        server.stop()
        assert (answers(idle), answers(subscriber)) == ("57P01", "T 57P01")


def test_many_clients_push_read_and_cancel_at_once(serve, weir):
    server = serve(weir=os.environ.get("WEIR_TSAN", weir))
    server.sql("CREATE STREAM s (n BIGINT); CREATE VIEW total AS SELECT sum(n) AS n FROM s")

    def work(_):
        for n in range(10):
            with psycopg.connect(server.dsn, autocommit=True) as db:
                db.cursor().executemany("INSERT INTO s VALUES (%s)", [[n]] * 5)
                db.execute(f"INSERT INTO s VALUES {', '.join(['(1)'] * 1000)}")
                assert db.execute("SELECT count(*) FROM pg_attribute WHERE attname = 'n'").fetchone() == (2,)
                db.pgconn.exec_(b"COPY (SUBSCRIBE total) TO STDOUT")
                if n % 2:
                    db.cancel()
                db.close()

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(work, range(6)))
    assert server.sql("FLUSH; SELECT n FROM total") == [{"n": 6 * (45 * 5 + 10000)}]
