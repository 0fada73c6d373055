-- Each reading is given ten minutes and turned into watts, and that projection is grouped.
CREATE STREAM readings FROM 'data/readings.csv' EVENT TIME ts;

SELECT * FROM (SELECT meter, usage * 1000 AS watts FROM readings [RANGE 10 MINUTES])
GROUP APPLY (meter) AS g (SELECT avg(watts) AS mean FROM g);
