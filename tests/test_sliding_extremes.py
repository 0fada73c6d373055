"""A sliding min or max keeps only the rows that may yet win, which is few, or all of a long slope."""

import numpy as np
import pyarrow as pa
import pytest

weir = pytest.importorskip("weir", reason="the package is not built; `make test` builds it")

ROWS = 20_000


@pytest.mark.parametrize("restores", ["off", "on"])
@pytest.mark.parametrize("span", [1, 3, 4, 40, 3000])
def test_slopes_plateaus_and_noise(span, restores):
    random = np.random.default_rng(span)
    lengths = random.integers(1, 2 * span + 5, size=ROWS)
    slopes = np.repeat(random.choice([-1, -1, 0, 1], size=ROWS)[: ROWS // span + 9], lengths[: ROWS // span + 9])
    values = np.cumsum(np.resize(slopes, ROWS) + (random.random(ROWS) < 0.001) * random.integers(-5000, 5000, ROWS))
    values[ROWS // 2 :: 7000], values[ROWS // 3 :: 9000] = -(2**63), 2**63 - 1
    db = weir.connect()
    db.sql(f"SET restore_each_batch = {restores}")
    db.stream("a", pa.table({"ts": np.arange(ROWS).astype("datetime64[s]"), "v": values}), event_time="ts")
    frame = f"OVER (ORDER BY ts RANGE {span - 1} SECONDS PRECEDING)"
    found = db.sql(f"SELECT min(v) {frame} AS least, max(v) {frame} AS most FROM a").to_arrow()
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(values, (span - 1, 0), mode="edge"), span)
    assert np.array_equal(found["least"], windows.min(axis=1))
    assert np.array_equal(found["most"], windows.max(axis=1))
