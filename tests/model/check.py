"""One round: a data set and the queries over it, all decided by the round's seed."""

from itertools import islice
from pathlib import Path
from random import Random

from .dataset import Dataset, random_dataset
from .engine import Case, faults
from .generator import random_queries
from .shrink import as_sql_test, shrink

QUERIES_IN_A_ROUND = 100


def make_round(seed: int) -> tuple[Dataset, list[Case]]:
    rng = Random(seed)
    data = random_dataset(rng)
    return data, list(islice(random_queries(rng, data), QUERIES_IN_A_ROUND))


def check_round(weir: Path, seed: int) -> tuple[int, str]:
    """How many queries disagree, and the smallest of them shrunk to a SQL test."""
    data, cases = make_round(seed)
    failed = [(query, fault) for (query, _), fault in zip(cases, faults(weir, data, cases), strict=True) if fault]
    if not failed:
        return 0, ""
    query, fault = min(failed, key=lambda failure: failure[0].node.size)
    return len(failed), f"# seed {seed}\n" + as_sql_test(*shrink(weir, query, data, fault))
