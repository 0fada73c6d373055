"""Three workloads on a Spark cluster of two workers on this machine: Weir beside Spark SQL, from the same Parquet."""

import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq

import weir
from bench.data import Shape, make_streams
from bench.plan import Plan
from bench.timing import Answer, Comparison, beside_best_peer, race
from bench.workloads import Workloads

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

WORKERS = 2
# As docs/scaling.md advises. Spark SQL does not use Arrow.
ARROW_SETTINGS: dict[str, str | int] = {
    "spark.sql.execution.arrow.maxBytesPerBatch": 2**31 - 1,
    "spark.executor.extraJavaOptions": "-Darrow.enable_unsafe_memory_access=true",
}
WARM_UP_ROWS = 200_000


@contextmanager
def local_cluster(folder: Path, megabytes: int) -> Iterator["SparkSession"]:
    """A master and two workers of one core each, on loopback, with all their files in `folder`."""
    import pyspark
    from pyspark.sql import SparkSession

    # Workers write their logs under SPARK_HOME.
    home = folder / "spark"
    home.mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__file__).parent / name)
    environment = {
        "SPARK_HOME": str(home),
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "SPARK_LOCAL_DIRS": str(folder),
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
    }
    settings: dict[str, str | int | float | bool | None] = {
        "spark.master": f"local-cluster[{WORKERS},1,{megabytes}]",
        "spark.driver.memory": "512m",
        "spark.executor.memory": f"{megabytes}m",
        "spark.executorEnv.PYTHONPATH": str(Path(weir.__file__).parent.parent),
        "spark.scheduler.minRegisteredResourcesRatio": 1,
        "spark.cores.max": WORKERS,
        "spark.sql.shuffle.partitions": WORKERS,
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.warehouse.dir": str(folder / "warehouse"),
        "spark.ui.enabled": False,
        "spark.ui.showConsoleProgress": False,
        "spark.master.rest.enabled": False,
        "spark.log.level": "OFF",
    }
    with mock.patch.dict(os.environ, environment):
        session = SparkSession.builder.config(map=settings | ARROW_SETTINGS).getOrCreate()
    with session:
        yield session


def spark_queries(workloads: Workloads) -> dict[str, str]:
    """The quickest forms that we know. A sliding frame is summed anew for each row, so it is a difference of totals."""
    by_time = "PARTITION BY key ORDER BY unix_micros(ts)"
    before = f"{by_time} RANGE BETWEEN UNBOUNDED PRECEDING AND {workloads.sliding_span} PRECEDING"
    gap = 2 * workloads.meeting
    return {
        "apply_avg": f"""SELECT key, ts, val, (sum(val) OVER upto - coalesce(sum(val) OVER gone, 0))
                                              / (count(val) OVER upto - count(val) OVER gone) AS x
                         FROM a WINDOW upto AS ({by_time}), gone AS ({before})""",
        "session": f"""SELECT key, session_window.start, session_window.end, count(*) AS x
                       FROM a GROUP BY key, session_window(ts, '{gap - 1} microseconds')""",
        "asof": """SELECT key, val + latest AS x
                   FROM (SELECT key, val, is_a, last(other, true) OVER (PARTITION BY key ORDER BY ts, is_a
                                                                       ROWS UNBOUNDED PRECEDING) AS latest
                         FROM (SELECT key, ts, val, NULL AS other, true AS is_a FROM a
                               UNION ALL SELECT key, ts, NULL, val, false FROM b))
                   WHERE is_a AND latest IS NOT NULL""",
    }


def load(session: "SparkSession", folder: Path, shape: Shape, seed: int) -> dict[str, "DataFrame"]:
    frames = {}
    for name, rows in zip("ab", make_streams(shape, seed), strict=True):
        path = folder / f"{name}-{shape.rows}-{shape.key_count}.parquet"
        instants = rows.set_column(0, "ts", rows["ts"].cast(pa.timestamp("us", "UTC")))
        pq.write_table(instants, path, row_group_size=-(-shape.rows // 16))
        frames[name] = session.read.parquet(str(path))
        frames[name].createOrReplaceTempView(name)
    return frames


def total(make: Callable[[], "DataFrame"], checked: list[str]) -> Answer:
    return tuple(make().selectExpr("count(*)", *(f"sum({name})" for name in checked)).collect()[0])


def measure(session: "SparkSession", folder: Path, shape: Shape, plan: Plan, repeats: int) -> Iterator[Comparison]:
    frames, workloads = load(session, folder, shape, plan.seed), Workloads(shape)
    peers = spark_queries(workloads)
    for name in plan.chosen(peers):
        query = workloads.get(name)
        contestants = {
            "Weir": partial(total, partial(weir.spark.sql, query.weir, a=frames["a"], b=frames["b"]), query.checked),
            "Spark": partial(total, partial(session.sql, peers[name]), query.checked),
        }
        yield beside_best_peer("cluster", f"{name}, {shape.key_count:,} keys", race(contestants, repeats), 2)


def cluster(plan: Plan) -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory() as folder, local_cluster(Path(folder), 2048) as session:
        # Both sides wait for the JVM's compiler and for processes to start, once.
        list(measure(session, Path(folder), Shape(min(WARM_UP_ROWS, plan.rows // 2), 1000), plan, 2))
        for key_count in plan.keys:
            yield from measure(session, Path(folder), Shape(plan.rows, key_count), plan, plan.repeats)
