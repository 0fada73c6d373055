from collections.abc import Iterable
from dataclasses import dataclass


@dataclass(frozen=True)
class Plan:
    """What the user asked to measure."""

    rows: int
    keys: list[int]
    seed: int
    repeats: int
    only: list[str]
    variants: list[str]

    def chosen(self, workloads: Iterable[str]) -> list[str]:
        return [name for name in workloads if not self.only or name in self.only]
