import os

import pexpect


def spawn(weir, *arguments, cwd=None, **environment):
    """The command on a pseudo-terminal."""
    variables = os.environ | {"TERM": "xterm", "NO_COLOR": "1", "WEIR_HISTORY": ""} | environment
    return pexpect.spawn(
        str(weir), list(arguments), cwd=cwd, env=variables, encoding="utf-8", timeout=30, dimensions=(24, 100)
    )


def screen(weir, *arguments, **options):
    """All that the command shows on a terminal."""
    with spawn(weir, *arguments, **options) as child:
        return child.read().replace("\r\n", "\n")
