import os
from pathlib import Path

import pexpect

from server import wait_until


def spawn(weir, *arguments, cwd=None, **environment):
    """The command on a pseudo-terminal."""
    variables = os.environ | {"TERM": "xterm", "NO_COLOR": "1", "WEIR_HISTORY": ""} | environment
    return pexpect.spawn(
        str(weir), list(arguments), cwd=cwd, env=variables, encoding="utf-8", timeout=60, dimensions=(24, 100)
    )


def screen(weir, *arguments, **options):
    """All that the command shows on a terminal."""
    with spawn(weir, *arguments, **options) as child:
        return child.read().replace("\r\n", "\n")


def wait_until_busy(child):
    """Waits until the command has computed for a fifth of a second more, which only a running query does."""

    def seconds():
        fields = Path(f"/proc/{child.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    before = seconds()
    wait_until(lambda: seconds() > before + 0.2, "the query to run")
