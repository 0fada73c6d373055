"""Checks that includes point one way: a layer may include only itself and the layers before it."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ["shim", "base", "column", "sql", "expr", "plan", "exec", "io", "store", "engine"]
CLIENTS = ["client", "connect", "server", "cli"]  # These reach the engine through weir.h alone.


def faults(sources: Path) -> Iterator[str]:
    for path in sorted(path for path in sources.rglob("*") if path.is_file()):
        layer = path.relative_to(sources).parts[0]
        if layer not in LAYERS + CLIENTS:
            yield f"{path}: {layer}/ is not a known layer"
            continue
        group = CLIENTS if layer in CLIENTS else LAYERS
        allowed = group[: group.index(layer) + 1]
        for number, line in enumerate(path.read_text().splitlines(), 1):
            include = re.match(r'\s*#\s*include "(.*)"', line)
            if include and include[1] != "weir.h" and include[1].split("/")[0] not in allowed:
                yield f"{path}:{number}: {layer}/ may not include {include[1]}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parent.parent / "src")) or None)
