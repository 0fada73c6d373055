"""Each query as Weir states it, as DuckDB states its final answer, and in Flink's SQL in the benchmark's own form."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Query:
    title: str
    weir: str
    duckdb: str
    flink: str | None


def alike(title: str, sql: str, emit: str = "", **parts: tuple[str, str]) -> Query:
    """One text for all three. Each of `parts` fills a gap: first for Weir and DuckDB, then for Flink."""
    ours, flink = (sql.format(**{name: forms[side] for name, forms in parts.items()}) for side in (0, 1))
    return Query(title, f"{ours} {emit}", ours, flink)


def counts_by_price(name: str, counted: str) -> str:
    bands = {"low": "price < 10000", "middle": "price >= 10000 AND price < 1000000", "high": "price >= 1000000"}
    filtered = (f"count({counted}) FILTER (WHERE {test}) AS {band}_{name}" for band, test in bands.items())
    return ", ".join([f"count({counted}) AS {name}", *filtered])


def first_rows(columns: str, source: str, keys: str, order: str, count: int) -> str:
    numbered = f"SELECT *, row_number() OVER (PARTITION BY {keys} ORDER BY {order}) AS place FROM {source}"
    return f"SELECT {columns} FROM ({numbered}) WHERE place <= {count}"


def tumble(stream: str) -> str:
    return f"TABLE(TUMBLE(TABLE {stream}, DESCRIPTOR(ts), INTERVAL '10' SECOND))"


CHANGES = "EMIT CHANGES"
DAY = ("strftime(ts, '%Y-%m-%d')", "date_format(ts, 'yyyy-MM-dd')")
MINUTE = ("strftime(ts, '%H:%M')", "date_format(ts, 'HH:mm')")
BUCKET = "time_bucket(INTERVAL 10 SECONDS, ts)"
WINDOW = f"{BUCKET} AS window_start, {BUCKET} + INTERVAL 10 SECONDS AS window_end"
BID = "auction, bidder, price, channel, url, ts, extra"
ITEM = "a.item_name, a.description, a.initial_bid, a.reserve, a.ts AS opened, a.expires, a.seller, a.category"
BID_AND_ITEM = f"b.auction, b.bidder, b.price, b.channel, b.url, b.ts, b.extra, {ITEM}, a.extra AS item_extra"
WINNER = f"a.id, {ITEM}, a.extra AS item_extra, b.bidder, b.price, b.ts, b.extra"
WINNER_NAMES = ", ".join(column.split()[-1].split(".")[-1] for column in WINNER.split(", "))
STATISTICS = ", ".join(
    counts_by_price(*each) for each in (("bids", "*"), ("bidders", "DISTINCT bidder"), ("auctions", "DISTINCT auction"))
)
BEST_FIRST = "price DESC, ts, bidder"

# The bids that came while their auction was open, its last instant included.
LIVE_BIDS = "auction [RANGE expires - ts + INTERVAL '1' NANOSECOND] AS a JOIN bid AS b ON a.id = b.auction"
TIMELY_BIDS = "auction AS a JOIN bid AS b ON a.id = b.auction AND b.ts BETWEEN a.ts AND a.expires"

LOCAL_ITEMS = """SELECT p.name, p.city, p.state, a.id FROM auction {0} AS a JOIN person {0} AS p ON a.seller = p.id
                 WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA')"""
CATEGORY_PRICES = """SELECT category, avg(CAST(best AS DOUBLE)) AS mean
                     FROM (SELECT a.category, max(b.price) AS best FROM {} GROUP BY a.id, a.category)
                     GROUP BY category"""
HOP_COUNTS = """SELECT window_start, window_end, auction, count(*) AS bids
                FROM TABLE(HOP(TABLE bid, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '10' SECOND))
                GROUP BY window_start, window_end, auction"""
CALCULATION = """SELECT auction, bidder, 0.908 * price AS euros,
                        CASE WHEN hour(ts) BETWEEN 8 AND 18 THEN 'dayTime'
                             WHEN hour(ts) <= 6 OR hour(ts) >= 20 THEN 'nightTime' ELSE 'otherTime' END AS shift,
                        ts, extra, CAST({count} AS BIGINT) AS letters
                 FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000"""
EXPANDED = f"SELECT {BID_AND_ITEM} FROM bid {{0}} AS b JOIN auction {{0}} AS a ON b.auction = a.id WHERE category = 10"
CHANNEL_IDS = """SELECT auction, bidder, price, channel,
                        CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2'
                                            WHEN 'baidu' THEN '3' ELSE {tag} END AS channel_id
                 FROM bid WHERE {tag} IS NOT NULL OR lower(channel) IN ('apple', 'google', 'facebook', 'baidu')"""
TAG = "regexp_extract(url, '(&|^)channel_id=([^&]*)', 2)"

QUERIES = {
    "q0": alike("pass through", "SELECT auction, bidder, price, ts, extra FROM bid"),
    "q1": alike("currency conversion", "SELECT auction, bidder, 0.908 * price AS euros, ts, extra FROM bid"),
    "q2": alike("selection", "SELECT auction, price FROM bid WHERE mod(auction, 123) = 0"),
    "q3": Query("local items", LOCAL_ITEMS.format("[UNBOUNDED]"), LOCAL_ITEMS.format(""), LOCAL_ITEMS.format("")),
    "q4": Query(
        "price by category",
        f"{CATEGORY_PRICES.format(LIVE_BIDS)} {CHANGES}",
        CATEGORY_PRICES.format(TIMELY_BIDS),
        CATEGORY_PRICES.format(TIMELY_BIDS),
    ),
    "q5": Query(
        "hot items",
        """SELECT auction, count(*) AS bids FROM bid [HOP 10 SECONDS EVERY 2 SECONDS] GROUP BY auction
           ORDER BY bids DESC FETCH FIRST 1 ROWS WITH TIES""",
        """SELECT window_start, window_start + INTERVAL 10 SECONDS AS window_end, auction, count(*) AS bids
           FROM (SELECT auction, time_bucket(INTERVAL 2 SECONDS, ts) - to_seconds(2 * back) AS window_start
                 FROM bid, range(5) AS hops(back))
           GROUP BY window_start, auction QUALIFY bids = max(bids) OVER (PARTITION BY window_start)""",
        f"""SELECT c.* FROM ({HOP_COUNTS}) AS c
            JOIN (SELECT window_start, window_end, max(bids) AS most FROM ({HOP_COUNTS})
                  GROUP BY window_start, window_end) AS m
            ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.bids >= m.most""",
    ),
    "q6": Query(
        "price by seller",
        f"""WITH timely AS (SELECT a.id, a.seller, a.expires, b.price, b.ts FROM {LIVE_BIDS})
            SELECT id, seller, avg(best) OVER (PARTITION BY seller ORDER BY valid_from ROWS 9 PRECEDING) AS mean
            FROM DSTREAM (SELECT id, seller, expires, max(price) AS best
                          FROM timely [RANGE expires - ts + INTERVAL '1' NANOSECOND] GROUP BY id, seller, expires)
            WHERE valid_from > expires""",
        f"""SELECT id, seller, avg(best) OVER (PARTITION BY seller ORDER BY expires, id ROWS 9 PRECEDING) AS mean
            FROM (SELECT a.id, a.seller, a.expires, max(b.price) AS best FROM {TIMELY_BIDS} GROUP BY ALL)
            WHERE expires < greatest((SELECT max(ts) FROM bid), (SELECT max(ts) FROM auction))""",
        None,  # The benchmark has no form of it that Flink runs: OVER takes no input that is retracted.
    ),
    "q7": Query(
        "highest bid",
        """SELECT auction, price, bidder, ts, extra FROM bid [TUMBLE 10 SECONDS]
           ORDER BY price DESC FETCH FIRST 1 ROWS WITH TIES""",
        f"SELECT auction, price, bidder, ts, extra FROM bid QUALIFY price = max(price) OVER (PARTITION BY {BUCKET})",
        f"""SELECT b.auction, b.price, b.bidder, b.ts, b.extra FROM bid AS b
            JOIN (SELECT window_start, window_end, max(price) AS best FROM {tumble("bid")}
                  GROUP BY window_start, window_end) AS w
            ON b.price = w.best AND b.ts >= w.window_start AND b.ts < w.window_end""",
    ),
    "q8": Query(
        "new users",
        """SELECT p.id, p.name, p.window_start
           FROM (SELECT id, name FROM person [TUMBLE 10 SECONDS] GROUP BY id, name) AS p
           JOIN (SELECT seller FROM auction [TUMBLE 10 SECONDS] GROUP BY seller) AS a ON p.id = a.seller""",
        f"""SELECT id, name, {BUCKET} AS window_start FROM person
            WHERE (id, {BUCKET}) IN (SELECT (seller, {BUCKET}) FROM auction)""",
        f"""SELECT p.id, p.name, p.window_start
            FROM (SELECT id, name, window_start, window_end FROM {tumble("person")}
                  GROUP BY id, name, window_start, window_end) AS p
            JOIN (SELECT seller, window_start, window_end FROM {tumble("auction")}
                  GROUP BY seller, window_start, window_end) AS a
            ON p.id = a.seller AND p.window_start = a.window_start AND p.window_end = a.window_end""",
    ),
    "q9": Query(
        "winning bids",
        f"""SELECT * FROM (SELECT {WINNER} FROM {LIVE_BIDS})
            GROUP APPLY (id) AS g (SELECT * FROM g ORDER BY {BEST_FIRST} LIMIT 1) {CHANGES}""",
        *[first_rows(WINNER_NAMES, f"(SELECT {WINNER} FROM {TIMELY_BIDS})", "id", BEST_FIRST, 1)] * 2,
    ),
    "q10": alike(
        "log by day and minute",
        "SELECT auction, bidder, price, ts, extra, {day} AS dt, {minute} AS hm FROM bid",
        day=DAY,
        minute=MINUTE,
    ),
    "q11": Query(
        "user sessions",
        "SELECT bidder, count(*) AS bids FROM bid [SESSION 10 SECONDS] GROUP BY bidder",
        """WITH pauses AS (SELECT bidder, ts, ts - lag(ts) OVER (PARTITION BY bidder ORDER BY ts) AS pause FROM bid)
           SELECT min(ts) AS window_start, max(ts) + INTERVAL 10 SECONDS AS window_end, bidder, count(*) AS bids
           FROM (SELECT *, count(*) FILTER (pause >= INTERVAL 10 SECONDS) OVER (PARTITION BY bidder ORDER BY ts) AS n
                 FROM pauses) GROUP BY bidder, n""",
        """SELECT session_start(ts, INTERVAL '10' SECOND) AS window_start,
                  session_end(ts, INTERVAL '10' SECOND) AS window_end, bidder, count(*) AS bids
           FROM bid GROUP BY bidder, session(ts, INTERVAL '10' SECOND)""",
    ),
    "q12": Query(
        "bids in fixed windows",
        "SELECT bidder, count(*) AS bids FROM bid [TUMBLE 10 SECONDS] GROUP BY bidder",
        f"SELECT {WINDOW}, bidder, count(*) AS bids FROM bid GROUP BY ALL",
        f"""SELECT window_start, window_end, bidder, count(*) AS bids FROM {tumble("bid")}
            GROUP BY window_start, window_end, bidder""",
    ),
    "q13": alike(
        "side input",
        "SELECT auction, bidder, price, ts, label FROM {bid} AS b JOIN {side} AS s ON mod(b.auction, 10000) = s.id",
        bid=("bid", "(SELECT *, proctime() AS arrival FROM bid)"),
        side=("side", "side FOR SYSTEM_TIME AS OF b.arrival"),
    ),
    "q14": alike(
        "calculation",
        CALCULATION,
        count=("length(extra) - length(replace(extra, 'c', ''))", "count_letter(extra, 'c')"),
    ),
    "q15": alike(
        "bidding statistics", f"SELECT {{day}} AS dt, {STATISTICS} FROM bid GROUP BY {{day}}", CHANGES, day=DAY
    ),
    "q16": alike(
        "channel statistics",
        f"SELECT channel, {{day}} AS dt, max({{minute}}) AS hm, {STATISTICS} FROM bid GROUP BY channel, {{day}}",
        CHANGES,
        day=DAY,
        minute=MINUTE,
    ),
    "q17": alike(
        "auction statistics",
        f"""SELECT auction, {{day}} AS dt, {counts_by_price("bids", "*")}, min(price) AS lowest, max(price) AS highest,
                   avg(CAST(price AS DOUBLE)) AS mean, CAST(sum(price) AS BIGINT) AS total
            FROM bid GROUP BY auction, {{day}}""",
        CHANGES,
        day=DAY,
    ),
    "q18": Query(
        "last bid",
        f"SELECT {BID} FROM bid [PARTITION BY bidder, auction ROWS 1] {CHANGES}",
        first_rows(BID, "bid", "bidder, auction", "rowid DESC", 1),
        first_rows(BID, "bid", "bidder, auction", "ts DESC", 1),
    ),
    "q19": Query(
        "top ten bids",
        f"SELECT * FROM bid GROUP APPLY (auction) AS g (SELECT * FROM g ORDER BY {BEST_FIRST} LIMIT 10) {CHANGES}",
        *[first_rows(BID, "bid", "auction", BEST_FIRST, 10)] * 2,
    ),
    "q20": Query("bid with auction", EXPANDED.format("[UNBOUNDED]"), EXPANDED.format(""), EXPANDED.format("")),
    "q21": alike("channel id", CHANNEL_IDS, tag=(f"nullif({TAG}, '')", TAG)),
    "q22": alike(
        "URL folders",
        "SELECT auction, bidder, price, channel, {one} AS dir1, {two} AS dir2, {three} AS dir3 FROM bid",
        one=("split_part(url, '/', 4)", "split_index(url, '/', 3)"),
        two=("split_part(url, '/', 5)", "split_index(url, '/', 4)"),
        three=("split_part(url, '/', 6)", "split_index(url, '/', 5)"),
    ),
}
