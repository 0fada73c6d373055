-- Made the folder 1/, which is never made again. Its columns use every type and every encoding.
CREATE TABLE digits AS SELECT * FROM (VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9)) AS v(d);
CREATE VIEW numbers AS
  SELECT a.d * 1000 + b.d * 100 + c.d * 10 + e.d AS id FROM digits a, digits b, digits c, digits e WHERE a.d < 2;
CREATE TABLE sales PARTITION BY id / 1900 ORDER BY id AS SELECT
  id,
  id % 3 = 0 AS flag,
  (id / 100)::TINYINT AS run,
  CASE WHEN id % 4 > 0 THEN id * 7919 % 1000 END::SMALLINT AS sometimes,
  CASE WHEN id % 97 = 0 THEN 1e300 ELSE (id * 31 % 5000)::DOUBLE / 100 END AS amount,
  sqrt(id) * (1 - id % 2 * 2) AS noise,
  (id::DOUBLE / -7)::REAL AS narrow,
  (id * 100000000000000000000.25)::DECIMAL(38, 2) AS wide,
  'kind number ' || id * id % 11 AS kind,
  repeat('long ', id % 20) || id AS remark,
  DATE '2026-01-01' + id / 50 AS day,
  epoch_ms(1767225600000 + id * id * 1000::BIGINT) AS ts,
  epoch_ms(id * 1000)::TIME AS moment,
  INTERVAL '1 month 1 second' * id AS span,
  to_json(id % 2) AS document,
  NULL AS nothing
FROM numbers;
CREATE CUBE by_kind ON sales AS SELECT kind, day, count(*), avg(amount), sum(wide), var_pop(noise), min(remark) GROUP BY 1, 2;
CREATE STREAM replay FROM TABLE sales EVENT TIME ts;
CREATE STREAM pushed (ts TIMESTAMP, v INTEGER NOT NULL) LATENESS 5 SECONDS;
CREATE TABLE totals (window_start TIMESTAMP, window_end TIMESTAMP, n BIGINT);
CREATE SINK keep INTO totals AS SELECT count(*) FROM replay [TUMBLE 1 WEEK];
