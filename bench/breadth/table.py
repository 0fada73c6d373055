"""The sweep's input: one event a millisecond, with keys of three sizes and a column of each type."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bench.data import START

WORDS = ("amber", "Birch", "cedar", "delta", "Ember", "fjord", "grove", "heath", "islet", "Juniper", "knoll", "larch")
FOREIGN_WORDS = ("Zürich", "Ålesund", "København", "Москва", "Αθήνα", "東京", "São Paulo", "Kraków")
# Each type's column. All but the first have many values.
TYPED = {
    "BOOLEAN": "flag",
    "SMALLINT": "tiny",
    "INTEGER": "n",
    "BIGINT": "big",
    "REAL": "rough",
    "DOUBLE": "val",
    "DECIMAL": "price",
    "wide DECIMAL": "wide",
    "short TEXT": "code",
    "long TEXT": "url",
    "DATE": "born",
    "TIME": "clock",
    "TIMESTAMP": "seen",
}


def make_table(rows: int, seed: int) -> pa.Table:
    random = np.random.default_rng(seed)

    def integers(end: int) -> pa.Array:
        return pa.array(random.integers(end, size=rows))

    def joined(*parts: pa.Array | str) -> pa.Array:
        texts = (part if isinstance(part, str) else part.cast(pa.string()) for part in parts)
        return pc.binary_join_element_wise(*texts, "")

    def word(words: tuple[str, ...] = WORDS) -> pa.Array:
        return pa.array(words).take(integers(len(words)))

    price = joined(integers(10_000), ".", integers(100))
    seen = pa.array(np.datetime64("2020-01-01", "us") + random.integers(6 * 365 * 86_400_000, size=rows) * 1000)
    tags = joined('"tags":[', integers(10), ",", integers(100), ",", integers(1000), "]")
    return pa.table(
        {
            "ts": START + np.arange(rows) * 1000,
            "id": random.permutation(rows),
            "few": integers(10),
            "key": integers(1000),
            "many": integers(max(rows // 10, 1)),
            "flag": random.random(rows) < 0.5,
            "tiny": integers(30_000).cast(pa.int16()),
            "n": integers(1_000_000).cast(pa.int32()),
            "big": integers(10**12),
            "rough": random.random(rows, np.float32),
            "val": 0.01 + 100 * random.random(rows),
            "sparse": pa.array(random.random(rows), mask=random.random(rows) < 0.3),
            "price": price.cast(pa.decimal128(12, 2)),
            "wide": joined(integers(10**18), price).cast(pa.decimal128(30, 2)),
            "word": word(),
            "code": joined(word(), "-", integers(10_000)),
            "url": joined("https://", word(), ".example/", word(), "/", word(), "?item=", integers(1_000_000)),
            "city": joined(word(FOREIGN_WORDS), " ", word(FOREIGN_WORDS)),
            "digits": price,
            "doc": joined('{"id":', integers(10**6), ',"user":{"name":"', word(), '"},', tags, "}"),
            "born": seen.cast(pa.date32()),
            "clock": pa.array(random.integers(86_400, size=rows) * 1_000_000, pa.time64("us")),
            "seen": seen,
            "stamp": pc.utf8_slice_codeunits(seen.cast(pa.string()), 0, 19),
        }
    )
