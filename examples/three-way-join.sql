-- A fast signal is tested against a slow one and a limit, for as long as all three hold.
CREATE STREAM fast FROM 'data/fast.csv' EVENT TIME starts UNTIL ends;
CREATE STREAM slow FROM 'data/slow.csv' EVENT TIME starts UNTIL ends;
CREATE STREAM limits FROM 'data/limits.csv' EVENT TIME starts UNTIL ends;

SELECT fast.level / slow.level < limits.ratio AS alarm FROM fast, slow, limits;
