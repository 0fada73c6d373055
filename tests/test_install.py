"""What `make install`, `make deb` and `pip install .` leave works without the source tree."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tomllib

import pexpect
import pytest

from support import ROOT

README = (ROOT / "README.md").read_text()
QUERY, TABLE = re.search(r"```sql\n(.*?)```\s*```text\n(.*?)```", README, re.DOTALL).groups()
ROW_COUNT = len(TABLE.splitlines()) - 2

PROGRAM = """
#include <stdio.h>
#include <weir.h>

static bool count(void *total, WeirRows *rows) {
    if (rows) *(size_t *)total += weir_rows_count(rows);
    return true;
}

int main(int argc, char **argv) {
    WeirConnection *connection;
    WeirQuery *query;
    WeirResult *result;
    size_t total = 0;
    if (weir_connect(NULL, &connection, NULL) || weir_prepare(connection, argv[1], &query, NULL) ||
        weir_query_run(query, &result, NULL) || weir_result_subscribe(result, count, &total, NULL)) return 1;
    printf("%zu", total);
}
"""


@pytest.fixture
def shell(tmp_path):
    """Runs a command in a folder that holds the README's data, with its first query in $QUERY."""
    shutil.copytree(ROOT / "examples/data", tmp_path / "data")
    (tmp_path / "main.c").write_text(PROGRAM)

    def run(command, **variables):
        environment = os.environ | {"QUERY": QUERY} | {name: str(value) for name, value in variables.items()}
        done = subprocess.run(command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.fixture
def build(weir):
    if not (weir.parent / "libweir.a").exists():
        pytest.skip("the libraries are not built; `make test` builds them")
    return weir.parent


@pytest.fixture
def prefix(build, shell, tmp_path):
    shell('cmake --install "$BUILD" --prefix usr', BUILD=build)
    return tmp_path / "usr"


def check_command(prefix, shell, serve):
    command = prefix / "bin/weir"
    assert shell('"$WEIR" run -c "$QUERY" --format table', WEIR=command) == TABLE
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    assert shell('"$WEIR" --version', WEIR=command) == f"weir {version}\n"
    assert list(prefix.glob("share/man/man1/weir.1*"))
    server = serve(weir=command)
    assert server.sql("SELECT 1 AS x") == [{"x": 1}]
    assert "<script" in server.request("GET", "/").text


def test_the_installed_command(prefix, shell, serve):
    check_command(prefix, shell, serve)


@pytest.mark.parametrize("listing", ["-D usr/lib*/libweir.so", "-g usr/lib*/libweir.a"])
def test_only_weir_symbols_are_exported(prefix, shell, listing):
    symbols = [line.split()[-1] for line in shell(f"nm -A --defined-only {listing}").splitlines()]
    assert "weir_connect" in symbols
    assert [symbol for symbol in symbols if not symbol.startswith("weir_")] == []


@pytest.mark.parametrize("is_static", [False, True])
def test_pkg_config(prefix, shell, is_static):
    libraries = next(prefix.glob("lib*/libweir.a")).parent
    if is_static:
        shell("rm usr/lib*/libweir.so*")
    command = f'cc main.c $(pkg-config --cflags --libs {"--static" * is_static} weir) && ./a.out "$QUERY"'
    assert shell(command, PKG_CONFIG_PATH=libraries / "pkgconfig", LD_LIBRARY_PATH=libraries) == str(ROW_COUNT)


@pytest.mark.parametrize("target", ["weir::weir", "weir::static"])
def test_cmake_package(prefix, shell, target):
    (prefix.parent / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(user C)\nfind_package(weir 0.1 REQUIRED)\n"
        f"add_executable(user main.c)\ntarget_link_libraries(user {target})\n"
    )
    shell("cmake -B out && cmake --build out", CMAKE_PREFIX_PATH=prefix)
    assert shell('out/user "$QUERY"') == str(ROW_COUNT)


@pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="this is not Debian")
def test_the_debian_package(build, shell, serve, tmp_path):
    shell('"$ROOT/packaging/debian/build" "$BUILD" . && dpkg-deb --extract weir_*.deb .', ROOT=ROOT, BUILD=build)
    check_command(tmp_path / "usr", shell, serve)
    assert (tmp_path / "usr/lib/systemd/system/weir.service").exists()
    depends = shell("dpkg-deb --field weir_*.deb Depends")
    linked, loaded = ["simdjson", "sqlite", "edit"], ["ssl", "event-openssl", "rdkafka", "mosquitto", "curl"]
    assert [name for name in linked + loaded if f"lib{name}" not in depends] == []


def test_the_wheel(shell, serve, tmp_path):
    # With CMake's own choice of compilers, not Python's, ccache has every file from the build of the command.
    compilers = {"CC": os.environ.get("CC", "cc"), "CXX": os.environ.get("CXX", "c++")}
    wheel = '"$PYTHON" -m pip wheel --no-build-isolation --no-deps --no-index "$ROOT"'
    install = '"$PYTHON" -m venv --without-pip env && "$PYTHON" -m pip --python env install --no-deps --no-index *.whl'
    shell(f"{wheel} && {install}", PYTHON=sys.executable, ROOT=ROOT, **compilers)
    check_command(tmp_path / "env", shell, serve)
    assert list(tmp_path.glob("env/lib/*/site-packages/weir/py.typed"))
    program = "import sys, weir; print(len(list(weir.connect().sql(sys.argv[1]))))"
    where_pyarrow_is = sysconfig.get_path("platlib")
    assert shell(f'env/bin/python -c "{program}" "$QUERY"', PYTHONPATH=where_pyarrow_is) == f"{ROW_COUNT}\n"


def long_options(text):
    return set(re.findall(r"--[a-z]+(?:-[a-z]+)*(?![a-z-])", text))


def test_the_man_page_and_completions_know_the_options_of_the_command(weir, shell):
    options = long_options(shell('"$WEIR" --help', WEIR=weir))
    page = shell('mandoc -W warning,stop -T markdown "$PAGE"', PAGE=ROOT / "packaging/weir.1")
    assert long_options(page.replace("\\", "")) == options
    for path in (ROOT / "packaging/completion").iterdir():
        source = re.sub(r"set -l|--export --names", "", path.read_text()).replace(" -l ", " --")
        assert long_options(source) == options, path


SHELLS = {
    "bash": ("bash --norc", "source usr/share/bash-completion/completions/weir"),
    "zsh": ("zsh -f", "fpath=(usr/share/zsh/site-functions $fpath); autoload compinit; compinit -uD"),
    "fish": ("fish --no-config", "source usr/share/fish/vendor_completions.d/weir.fish"),
}
COMPLETIONS = {
    "ser": "serve",
    "run --format js": "run --format jsonl",
    "run --format=js": "run --format=jsonl",
    "run ma": "run main.c",
    "serve db --max-i": "serve db --max-idle",
}


@pytest.mark.parametrize("name", SHELLS)
def test_tab_completes(name, prefix, tmp_path):
    (prefix / "bin/weir").write_text('#!/bin/sh\necho "got <$*>"\n')
    command, load = SHELLS[name]
    environment = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "HOME": str(tmp_path), "TERM": "xterm"}
    with pexpect.spawn(command, cwd=tmp_path, env=environment, encoding="utf-8", timeout=60) as terminal:
        terminal.sendline(f"{load}; weir ready")
        terminal.expect("got <ready>")
        for typed, wanted in COMPLETIONS.items():
            terminal.sendline(f"weir {typed}\t")
            terminal.expect("got <(.*?)=?>")
            assert terminal.match[1] == wanted
