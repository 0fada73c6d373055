"""`weir shell`, on a pseudo-terminal and on a pipe."""

import os
import subprocess

import pexpect
import pytest

from support.terminal import spawn, wait_until_busy

UP, BACKSPACE = "\x1b[A", "\x7f"


def start(weir, folder):
    child = spawn(weir, "shell", cwd=folder, WEIR_HISTORY=str(folder / "history"))
    child.expect("weir> ")
    return child


def answer(shell, keys):
    shell.send(keys + "\r")
    shell.expect(r"\(\d+ rows?\)\s+weir> ")
    return shell.before.split()[-1]


@pytest.fixture
def shell(weir, tmp_path):
    with start(weir, tmp_path) as child:
        yield child


def test_a_statement_runs_at_its_semicolon(shell):
    shell.send("SELECT 'a;' || -- not here;\r")
    shell.expect(r"\.\.> ")
    assert answer(shell, "'é' AS x;") == "a;é"


def test_an_error_does_not_end_the_shell(shell):
    shell.send("SELECT nothing;\r")
    shell.expect("error.*weir> ")
    assert answer(shell, "SELECT 6 * 7;") == "42"
    shell.sendeof()
    shell.expect(pexpect.EOF)
    assert shell.wait() == 0


def test_history_keeps_a_whole_statement_for_the_next_shell(shell, weir, tmp_path):
    assert answer(shell, "SELECT 40\r+ 2;") == "42"
    shell.send("\\q\r")
    shell.expect(pexpect.EOF)
    assert (tmp_path / "history").stat().st_mode & 0o077 == 0
    with start(weir, tmp_path) as second:
        assert answer(second, f"{UP}{UP}{BACKSPACE}{BACKSPACE}3;") == "43"


def test_two_shells_keep_each_others_history(shell, weir, tmp_path):
    with start(weir, tmp_path) as second:
        assert answer(second, "SELECT 22;") == "22"
    assert answer(shell, "SELECT 11;") == "11"
    with start(weir, tmp_path) as third:
        assert answer(third, UP + UP) == "22"


def test_history_is_kept_only_in_a_regular_file(weir, tmp_path):
    os.mkfifo(tmp_path / "history")
    with start(weir, tmp_path) as shell:
        assert answer(shell, "SELECT 1;") == "1"


def test_redirected_results_hold_nothing_else(weir, tmp_path):
    with spawn("sh", "-c", f"'{weir}' shell > out.csv", cwd=tmp_path, WEIR_HISTORY="") as shell:
        shell.expect("weir> ")
        shell.send("SELECT 1 AS x;\r")
        shell.expect(r"\n.*weir> ")
        shell.sendeof()
        shell.expect(pexpect.EOF)
    assert (tmp_path / "out.csv").read_text() == "x\n1\n"


def test_tab_completes_words_and_paths(shell, tmp_path):
    (tmp_path / "readings.csv").write_text("kilowatts,kilograms\n17,3\n")
    assert answer(shell, "CREATE TABLE meters FROM 'read\t'; selec\t 1;") == "1"
    shell.send("SELECT kilo\t")
    shell.expect("kilograms  kilowatts")
    assert answer(shell, "w\t FROM mete\t;") == "17"


def test_ctrl_c_drops_the_statement_being_typed(shell):
    shell.send("SELECT 1 +\r")
    shell.expect(r"\.\.> ")
    shell.sendintr()
    shell.expect("weir> ")
    assert answer(shell, "SELECT 5;") == "5"


def test_ctrl_c_stops_a_query(shell, tmp_path):
    (tmp_path / "s.csv").write_text("ts,v\n2000-01-01 00:00:00,1\n2026-01-01 00:00:00,2\n")
    shell.send("SELECT * FROM RSTREAM [1 MILLISECOND] (SELECT v FROM 's.csv' [ROWS 1]) WHERE v < 0;\r")
    wait_until_busy(shell)
    shell.sendintr()
    shell.expect(r"Cancelled\.\s+weir> ")
    assert answer(shell, "SELECT 5;") == "5"


def test_a_pipe_goes_on_after_an_error_and_reports_it(weir, tmp_path):
    (tmp_path / "v.sql").write_text("CREATE VIEW v AS SELECT 2 AS y;")
    script = "\ufeff\\timing\r\n-- a comment\nSELECT 1 AS x;\nSELECT nothing;\n/* a\n*/\n\\i 'v.sql';\nSELECT *\nFROM v"
    done = subprocess.run([weir, "shell"], input=script, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "x\n1\ny\n2\n")
    assert "nothing" in done.stderr and done.stderr.count("error:") == 1


def test_a_nul_in_a_pipe_cuts_no_statement_short(weir):
    done = subprocess.run([weir, "shell"], input="SELECT 1\0 + 5\n;", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (1, "")
    assert "NUL" in done.stderr
