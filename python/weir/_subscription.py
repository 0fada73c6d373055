"""Live results by callback. Rows are pulled after each push, so a callback may itself use the connection."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Self

from weir import _native
from weir._arrow import BatchCapsules

if TYPE_CHECKING:
    import pyarrow as pa


class Subscription:
    """A running query that hands its rows to a callback, until its input ends or it is closed."""

    def __init__(self, run: _native.Run, callback: Callable[[pa.RecordBatch], object]) -> None:
        self._run: _native.Run | None = run
        self._callback = callback

    @property
    def is_active(self) -> bool:
        return self._run is not None

    def close(self) -> None:
        self._run = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _deliver_batch(self) -> bool:
        import pyarrow as pa

        if (run := self._run) is None:
            return False
        try:
            capsules = _native.next_batch(run)
        except BaseException:
            self.close()
            raise
        if _native.is_done(run):
            self.close()
        if capsules:
            self._callback(pa.record_batch(BatchCapsules(capsules)))
        return capsules is not None


class Subscribers:
    """The subscriptions of one connection."""

    def __init__(self) -> None:
        self._subscriptions: list[Subscription] = []
        self._lock = threading.RLock()
        self._is_delivering = False

    def add(self, subscription: Subscription) -> None:
        with self._lock:
            self._subscriptions.append(subscription)
        self.deliver()

    def deliver(self) -> None:
        with self._lock:
            if self._is_delivering:
                return  # A callback has pushed, and the loop below will come to those rows.
            self._is_delivering = True
            try:
                while sum(subscription._deliver_batch() for subscription in self._subscriptions):
                    pass
            finally:
                self._is_delivering = False
                self._subscriptions = [each for each in self._subscriptions if each.is_active]

    def close(self) -> None:
        with self._lock:
            for subscription in self._subscriptions:
                subscription.close()
