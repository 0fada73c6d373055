-- Each reading beside its own meter's average over the last ten minutes.
CREATE STREAM readings FROM 'data/readings.csv' EVENT TIME ts;

SELECT * FROM readings GROUP APPLY (meter) AS g (
  SELECT r.ts, r.usage, w.mean
  FROM g AS r, (SELECT avg(usage) AS mean FROM g [RANGE 10 MINUTES]) AS w
);
