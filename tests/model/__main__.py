"""Checks the weir command against the model on random queries, and prints each disagreement as a SQL test."""

import argparse
import math
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from .check import QUERIES_IN_A_ROUND, check_round


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.model", description=__doc__)
    parser.add_argument("--weir", type=Path, default=Path("build/weir"), help="the command to check")
    parser.add_argument("--seed", type=int, default=0, help=f"of the first {QUERIES_IN_A_ROUND} queries; it counts up")
    parser.add_argument("--count", type=int, default=5000, help="how many queries")
    parser.add_argument("--jobs", type=int, default=1, help="how many processes")
    parser.add_argument("--stop-after", type=int, default=5, help="how many failing seeds to report")
    options = parser.parse_args()

    seeds = range(options.seed, options.seed + math.ceil(options.count / QUERIES_IN_A_ROUND))
    checked = failed = reported = 0
    with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
        for failures, test in pool.map(partial(check_round, options.weir.resolve()), seeds):
            checked, failed, reported = checked + QUERIES_IN_A_ROUND, failed + failures, reported + bool(failures)
            if failures:
                print(test, flush=True)
            if reported >= options.stop_after:
                pool.shutdown(cancel_futures=True)
                break
    print(f"{checked - failed} of {checked} queries agree with the model", file=sys.stderr)
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
