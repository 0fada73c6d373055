-- A branch that groups again: the top price of each category in each section, every five minutes.
CREATE STREAM sales FROM 'data/shelves.csv' EVENT TIME ts;

SELECT * FROM sales GROUP APPLY (section) AS one_section (
  SELECT * FROM one_section GROUP APPLY (category) AS one_category (
    SELECT max(price) AS top FROM one_category [TUMBLE 5 MINUTES]
  )
);
