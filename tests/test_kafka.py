import json
import random
import shutil
from contextlib import closing

import confluent_kafka.admin
import pytest
from confluent_kafka import TopicPartition

from brokers import PASSWORD, USER, free_ports, new_topic
from server import Server, wait_until
from support.links import COLUMNS, await_rows, await_state, events, numbers, stamp, with_clause

KEEP = "CREATE TABLE kept (n BIGINT); CREATE SINK keep INTO kept AS SELECT n FROM s;"


def stream(url, time="LATENESS 0 SECONDS", columns=COLUMNS, **options):
    return f"CREATE STREAM s {columns} FROM '{url}' {time} {with_clause(**options)};"


def whole(url, *clauses, **options):
    return stream(url, *clauses, stop_at="end", **options) + "SELECT * FROM s"


def sink(url, query="SELECT * FROM s", **options):
    return f"CREATE SINK o TO '{url}' {with_clause(**options)} AS {query};"


def kept(server, count):
    return sorted(numbers(await_rows(server, "SELECT n FROM kept", count)))


def topic_of(kafka, messages):
    topic = kafka.create()
    kafka.send(topic, messages)
    return topic


def trim(kafka, topic, offset):
    [done] = kafka.admin.delete_records([TopicPartition(topic, 0, offset)]).values()
    done.result()


# ---- Reading ----


def test_partitions_are_merged_by_time_and_none_makes_another_late(weir_run, kafka):
    topic = kafka.create(4)
    for partition in range(3):
        kafka.send(topic, events(range(partition, 30000, 3)), partition)
    assert weir_run(whole(kafka.url(topic))).rows == events(range(30000))


def test_only_committed_messages_are_read(weir_run, kafka):
    topic = kafka.create()
    producer = kafka.producer(transactional_id=topic)
    producer.init_transactions(60)
    for n, end in enumerate([producer.commit_transaction, producer.abort_transaction] * 2):
        producer.begin_transaction()
        kafka.send(topic, events([n]), producer=producer)
        end(60)
    assert numbers(weir_run(whole(kafka.url(topic))).rows) == [0, 2]


def test_the_forms_of_a_json_message(weir_run, kafka):
    a, b, c, d, e, f = events(range(6))
    messages = [json.dumps(a, indent=2), json.dumps([b, c], indent=1), f"{json.dumps(d)}\r\n{json.dumps(e)}\n"]
    messages += [None, "", "[]", "\ufeff" + json.dumps({"TS": f["ts"], "other": {}, "n": "5"})]
    assert weir_run(whole(kafka.url(topic_of(kafka, messages)))).rows == events(range(6))


def test_a_bad_message_is_named_and_harms_no_other(weir_run, kafka):
    bad = ['{"ts": "2026', b"\xff", {"ts": stamp(5), "n": "x"}, {"n": 1}, events([0])[0]]
    topic = topic_of(kafka, [*events([1, 2]), *bad, *events([3])])
    stopped = weir_run(whole(kafka.url(topic)), status=1)
    assert f"topic {topic}, partition 0, offset 2: the row is not valid JSON" in stopped.stderr
    assert numbers(stopped.rows) == [1, 2]
    assert numbers(weir_run(whole(kafka.url(topic)), "--rejects", "bad.csv").rows) == [1, 2, 3]
    rejects = {bad["source"].rpartition(" ")[2]: bad for bad in weir_run.rejects()}
    assert sorted(rejects) == list("23456")
    assert "late" in rejects["6"]["reason"] and json.loads(rejects["6"]["row"]) == bad[4]


def test_an_open_quote_ends_with_its_csv_message(weir_run, kafka):
    topic = topic_of(kafka, ['1;"a\nb"', '2;"open', '3;shut"', "4;d\n5;e\n"])
    done = weir_run(
        whole(kafka.url(topic), "EVENT TIME ARRIVAL", "(n INT, t TEXT)", delimiter=";"), "--rejects", "bad.csv"
    )
    assert [(row["n"], row["t"]) for row in done.rows] == [(1, "a\nb"), (3, 'shut"'), (4, "d"), (5, "e")]
    assert [bad["row"] for bad in weir_run.rejects()] == ['2;"open']


def test_a_tombstone_does_not_leave_a_keyed_row_standing_in_silence(weir_run, kafka):
    topic = topic_of(kafka, [*events([1]), None])
    assert "tombstone" in weir_run.error(whole(kafka.url(topic), "LATENESS 0 SECONDS PRIMARY KEY (n)"))


def test_key_time_place_and_headers_are_columns(weir_run, kafka):
    topic, producer = kafka.create(2), kafka.producer()
    headers = [("trace-id", "old"), ("other", b"\xff"), ("Trace-Id", "new")]
    for n, more in enumerate([{"key": "a long key, für all", "headers": headers}, {}, {"key": b"\xff"}]):
        producer.produce(topic, f"{n}", partition=1, timestamp=1767225600000 + 1000 * n, **more)
    assert producer.flush(60) == 0
    columns = """(kafka_key TEXT, n INT, kafka_time TIMESTAMP, kafka_partition BIGINT, kafka_offset BIGINT,
                  "kafka_header_trace-id" TEXT)"""
    done = weir_run(whole(kafka.url(topic), "LATENESS 0 SECONDS", columns, format="csv"), "--rejects", "bad.csv")
    assert [list(row.values()) for row in done.rows] == [
        ["a long key, für all", 0, stamp(0), 1, 0, "new"],
        [None, 1, stamp(1), 1, 1, None],
    ]
    assert ["not UTF-8" in bad["reason"] for bad in weir_run.rejects()] == [True]
    assert "declare it TEXT" in weir_run.error(whole(kafka.url(topic), "EVENT TIME ARRIVAL", "(n INT, kafka_key INT)"))


def test_a_tombstone_ends_the_row_of_its_key(weir_run, kafka):
    topic, producer = kafka.create(cleanup_policy="compact"), kafka.producer()
    for n, (key, body) in enumerate([("a", '{"n": 1}'), ("b", '{"n": 2}'), ("a", None)]):
        producer.produce(topic, body, key, timestamp=1767225600000 + n)
    assert producer.flush(60) == 0
    clauses = "LATENESS 0 SECONDS PRIMARY KEY (kafka_key) DELETE WHEN n IS NULL"
    script = whole(kafka.url(topic), clauses, "(kafka_key TEXT, kafka_time TIMESTAMP, n INT)") + " EMIT CHANGES"
    assert numbers(weir_run(script).rows) == [1, 2, 1]


def test_idle_frees_an_empty_partition_but_passes_over_no_backlog(weir_run, kafka):
    topic = kafka.create(2)
    kafka.send(topic, events(range(20000)))
    with weir_run.live(stream(kafka.url(topic), "LATENESS 0 SECONDS IDLE 2 SECONDS") + "SELECT n FROM s") as process:
        assert numbers(process.rows(20000)) == list(range(20000))


def test_a_run_names_a_missing_topic_or_broker(weir_run, kafka):
    assert "the topic does not exist" in weir_run.error(whole(kafka.url(new_topic())))
    assert "the topic does not exist" in weir_run.error(sink(kafka.url(new_topic()), "SELECT 1 AS n"))
    dead = f"kafka://127.0.0.1:{free_ports(1)[0]}/t"
    assert "Connection refused" in weir_run.error(whole(dead, retry_for="100 MILLISECONDS"))


# ---- Writing ----


def test_a_sink_deals_rows_by_key(weir_run, kafka):
    topic = kafka.create(3)
    weir_run(weir_run.counting(20000) + sink(kafka.url(topic), "SELECT n, n % 10 AS k FROM s", key="k"))
    messages = kafka.read(topic)
    for key in range(10):
        of_key = [message for message in messages if message.key() == b"%d" % key]
        assert [json.loads(message.value())["n"] for message in of_key] == list(range(key, 20000, 10))
        assert len({message.partition() for message in of_key}) == 1


def test_a_row_that_is_too_large_is_a_bad_row(weir_run, kafka):
    topic = kafka.create()
    script = weir_run.counting(3) + sink(
        kafka.url(topic), "SELECT n, repeat('x', n % 2 * 9000) FROM s", max_message_size="8KB"
    )
    weir_run(script, "--rejects", "bad.csv")
    assert numbers(kafka.rows(topic)) == [0, 2]
    assert [json.loads(bad["row"])["n"] for bad in weir_run.rejects()] == [1]


def test_a_run_that_fails_leaves_no_transaction_open(weir_run, kafka):
    topic = kafka.create()
    query = "SELECT n, repeat('x', n / 2 * 9000) FROM s"
    assert "larger than" in weir_run.error(weir_run.counting(3) + sink(kafka.url(topic), query, max_message_size="8KB"))
    kafka.send(topic, events([7]))
    assert wait_until(lambda: numbers(kafka.rows(topic))) == [7]


def test_a_message_that_is_longer_than_a_fetch_is_read(weir_run, kafka):
    topic = kafka.create(max_message_bytes=5 << 20)
    query = "SELECT ts, n, repeat('x', 3000000) FROM s"
    weir_run(weir_run.counting(3) + sink(kafka.url(topic), query, max_message_size="4MB", compression="none"))
    assert weir_run(whole(kafka.url(topic))).rows == events(range(3))


def test_tls_and_sasl(weir_run, kafka, certificates):
    url = f"kafka://127.0.0.1:{kafka.secure_port}/{kafka.create()}"
    good = {"tls_ca": certificates.cert, "tls_cert": certificates.cert, "tls_key": certificates.key}
    good |= {"username": USER, "password": PASSWORD}
    weir_run(weir_run.counting(3) + sink(url, **good))
    assert weir_run(whole(url, **good, sasl="scram-sha-256")).rows == events(range(3))
    refusal = weir_run.error(whole(url, **good | {"password": "not-this-one"}))
    assert "Authentication failed" in refusal and "not-this-one" not in refusal
    assert "certificate verify failed" in weir_run.error(whole(url, **good | {"tls_ca": certificates.stranger}))
    assert "certificate verify failed" in weir_run.error(whole(url.replace("127.0.0.1", "localhost"), **good))


# ---- In the server ----


def test_topic_to_topic_is_exactly_once_through_kills_and_an_outage(serve, weir_run, kafka, pytestconfig):
    source, target = kafka.create(2), kafka.create(2)
    query = "SELECT n % 7 AS k, count(*) AS c, sum(n) AS n FROM s [TUMBLE 10 SECONDS] GROUP BY 1"
    server = serve(script=stream(kafka.url(source)) + sink(kafka.url(target), query, key="k"))
    chance, step, rounds = random.Random(7), 2000, pytestconfig.getoption("kills")

    def written():
        return sum(kafka.ends(target))

    for first in range(0, step * rounds, step):
        enough = written() + chance.randrange(1, 500)
        for partition in range(2):
            kafka.send(source, events(range(first + partition, first + step, 2)), partition)
        if first == step:
            with kafka.away():
                await_state(server, "STREAMS", "s", "retrying")
        if first // step % 2:
            # Rows that are committed come again in the replay.
            wait_until(lambda least=first * 7 // 10: len(kafka.read(target)) > least)
        else:
            # The ends move before a transaction commits, so this kill mostly falls inside one.
            wait_until(lambda enough=enough: written() > enough)
        server.restart(kill=True)
    for partition in range(2):
        kafka.send(source, events([step * rounds + 100]), partition)
    expected = weir_run(weir_run.counting(step * rounds) + query).rows
    rows = wait_until(lambda: len(rows := kafka.rows(target)) >= len(expected) and rows)
    assert sorted(map(json.dumps, rows)) == sorted(map(json.dumps, expected))
    assert server.sql("SELECT * FROM weir_rejects") == []


def test_a_stream_waits_for_its_topic_and_finds_new_partitions(serve, kafka):
    topic = new_topic()
    server = serve(script=stream(kafka.url(topic), "EVENT TIME ARRIVAL", start_at="latest") + KEEP)
    assert "does not exist" in await_state(server, "STREAMS", "s", "retrying")
    kafka.send(kafka.create(topic=topic), events([1]))
    assert kept(server, 1) == [1]
    kafka.admin.create_partitions([confluent_kafka.admin.NewPartitions(topic, 2)])[topic].result()
    wait_until(lambda: kafka.partitions(topic) == 2)
    kafka.send(topic, events([2]), 1, kafka.producer())
    assert kept(server, 2) == [1, 2]


def test_latest_is_settled_at_the_first_start(serve, kafka):
    topic = topic_of(kafka, events([1]))
    server = serve(script=stream(kafka.url(topic), "EVENT TIME ARRIVAL", start_at="latest") + KEEP)
    await_state(server, "STREAMS", "s", "running")
    server.kill()
    kafka.send(topic, events([2]))
    assert kept(server.start(), 1) == [2]


def test_messages_that_retention_removed_unread_are_reported(serve, kafka):
    topic = topic_of(kafka, events(range(3)))
    server = serve(script=stream(kafka.url(topic), "EVENT TIME ARRIVAL") + KEEP)
    kept(server, 3)
    server.stop()
    kafka.send(topic, events(range(3, 8)))
    trim(kafka, topic, 6)
    assert kept(server.start(), 5) == [0, 1, 2, 6, 7]
    [bad] = server.sql("SELECT * FROM weir_rejects")
    assert "removed offsets 3 to 5" in bad["reason"]


def test_the_removal_of_a_transactions_marker_is_no_loss(serve, weir_run, kafka):
    topic = kafka.create()
    weir_run(weir_run.counting(2) + sink(kafka.url(topic)))
    server = serve(script=stream(kafka.url(topic), "LATENESS 1 HOUR IDLE 1 SECOND") + KEEP)
    # Only IDLE frees these rows, so the stream has seen the end of the partition.
    kept(server, 2)
    server.stop()
    trim(kafka, topic, kafka.ends(topic)[0])
    await_state(server.start(), "STREAMS", "s", "running")
    assert server.sql("SELECT * FROM weir_rejects") == []


def test_a_script_that_ends_in_subscribe_gets_the_backlog(server, kafka):
    script = stream(kafka.url(topic_of(kafka, events(range(3)))), "EVENT TIME ARRIVAL") + "SUBSCRIBE SELECT n FROM s"
    connection, response = server.send("POST", "/api/sql", script)
    with closing(connection):
        assert [json.loads(response.readline())["n"] for _ in range(3)] == [0, 1, 2]


def test_views_that_come_one_by_one_get_the_backlog_and_a_later_sink_repeats_none(serve, kafka):
    topic = topic_of(kafka, events(range(3)))
    server = serve(script=stream(kafka.url(topic), "EVENT TIME ARRIVAL"))
    await_rows(server, "SELECT * FROM s", 3)
    server.restart(kill=True)
    for statement in ["CREATE VIEW v AS SELECT n FROM s", *KEEP.split(";")[:2]]:
        server.sql(statement)
    assert kept(server, 3) == numbers(server.sql("SELECT n FROM v")) == [0, 1, 2]
    server.sql("DROP VIEW v; DROP SINK keep")
    server.restart(kill=True).sql(KEEP.split(";")[1])
    kafka.send(topic, events([3]))
    assert kept(server, 4) == [0, 1, 2, 3]


def test_a_replaced_sink_first_delivers_what_it_had(serve, kafka):
    topic = kafka.create()
    server = serve(script=f"CREATE STREAM s {COLUMNS};" + sink(kafka.url(topic)))
    for n in range(4):
        server.push("s", events([n]))
        server.sql("FLUSH;" + sink(kafka.url(topic), f"SELECT * FROM s WHERE n > {n}").replace(" ", " OR REPLACE ", 1))
    assert wait_until(lambda: 3 in (found := numbers(kafka.rows(topic))) and found) == [0, 1, 2, 3]


@pytest.mark.parametrize("new_count", [1, 9])
def test_a_recreated_topic_stops_its_stream(serve, kafka, new_count):
    topic = topic_of(kafka, events(range(3)))
    server = serve(script=stream(kafka.url(topic), "EVENT TIME ARRIVAL") + KEEP)
    kept(server, 3)
    server.stop()
    kafka.admin.delete_topics([topic])[topic].result()
    kafka.send(kafka.create(topic=topic), events(range(100, 100 + new_count)), producer=kafka.producer())
    assert "recreated" in await_state(server.start(), "STREAMS", "s", "failed")
    assert kept(server, 3) == [0, 1, 2]


def test_a_partition_that_leads_waits_in_the_broker(serve, kafka):
    topic = kafka.create(2)
    padding = "x" * 4000
    kafka.send(topic, (row | {"padding": padding} for row in events(range(12000))))
    columns = "(ts TIMESTAMP, n BIGINT, padding TEXT)"
    server = serve("--memory", "256MB", script=stream(kafka.url(topic), columns=columns, retain=1) + KEEP)
    wait_until(lambda: server.sql("SHOW STREAMS")[0]["waiting"] > 1000)
    # A second stream reads the whole backlog, which gives the first as long to do so.
    other = f"CREATE STREAM t (n BIGINT) FROM '{kafka.url(topic)}' EVENT TIME ARRIVAL WITH (retain = 1)"
    server.sql(other)
    await_rows(server, "SELECT * FROM t WHERE n = 11999", 1)
    assert server.sql("SHOW STREAMS")[0]["waiting"] < 8000
    kafka.send(topic, events([60000]), 1)
    assert kept(server, 12000) == list(range(12000))


def test_a_copy_of_the_database_is_fenced(serve, kafka, tmp_path):
    topic = kafka.create()
    old = serve(script=f"CREATE STREAM s {COLUMNS};" + sink(kafka.url(topic)))
    old.stop()
    shutil.copytree(old.directory, tmp_path / "copy/db")
    await_state(old.start(), "SINKS", "o", "running")
    with Server(old.weir, tmp_path / "copy") as new:
        new.push("s", events(range(3)))
        new.sql("FLUSH")
        wait_until(lambda: len(kafka.rows(topic)) == 3)
        old.push("s", events(range(3)))
        old.sql("FLUSH")
        assert "another writer" in await_state(old, "SINKS", "o", "failed")
        new.push("s", events([3]))
        new.sql("FLUSH")
        wait_until(lambda: 3 in numbers(kafka.rows(topic)))
    assert kafka.rows(topic) == events(range(4))


def test_a_database_that_is_put_back_from_a_copy_passes_over_no_row(serve, kafka, tmp_path):
    topic = kafka.create()
    server = serve(script=f"CREATE STREAM s {COLUMNS} EVENT TIME ts;" + sink(kafka.url(topic)))
    server.stop()
    shutil.copytree(server.directory, tmp_path / "copy/db")
    server.start()
    for n in range(20):
        server.push("s", events([n]))
    server.sql("FLUSH")
    wait_until(lambda: len(kafka.rows(topic)) == 20)
    server.stop()
    with Server(server.weir, tmp_path / "copy") as restored:
        restored.push("s", events([100]))
        restored.sql("FLUSH")
        wait_until(lambda: 100 in numbers(kafka.rows(topic)))
        assert "twice" in await_rows(restored, "SELECT * FROM weir_rejects", 1)[0]["reason"]
