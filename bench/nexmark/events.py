"""Nexmark's three streams, with the proportions, sizes and skew that the benchmark describes.

Events are numbered. Of each fifty, the first is a person, the next three are auctions and the rest are bids.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

START = np.datetime64("2026-01-01T07:59:00", "ms")
ROUND, AUCTIONS_A_ROUND = 50, 3
FIRST_ID = 1000
OPEN_AUCTIONS, ACTIVE_PEOPLE = 100, 1000
LEAD = 10  # how far an event may name people and auctions that have yet to appear
HOT_SPAN = 100  # one id in this many is hot, until the next such id appears
STATES = ("AZ", "CA", "ID", "OR", "WA", "WY")
CITIES = ("Tucson", "Fresno", "Sacramento", "Pocatello", "Eugene", "Salem", "Tacoma", "Spokane", "Casper", "Laramie")
HOT_CHANNELS = ("Google", "Facebook", "Baidu", "Apple")
CHANNELS = 10_000


def joined(*parts: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*parts, "")


class Generator:
    def __init__(self, count: int, seed: int, per_second: int) -> None:
        self.random, self.per_second = np.random.default_rng(seed), per_second
        numbers = np.arange(count)
        place = numbers % ROUND
        self.people = numbers[place == 0]
        self.auctions = numbers[(place > 0) & (place <= AUCTIONS_A_ROUND)]
        self.bids = numbers[place > AUCTIONS_A_ROUND]

    def times(self, numbers: np.ndarray) -> np.ndarray:
        return np.asarray(START + numbers * 1000 // self.per_second)

    def letters(self, count: int, shortest: int, longest: int) -> pa.Array:
        offsets = np.concatenate(([0], self.random.integers(shortest, longest + 1, count).cumsum())).astype(np.int32)
        text = self.random.integers(ord("a"), ord("z") + 1, offsets[-1], np.uint8)
        return pa.StringArray.from_buffers(count, pa.py_buffer(offsets), pa.py_buffer(text))

    def one_of(self, count: int, choices: Sequence[str]) -> pa.Array:
        return pa.array(choices).take(self.random.integers(len(choices), size=count))

    def prices(self, count: int) -> np.ndarray:
        """Cents, spread evenly over six orders of magnitude."""
        return np.asarray(np.rint(100 * 10 ** (6 * self.random.random(count))), np.int64)

    def recent_ids(self, newest: np.ndarray, span: int, hot_share: float, hot_offset: int = 0) -> np.ndarray:
        others = self.random.integers(np.maximum(newest - span, 0), newest + 1 + LEAD)
        is_hot = self.random.random(len(newest)) < hot_share
        return np.asarray(FIRST_ID + np.where(is_hot, newest // HOT_SPAN * HOT_SPAN + hot_offset, others))

    def person(self) -> pa.Table:
        count = len(self.people)
        digits = [pa.array(self.random.integers(1000, 10_000, count)).cast(pa.string()) for _ in range(4)]
        return pa.table(
            {
                "id": FIRST_ID + np.arange(count),
                "name": joined(self.letters(count, 4, 6), " ", self.letters(count, 5, 7)),
                "email": joined(self.letters(count, 3, 7), "@", self.letters(count, 3, 5), ".example"),
                "credit_card": pc.binary_join_element_wise(*digits, " "),
                "city": self.one_of(count, CITIES),
                "state": self.one_of(count, STATES),
                "ts": self.times(self.people),
                "extra": self.letters(count, 110, 160),
            }
        )

    def auction(self) -> pa.Table:
        count, opening = len(self.auctions), self.times(self.auctions)
        mean_milliseconds = OPEN_AUCTIONS * ROUND * 1000 // (AUCTIONS_A_ROUND * self.per_second)
        initial_bid = self.prices(count)
        return pa.table(
            {
                "id": FIRST_ID + np.arange(count),
                "item_name": self.letters(count, 3, 20),
                "description": self.letters(count, 3, 100),
                "initial_bid": initial_bid,
                "reserve": initial_bid + self.prices(count),
                "ts": opening,
                "expires": opening + self.random.integers(1, 2 * mean_milliseconds + 2, count),
                "seller": self.recent_ids(self.auctions // ROUND, ACTIVE_PEOPLE, 0.75),
                "category": self.random.integers(10, 15, count),
                "extra": self.letters(count, 310, 470),
            }
        )

    def channels(self) -> tuple[pa.Array, pa.Array]:
        """Names and URLs, the hot ones first. Nine in ten of the other URLs hold the channel's number."""
        hot, count = len(HOT_CHANNELS), len(HOT_CHANNELS) + CHANNELS
        folders = pc.binary_join_element_wise(*(self.letters(count, 3, 5) for _ in range(3)), "/")
        tags = [f"&channel_id={n}" if self.random.random() < 0.9 else "" for n in range(CHANNELS)]
        urls = joined("https://www.auction.example/", folders, "/item.htm?query=1", pa.array([""] * hot + tags))
        return pa.array([*HOT_CHANNELS, *(f"channel-{n}" for n in range(CHANNELS))]), urls

    def bid(self) -> pa.Table:
        count, rounds, hot = len(self.bids), self.bids // ROUND, len(HOT_CHANNELS)
        names, urls = self.channels()
        is_hot = self.random.random(count) < 0.5
        channel = self.random.integers(np.where(is_hot, 0, hot), np.where(is_hot, hot, len(names)))
        return pa.table(
            {
                "auction": self.recent_ids((rounds + 1) * AUCTIONS_A_ROUND - 1, OPEN_AUCTIONS, 0.5),
                "bidder": self.recent_ids(rounds, ACTIVE_PEOPLE, 0.75, hot_offset=1),
                "price": self.prices(count),
                "channel": names.take(channel),
                "url": urls.take(channel),
                "ts": self.times(self.bids),
                "extra": self.letters(count, 54, 82),
            }
        )


def make_tables(count: int, seed: int, per_second: int = 10_000) -> dict[str, pa.Table]:
    """`count` events in the three streams, and the table `side`."""
    generator, ids = Generator(count, seed, per_second), pa.array(np.arange(10_000))
    side = pa.table({"id": ids, "label": ids.cast(pa.string())})
    return {"person": generator.person(), "auction": generator.auction(), "bid": generator.bid(), "side": side}
