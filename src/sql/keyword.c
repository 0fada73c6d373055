/* The words of the language. Few are reserved, so that columns may be called `end`, `range` or `key`. */
#include "sql/lexer.h"
#include "sql/parser.h"

static const char *const RESERVED_WORDS[] = {
    "AND",    "AS",   "CASE",      "CREATE", "DISTINCT", "ELSE", "EXCEPT", "FALSE", "FROM",
    "HAVING", "IN",   "INTERSECT", "IS",     "JOIN",     "NOT",  "NULL",   "ON",    "OR",
    "SELECT", "THEN", "TRUE",      "UNION",  "USING",    "WHEN", "WHERE",  "WITH",
};

static const char *const CLAUSE_WORDS[] = {
    "BETWEEN", "CROSS", "EMIT", "END",   "FETCH",   "FOR",    "FULL",  "GROUP", "ILIKE",   "INNER", "INTO",
    "KEEP",    "LEFT",  "LIKE", "LIMIT", "NATURAL", "OFFSET", "ORDER", "OUTER", "QUALIFY", "RIGHT", "WINDOW",
};

static const char *const FREE_WORDS[] = {
    "ADJUST",    "ADVANCE",  "AFTER",        "ALL",          "ANALYZE",   "APPLY",    "ARRIVAL",     "ASC",
    "BIGINT",    "BOOLEAN",  "BY",           "CAST",         "CHANGES",   "COPY",     "CUBE",        "CUBES",
    "CURRENT",   "DATE",     "DAYS",         "DECIMAL",      "DELETE",    "DESC",     "DESCRIBE",    "DOUBLE",
    "DROP",      "DSTREAM",  "ESCAPE",       "EVENT",        "EVERY",     "EXCLUDE",  "EXISTS",      "EXPLAIN",
    "EXTRACT",   "FILTER",   "FINAL",        "FIRST",        "FLUSH",     "HISTORY",  "HOP",         "HOURS",
    "IDLE",      "INSERT",   "INTEGER",      "INTERVAL",     "INTERVALS", "ISTREAM",  "JSON",        "KEY",
    "LAST",      "LATENESS", "MICROSECONDS", "MILLISECONDS", "MINUTES",   "MONTHS",   "NANOSECONDS", "NOW",
    "NULLS",     "ONLY",     "OVER",         "PARTITION",    "PRECEDING", "PRIMARY",  "RANGE",       "REAL",
    "REPLACE",   "ROW",      "ROWS",         "RSTREAM",      "SECONDS",   "SESSION",  "SET",         "SHIFT",
    "SHOW",      "SINK",     "SMALLINT",     "STREAM",       "STREAMS",   "TABLE",    "TABLES",      "TEXT",
    "TIES",      "TIME",     "TIMESTAMP",    "TINYINT",      "TO",        "TRUNCATE", "TRY_CAST",    "TUMBLE",
    "UNBOUNDED", "UNTIL",    "UPDATE",       "VALUES",       "VIEW",      "VIEWS",    "WEEKS",       "WITHIN",
    "YEARS",     "ZONE",
};

static bool is_among(const char *word, size_t length, const char *const *keywords, size_t count) {
    for (size_t k = 0; k < count; k++) {
        size_t same = 0;
        while (same < length && ascii_upper(word[same]) == keywords[k][same]) same++;
        if (same == length && !keywords[k][same]) return true;
    }
    return false;
}

WordClass word_class(const char *word, size_t length) {
    if (is_among(word, length, RESERVED_WORDS, COUNT_OF(RESERVED_WORDS))) return WORD_RESERVED;
    return is_among(word, length, CLAUSE_WORDS, COUNT_OF(CLAUSE_WORDS)) ? WORD_CLAUSE : WORD_FREE;
}

const char *sql_keyword_at(size_t index) {
    if (index < COUNT_OF(RESERVED_WORDS)) return RESERVED_WORDS[index];
    index -= COUNT_OF(RESERVED_WORDS);
    if (index < COUNT_OF(CLAUSE_WORDS)) return CLAUSE_WORDS[index];
    index -= COUNT_OF(CLAUSE_WORDS);
    return index < COUNT_OF(FREE_WORDS) ? FREE_WORDS[index] : NULL;
}
