"""Several servers that share a topic's partitions through a consumer group."""

import json
import signal
import subprocess
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta
from random import Random

import pytest

from server import wait_until
from support.links import await_state

PARTITIONS = 6
KEYS = [f"meter {number}" for number in range(40)]
START = datetime.fromisoformat("2026-01-01 00:00:00")
END = "2026-06-01 00:00:00"
COLUMNS = "(ts TIMESTAMP, k TEXT, v BIGINT)"
DEFINITIONS = """
CREATE TABLE weights (v BIGINT, weight BIGINT); INSERT INTO weights VALUES (0, 5), (1, 7), (2, 11);
CREATE VIEW weighed AS
  SELECT a.ts, k, weight * b.v AS x FROM a JOIN b [PARTITION BY k ROWS 1] USING (k) JOIN weights ON weights.v = a.v % 3;
"""
QUERIES = [
    "SELECT k, sum(x) AS total, count(*) AS n FROM weighed [TUMBLE 5 SECONDS] GROUP BY k",
    "SELECT k, max(v) AS most FROM a [RANGE 20 SECONDS] GROUP BY k",
]


def grouped(name, url, group, more=""):
    options = f"group = '{group}', key = 'k', checkpoints = 'state', session_timeout = 6 SECONDS{more}"
    return f"CREATE STREAM {name} {COLUMNS} FROM '{url}' LATENESS 0 SECONDS WITH ({options});"


def partitions_of(server):
    status = server.sql("SHOW STREAMS")[0]["status"].split()
    return int(status[1]) if status[0] == "running" else 0


def shares(servers):
    counts = [partitions_of(server) for server in servers]
    return sum(counts) == PARTITIONS and all(counts)


def before_the_end(rows):
    return Counter(json.dumps(row) for row in rows if (row.get("event_time") or row["window_start"]) < END)


def produce(kafka, topics, done):
    """Gives the rows of each topic. The last of each key moves its partition's time on."""
    rng, producer, rows = Random(3), kafka.producer(partitioner="murmur2"), {name: [] for name in topics}

    def send(name, row):
        rows[name].append(row)
        producer.produce(topics[name], json.dumps(row), row["k"])

    for second in range(10**6):
        for name in topics:
            for key in rng.sample(KEYS, 5):
                send(name, {"ts": str(START + timedelta(seconds=second)), "k": key, "v": rng.randrange(100)})
        if done.wait(0.02):
            break
    for name in topics:
        for key in KEYS:
            send(name, {"ts": END, "k": key, "v": 0})
    assert producer.flush(60) == 0
    return rows


def test_output_is_exact_while_servers_die_pause_and_join(serve, kafka, weir, tmp_path):
    topics, outputs = {name: kafka.create(PARTITIONS) for name in "ab"}, [kafka.create(2) for _ in QUERIES]
    script = "".join(grouped(name, kafka.url(topic), topics["a"]) for name, topic in topics.items()) + DEFINITIONS
    for number, (topic, query) in enumerate(zip(outputs, QUERIES, strict=True)):
        script += f"CREATE SINK out{number} TO '{kafka.url(topic)}' AS {query};"
    shared = tmp_path / "shared"
    shared.mkdir()
    done = threading.Event()

    def output_grows():
        before = len(kafka.rows(outputs[0]))
        wait_until(lambda: len(kafka.rows(outputs[0])) > before, "more output")

    with ThreadPoolExecutor() as threads:
        producing = threads.submit(produce, kafka, topics, done)
        try:
            killed, paused, third = (serve("--files", shared, script=script) for _ in range(3))
            wait_until(lambda: shares([killed, paused, third]), "three servers to share the partitions")
            output_grows()
            killed.kill()
            wait_until(lambda: shares([paused, third]), "two to take over")
            paused.process.send_signal(signal.SIGSTOP)
            try:
                wait_until(lambda: shares([third]), "one to take over")
                output_grows()
            finally:
                paused.process.send_signal(signal.SIGCONT)
            fourth = serve("--files", shared, script=script)
            wait_until(lambda: shares([paused, third, fourth]), "the paused one to come back")
            output_grows()
        finally:
            done.set()
    for name, rows in producing.result().items():
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    declared = "".join(f"CREATE STREAM {name} {COLUMNS} FROM '{name}.jsonl';" for name in topics) + DEFINITIONS
    for topic, query in zip(outputs, [QUERIES[0], QUERIES[1] + " EMIT CHANGES"], strict=True):
        command = [weir, "run", "--format", "jsonl", "-c", declared + query]
        lines = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout.splitlines()
        wanted = before_the_end(map(json.loads, lines))
        wait_until(lambda: not wanted - before_the_end(kafka.rows(topic)), "all rows")  # noqa: B023
        assert before_the_end(kafka.rows(topic)) == wanted != Counter()


def test_a_row_in_the_wrong_partition_is_caught_and_so_is_a_folder_that_is_not_shared(serve, kafka):
    topic, output = kafka.create(2), kafka.create(1)
    script = grouped("a", kafka.url(topic), topic) + f"CREATE SINK s TO '{kafka.url(output)}' AS SELECT k, v FROM a"
    server = serve(script=script)
    for partition in range(2):
        kafka.send(topic, [{"ts": str(START), "k": "same", "v": partition}], partition)
    [reject] = wait_until(lambda: server.sql("SELECT * FROM weir_rejects"))
    [row] = wait_until(lambda: kafka.rows(output))
    assert "belongs in another partition" in reject["reason"] and f"partition {1 - row['v']}" in reject["source"]
    assert "spread over a group of servers" in server.sql_error("SELECT * FROM a")
    server.stop()
    stranger = serve(script=script)
    wait_until(lambda: "in another folder" in stranger.sql("SHOW STREAMS")[0]["status"])
    assert kafka.rows(output) == [row]


def test_other_definitions_need_a_higher_version(serve, kafka, tmp_path):
    topic, output = kafka.create(1), kafka.create(1)
    sink = f"CREATE SINK s TO '{kafka.url(output)}' AS SELECT v FROM a"

    def send(value):
        kafka.send(topic, [{"ts": str(START), "k": "key", "v": value}], 0)

    def run(script):
        return serve("--files", tmp_path, script=script)

    def await_output(server, *values):
        wait_until(lambda: len(kafka.rows(output)) >= len(values))
        server.stop()
        assert [row["v"] for row in kafka.rows(output)] == list(values)

    stream = grouped("a", kafka.url(topic), topic)
    send(1)
    await_output(run(stream + sink), 1)
    send(2)
    await_output(run(stream.replace("CREATE STREAM", "create or replace\r\nstream").replace(", ", ",\n") + sink), 1, 2)
    send(3)
    for script in (
        stream + sink + " WHERE v > 0",
        grouped("a", kafka.url(topic), topic, ", time_zone = 'Asia/Tokyo'") + sink,
    ):
        changed = run(script)
        assert "has run other definitions" in await_state(changed, "STREAMS", "a", "retrying")
        changed.stop()
    await_output(run(grouped("a", kafka.url(topic), topic, ", group_version = 2") + sink + " WHERE v > 0"), 1, 2, 3)


def test_a_changed_sink_loses_and_repeats_no_row(serve, kafka, receiver, tmp_path):
    """Its last rows are first stuck behind a receiver that is down, and then delivered just before a stop."""
    topic = kafka.create(1)

    def run(version, columns):
        stream = grouped("a", kafka.url(topic), topic, f", group_version = {version}")
        return serve(
            "--files", tmp_path, script=f"{stream} CREATE SINK s TO '{receiver.url}' AS SELECT {columns} FROM a"
        )

    def send(value):
        kafka.send(topic, [{"ts": str(START), "k": "key", "v": value}])

    receiver.answer = lambda _: 503
    old = run(1, "v")
    send(1)
    wait_until(lambda: receiver.requests)
    old.stop()
    new = run(2, "k, v")
    assert "former script" in await_state(new, "STREAMS", "a", "retrying")
    new.stop()
    receiver.answer = lambda _: 200
    old.start()
    wait_until(receiver.rows)
    old.stop()
    send(2)
    new.start()
    assert wait_until(lambda: receiver.rows()[1:] and receiver.rows()) == [{"v": 1}, {"k": "key", "v": 2}]


def test_a_higher_version_starts_a_failed_sink_again(serve, kafka, receiver, tmp_path):
    topic = kafka.create(1)
    sink = f"CREATE SINK s TO '{receiver.url}' AS SELECT k, sum(v) AS total FROM a [TUMBLE 1 SECOND] GROUP BY k"

    def send(day, values):
        rows = [{"ts": f"2026-01-0{day}", "k": "key", "v": value} for value in values]
        kafka.send(topic, [*rows, {"ts": f"2026-01-0{day + 1}", "k": "key", "v": 0}])

    failed = serve("--files", tmp_path, script=grouped("a", kafka.url(topic), topic) + sink)
    send(1, [2**63 - 1] * 2)
    await_state(failed, "SINKS", "s", "failed")
    checkpoints = set((tmp_path / "state" / topic / "0").glob("0*"))
    send(3, [])
    wait_until(lambda: set((tmp_path / "state" / topic / "0").glob("0*")) - checkpoints)
    failed.stop()
    serve("--files", tmp_path, script=grouped("a", kafka.url(topic), topic, ", group_version = 2") + sink)
    send(5, [7])
    wait_until(lambda: 7 in [row["total"] for row in receiver.rows()])


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("CREATE VIEW x AS SELECT v, count(*) FROM a GROUP BY v", 'does not split by "k"'),
        ("CREATE VIEW x AS SELECT count(*) FROM a [TUMBLE 1 MINUTE]", 'add "k" to each GROUP BY'),
        ("CREATE VIEW x AS SELECT a.v FROM a JOIN own [RANGE 1 HOUR] USING (k)", 'and "own" is not'),
        ("CREATE SINK x TO 'out.csv' AS SELECT * FROM a", "write to a topic"),
        ("CREATE STREAM x (k TEXT) FROM '{url}' EVENT TIME ARRIVAL WITH (group = 'h', key = 'k')", "add checkpoints"),
        ("CREATE STREAM x (k TEXT) FROM '{url}' EVENT TIME ARRIVAL WITH (group = 'h', checkpoints = 's')", "add key"),
        ("CREATE STREAM x (k TEXT) FROM '{url}' EVENT TIME ARRIVAL WITH (key = 'k')", "kafka_key TEXT"),
        ("CREATE VIEW x AS SELECT k FROM a UNION ALL SELECT 'once'", "does not split"),
        ("ADVANCE a TO '2026-01-01'", "spread over a group"),
    ],
)
def test_what_a_group_cannot_run_is_refused_with_the_cure(server, kafka, statement, message):
    url = kafka.url("no-such-topic")
    server.sql(grouped("a", url, "g") + f"CREATE STREAM own {COLUMNS}")
    assert message in server.sql_error(statement.format(url=url))
    assert server.sql("SHOW VIEWS; SHOW SINKS") == []
