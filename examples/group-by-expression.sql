-- Jobs go to four workers by their number. The average load of each worker, without and with its key.
CREATE STREAM jobs FROM 'data/jobs.csv' EVENT TIME started UNTIL finished;

SELECT avg(load) AS mean FROM jobs GROUP BY job % 4;

SELECT * FROM jobs GROUP APPLY (job % 4 AS worker) AS g (SELECT avg(load) AS mean FROM g);
