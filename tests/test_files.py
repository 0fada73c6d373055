"""Files that are too large, too odd or too binary for a SQL test."""

import csv
import gzip
import io
import json
import os
import random
import stat
import struct
import subprocess
from datetime import datetime, timedelta

import pytest

from support import SHARED

EVENTS = "ts,name,v\n2026-01-13 10:00:00,Zoë,1.5\n2026-01-13 10:00:01,b,2\n"
# Several chunks, and far past the sample that types are first inferred from.
MANY = 60_000


@pytest.fixture
def run(weir, tmp_path):
    def run(sql, *arguments, files=None, stdin=b""):
        for name, content in (files or {}).items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        command = [weir, "run", "-c", sql, *arguments]
        return subprocess.run(command, cwd=tmp_path, input=stdin, capture_output=True, timeout=60)

    return run


def output(done):
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode()


def objects(done):
    return [json.loads(line) for line in output(done).split("\n")[:-1]]


def error(done):
    assert (done.returncode, done.stdout) == (1, b"")
    return done.stderr.decode()


@pytest.mark.parametrize(
    "content",
    [
        EVENTS.replace("\n", "\r\n"),
        EVENTS.replace("\n", "\r"),
        "\ufeff" + EVENTS.rstrip() + "\r\n \n\n",
        EVENTS.rstrip(),
        EVENTS.replace(",", "\t"),
        EVENTS.replace(",", ", "),
        gzip.compress(EVENTS[:30].encode()) + gzip.compress(EVENTS[30:].encode()),
        gzip.compress(EVENTS.encode()) + bytes(500),
    ],
    ids=["crlf", "cr", "bom", "unended", "tabs", "spaced", "gzip", "padded gzip"],
)
def test_ways_of_saving_a_file(run, content):
    assert output(run("SELECT * FROM 'f.csv'", files={"f.csv": content})) == EVENTS


@pytest.mark.parametrize("encoding", ["windows-1252", "utf-16", "utf-16le"])
def test_another_encoding_must_be_named(run, encoding):
    files = {"f.csv": EVENTS.encode(encoding)}
    assert "encoding" in error(run("SELECT * FROM 'f.csv'", files=files))
    assert output(run(f"CREATE TABLE t FROM 'f.csv' WITH (encoding = '{encoding}'); SELECT * FROM t")) == EVENTS


@pytest.mark.parametrize("name", ["o.csv.gz", "o.tsv.zst", "o.jsonl.zst"])
def test_compressed_output_reads_back_and_a_cut_is_noticed(run, tmp_path, name):
    text = "n,word\n" + "".join(f"{n},w{n}\n" for n in range(MANY))
    output(run("SELECT * FROM 'f.csv'", "--output", name, files={"f.csv": text}))
    assert output(run(f"SELECT * FROM '{name}'")) == text
    assert "cut short" in error(run(f"SELECT * FROM '{name}'", files={name: (tmp_path / name).read_bytes()[:-3]}))


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("path", ["f.csv", "-"])
def test_random_quoting_across_chunks(run, threads, path):
    rng = random.Random(1)
    rows = [[str(n), "<" + "".join(rng.choices('ab ,"\n\r;é', k=rng.randrange(70))) + ">"] for n in range(20_000)]
    text = io.StringIO()
    csv.writer(text).writerows([["n", "note"], *rows])
    sql = f"CREATE STREAM s (n INTEGER, note TEXT) FROM '{path}'; SELECT * FROM s"
    done = run(sql, "--threads", threads, files={"f.csv": text.getvalue()}, stdin=text.getvalue().encode())
    assert list(csv.reader(io.StringIO(output(done), newline="")))[1:] == rows


@pytest.mark.parametrize("indent", [None, 1])
def test_random_json_across_chunks(run, indent):
    rng = random.Random(2)
    rows = [
        {"n": n, "s": "<" + "".join(rng.choices('abcdefgh"\\\n}é', k=rng.randrange(4))), "v": rng.choice([None, n / 7])}
        for n in range(20_000)
    ]
    text = json.dumps(rows, indent=1) if indent else "".join(json.dumps(row) + "\n" for row in rows)
    assert objects(run("SELECT * FROM 'f.json'", "--format", "jsonl", files={"f.json": text})) == rows


def test_doubles_are_read_exactly_and_written_shortest(run):
    rng = random.Random(3)
    values = [struct.unpack("d", struct.pack("Q", rng.randrange(1, 0x7FF << 52)))[0] for _ in range(5000)]
    values += [round(rng.uniform(-1, 1) * 10 ** rng.randrange(-5, 18), rng.randrange(22)) for _ in range(20_000)]
    lines = output(run("SELECT v FROM 'f.csv'", files={"f.csv": "v\n" + "\n".join(map(repr, values))})).split()
    assert lines[1:] == [repr(v).removesuffix(".0").replace("e+", "e").replace("e-0", "e-") for v in values]


def test_timestamps_and_integers_are_written_as_they_were_read(run):
    rng = random.Random(4)
    lines = ["ts,n"]
    for _ in range(20_000):
        second = datetime(1680, 1, 1) + timedelta(seconds=rng.randrange(580 * 365 * 86400))
        fraction = f".{rng.randrange(10**9):09}"[: rng.randrange(11)].rstrip("0").rstrip(".")
        lines.append(f"{second}{fraction},{rng.randrange(-(2**63), 2**63) >> rng.randrange(64)}")
    assert output(run("SELECT * FROM 'f.csv'", files={"f.csv": "\n".join(lines)})).split("\n")[:-1] == lines


@pytest.mark.parametrize(
    ("early", "late", "first_and_last"),
    [
        ("1", "2.5", [1, 2.5]),
        ("1", "007", ["1", "007"]),
        ("", "4", [None, 4]),
        ("1", "1.234,5", [1, 1234.5]),
        ("01/02/2026", "01/13/2026", ["2026-01-02", "2026-01-13"]),
        ("2026-01-02", "2026-01-02 10:00", ["2026-01-02 00:00:00", "2026-01-02 10:00:00"]),
    ],
)
def test_a_late_value_decides_the_type(run, early, late, first_and_last):
    text = "n;v\n" + "".join(f"{n};{early}\n" for n in range(MANY)) + f"{MANY};{late}\n"
    done = run(f"SELECT v FROM 'f.csv' WHERE n % {MANY} = 0", "--format", "jsonl", files={"f.csv": text})
    assert [row["v"] for row in objects(done)] == first_and_last


def test_a_doubt_after_the_sample_is_not_missed(run):
    assert "timestamp_format" in error(
        run("SELECT day FROM 'f.csv'", files={"f.csv": "day\n" + "01/01/2026\n" * MANY + "01/02/2026\n"})
    )


def test_late_keys_and_columns_are_found(run):
    files = {"f.jsonl": '{"a": 1}\n' * MANY + '{"b": 2}\n', "1.csv": "a\n" + "10000\n" * MANY, "2.csv": "b\n2\n"}
    for path in ("f.jsonl", "?.csv"):
        assert output(run(f"SELECT sum(b) AS b FROM '{path}'", files=files)) == "b\n2\n"
        assert output(run(f"SELECT * FROM '{path}' WHERE a IS NULL")) == "a,b\n,2\n"


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_late_bad_row_has_its_line(run, tmp_path, line_end):
    text = ("n,note\n" + '1,"a\nb"\n' * MANY + "oops,c\n2,d\n").replace("\n", line_end)
    sql = "CREATE STREAM s (n INTEGER, note TEXT) FROM 'f.csv'; SELECT n FROM s WHERE n > 1"
    assert f"f.csv, line {2 * MANY + 2}: " in error(run(sql, files={"f.csv": text}))
    assert output(run(sql, "--rejects", "rejects.csv")) == "n\n2\n"
    assert f"{2 * MANY + 2}" in (tmp_path / "rejects.csv").read_text()


def test_limits(run):
    def wide(count):
        return ",".join(f"c{n}" for n in range(count)) + "\n" + ",".join("1" * count)

    def deep(depth):
        return '{"a":' * depth + "1" + "}" * depth

    count = "SELECT count(*) AS n FROM 'f'"
    for content in (wide(10_000), deep(1024), "a,b\n1," + "x" * ((64 << 20) - 2) + "\n"):
        assert output(run(count, files={"f": content})) == "n\n1\n"
    assert "10,000" in error(run(count, files={"f": wide(10_001)}))
    assert "10,000" in error(run(count, files={"f": "".join(f'{{"k{n}": 1}}\n' for n in range(10_001))}))
    assert "1,024" in error(run(count, files={"f": deep(1025)}))
    assert "line 3: the row is longer than the limit of 64 MiB" in error(
        run(count, files={"f": 'a,b\n1,2\n3,"' + "x\n" * (33 << 20)})
    )


def test_output_keeps_links_and_permissions(run, tmp_path):
    (tmp_path / "secret.csv").write_text("old")
    (tmp_path / "secret.csv").chmod(0o600)
    (tmp_path / "link.csv").symlink_to("secret.csv")
    output(run("SELECT 1 AS a", "--output", "link.csv"))
    assert (tmp_path / "link.csv").is_symlink()
    assert (tmp_path / "secret.csv").read_text() == "a\n1\n"
    assert stat.S_IMODE((tmp_path / "secret.csv").stat().st_mode) == 0o600
    assert len(list(tmp_path.iterdir())) == 2


def test_output_to_a_named_pipe_or_an_open_file(weir, tmp_path):
    command = [weir, "run", "-c", "SELECT 1 AS a", "--output"]
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen([*command, tmp_path / "pipe"]):
        assert (tmp_path / "pipe").read_text() == "a\n1\n"
    (tmp_path / "log").write_text("before\n")
    with (tmp_path / "log").open("a") as log:
        subprocess.run([*command, "/dev/stdout"], stdout=log, check=True)
    assert (tmp_path / "log").read_text() == "before\na\n1\n"


@pytest.mark.skipif(not (SHARED / "data/csv-spectrum").exists(), reason="../shared/data is absent")
def test_csv_spectrum(run):
    paths = sorted((SHARED / "data/csv-spectrum/csvs").iterdir())
    assert paths
    for path in paths:
        expected = json.loads((path.parents[1] / "json" / f"{path.stem}.json").read_text())
        columns = ", ".join(f'"{name}" TEXT' for name in expected[0])
        done = run(f"CREATE TABLE t ({columns}) FROM '{path}'; SELECT * FROM t", "--format", "jsonl")
        assert objects(done) == expected


@pytest.mark.parametrize(("late", "reason"), [('{"a": 1.5}', "not a valid BIGINT"), ('{"a": 1, "b": 2}', 'key "b"')])
def test_a_pipe_rejects_what_its_first_rows_did_not_show(run, tmp_path, late, reason):
    rows = ('{"a": 1}\n' * MANY + f"{late}\n" * 2 + '{"a": 2}\n').encode()
    done = run("SELECT * FROM s WHERE a > 1", "--input", "s=-", "--rejects", "rejects.jsonl", stdin=rows)
    assert output(done) == "a\n2\n"
    assert (tmp_path / "rejects.jsonl").read_text().replace("\\", "").count(reason) == 2


@pytest.mark.parametrize("name", ["PAR1\x15", "BZh91AY&SY", "PK\x03\x04", "\ufeffa", "{a}", "[]", "# a", "sep=;x"])
def test_a_first_name_is_not_taken_for_the_mark_of_a_format(run, name):
    row = {name: 1, "b": 2}
    output(run("COPY (SELECT * FROM 'in.jsonl') TO 'out'", files={"in.jsonl": json.dumps(row)}))
    assert objects(run("SELECT * FROM 'out'", "--format", "jsonl")) == [row]


@pytest.mark.parametrize("rows", [1, MANY])
def test_a_decimal_comma_says_nothing_of_a_file_with_another_separator(run, rows):
    files = {"1.csv": "k;v\n" + "a;1,5\n" * rows, "2.csv": "k,v\nb,1.234\n"}
    assert "decimal" in error(run("SELECT max(v) FROM '?.csv'", files=files))
    assert output(run("SELECT count(k) AS n FROM '?.csv'")) == f"n\n{rows + 1}\n"


@pytest.mark.parametrize("place", [1, 300, MANY])
def test_a_stray_word_is_found_wherever_it_is(run, place):
    values = [str(n) for n in range(MANY)]
    values.insert(place, "broken")
    done = run("SELECT max(v) FROM 'f.csv'", files={"f.csv": "v\n" + "\n".join(values)})
    assert f'f.csv, line {place + 2}: "broken"' in error(done)


def test_a_column_of_words_is_ordered_as_text_though_it_begins_with_numbers(run):
    text = "v\n1\nx\n" + "10000\n" * MANY + "word\n" * MANY
    assert output(run("SELECT max(v) AS v FROM 'f.csv'", files={"f.csv": text})) == "v\nx\n"


@pytest.mark.parametrize("name", ["o.csv", "o.tsv.gz"])
@pytest.mark.parametrize(
    "rows",
    [
        [(None, None), (1, 2), (None, None)],
        [("x", "y"), (None, None), (None, ""), ("", None), ("", "")],
        [(None, None, None)],
        [(None,), (1,), (None,), (None,)],
        [("x",), ("",), (None,), (None,)],
    ],
    ids=str,
)
def test_a_row_of_nulls_reads_back(run, rows, name):
    rows = [dict(zip("abc", row, strict=False)) for row in rows]
    output(run("SELECT * FROM 'f.json'", "--output", name, files={"f.json": json.dumps(rows)}))
    assert objects(run(f"SELECT * FROM '{name}'", "--format", "jsonl")) == rows


def test_the_last_letter_of_an_encoding_with_combining_accents_is_kept(run):
    sql = "CREATE TABLE t FROM 'f.csv' WITH (encoding = 'windows-1258'); SELECT * FROM t"
    assert output(run(sql, files={"f.csv": "n,city\n1,Hue"})) == "n,city\n1,Hue\n"


def test_zstd_with_a_long_window(run):
    header, last_block = b"\x28\xb5\x2f\xfd\x00" + bytes([(28 - 10) << 3]), (4 << 3 | 1).to_bytes(3, "little")
    assert output(run("SELECT * FROM 'f'", "--memory", "1GB", files={"f": header + last_block + b"a\n1\n"})) == "a\n1\n"
    assert "--memory" in error(run("SELECT * FROM 'f'", "--memory", "100MB"))
