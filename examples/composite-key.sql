-- The average price over the last five minutes for each pair of keys, one of them renamed.
CREATE STREAM sales FROM 'data/shelves.csv' EVENT TIME ts;

SELECT * FROM sales GROUP APPLY (section AS aisle, category) AS g (
  SELECT avg(price) AS mean FROM g [RANGE 5 MINUTES]
);
