"""Runs the examples in the README and the docs, and checks the output that they show. See tests/README.md."""

import os
import pty
import re
import shutil
import subprocess
import sys
import tty
from contextlib import suppress

import pytest

from support import ROOT
from support.sql_file import has_lines, same_csv

BLOCK = re.compile(r"^```(?P<info>.*)\n(?P<body>(?:.*\n)*?)```$", re.MULTILINE)
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/*.md"))]


def page_name(page):
    return str(page.relative_to(ROOT))


def on_terminal(command, folder, environment):
    screen, terminal = pty.openpty()
    tty.setraw(terminal)
    shown = b""
    streams = {"stdin": subprocess.DEVNULL, "stdout": terminal, "stderr": terminal}
    with subprocess.Popen(["timeout", "-s", "KILL", "60", "sh", "-c", command], cwd=folder, env=environment, **streams):
        os.close(terminal)
        with suppress(OSError):  # Linux reports the end of a terminal's output as an error.
            while chunk := os.read(screen, 65536):
                shown += chunk
    os.close(screen)
    return shown.decode()


class Examples:
    """Runs one page's blocks in a copy of examples/. Each method returns the output that the page should show."""

    def __init__(self, weir, folder):
        self.weir = weir
        self.folder = shutil.copytree(ROOT / "examples", folder / "examples")
        self.environment = os.environ | {"PATH": f"{weir.parent}{os.pathsep}{os.environ['PATH']}", "TERM": "dumb"}
        self.earlier_python = ""

    def run(self, command, status=0):
        done = subprocess.run(command, input="", cwd=self.folder, capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    def console(self, transcript):
        commands = re.findall(r"^\$ ((?:.*\\\n)*.*\n)", transcript, re.MULTILINE)
        return "".join(f"$ {line}{on_terminal(line, self.folder, self.environment)}" for line in commands)

    def sql(self, text, kind, shown):
        command = [self.weir, "run", "-c", text, "--format", "csv" if kind == "csv" else "table"]
        got = self.run(command, status=1 if kind == "error" else 0)
        agrees = {"csv": same_csv, "error": has_lines}.get(kind)
        return shown if shown and agrees and agrees(got, shown) else got

    def python(self, code):
        got = self.run([sys.executable, "-c", f"{self.earlier_python}print('\\f', end='')\n{code}"])
        self.earlier_python += code
        return got.rpartition("\f")[2]


def with_real_output(text, examples):
    blocks = list(BLOCK.finditer(text))
    real = {}
    for block, after in zip(blocks, [*blocks[1:], None], strict=False):
        adjacent = after and not text[block.end() : after.start()].strip()
        output = after if adjacent and after["info"] in ("text", "csv", "error") else None
        if title := re.search(r'title="(.+)"', block["info"]):
            (examples.folder / title[1]).parent.mkdir(parents=True, exist_ok=True)
            (examples.folder / title[1]).write_text(block["body"])
        elif block["info"] == "console":
            real[block] = examples.console(block["body"])
        elif block["info"] == "sql":
            real[output] = examples.sql(block["body"], *(output.groups() if output else ("text", "")))
        elif block["info"] == "python":
            real[output] = examples.python(block["body"])
    for block in reversed(blocks):
        # The order of rows within an instant is not promised.
        if block in real and sorted(real[block].splitlines()) != sorted(block["body"].splitlines()):
            text = text[: block.start("body")] + real[block] + text[block.end("body") :]
    return text


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_page_shows_real_output(page, weir, tmp_path, request):
    real = with_real_output(page.read_text(), Examples(weir, tmp_path))
    if request.config.getoption("--update-docs"):
        page.write_text(real)
    assert page.read_text() == real


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([\w./-]+)(?:#[\w-]+)?\)", BLOCK.sub("", page.read_text()))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_example_script_is_run():
    page = (ROOT / "examples/README.md").read_text()
    assert set(re.findall(r"^\$ weir run (\S+)", page, re.MULTILINE)) == {p.name for p in ROOT.glob("examples/*.sql")}
