-- A cube of five-minute buckets follows its table through a correction, and answers a range that starts mid-bucket.
CREATE TABLE readings FROM 'data/readings.csv';
CREATE CUBE by_five ON readings AS
  SELECT meter, time_bucket(INTERVAL '5 minutes', ts), avg(usage), max(usage) GROUP BY 1, 2;

UPDATE readings SET usage = 8 WHERE usage = 18;

SELECT meter, count(*) AS n, avg(usage) AS mean, max(usage) AS peak
FROM readings
WHERE ts >= '2026-03-02 08:03'
GROUP BY meter
ORDER BY meter;
