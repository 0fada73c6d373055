"""The suites whose input is already in memory."""

from collections.abc import Iterator
from functools import partial

from bench.data import Shape, make_streams
from bench.engines import Engines, connect_weir, total_in_weir
from bench.native import run_loop
from bench.plan import Plan
from bench.timing import Comparison, beside_best_peer, race
from bench.workloads import Workloads

SHORTEST_THREADED_SECONDS = 0.3


def race_peers(plan: Plan, shape: Shape) -> Iterator[tuple[str, dict[str, float]]]:
    engines = Engines(*make_streams(shape, plan.seed))
    for name in plan.chosen(Workloads.NAMES):
        yield name, race(engines.contestants(Workloads(shape).get(name)), plan.repeats)


def peers(plan: Plan) -> Iterator[Comparison]:
    for keys in plan.keys:
        for name, seconds in race_peers(plan, Shape(plan.rows, keys)):
            is_near_the_limit = name in ("tumble", "hop") and keys <= 1000
            yield beside_best_peer("peers", f"{name}, {keys:,} keys", seconds, 2 if is_near_the_limit else 4)


def shapes(plan: Plan) -> Iterator[Comparison]:
    for variant in plan.variants:
        for keys in plan.keys:
            for name, seconds in race_peers(plan, Shape(plan.rows, keys, variant)):
                yield beside_best_peer("shapes", f"{name}, {keys:,} keys, {variant}", seconds, 2)


def loops(plan: Plan) -> Iterator[Comparison]:
    for keys in plan.keys:
        shape = Shape(plan.rows, keys)
        a, b = make_streams(shape, plan.seed)
        db = connect_weir(a, b, threads=1)
        for name in plan.chosen(("tumble", "apply_avg", "snapshot", "asof")):
            query = Workloads(shape).get(name)
            loop = partial(run_loop, name, a, b, query.span, len(query.checked))
            seconds = race({"Weir": partial(total_in_weir, db, query), "loop": loop}, plan.repeats)
            yield Comparison("loops", f"{name}, {keys:,} keys", seconds["Weir"], "C loop", seconds["loop"], 2, True)


def threads(plan: Plan) -> Iterator[Comparison]:
    for keys in plan.keys:
        shape = Shape(plan.rows, keys)
        a, b = make_streams(shape, plan.seed)
        connections = {"one": connect_weir(a, b, threads=1), "two": connect_weir(a, b, threads=2)}
        for name in plan.chosen(Workloads.NAMES):
            query = Workloads(shape).get(name)
            seconds = race(
                {count: partial(total_in_weir, db, query) for count, db in connections.items()}, plan.repeats
            )
            if seconds["one"] > SHORTEST_THREADED_SECONDS:
                yield Comparison("threads", f"{name}, {keys:,} keys", seconds["two"], "1 thread", seconds["one"], 1.6)
