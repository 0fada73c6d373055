-- What a kept database must answer as a new one does.
SELECT * FROM sales ORDER BY id;
SELECT count(*) FROM sales WHERE id / 1900 = 1;
SELECT kind, count(*), avg(amount), sum(wide), var_pop(noise), min(remark) FROM sales GROUP BY kind ORDER BY kind;
SELECT max(id) FROM replay [TUMBLE 1 WEEK];
SELECT count(*) FROM numbers;
SELECT * FROM totals;
DESCRIBE pushed;
