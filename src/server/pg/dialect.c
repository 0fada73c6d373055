#include "server/pg/dialect.h"

#include <sqlite3.h>
#include <string.h>

#include "server/pg/catalog_tables.h"

enum { MOST_DEPTH = 40, MOST_BYTES = 1 << 20, MOST_ARGUMENTS = 3 };

#define BY_NAME_OR_NUMBER(table)                                                                                       \
    "(SELECT iif(typeof(@1) = 'text', _oid, _name) FROM " table " WHERE _oid = @1 OR _name = " LAST_NAME_PART ")"
#define LAST_NAME_PART "coalesce(weir_name_part(@1, 2), weir_name_part(@1, 1))"

/* Functions, and casts after "::". In the SQL, @1 is the first argument; one that is left out is NULL. */
static const struct Macro {
    const char *names, *sql;
} MACROS[] = {
    {"version", "'PostgreSQL " POSTGRES_VERSION " (Weir " WEIR_VERSION ")'"},
    {"current_schema", "'public'"},
    {"current_schemas", "iif(@1, json_array('pg_catalog', 'public'), json_array('public'))"},
    {"current_user current_role session_user user pg_get_userbyid", "session_user()"},
    {"current_catalog", "current_database()"},
    {"current_setting", "weir_setting(@1)"},
    {"now", "strftime('%Y-%m-%d %H:%M:%f')"},
    {"pg_encoding_to_char getdatabaseencoding pg_client_encoding", "'UTF8'"},
    {"pg_table_is_visible pg_type_is_visible has_table_privilege has_schema_privilege has_column_privilege "
     "has_any_column_privilege has_database_privilege pg_has_role",
     "1"},
    {"pg_is_in_recovery pg_is_other_temp_schema pg_my_temp_schema pg_relation_is_publishable", "0"},
    {"pg_get_expr pg_get_partkeydef pg_get_serial_sequence pg_get_indexdef pg_get_constraintdef col_description "
     "shobj_description pg_table_size pg_relation_size pg_total_relation_size pg_database_size pg_size_pretty "
     "pg_advisory_unlock_all",
     "NULL"},
    {"obj_description", "(SELECT _kind FROM weir_names WHERE _oid = @1 AND _kind = 'stream')"},
    {"pg_get_viewdef", "(SELECT _query FROM weir_names WHERE _oid = @1 OR _name = @1)"},
    {"format_type", "(SELECT _sql_name || iif(@2 > 0, printf('(%d,%d)', (@2 - 4) >> 16, (@2 - 4) & 65535), '') FROM "
                    "weir_types WHERE _oid = @1)"},
    {"to_regclass ::regclass", "iif(@1 GLOB '*pg_class', 1259, " BY_NAME_OR_NUMBER("weir_names") ")"},
    {"to_regtype ::regtype", BY_NAME_OR_NUMBER("weir_types")},
    {"::regnamespace",
     "(SELECT iif(typeof(@1) = 'text', oid, nspname) FROM pg_namespace WHERE oid = @1 OR nspname = @1)"},
    {"::int ::integer ::int2 ::int4 ::int8 ::smallint ::bigint ::oid", "CAST(@1 AS INTEGER)"},
    {"::text ::varchar ::name", "CAST(@1 AS TEXT)"},
    {"string_agg", "group_concat(@1, @2)"},
    {"array_agg", "json_group_array(@1)"},
    {"array", "(WITH _array(_item) AS (@1) SELECT json_group_array(_item) FROM _array)"},
    {"array_to_string", "(SELECT group_concat(value, @2) FROM json_each(@1))"},
    {"string_to_array", "('[' || replace(json_quote(@1), @2, '\",\"') || ']')"},
    {"array_lower", "1"},
    {"array_upper array_length cardinality", "json_array_length(@1)"},
    {"unnest", "@1"},
    {"generate_series", "(WITH RECURSIVE _series(_item) AS (SELECT @1 WHERE @1 <= @2 UNION ALL SELECT _item + 1 FROM "
                        "_series WHERE _item < @2) SELECT json_group_array(_item) FROM _series)"},
    {"parse_ident", "iif(weir_name_part(@1, 2) IS NULL, json_array(weir_name_part(@1, 1)), "
                    "json_array(weir_name_part(@1, 1), weir_name_part(@1, 2)))"},
};

static const struct {
    const char *phrase, *sql;
} REPLACEMENTS[] = {
    {"pg_catalog .", ""},
    {";", ""},
    {"OPERATOR ( pg_catalog . ~ )", "REGEXP"},
    {"OPERATOR ( pg_catalog . = )", "="},
    {"~", "REGEXP"},
    {"~*", "REGEXP"},
    {"!~", "NOT REGEXP"},
    {"!~*", "NOT REGEXP"},
    {"ILIKE", "LIKE"},
    {"LIMIT ALL", ""},
    {"COLLATE pg_catalog . default", ""},
};

static bool gives_nothing(Words words, unsigned depth);

/* Up to the end of one SELECT. */
static bool joins_nothing(Words *words, unsigned depth) {
    bool is_empty = false, counts = false;
    for (bool is_in_from = false, is_table = false, is_outer = false;
         !words_ended(words) && !words_among(words, ") UNION");) {
        if (words_take(words, "pg_catalog .") || words_take(words, "information_schema .")) continue;
        if (is_table && !is_outer) {
            Words inner = *words;
            while (words_take(&inner, "(")) continue;
            is_empty |=
                words_among(&inner, EMPTY_TABLES) || (words_at(inner, "SELECT") && gives_nothing(inner, depth + 1));
        }
        counts |= words_among(words, "count RIGHT FULL");
        is_outer = words_at(*words, "LEFT") || (is_outer && !is_table);
        is_in_from = words_at(*words, "FROM") || (is_in_from && !words_among(words, "WHERE GROUP ORDER"));
        is_table = is_in_from && words_among(words, "FROM JOIN ,");
        words_skip_group(words);
    }
    return is_empty && !counts;
}

static bool gives_nothing(Words words, unsigned depth) {
    enum { MOST_SUBQUERIES = 3 };
    do {
        TRY(depth <= MOST_SUBQUERIES && joins_nothing(&words, depth));
    } while (words_take(&words, "UNION"));
    return true;
}

bool dialect_gives_nothing(Words words) {
    return gives_nothing(words, 0);
}

typedef struct Translator {
    Words words;
    unsigned depth;
    bool is_rowless; /* inside a subquery that has no rows */
} Translator;

/* What is being translated between one pair of brackets. */
typedef struct Level {
    Buffer *out;
    size_t operand; /* where the latest operand starts in `out` */
    bool is_in_from, wants_table;
} Level;

typedef struct Arguments {
    Buffer items[MOST_ARGUMENTS];
} Arguments;

static void arguments_free(Arguments *arguments) {
    for (size_t i = 0; i < MOST_ARGUMENTS; i++) buffer_free(&arguments->items[i]);
}
#define AUTO_ARGUMENTS CLEANUP(arguments_free)

static bool translate(Translator *t, Buffer *out, bool stops_at_comma);

static const char *find_macro(const char *prefix, const char *name) {
    size_t start = strlen(prefix), wanted = start + strlen(name);
    for (size_t i = 0; i < COUNT_OF(MACROS); i++) {
        for (const char *at = MACROS[i].names; *at; at += strcspn(at, " "), at += *at == ' ') {
            if (strcspn(at, " ") == wanted && strncmp(at, prefix, start) == 0 &&
                strncmp(at + start, name, wanted - start) == 0)
                return MACROS[i].sql;
        }
    }
    return NULL;
}

static void expand(Buffer *out, const char *sql, const Arguments *arguments) {
    for (; *sql; sql++) {
        if (*sql != '@') {
            put_int(out, *sql, 1);
            continue;
        }
        /* A query after AS goes in the macro's own parentheses. */
        bool is_query = out->length >= 4 && memcmp(out->bytes + out->length - 4, "AS (", 4) == 0;
        const Buffer *argument = &arguments->items[*++sql - '1'];
        put_format(out, is_query ? "%.*s" : "(%.*s)", argument->length ? (int)argument->length : 4,
                   argument->length ? argument->bytes : "NULL");
    }
}

/* Puts the latest operand through a macro, as its first argument. */
static void wrap_operand(Level *level, const char *sql, Arguments *arguments) {
    if (level->out->length > level->operand)
        put_bytes(&arguments->items[0], level->out->bytes + level->operand, level->out->length - level->operand);
    level->out->length = level->operand;
    expand(level->out, sql, arguments);
}

/* After the opening bracket of what may be a subquery of one column. One with no rows need not be understood. */
static bool skip_empty_query(Translator *t, Buffer *out, const char *stand_in) {
    TRY(words_at(t->words, "SELECT") && dialect_gives_nothing(t->words));
    while (!words_ended(&t->words) && !words_take(&t->words, ")")) words_skip_group(&t->words);
    put_format(out, "%s", stand_in);
    return true;
}

/* After the opening bracket. */
static bool translate_group(Translator *t, Buffer *out, const char *opener) {
    put_format(out, "%s", opener);
    TRY(translate(t, out, false));
    words_skip(&t->words);
    put_format(out, ")");
    return true;
}

/* After the opening one. A subquery in FROM has to keep its columns. */
static bool translate_parentheses(Translator *t, Buffer *out, bool is_table) {
    if (!is_table && skip_empty_query(t, out, "(SELECT NULL WHERE 0)")) return true;
    bool was_rowless = t->is_rowless;
    t->is_rowless |= words_at(t->words, "SELECT") && dialect_gives_nothing(t->words);
    TRY(translate_group(t, out, "("));
    t->is_rowless = was_rowless;
    return true;
}

static bool translate_call(Translator *t, Buffer *out, const char *name) {
    const char *sql = find_macro("", name);
    if (!sql) {
        put_format(out, "%s", name);
        return translate_group(t, out, "(");
    }
    if (strcmp(name, "array") == 0 && skip_empty_query(t, out, "'[]'")) return true;
    AUTO_ARGUMENTS Arguments arguments = {0};
    size_t count = 0;
    do {
        TRY(count < MOST_ARGUMENTS && translate(t, &arguments.items[count++], strcmp(name, "array") != 0));
    } while (words_take(&t->words, ","));
    words_skip(&t->words);
    expand(out, sql, &arguments);
    return true;
}

/* A function in FROM becomes a subquery of one column, which its alias names. */
static bool translate_source(Translator *t, Buffer *out, const char *name) {
    bool is_set = strcmp(name, "unnest") == 0 || strcmp(name, "generate_series") == 0;
    AUTO_BUFFER Buffer call = {0};
    TRY(translate_call(t, &call, name));
    char alias[NAME_SIZE] = "", column[NAME_SIZE] = "";
    words_take(&t->words, "AS");
    if (!sqlite3_keyword_check(t->words.sql + t->words.next.offset, (int)t->words.next.length))
        words_take_name(&t->words, alias);
    if (words_take(&t->words, "(")) TRY(words_take_name(&t->words, column) && words_take(&t->words, ")"));
    const char *table = *alias ? alias : name, *label = *column ? column : table;
    put_format(out, is_set ? "(SELECT value AS " : "(SELECT ");
    if (!is_set) put_format(out, "%.*s AS ", (int)call.length, call.bytes);
    put_quoted(out, '"', label, strlen(label));
    if (is_set) put_format(out, " FROM json_each(%.*s)", (int)call.length, call.bytes);
    put_format(out, ") AS ");
    put_quoted(out, '"', table, strlen(table));
    return true;
}

static bool translate_cast(Translator *t, Level *level) {
    char type[NAME_SIZE];
    words_take(&t->words, "pg_catalog .");
    TRY(words_take_name(&t->words, type));
    while (words_among(&t->words, "varying precision ( [")) words_skip_group(&t->words);
    const char *sql = find_macro("::", type);
    AUTO_ARGUMENTS Arguments arguments = {0};
    if (sql) wrap_operand(level, sql, &arguments);
    return true;
}

static bool translate_subscript(Translator *t, Level *level) {
    AUTO_ARGUMENTS Arguments arguments = {0};
    TRY(translate_group(t, &arguments.items[1], "("));
    wrap_operand(level, "(@1 ->> (@2 - 1))", &arguments);
    return true;
}

static void put_token(Translator *t, Buffer *out) {
    WeirToken token = t->words.next;
    const char *at = t->words.sql + token.offset, *end = at + token.length;
    words_skip(&t->words);
    if (token.kind == WEIR_TOKEN_PARAMETER) {
        put_format(out, "?%.*s", (int)token.length - 1, at + 1);
    } else if (token.kind != WEIR_TOKEN_STRING || *at == '\'') {
        put_bytes(out, at, token.length);
    } else {
        for (at++; at < end; at++) {
            bool is_escaped = *at == '\\';
            at += is_escaped;
            if (is_escaped && *at == '\'') put_int(out, '\'', 1);
            put_int(out, !is_escaped ? *at : *at == 'n' ? '\n' : *at == 't' ? '\t' : *at, 1);
        }
    }
}

static bool translate_word(Translator *t, Level *level, bool wants_table) {
    Words *words = &t->words;
    bool is_bare_call =
        words_among(words, "current_user current_role session_user user current_schema current_catalog");
    if (words_among(words, "FROM JOIN")) level->is_in_from = level->wants_table = true;
    if (words_among(words, "WHERE GROUP ORDER UNION SELECT")) level->is_in_from = false;
    char name[NAME_SIZE];
    bool is_keyword = sqlite3_keyword_check(words->sql + words->next.offset, (int)words->next.length) &&
                      !words_among(words, "REPLACE CAST");
    TRY(words_take_name(words, name));
    if (!is_keyword && words_take(words, "("))
        return (wants_table ? translate_source : translate_call)(t, level->out, name);
    put_format(level->out, "%s", is_bare_call ? find_macro("", name) : name);
    /* SQLite reserves more words than PostgreSQL does after AS. */
    if (strcmp(name, "as") == 0 && words->next.kind == WEIR_TOKEN_WORD && words_take_name(words, name))
        put_format(level->out, " \"%s\"", name);
    return true;
}

static bool translate_next(Translator *t, Level *level) {
    Words *words = &t->words;
    Buffer *out = level->out;
    if (words_take(words, "::")) return translate_cast(t, level);
    if (words_take(words, "[")) return translate_subscript(t, level);
    if (words_take(words, ".")) {
        put_format(out, ".");
        put_token(t, out);
        return true;
    }
    put_format(out, " ");
    level->operand = out->length;
    for (size_t i = 0; i < COUNT_OF(REPLACEMENTS); i++) {
        if (!words_take(words, REPLACEMENTS[i].phrase)) continue;
        put_format(out, "%s", REPLACEMENTS[i].sql);
        return true;
    }
    bool wants_table = level->wants_table;
    level->wants_table = level->is_in_from && words_at(*words, ",");
    if (words_take(words, "(")) return translate_parentheses(t, out, wants_table);
    /* SQLite's aggregates take no ORDER BY, and with no rows none is needed. */
    if (t->is_rowless && words_take(words, "ORDER BY")) {
        while (!words_ended(words) && !words_at(*words, ")")) words_skip_group(words);
        return true;
    }
    if (words_take(words, "ARRAY [")) return translate_group(t, out, "json_array(");
    if (words_take(words, "= ANY (")) {
        TRY(translate_group(t, out, "IN (SELECT value FROM json_each("));
        put_format(out, ")");
        return true;
    }
    if (words->next.kind == WEIR_TOKEN_WORD) return translate_word(t, level, wants_table);
    put_token(t, out);
    return true;
}

/* Up to a closing bracket, which is left. */
static bool translate(Translator *t, Buffer *out, bool stops_at_comma) {
    TRY(++t->depth <= MOST_DEPTH);
    Level level = {.out = out, .operand = out->length};
    while (!words_ended(&t->words) && !words_among(&t->words, stops_at_comma ? ") ] ," : ") ]"))
        TRY(translate_next(t, &level) && out->length <= MOST_BYTES && !out->has_failed);
    t->depth--;
    return true;
}

bool dialect_translate(Words words, Buffer *out) {
    Translator translator = {.words = words};
    TRY(translate(&translator, out, false));
    /* A stray closing bracket is for SQLite to refuse. */
    put_string(out, words_ended(&translator.words) ? "" : ")");
    return !out->has_failed;
}
