"""Fetches Flink, and runs Peer.java on it."""

import contextlib
import importlib
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pyarrow as pa

from bench.timing import Answer

HERE = Path(__file__).resolve().parent
TYPES = {pa.int64(): "BIGINT", pa.string(): "STRING", pa.timestamp("ms"): "TIMESTAMP(3)"}
# Room enough that the collector seldom runs, and the collector that costs the least CPU time.
JAVA = ["java", "-XX:+UseSerialGC", "-XX:InitialRAMPercentage=35", "-XX:MaxRAMPercentage=50"]


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    answer: Answer


def compile_peer(folder: Path) -> str:
    """Gives the class path."""
    sys.path.append(str(HERE.parent.parent / "tests"))
    jars = importlib.import_module("support.maven").fetch_jars(HERE / "pom.xml")
    subprocess.run(["javac", "-proc:none", "-cp", f"{jars}/*", "-d", folder, HERE / "Peer.java"], check=True)
    (folder / "META-INF/services").mkdir(parents=True)
    (folder / "META-INF/services/org.apache.flink.table.factories.Factory").write_text("Peer\n")
    return f"{folder}:{jars}/*"


def save_table(name: str, table: pa.Table, path: Path) -> str:
    """Gives the line that has Peer.java load it."""
    frame = pl.DataFrame(table).with_columns(pl.col(pl.Datetime).dt.epoch("ms"))
    frame.write_csv(path, separator="\t", include_header=False)
    columns = [f"{field.name} {TYPES[field.type]}" for field in table.schema]
    watermark = ["WATERMARK FOR ts AS ts - INTERVAL '4' SECOND"] if "ts" in table.column_names else []
    return f"table\t{name}\t{', '.join(columns + watermark)}\t{path}"


@contextlib.contextmanager
def start_flink(tables: Mapping[str, pa.Table]) -> Iterator[Callable[[str], Run]]:
    with tempfile.TemporaryDirectory() as folder:
        command = [*JAVA, f"-Djava.io.tmpdir={folder}", "-cp", compile_peer(Path(folder)), "Peer"]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as peer:

            def run(sql: str) -> Run:
                print("query", " ".join(sql.split()), sep="\t", file=peer.stdin, flush=True)
                assert peer.stdout is not None
                if not (line := peer.stdout.readline()):
                    raise RuntimeError(f"Flink failed on: {sql}")
                seconds, cpu_seconds, *answer = map(float, line.split())
                return Run(seconds, cpu_seconds, tuple(answer))

            try:
                for name, table in tables.items():
                    print(save_table(name, table, Path(folder, f"{name}.tsv")), file=peer.stdin, flush=True)
                yield run
            finally:
                peer.kill()
