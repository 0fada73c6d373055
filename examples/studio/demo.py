"""Serves coolers.sql from a temporary folder, opens Studio, and pushes made-up readings until Ctrl-C.

python3 examples/studio/demo.py build/weir
"""

import http.client
import itertools
import math
import os
import random
import re
import secrets
import signal
import subprocess
import sys
import tempfile
import threading
import time
import webbrowser
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import IO

USUAL = {"dairy": 4.0, "drinks": 6.0, "produce": 5.2}
PAUSE = 0.8


def reading(machine: str, now: float) -> str:
    """Each machine warms and cools at its own pace."""
    period = 15 + 5 * len(machine)
    temp = USUAL[machine] + 2.2 * math.sin(2 * math.pi * now / period) + random.gauss(0, 0.25)
    return f"{datetime.fromtimestamp(now, UTC).isoformat(timespec='milliseconds')},{machine},{temp:.1f}\n"


def await_link(log: IO[str]) -> re.Match[str]:
    for line in log:
        print(line, end="", flush=True)
        if link := re.search(r"http://([^/\s]+)/#token=\S+", line):
            return link
    sys.exit("the server did not start")


def push_readings(address: str, password: str) -> None:
    headers = {"Authorization": f"Bearer {password}", "Content-Type": "text/csv"}
    with closing(http.client.HTTPConnection(address)) as connection:
        for machine in itertools.cycle(USUAL):
            connection.request(
                "POST", "/api/streams/readings", f"ts,machine,temp\n{reading(machine, time.time())}", headers
            )
            response = connection.getresponse()
            answer = response.read().decode()
            if response.status != http.client.OK:
                print(answer, end="", flush=True)
            time.sleep(PAUSE)


def main(weir: str) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    password = os.environ.get("WEIR_PASSWORD") or secrets.token_urlsafe()
    script = Path(__file__).with_name("coolers.sql")
    with tempfile.TemporaryDirectory() as folder:
        command = [weir, "serve", f"{folder}/db", str(script), "--http", "127.0.0.1:0", "--pg", "127.0.0.1:0"]
        environment = os.environ | {"WEIR_PASSWORD": password}
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as server:
            assert server.stdout
            relay = threading.Thread(target=sys.stdout.writelines, args=(server.stdout,))
            with suppress(KeyboardInterrupt):
                try:
                    link = await_link(server.stdout)
                    print("Readings are flowing. Ctrl-C stops the demo.", flush=True)
                    if os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY"):
                        webbrowser.open(link[0])
                    relay.start()
                    push_readings(link[1], password)
                finally:
                    server.terminate()
                    if relay.is_alive():
                        relay.join()


if __name__ == "__main__":
    main(sys.argv[1])
