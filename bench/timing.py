"""Timing contestants side by side, and what comes of it."""

import math
import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

Answer = tuple[float, ...]  # the number of rows, then the sum of each checked column


class DisagreementError(Exception):
    pass


@dataclass(frozen=True)
class Comparison:
    """Weir's cost beside another. Either its lead must reach `target`, or its cost be at most `target` times that."""

    suite: str
    name: str
    cost: float
    peer: str
    peer_cost: float
    target: float
    is_ceiling: bool = False
    unit: str = "s"

    @property
    def ratio(self) -> float:
        return self.cost / self.peer_cost if self.is_ceiling else self.peer_cost / self.cost

    @property
    def margin(self) -> float:
        """Under 1 when the target is missed."""
        if not self.is_ceiling:
            return self.ratio / self.target
        return self.target / self.ratio if self.ratio else math.inf

    def __str__(self) -> str:
        costs = f"{self.cost:9.4g} {self.unit:2}  {self.peer:9} {self.peer_cost:9.4g} {self.unit:2}"
        goal = f"{'at most' if self.is_ceiling else 'at least'} {self.target:g}x"
        verdict = f"{goal:15}MISSED" if self.margin < 1 else goal
        return f"{self.suite:8} {self.name:36} {costs} {self.ratio:7.2f}x  {verdict}"


def check_agreement(answers: Mapping[str, Answer]) -> None:
    first, *others = answers.values()
    for other in others:
        totals = zip(first[1:], other[1:], strict=True)
        if first[0] != other[0] or not all(math.isclose(a or 0, b or 0, rel_tol=1e-9) for a, b in totals):
            raise DisagreementError(f"the answers differ: {answers}")


def race(
    contestants: Mapping[str, Callable[[], Answer | None]],
    repeats: int,
    read_answer: Callable[[], Answer] | None = None,
) -> dict[str, float]:
    """Median seconds of each, run in turn. Where answers go to a file, `read_answer` gets them off the clock."""
    seconds: dict[str, list[float]] = {name: [] for name in contestants}
    for _ in range(repeats):
        answers = {}
        for name, run in contestants.items():
            start = time.perf_counter()
            answer = run()
            seconds[name].append(time.perf_counter() - start)
            answer = read_answer() if read_answer else answer
            assert answer is not None
            answers[name] = answer
        check_agreement(answers)
    return {name: statistics.median(times) for name, times in seconds.items()}


def beside_best_peer(suite: str, name: str, seconds: Mapping[str, float], target: float) -> Comparison:
    best = min((peer for peer in seconds if peer != "Weir"), key=seconds.__getitem__)
    return Comparison(suite, name, seconds["Weir"], best, seconds[best], target)
