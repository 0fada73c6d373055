/* What people bring from other dialects, and how Weir says it. */
#include "sql/grammar.h"

typedef struct Foreign {
    Place place;
    const char *phrase;
    const char *construct; /* finishes the sentence "Weir has no …" */
    const char *way;
} Foreign;

static const char TUMBLE[] = "a window follows its stream: SELECT k, count(*) FROM s [TUMBLE 1 MINUTE] GROUP BY k";
static const char HOP[] =
    "a window follows its stream: SELECT k, count(*) FROM s [HOP 10 MINUTES EVERY 1 MINUTE] GROUP BY k";
static const char SESSION[] = "a window follows its stream: SELECT k, count(*) FROM s [SESSION 30 MINUTES] GROUP BY k";
static const char CUMULATE[] = "accumulate in each period: SELECT date_trunc('day', ts), sum(v) FROM s GROUP BY 1";
static const char BOUNDS[] =
    "after FROM s [TUMBLE 1 MINUTE], [HOP …] or [SESSION …], select window_start and window_end";
static const char AS_OF[] =
    "join the latest row of each key: trades JOIN quotes [PARTITION BY symbol ROWS 1] USING (symbol)";
static const char SEMI[] = "write WHERE EXISTS (SELECT * FROM b WHERE b.k = a.k)";
static const char ANTI[] = "write WHERE NOT EXISTS (SELECT * FROM b WHERE b.k = a.k)";
static const char PATTERN[] = "say it with joins, lag() OVER (…), NOT EXISTS, or [UNTIL other USING (key)]";
static const char SETS[] = "write one GROUP BY for each set of keys, and join them with UNION ALL";
static const char PATH[] =
    "write the path itself: FROM 'file.csv'; options go in CREATE TABLE t FROM 'file.csv' WITH (…)";
static const char ADAPTER[] =
    "read with CREATE STREAM s FROM 'path', and write with CREATE SINK name TO 'path' AS query";
static const char PROCEDURAL[] = "say it as a query: CREATE VIEW name AS SELECT …";
static const char QUOTES[] = "text takes straight single quotes, and a name straight double quotes";
static const char CONSTRAINT[] = "leave it out; NOT NULL is the only constraint";
static const char NUMBERED[] = "write BIGINT, and number the rows yourself, as with row_number() OVER ()";
static const char SAMPLE[] = "filter on a hash of a key, as in WHERE md5(id::TEXT) < '1'";
static const char UPSERT[] =
    "UPDATE … FROM the new rows, then INSERT those that are missing; or use a stream with a PRIMARY KEY";
static const char TEMPORARY[] = "leave the word out, and DROP it afterwards; without --db nothing is kept";
static const char WHOLE[] = "leave it out: each statement takes effect whole or not at all";
static const char LISTS[] =
    "no aggregate builds a list; keep a row for each value, or take first(x), last(x) or min(x)";

static const char PIVOT[] = "write a column for each value: sum(v) FILTER (WHERE k = 'a') AS a";
static const char EXPLAINED[] = "explain the SELECT that finds its rows";
static const char ARRAYS[] = "use IN (a, b, …), or a JSON array";

static const Foreign FOREIGN[] = {
    {PLACE_FROM, "TABLE ( TUMBLE", "TABLE(TUMBLE(…))", TUMBLE},
    {PLACE_FROM, "TABLE ( HOP", "TABLE(HOP(…))", HOP},
    {PLACE_FROM, "TABLE ( SESSION", "TABLE(SESSION(…))", SESSION},
    {PLACE_FROM, "TABLE ( CUMULATE", "TABLE(CUMULATE(…))", CUMULATE},
    {PLACE_FROM, "TABLE (", "TABLE(…)", "call the function itself: CROSS JOIN json_array_elements(x) AS e"},
    {PLACE_FROM, "TUMBLE (", "function TUMBLE(…)", TUMBLE},
    {PLACE_FROM, "HOP (", "function HOP(…)", HOP},
    {PLACE_FROM, "SESSION (", "function SESSION(…)", SESSION},
    {PLACE_FROM, "CUMULATE (", "function CUMULATE(…)", CUMULATE},
    {PLACE_FROM, "READ_CSV (", "read_csv(…)", PATH},
    {PLACE_FROM, "READ_CSV_AUTO (", "read_csv_auto(…)", PATH},
    {PLACE_FROM, "READ_JSON (", "read_json(…)", PATH},
    {PLACE_FROM, "READ_JSON_AUTO (", "read_json_auto(…)", PATH},
    {PLACE_FROM, "UNNEST (", "UNNEST", "for a JSON array, write CROSS JOIN json_array_elements(x) AS e"},
    {PLACE_FROM, "LATERAL (", "LATERAL subquery",
     "run a query for each key: FROM s GROUP APPLY (k) AS g (SELECT … FROM g)"},

    {PLACE_EXPRESSION, "TUMBLE (", "function TUMBLE(…)", TUMBLE},
    {PLACE_EXPRESSION, "TUMBLINGWINDOW (", "TumblingWindow(…)", TUMBLE},
    {PLACE_EXPRESSION, "WINDOW (", "function window(…)", TUMBLE},
    {PLACE_EXPRESSION, "HOP (", "function HOP(…)", HOP},
    {PLACE_EXPRESSION, "HOPPINGWINDOW (", "HoppingWindow(…)", HOP},
    {PLACE_EXPRESSION, "SESSION (", "function SESSION(…)", SESSION},
    {PLACE_EXPRESSION, "SESSIONWINDOW (", "SessionWindow(…)", SESSION},
    {PLACE_EXPRESSION, "SLIDINGWINDOW (", "SlidingWindow(…)", "a window follows its stream: FROM s [RANGE 10 MINUTES]"},
    {PLACE_EXPRESSION, "TUMBLE_START (", "TUMBLE_START", BOUNDS},
    {PLACE_EXPRESSION, "TUMBLE_END (", "TUMBLE_END", BOUNDS},
    {PLACE_EXPRESSION, "HOP_START (", "HOP_START", BOUNDS},
    {PLACE_EXPRESSION, "HOP_END (", "HOP_END", BOUNDS},
    {PLACE_EXPRESSION, "SESSION_START (", "SESSION_START", BOUNDS},
    {PLACE_EXPRESSION, "SESSION_END (", "SESSION_END", BOUNDS},
    {PLACE_EXPRESSION, "ISTREAM (", "ISTREAM in a select list", "put it around the query: ISTREAM (SELECT …)"},
    {PLACE_EXPRESSION, "DSTREAM (", "DSTREAM in a select list", "put it around the query: DSTREAM (SELECT …)"},
    {PLACE_EXPRESSION, "RSTREAM (", "RSTREAM in a select list",
     "put it around the query: RSTREAM [1 SECOND] (SELECT …)"},
    {PLACE_EXPRESSION, "ROLLUP (", "ROLLUP", SETS},
    {PLACE_EXPRESSION, "CUBE (", "GROUP BY CUBE", SETS},
    {PLACE_EXPRESSION, "GROUPING SETS", "GROUPING SETS", SETS},
    {PLACE_EXPRESSION, "ARRAY [", "arrays", ARRAYS},
    {PLACE_EXPRESSION, "ARRAY (", "arrays", ARRAYS},
    {PLACE_EXPRESSION, "[", "arrays", ARRAYS},
    {PLACE_EXPRESSION, "{", "structs", "write json_build_object('key', value, …)"},
    {PLACE_EXPRESSION, "$ $", "dollar quotes", "write the text in single quotes, and a quote inside it as ''"},
    {PLACE_EXPRESSION, "?", "parameter ?", "number the parameters: $1, $2"},
    {PLACE_EXPRESSION, "COLUMNS (", "COLUMNS(…)", "list the columns, or write * EXCLUDE (name)"},
    {PLACE_EXPRESSION, "UNNEST (", "UNNEST", "for a JSON array, write CROSS JOIN json_array_elements(x) AS e"},
    {PLACE_EXPRESSION, "GENERATE_SERIES (", "generate_series in an expression",
     "it belongs in FROM: SELECT n FROM generate_series(1, 10) AS n"},
    {PLACE_EXPRESSION, "ANY (", "ANY over a list", "write IN (a, b, …), or join the conditions with OR"},
    {PLACE_EXPRESSION, "STRING_AGG (", "string_agg", LISTS},
    {PLACE_EXPRESSION, "ARRAY_AGG (", "array_agg", LISTS},
    {PLACE_EXPRESSION, "JSON_AGG (", "json_agg", LISTS},
    {PLACE_EXPRESSION, "LIST (", "list(…)", LISTS},
    {PLACE_EXPRESSION, "ANY_VALUE (", "any_value", "write min(x), or first(x)"},
    {PLACE_EXPRESSION, "COUNT_IF (", "count_if", "write count(*) FILTER (WHERE condition)"},
    {PLACE_EXPRESSION, "MIN_BY (", "min_by", "write arg_min(value, key)"},
    {PLACE_EXPRESSION, "MAX_BY (", "max_by", "write arg_max(value, key)"},
    {PLACE_EXPRESSION, "APPROX_COUNT_DISTINCT (", "approx_count_distinct", "write count(DISTINCT x)"},
    {PLACE_EXPRESSION, "APPROX_QUANTILE (", "approx_quantile", "write quantile(x, 0.9)"},
    {PLACE_EXPRESSION, "MODE (", "mode(…)", "write GROUP BY x ORDER BY count(*) DESC LIMIT 1"},
    {PLACE_EXPRESSION, "CORR (", "corr", "write (avg(x * y) - avg(x) * avg(y)) / (stddev_pop(x) * stddev_pop(y))"},
    {PLACE_EXPRESSION, "NTH_VALUE (", "nth_value",
     "write max(CASE WHEN n = 2 THEN x END) OVER (…), with n from row_number() in a subquery"},

    {PLACE_COLUMN, "WATERMARK FOR", "WATERMARK FOR", "after the columns, write EVENT TIME ts LATENESS 5 SECONDS"},
    {PLACE_COLUMN, "CONSTRAINT", "named constraints", CONSTRAINT},
    {PLACE_COLUMN, "UNIQUE (", "UNIQUE", CONSTRAINT},
    {PLACE_COLUMN, "CHECK (", "CHECK", CONSTRAINT},
    {PLACE_COLUMN, "FOREIGN KEY", "FOREIGN KEY", CONSTRAINT},
    {PLACE_COLUMN, "LIKE", "CREATE TABLE … LIKE", "write CREATE TABLE name AS SELECT * FROM other LIMIT 0"},

    {PLACE_TYPE, "SERIAL", "SERIAL", NUMBERED},
    {PLACE_TYPE, "BIGSERIAL", "BIGSERIAL", NUMBERED},
    {PLACE_TYPE, "UUID", "type UUID", "write TEXT"},
    {PLACE_TYPE, "HUGEINT", "type HUGEINT", "write DECIMAL(38, 0)"},

    {PLACE_WINDOW, "TUMBLING", "TUMBLING", TUMBLE},
    {PLACE_WINDOW, "HOPPING", "HOPPING", HOP},
    {PLACE_WINDOW, "SLIDE", "SLIDE", "write [HOP 10 MINUTES EVERY 1 MINUTE]"},
    {PLACE_WINDOW, "KEEP EVERY", "KEEP EVERY", "for a window that empties at intervals, write [TUMBLE 1 MINUTE]"},
    {PLACE_WINDOW, "KEEP UNTIL", "KEEP UNTIL",
     "for a window that empties each day, write [TUMBLE 1 DAY OFFSET 17 HOURS]"},
    {PLACE_WINDOW, "KEEP LAST", "KEEP LAST", "write KEEP 1 ROW"},

    {PLACE_CLAUSE, "ASOF JOIN", "ASOF JOIN", AS_OF},
    {PLACE_CLAUSE, "ASOF LEFT", "ASOF LEFT JOIN", AS_OF},
    {PLACE_CLAUSE, "ASOF INNER", "ASOF JOIN", AS_OF},
    {PLACE_CLAUSE, "LEFT ASOF", "ASOF LEFT JOIN", AS_OF},
    {PLACE_CLAUSE, "FOR SYSTEM_TIME", "FOR SYSTEM_TIME AS OF", AS_OF},
    {PLACE_CLAUSE, "SEMI JOIN", "SEMI JOIN", SEMI},
    {PLACE_CLAUSE, "LEFT SEMI", "SEMI JOIN", SEMI},
    {PLACE_CLAUSE, "ANTI JOIN", "ANTI JOIN", ANTI},
    {PLACE_CLAUSE, "LEFT ANTI", "ANTI JOIN", ANTI},
    {PLACE_CLAUSE, "CROSS APPLY", "CROSS APPLY",
     "run a query for each key: FROM s GROUP APPLY (k) AS g (SELECT … FROM g)"},
    {PLACE_CLAUSE, "WINDOW TUMBLING", "WINDOW TUMBLING", TUMBLE},
    {PLACE_CLAUSE, "WINDOW HOPPING", "WINDOW HOPPING", HOP},
    {PLACE_CLAUSE, "WINDOW SESSION (", "WINDOW SESSION", SESSION},
    {PLACE_CLAUSE, "SAMPLE BY", "SAMPLE BY", TUMBLE},
    {PLACE_CLAUSE, "TIMESTAMP BY", "TIMESTAMP BY", "declare it: CREATE STREAM s FROM 'path' EVENT TIME ts"},
    {PLACE_CLAUSE, "MATCH_RECOGNIZE", "MATCH_RECOGNIZE", PATTERN},
    {PLACE_CLAUSE, "MATCHING [", "MATCHING", PATTERN},
    {PLACE_CLAUSE, "SLACK", "SLACK", "leave it out: rows leave a window one by one at no extra cost"},
    {PLACE_CLAUSE, "GROUP ORDER BY", "GROUP ORDER BY",
     "use arg_min(value, key) and arg_max(value, key) for first and last"},
    {PLACE_CLAUSE, "PIVOT (", "PIVOT", PIVOT},
    {PLACE_CLAUSE, "REPLACE (", "* REPLACE", "write * EXCLUDE (name), and add the new column"},
    {PLACE_CLAUSE, "WITH RECURSIVE", "WITH RECURSIVE", "join once for each level"},
    {PLACE_CLAUSE, "WITHIN GROUP", "WITHIN GROUP", "write quantile(x, 0.9) or median(x)"},
    {PLACE_CLAUSE, "IGNORE NULLS", "IGNORE NULLS", "write last(x) FILTER (WHERE x IS NOT NULL)"},
    {PLACE_CLAUSE, "SIMILAR TO", "SIMILAR TO", "use LIKE, or ~ with a regular expression"},
    {PLACE_CLAUSE, "NOT SIMILAR TO", "SIMILAR TO", "use NOT LIKE, or !~ with a regular expression"},
    {PLACE_CLAUSE, "COLLATE", "COLLATE", "text sorts by code point; to ignore letter case, use lower(x)"},
    {PLACE_CLAUSE, "ORDER BY ALL", "ORDER BY ALL", "list the columns, by name or by position: ORDER BY 1, 2"},
    {PLACE_CLAUSE, "INTO", "SELECT … INTO", "write CREATE TABLE name AS SELECT …"},
    {PLACE_CLAUSE, "WITH NO DATA", "WITH NO DATA", "end the query with LIMIT 0"},
    {PLACE_CLAUSE, "[ ]", "arrays", "write JSON"},
    {PLACE_CLAUSE, "BY NAME", "BY NAME", "list the columns in the same order"},
    {PLACE_CLAUSE, "TABLESAMPLE", "TABLESAMPLE", SAMPLE},
    {PLACE_CLAUSE, "USING SAMPLE", "USING SAMPLE", SAMPLE},
    {PLACE_CLAUSE, "WITH ORDINALITY", "WITH ORDINALITY", "number the rows with row_number() OVER ()"},
    {PLACE_CLAUSE, "FOR UPDATE", "row locks", WHOLE},
    {PLACE_CLAUSE, "ON CONFLICT", "ON CONFLICT", UPSERT},
    {PLACE_CLAUSE, "RETURNING", "RETURNING", "SELECT the rows in a statement of their own"},
    {PLACE_CLAUSE, "@ >", "operator @>", "compare the member: value ->> 'key' = 'text'"},
    {PLACE_CLAUSE, "?", "operator ?", "write value -> 'key' IS NOT NULL"},
    {PLACE_CLAUSE, "<<", "operator <<", "multiply by a power of two"},
    {PLACE_CLAUSE, ">>", "operator >>", "divide by a power of two"},
    {PLACE_CLAUSE, "|", "operator |", "to join text, write ||; to join conditions, OR"},
    {PLACE_CLAUSE, "==", "operator ==", "write ="},
    {PLACE_CLAUSE, "//", "operator //", "/ on integers already truncates; a comment starts with --"},
    {PLACE_CLAUSE, "&", "operator &", "to join conditions, write AND"},
    {PLACE_CLAUSE, "!", "operator !", "write NOT"},
    {PLACE_CLAUSE, "=>", "named arguments", "give the arguments in order"},
    {PLACE_CLAUSE, "#", "# comments", "a comment starts with --"},
    {PLACE_CLAUSE, "`", "names in backticks", "write the name in double quotes"},
    {PLACE_CLAUSE, "‘", "curly quotes", QUOTES},
    {PLACE_CLAUSE, "’", "curly quotes", QUOTES},
    {PLACE_CLAUSE, "“", "curly quotes", QUOTES},
    {PLACE_CLAUSE, "”", "curly quotes", QUOTES},
    {PLACE_CLAUSE, "„", "curly quotes", QUOTES},

    {PLACE_STATEMENT, "FROM", "queries that start with FROM", "write SELECT * FROM …"},
    {PLACE_STATEMENT, "CREATE FLEX", "CREATE FLEX", PROCEDURAL},
    {PLACE_STATEMENT, "DECLARE", "DECLARE blocks", PROCEDURAL},
    {PLACE_STATEMENT, "ATTACH INPUT", "ATTACH INPUT ADAPTER", ADAPTER},
    {PLACE_STATEMENT, "ATTACH OUTPUT", "ATTACH OUTPUT ADAPTER", ADAPTER},
    {PLACE_STATEMENT, "ATTACH ADAPTER", "ATTACH ADAPTER", ADAPTER},
    {PLACE_STATEMENT, "ADAPTER START", "ADAPTER START", ADAPTER},
    {PLACE_STATEMENT, "CREATE SOURCE", "CREATE SOURCE", ADAPTER},
    {PLACE_STATEMENT, "CREATE SCHEMA", "CREATE SCHEMA", "list the columns in place: CREATE INPUT STREAM s SCHEMA (…)"},
    {PLACE_STATEMENT, "CREATE SPLITTER", "CREATE SPLITTER", "create a view with a WHERE for each branch"},
    {PLACE_STATEMENT, "CREATE MODULE", "CREATE MODULE", PROCEDURAL},
    {PLACE_STATEMENT, "LOAD MODULE", "LOAD MODULE", PROCEDURAL},
    {PLACE_STATEMENT, "CREATE REFERENCE", "CREATE REFERENCE", "join to a table: CREATE TABLE t FROM 'path'"},
    {PLACE_STATEMENT, "CREATE DELTA", "CREATE DELTA STREAM", "end the query with EMIT CHANGES"},
    {PLACE_STATEMENT, "CREATE OUTPUT DELTA", "CREATE OUTPUT DELTA STREAM", "end the query with EMIT CHANGES"},
    {PLACE_STATEMENT, "CREATE ERROR", "CREATE ERROR STREAM", "keep bad rows with --rejects FILE"},
    {PLACE_STATEMENT, "CREATE OUTPUT ERROR", "CREATE OUTPUT ERROR STREAM", "keep bad rows with --rejects FILE"},
    {PLACE_STATEMENT, "CREATE MATERIALIZED", "MATERIALIZED VIEW", "write CREATE VIEW, or CREATE CUBE on a table"},
    {PLACE_STATEMENT, "CREATE INDEX", "CREATE INDEX", "leave it out: a join builds the index that it needs"},
    {PLACE_STATEMENT, "REGISTER QUERY_ATTRIBUTE", "REGISTER QUERY_ATTRIBUTE", "leave it out"},
    {PLACE_STATEMENT, "ALTER TABLE", "ALTER TABLE",
     "copy its rows into the new shape: CREATE OR REPLACE TABLE t AS SELECT *, 0 AS added FROM t"},
    {PLACE_STATEMENT, "ALTER", "ALTER", "define it anew with CREATE OR REPLACE"},
    {PLACE_STATEMENT, "PIVOT", "PIVOT", PIVOT},
    {PLACE_STATEMENT, "SUMMARIZE", "SUMMARIZE", "DESCRIBE gives the columns, and count, min, max and avg the rest"},
    {PLACE_STATEMENT, "SHOW COLUMNS", "SHOW COLUMNS", "write DESCRIBE name"},
    {PLACE_STATEMENT, "SET TIME ZONE", "time zone of a session",
     "times are UTC; use utc_to_local(ts, zone), or TIME ZONE in a window"},
    {PLACE_STATEMENT, "EXPLAIN UPDATE", "EXPLAIN UPDATE", EXPLAINED},
    {PLACE_STATEMENT, "EXPLAIN DELETE", "EXPLAIN DELETE", EXPLAINED},
    {PLACE_STATEMENT, "EXPLAIN INSERT", "EXPLAIN INSERT", EXPLAINED},
    {PLACE_STATEMENT, "CREATE OR REPLACE TEMP", "temporary objects", TEMPORARY},
    {PLACE_STATEMENT, "BEGIN", "transactions", WHOLE},
    {PLACE_STATEMENT, "COMMIT", "transactions", WHOLE},
    {PLACE_STATEMENT, "ROLLBACK", "transactions", "each statement has taken effect already, whole or not at all"},
    {PLACE_STATEMENT, "TABLE", "TABLE statement", "write SELECT * FROM …"},
    {PLACE_STATEMENT, "CREATE TEMP", "temporary objects", TEMPORARY},
    {PLACE_STATEMENT, "CREATE TEMPORARY", "temporary objects", TEMPORARY},
    {PLACE_STATEMENT, "CREATE UNIQUE", "CREATE UNIQUE INDEX", CONSTRAINT},
    {PLACE_STATEMENT, "MERGE", "MERGE", UPSERT},
    {PLACE_STATEMENT, "INSERT OR", "INSERT OR …", UPSERT},
    {PLACE_STATEMENT, "VACUUM", "VACUUM", "leave it out: a table frees its space as it changes"},
};

static const Foreign *find_foreign(const Parser *p, Place place) {
    for (const Foreign *foreign = FOREIGN; foreign < FOREIGN + COUNT_OF(FOREIGN); foreign++) {
        if (foreign->place == place && next_is(p, foreign->phrase)) return foreign;
    }
    return NULL;
}

bool next_is_foreign(const Parser *p, Place place) {
    return find_foreign(p, place) != NULL;
}

bool reject_foreign(Parser *p, Place place) {
    const Foreign *foreign = find_foreign(p, place);
    if (!foreign) return true;
    const Token *first = p->next;
    take(p, foreign->phrase);
    SYNTAX_ERROR(p, span_since(p, first), foreign->way, "Weir has no %s", foreign->construct);
}
