-- Coolers report their temperature. An alert goes out when one stays too warm.
CREATE STREAM readings (
  ts TIMESTAMP,
  machine TEXT,
  temp DOUBLE
) EVENT TIME ts;

CREATE TABLE machines (
  machine TEXT,
  site TEXT,
  max_temp DOUBLE
);

INSERT INTO machines VALUES ('dairy', 'Leeds', 5), ('drinks', 'Leeds', 8), ('produce', 'York', 7);

-- One reading may be a door that stood open, so each machine is judged by its last ten seconds.
CREATE VIEW avg_temp AS
  SELECT machine,
         round(avg(temp), 2) AS mean,
         count(*) AS readings
  FROM readings KEEP 10 SECONDS
  GROUP BY machine;

CREATE VIEW peaks AS
  SELECT *
  FROM readings GROUP APPLY (machine) AS g (
    SELECT max(temp) AS peak
    FROM g [TUMBLE 5 SECONDS]
  );

CREATE VIEW too_warm AS
  SELECT a.machine, m.site
  FROM avg_temp AS a
  JOIN machines AS m USING (machine)
  WHERE a.mean > m.max_temp;

CREATE SINK alerts TO 'alerts.csv' AS
  SELECT * FROM too_warm;
