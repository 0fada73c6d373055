"""`weir run` from and to the tests' Kafka broker, beside Confluent's client moving the same messages unparsed."""

import importlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import confluent_kafka

from bench.plan import Plan
from bench.timing import Answer, Comparison, beside_best_peer, race

PARTITIONS = 4
STREAM = "CREATE STREAM s (t BIGINT, meter TEXT, usage DOUBLE) FROM '{}' EVENT TIME epoch_ms(t)"


def run_weir(sql: str) -> str:
    command = [os.environ.get("WEIR", "weir"), "run", "-c", sql]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_with_weir(broker: Any, topic: str, path: Path) -> None:
    run_weir(f"{STREAM.format(path)}; CREATE SINK o TO '{broker.url(topic)}' WITH (key = 'meter') AS SELECT * FROM s")


def write_with_client(broker: Any, topic: str, messages: list[tuple[str, str]]) -> None:
    settings = {"compression_codec": "lz4", "queue_buffering_max_messages": len(messages)}
    producer = broker.producer(transactional_id=topic, **settings)
    producer.init_transactions()
    producer.begin_transaction()
    for key, value in messages:
        producer.produce(topic, value, key)
    producer.commit_transaction()


def read_with_weir(broker: Any, topic: str) -> Answer:
    stream = STREAM.format(broker.url(topic)) + " LATENESS 0 SECONDS WITH (stop_at = 'end')"
    output = run_weir(f"{stream}; SELECT count(*), avg(usage) FROM s [TUMBLE 1 MINUTE] GROUP BY meter")
    return (sum(int(line.split(",")[2]) for line in output.splitlines()[1:]),)


def read_with_client(broker: Any, topic: str, count: int) -> Answer:
    settings = broker.settings(group_id="bench", enable_auto_commit=False, fetch_queue_backoff_ms=1)
    with closing(confluent_kafka.Consumer(settings)) as consumer:
        start = confluent_kafka.OFFSET_BEGINNING
        consumer.assign([confluent_kafka.TopicPartition(topic, each, start) for each in range(PARTITIONS)])
        seen = 0
        while seen < count:
            seen += len(consumer.consume(min(10_000, count - seen)))
    return (seen,)


def kafka(plan: Plan) -> Iterator[Comparison]:
    sys.path.append(str(Path(__file__).resolve().parent.parent / "tests"))
    brokers = importlib.import_module("brokers")
    count = plan.rows // 5
    messages = [(f"m{n % 1000}", f'{{"t":{n},"meter":"m{n % 1000}","usage":{n % 977}.5}}') for n in range(count)]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "s.jsonl").write_text("".join(value + "\n" for _, value in messages))
        with closing(brokers.Kafka(folder, brokers.Certificates(folder))) as broker:
            source, target = broker.create(PARTITIONS), broker.create(PARTITIONS)
            write_with_weir(broker, source, folder / "s.jsonl")
            readers = {
                "Weir": partial(read_with_weir, broker, source),
                "client": partial(read_with_client, broker, source, count),
            }
            yield beside_best_peer("kafka", f"{count:,} messages in", race(readers, plan.repeats), 0.5)

            ends = [0]

            def count_written() -> Answer:
                """To the nearest thousand, as each transaction's markers take offsets too."""
                ends.append(sum(broker.ends(target)))
                return (round(ends[-1] - ends[-2], -3),)

            writers = {
                "Weir": partial(write_with_weir, broker, target, folder / "s.jsonl"),
                "client": partial(write_with_client, broker, target, messages),
            }
            yield beside_best_peer("kafka", f"{count:,} messages out", race(writers, plan.repeats, count_written), 0.5)
