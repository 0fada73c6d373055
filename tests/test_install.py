"""What `make install` and `pip install .` leave works without the source tree."""

import os
import subprocess
import sys

import pytest

from support import ROOT

PROGRAM = """
#include <weir.h>
int main(void) {
    WeirConnection *connection;
    if (weir_connect(NULL, &connection, NULL)) return 1;
    WeirStatus status = weir_execute(connection, "SELECT nothing", NULL);
    weir_disconnect(connection);
    return status != WEIR_ERROR_QUERY;
}
"""


def shell(command, folder, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    done = subprocess.run(command, shell=True, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def prefix(weir, tmp_path):
    if not (weir.parent / "libweir.a").exists():
        pytest.skip("the libraries are not built; `make test` builds them")
    shell('cmake --install "$BUILD" --prefix usr', tmp_path, BUILD=weir.parent)
    (tmp_path / "main.c").write_text(PROGRAM)
    return tmp_path / "usr"


@pytest.mark.parametrize("listing", ["-D lib*/libweir.so", "-g lib*/libweir.a"])
def test_only_weir_symbols_are_exported(prefix, listing):
    symbols = [line.split()[-1] for line in shell(f"nm -A --defined-only {listing}", prefix).splitlines()]
    assert "weir_connect" in symbols
    assert [symbol for symbol in symbols if not symbol.startswith("weir_")] == []


@pytest.mark.parametrize("is_static", [False, True])
def test_pkg_config(prefix, is_static):
    libraries = next(prefix.glob("lib*"))
    if is_static:
        shell("rm libweir.so*", libraries)
    command = f"cc main.c $(pkg-config --cflags --libs {'--static' * is_static} weir) && ./a.out"
    shell(command, prefix.parent, PKG_CONFIG_PATH=libraries / "pkgconfig", LD_LIBRARY_PATH=libraries)


@pytest.mark.parametrize("target", ["weir::weir", "weir::static"])
def test_cmake_package(prefix, target):
    (prefix.parent / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(user C)\nfind_package(weir 0.1 REQUIRED)\n"
        f"add_executable(user main.c)\ntarget_link_libraries(user {target})\n"
    )
    shell("cmake -B out && cmake --build out && out/user", prefix.parent, CMAKE_PREFIX_PATH=prefix)


def test_the_wheel_brings_the_package_and_the_command(tmp_path):
    # Unoptimised, which builds several times sooner.
    install = '"$PYTHON" -m pip install --no-build-isolation --no-deps --no-index --target . "$SOURCE"'
    shell(install, tmp_path, PYTHON=sys.executable, SOURCE=ROOT, SKBUILD_CMAKE_BUILD_TYPE="None")
    assert shell("bin/weir run -c 'SELECT 1 AS x'", tmp_path) == "x\n1\n"
    program = "import weir; print(list(weir.connect().sql('SELECT 2')))"
    assert shell(f'"$PYTHON" -c "{program}"', tmp_path, PYTHON=sys.executable, PYTHONPATH=tmp_path) == "[(2,)]\n"
    assert (tmp_path / "weir/py.typed").exists()
