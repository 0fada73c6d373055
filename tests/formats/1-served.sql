-- Made the folder 1-served/, which is never made again: a server ran the first part and was stopped, then ran the
-- second and was killed. So its checkpoint has the state of every kind of operator, and its log every kind of record.
CREATE STREAM a (ts TIMESTAMP, k TEXT, v BIGINT, x DOUBLE) LATENESS 3 SECONDS;
CREATE STREAM b (ts TIMESTAMP, k TEXT, v BIGINT, x DOUBLE) PRIMARY KEY (k) DELETE WHEN v = 0;
CREATE TABLE source AS
  SELECT n, epoch_ms(1767225600000 + n * 1000) AS ts, 'the key ' || n * n % 7 AS k, n % 5 AS v, sqrt(n) AS x
  FROM (SELECT t.d * 10 + u.d AS n
        FROM (VALUES (0), (1), (2), (3), (4), (5)) AS t(d),
             (VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)) AS u(d)) AS numbers;
CREATE TABLE names AS SELECT DISTINCT v, 'name ' || v AS name FROM source;
CREATE VIEW tumbling AS SELECT k, count(DISTINCT v), sum(x), median(x) FROM a [TUMBLE 7 SECONDS] GROUP BY k;
CREATE VIEW hopping AS SELECT k, avg(x), max(v), var_pop(x) FROM a [HOP 12 SECONDS EVERY 3 SECONDS] GROUP BY k;
CREATE VIEW sessions AS SELECT k, count(*), arg_max(v, x) FROM a [SESSION 5 SECONDS] GROUP BY k;
CREATE VIEW sliding AS RSTREAM [5 SECONDS] (SELECT k, min(x), last(v) FROM a [RANGE 9 SECONDS] GROUP BY k);
CREATE VIEW lagging AS SELECT ts, lag(v) OVER (PARTITION BY k ORDER BY ts) FROM a [PARTITION BY k FIRST WITHIN 2 SECONDS];
CREATE VIEW best AS ISTREAM (SELECT k, x FROM a [ROWS 6] ORDER BY v DESC LIMIT 2);
CREATE VIEW met AS SELECT a.ts, k, b.x, name FROM a LEFT JOIN b USING (k) JOIN names ON names.v = a.v;
CREATE VIEW pairs AS SELECT k, p.v, q.x FROM a [RANGE 4 SECONDS] AS p JOIN a [RANGE 8 SECONDS] AS q USING (k);
CREATE VIEW lasting AS SELECT k, v, name FROM b [AFTER 2 SECONDS] JOIN names USING (v);
CREATE VIEW inverse AS SELECT 10 / v AS y FROM a;
CREATE TABLE history (ts TIMESTAMP, k TEXT, x DOUBLE, name TEXT);
CREATE SINK keep INTO history AS SELECT * FROM met;
INSERT INTO a SELECT ts, k, v, x FROM source WHERE n < 25 ORDER BY n;
INSERT INTO b SELECT ts, k, v, x FROM source WHERE n < 15 ORDER BY n;
-- then
UPDATE names SET name = 'another' WHERE v = 2;
INSERT INTO a SELECT ts, k, v, x FROM source WHERE n BETWEEN 25 AND 39 ORDER BY n;
INSERT INTO b SELECT ts, k, v, x FROM source WHERE n BETWEEN 15 AND 29 ORDER BY n;
-- then
INSERT INTO a SELECT ts, k, v, x FROM source WHERE n >= 40 ORDER BY n;
INSERT INTO b SELECT ts, k, v, x FROM source WHERE n >= 30 ORDER BY n;
ADVANCE a TO '2026-01-01 00:02:00';
ADVANCE b TO '2026-01-01 00:02:00';
