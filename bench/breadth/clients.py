"""Each type through the command, Python and the server, and each family of cases on a stored table."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import duckdb
import psycopg
import pyarrow as pa

import weir
from bench.breadth.suite import TOTALS, chosen_families, digested, total_of
from bench.breadth.table import TYPED, make_table
from bench.engines import connect_duckdb
from bench.file_suites import COMMAND
from bench.plan import Plan
from bench.postgres_suite import start_weir
from bench.timing import Answer, Comparison, beside_best_peer, race

Server = psycopg.Connection[tuple[float, ...]]
Fetch = Callable[[str, Path], None]


def compare(
    plan: Plan,
    name: str,
    ours: Callable[[], Answer | None],
    theirs: Callable[[], Answer | None],
    read_answer: Callable[[], Answer] | None = None,
) -> Comparison:
    return beside_best_peer("clients", name, race({"Weir": ours, "DuckDB": theirs}, plan.repeats, read_answer), 1)


def run_command(*arguments: str | Path) -> str:
    return subprocess.run([COMMAND, "run", *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


@contextmanager
def open_psql(dsn: str) -> Iterator[Fetch]:
    """One psql for all queries: it takes longer to start than to fetch, and DuckDB's connection is open too."""
    command = ["psql", "-Xq", "-vON_ERROR_STOP=1", dsn]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as psql:

        def fetch(query: str, target: Path) -> None:
            assert psql.stdin and psql.stdout
            print(
                f"COPY ({query}) TO STDOUT (FORMAT csv, HEADER) \\g '{target}'\n\\echo done",
                file=psql.stdin,
                flush=True,
            )
            if psql.stdout.readline() != "done\n":
                raise RuntimeError(f"psql could not run {query}")

        yield fetch


def one_type(plan: Plan, name: str, frame: pa.Table, folder: Path, fetch: Fetch) -> Iterator[Comparison]:
    """Half the rows of a column go from a file to a file, from a frame to a frame, and from a table to a client."""
    source, target = folder / "source.csv", folder / "target.csv"
    ours, theirs, results = weir.connect(), connect_duckdb(), []
    theirs.from_arrow(frame).create("stored")
    theirs.execute(f"COPY stored TO '{source}'")
    kind = str(theirs.table("stored").select("x").types[0])
    select = "SELECT x FROM {} WHERE few < 5"

    def read_target() -> Answer:
        return total_of(theirs.read_csv(str(target), dtype={"x": kind}))

    def copy_in_duckdb(table: str) -> None:
        theirs.execute(f"COPY ({select.format(table)}) TO '{target}'")

    def convert() -> None:
        script = f"CREATE TABLE t (few BIGINT, x {kind}) FROM '{source}'; {select.format('t')}"
        run_command("-c", script, "--output", target)

    def frame_in_weir() -> None:
        ours.table("frame", frame)
        results.append(ours.sql(select.format("frame")).to_arrow())

    def frame_in_duckdb() -> None:
        results.append(pa.table(theirs.register("frame", frame).sql(select.format("frame"))))

    served = select.format(f"(SELECT few, {TYPED[name]} AS x FROM t)")
    from_file = f"read_csv('{source}', columns = {{few: 'BIGINT', x: '{kind}'}}, header = true, auto_detect = false)"
    yield compare(plan, f"command: {name}", convert, partial(copy_in_duckdb, from_file), read_target)
    yield compare(
        plan, f"Python: {name}", frame_in_weir, frame_in_duckdb, lambda: total_of(theirs.from_arrow(results.pop()))
    )
    yield compare(
        plan, f"server: {name}", partial(fetch, served, target), partial(copy_in_duckdb, "stored"), read_target
    )


def one_family(
    plan: Plan, family: str, pairs: list[tuple[str, str]], folder: Path, server: Server
) -> Iterator[Comparison]:
    """All its queries in a row. The answer is their rows in all, and each one's total."""
    ours, theirs = ([TOTALS.format(sql) for sql in side] for side in zip(*pairs, strict=True))

    def combined(rows: list[tuple[float, ...]]) -> Answer:
        return (sum(row[0] for row in rows), *(row[1] for row in rows))

    def by_command() -> Answer:
        lines = run_command("--db", folder / "command", "-c", ";".join(ours)).split()
        return combined([tuple(float(field or 0) for field in line.split(",")) for line in lines if line[0].isdigit()])

    def in_duckdb(db: duckdb.DuckDBPyConnection) -> Answer:
        return combined([db.execute(sql).fetchall()[0] for sql in theirs])

    def in_opened_duckdb() -> Answer:
        with duckdb.connect(folder / "duckdb") as db:
            return in_duckdb(db)

    def by_server() -> Answer:
        return combined([server.execute(sql.encode()).fetchall()[0] for sql in ours])

    yield compare(plan, f"command: all of {family}", by_command, in_opened_duckdb)
    with duckdb.connect(folder / "duckdb") as db:
        yield compare(plan, f"server: all of {family}", by_server, partial(in_duckdb, db))


def store_everywhere(table: pa.Table, folder: Path) -> None:
    for path in ("command", "server/db"):
        (folder / path).parent.mkdir(exist_ok=True)
        with weir.connect(folder / path) as db:
            db.table("made", table)
            db.sql("CREATE TABLE t AS SELECT * FROM made")
    with duckdb.connect(folder / "duckdb") as peer:
        peer.from_arrow(table).create("t")


def clients(plan: Plan) -> Iterator[Comparison]:
    table = make_table(plan.rows // 20, plan.seed)
    describer = connect_duckdb().register("t", table)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store_everywhere(table, folder)
        with (
            start_weir(folder / "server") as dsn,
            psycopg.connect(dsn, autocommit=True) as server,
            open_psql(dsn) as fetch,
        ):
            for kind, column in TYPED.items() if plan.chosen(["types"]) else ():
                yield from one_type(plan, kind, pa.table({"few": table["few"], "x": table[column]}), folder, fetch)
            for family, cases in chosen_families(plan):
                if family != "order" and not cases[0].reads_stream:
                    yield from one_family(plan, family, [digested(describer, case) for case in cases], folder, server)
