/* Type names, casts, and the values that are written out: numbers, text and durations. */
#include <stdlib.h>

#include "base/name.h"
#include "column/parse.h"
#include "sql/grammar.h"

enum { DEFAULT_SCALE = 9, CAST_SCALE = 18, AMOUNT_SCALE = 18 };

/* A phrase comes before any that it starts with. */
static const struct {
    const char *phrase;
    TypeId id;
} TYPES[] = {
    {"BOOLEAN", TYPE_BOOLEAN},
    {"BOOL", TYPE_BOOLEAN},
    {"TINYINT", TYPE_TINYINT},
    {"SMALLINT", TYPE_SMALLINT},
    {"INT2", TYPE_SMALLINT},
    {"INTEGER", TYPE_INTEGER},
    {"INT", TYPE_INTEGER},
    {"INT4", TYPE_INTEGER},
    {"BIGINT", TYPE_BIGINT},
    {"INT8", TYPE_BIGINT},
    {"LONG", TYPE_BIGINT},
    {"REAL", TYPE_REAL},
    {"FLOAT4", TYPE_REAL},
    {"DOUBLE PRECISION", TYPE_DOUBLE},
    {"DOUBLE", TYPE_DOUBLE},
    {"FLOAT", TYPE_DOUBLE},
    {"FLOAT8", TYPE_DOUBLE},
    {"DECIMAL", TYPE_DECIMAL},
    {"NUMERIC", TYPE_DECIMAL},
    {"DEC", TYPE_DECIMAL},
    {"TEXT", TYPE_TEXT},
    {"CHARACTER VARYING", TYPE_TEXT},
    {"CHARACTER", TYPE_TEXT},
    {"CHAR", TYPE_TEXT},
    {"VARCHAR", TYPE_TEXT},
    {"STRING", TYPE_TEXT},
    {"DATE", TYPE_DATE},
    {"TIME", TYPE_TIME},
    {"TIMESTAMP", TYPE_TIMESTAMP},
    {"TIMESTAMPTZ", TYPE_TIMESTAMP},
    {"DATETIME", TYPE_TIMESTAMP},
    {"MSDATE", TYPE_TIMESTAMP},
    {"BIGDATETIME", TYPE_TIMESTAMP},
    {"SECONDDATE", TYPE_TIMESTAMP},
    {"INTERVAL", TYPE_INTERVAL},
    {"JSON", TYPE_JSON},
    {"JSONB", TYPE_JSON},
};

typedef struct Unit {
    const char *singular, *plural;
    Interval length;
} Unit;

static const Unit UNITS[] = {
    {"SECOND", "SECONDS", {.ticks = TICKS_PER_SECOND}},
    {"SEC", "SECS", {.ticks = TICKS_PER_SECOND}},
    {"NANOSECOND", "NANOSECONDS", {.ticks = 1}},
    {"MICROSECOND", "MICROSECONDS", {.ticks = 1000}},
    {"MILLISECOND", "MILLISECONDS", {.ticks = 1000000}},
    {"MS", "MS", {.ticks = 1000000}},
    {"MINUTE", "MINUTES", {.ticks = TICKS_PER_MINUTE}},
    {"MIN", "MINS", {.ticks = TICKS_PER_MINUTE}},
    {"HOUR", "HOURS", {.ticks = TICKS_PER_HOUR}},
    {"DAY", "DAYS", {.ticks = TICKS_PER_DAY}},
    {"WEEK", "WEEKS", {.ticks = 7 * TICKS_PER_DAY}},
    {"MONTH", "MONTHS", {.months = 1}},
    {"QUARTER", "QUARTERS", {.months = 3}},
    {"YEAR", "YEARS", {.months = 12}},
};
static const Unit *const SECOND = &UNITS[0];

static const char UNIT_HINT[] =
    "the units are NANOSECONDS, MICROSECONDS, MILLISECONDS, SECONDS, MINUTES, HOURS, DAYS, WEEKS, MONTHS and YEARS";

/* The token after the type name that starts at p->next, or NULL. */
static const Token *past_type_name(const Parser *p, Type *type) {
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) {
        size_t count = phrase_match(p, p->next, TYPES[i].phrase);
        if (count) {
            *type = (Type){.id = (uint8_t)TYPES[i].id};
            return p->next + count;
        }
    }
    return NULL;
}

static const Token *past_zone(const Parser *p, const Token *token, Type type) {
    if (type.id != TYPE_TIMESTAMP && type.id != TYPE_TIME) return token;
    return token + phrase_match(p, token, "WITH TIME ZONE") + phrase_match(p, token, "WITHOUT TIME ZONE");
}

static bool report_unknown_type(Parser *p) {
    const char *hint =
        "the types are BOOLEAN, INTEGER, BIGINT, DOUBLE, DECIMAL(p, s), TEXT, DATE, TIME, TIMESTAMP, INTERVAL and JSON";
    AstName name;
    TRY(reject_foreign(p, PLACE_TYPE));
    if (!token_is_name(p->next)) UNEXPECTED(p, "a type", hint);
    TRY(take_value(p, &name));
    Suggestion suggestion = {.wanted = name.text};
    for (size_t i = 0; i < COUNT_OF(TYPES); i++) suggestion_offer(&suggestion, TYPES[i].phrase);
    error_set(p->cx, WEIR_ERROR_SYNTAX, name.span, hint, "there is no type \"%s\"", name.text);
    suggestion_hint(p->cx, &suggestion);
    return false;
}

static bool parse_decimal_digits(Parser *p, Type *type, const Token *first) {
    int64_t precision = DECIMAL_DIGITS, scale = DEFAULT_SCALE;
    if (take(p, "(")) {
        scale = 0;
        TRY(parse_count(p, "the precision", &precision));
        if (take(p, ",")) TRY(parse_count(p, "the scale", &scale));
        TRY(expect_phrase(p, ")"));
    }
    if (precision < 1 || precision > DECIMAL_DIGITS || scale > precision) {
        SYNTAX_ERROR(p, span_since(p, first), "DECIMAL(10, 2) has ten digits, two of them after the point",
                     "a DECIMAL has a precision from 1 to %d, and a scale no greater than that", DECIMAL_DIGITS);
    }
    type->precision = (uint8_t)precision;
    type->scale = (uint8_t)scale;
    return true;
}

Type decimal_for(const char *text) {
    static const char DIGITS[] = "0123456789";
    text += strspn(text, " +-0");
    const char *point = strchr(text, '.'), *mark = strpbrk(text, "eE");
    long exponent = mark ? strtol(mark + 1, NULL, 10) : 0;
    exponent = MAX(MIN(exponent, INT16_MAX), INT16_MIN);
    long whole = MIN(MAX((long)strspn(text, DIGITS) + exponent, 0), DECIMAL_DIGITS);
    long scale = MIN(MAX((point ? (long)strspn(point + 1, DIGITS) : 0) - exponent, 0), DECIMAL_DIGITS - whole);
    return (Type){.id = TYPE_DECIMAL, .precision = (uint8_t)MAX(whole + scale, 1), .scale = (uint8_t)scale};
}

bool parse_type(Parser *p, Type *type, int64_t *length) {
    const Token *first = p->next, *after = past_type_name(p, type);
    *length = -1;
    if (!after) return report_unknown_type(p);
    p->next = after;
    if (type->id == TYPE_DECIMAL) return parse_decimal_digits(p, type, first);
    if (phrase_match(p, first, "FLOAT") && take(p, "(")) {
        enum { REAL_BITS = 24 };
        int64_t bits;
        TRY(parse_count(p, "the precision", &bits));
        if (bits <= REAL_BITS) type->id = TYPE_REAL;
        return expect_phrase(p, ")");
    }
    bool has_length = type->id == TYPE_TEXT || type->id == TYPE_TIME || type->id == TYPE_TIMESTAMP;
    if (has_length && take(p, "(")) TRY(parse_count(p, "the length", length) && expect_phrase(p, ")"));
    p->next = past_zone(p, p->next, *type);
    return true;
}

/* `type_name` is where the type starts. One with a zone is still a TIMESTAMP, but AT TIME ZONE takes it as UTC. */
static AstExpr *cast_node(Parser *p, AstExpr *operand, const Token *type_name, Type type, bool or_null, Span span) {
    AstExpr *cast = ast_node(p, AST_CAST, span);
    TRY(cast && ast_append(p, &cast->args, operand));
    cast->type = type;
    cast->or_null = or_null;
    cast->keeps_digits = type.id == TYPE_DECIMAL && !phrase_match(p, type_name + 1, "(");
    if (cast->keeps_digits) {
        cast->type.scale = CAST_SCALE;
        bool is_literal = operand->kind == AST_STRING || operand->kind == AST_NUMBER;
        if (is_literal && strpbrk(operand->text, "0123456789")) cast->type = decimal_for(operand->text);
    }
    bool has_zone = phrase_match(p, type_name, "TIMESTAMPTZ") || phrase_match(p, type_name, "TIMESTAMP WITH TIME ZONE");
    return has_zone ? AST_CALL_OF(p, "as instant", span, cast) : cast;
}

AstExpr *parse_cast_type(Parser *p, AstExpr *operand, bool or_null, const Token *first) {
    const Token *type_name = p->next;
    Type type;
    int64_t length;
    TRY(parse_type(p, &type, &length));
    AstExpr *cast = cast_node(p, operand, type_name, type, or_null, span_since(p, first));
    TRY(cast);
    if (length < 0) return cast;
    if (type.id != TYPE_TEXT) {
        SYNTAX_ERROR(p, span_since(p, type_name), "leave the precision out; date_trunc('second', x) drops the fraction",
                     "a cast does not round a time");
    }
    /* As in PostgreSQL, a cast to VARCHAR(n) cuts the text. */
    const char *digits = arena_printf(p->cx, "%lld", (long long)length);
    return AST_CALL_OF(p, "left", cast->span, cast, ast_text_node(p, AST_NUMBER, digits, cast->span));
}

static const Unit *take_unit(Parser *p) {
    if (p->next->kind != TOKEN_WORD) return NULL;
    for (const Unit *unit = UNITS; unit < UNITS + COUNT_OF(UNITS); unit++) {
        if (take(p, unit->singular) || take(p, unit->plural)) return unit;
    }
    return NULL;
}

/* `amount` has AMOUNT_SCALE digits after its point. As in PostgreSQL, a part of a month is a part of 30 days. */
static bool scale_unit(Int128 amount, Interval unit, Interval *result) {
    const Int128 one = INT64_C(1000000000000000000);
    Int128 whole = amount / one, part = amount % one;
    Int128 months = whole * unit.months + part * unit.months / one;
    Int128 scaled_ticks = part * unit.ticks + part * unit.months % one * 30 * TICKS_PER_DAY;
    Int128 ticks = whole * unit.ticks + (scaled_ticks + (amount < 0 ? -one : one) / 2) / one;
    *result = (Interval){.ticks = (int64_t)ticks, .months = (int64_t)months};
    return ticks > TICK_MIN && ticks < TICK_MAX && months > INT32_MIN && months <= INT32_MAX;
}

static AstExpr *duration_node(Parser *p, const char *amount, const Unit *unit, Span span) {
    const Type exact = {.id = TYPE_DECIMAL, .precision = DECIMAL_DIGITS, .scale = AMOUNT_SCALE};
    AstExpr *duration = ast_node(p, AST_DURATION, span);
    Value value;
    TRY(duration);
    if (!value_parse(exact, amount, strlen(amount), &value) ||
        !scale_unit(value.decimal, unit->length, &duration->interval)) {
        SYNTAX_ERROR(p, span, "write a number and a unit, such as 10 MINUTES, that come to less than 292 years",
                     "this is not a duration that Weir can hold");
    }
    return duration;
}

/* An amount of any form, times its unit. */
static AstExpr *with_unit(Parser *p, AstExpr *amount, const Unit *unit, Span span) {
    if (amount->kind == AST_NUMBER || amount->kind == AST_STRING) return duration_node(p, amount->text, unit, span);
    return AST_CALL_OF(p, "*", span, amount, duration_node(p, "1", unit, span));
}

static AstExpr *parse_text_node(Parser *p, AstExprKind kind) {
    AstName value;
    TRY(take_value(p, &value));
    return ast_text_node(p, kind, value.text, value.span);
}

static AstExpr *parse_number(Parser *p) {
    const Token *first = p->next;
    AstExpr *number = parse_text_node(p, AST_NUMBER);
    TRY(number);
    const Unit *unit = take_unit(p);
    if (unit) return with_unit(p, number, unit, span_since(p, first));
    if (p->next->kind == TOKEN_WORD && p->next->offset == first->offset + first->length) {
        p->next++;
        SYNTAX_ERROR(
            p, span_since(p, first),
            "write a number as 1000, a duration as 10 MINUTES, and a name that starts with a digit in double quotes",
            "this is neither a number nor a name");
    }
    return number;
}

static AstExpr *interval_from_text(Parser *p, const AstExpr *text, Span span) {
    Value value;
    if (!value_parse(TYPE(INTERVAL), text->text, strlen(text->text), &value)) {
        SYNTAX_ERROR(p, text->span, "write it as INTERVAL '1 hour 30 minutes', or as 90 MINUTES",
                     "'%s' is not a duration", text->text);
    }
    AstExpr *duration = ast_node(p, AST_DURATION, span);
    TRY(duration);
    duration->interval = value.interval;
    return duration;
}

/* INTERVAL '1 day', INTERVAL '1' DAY, INTERVAL 1 DAY or INTERVAL (expr) DAY. */
static AstExpr *parse_interval(Parser *p) {
    const Token *first = p->next++;
    bool is_negative = take(p, "-");
    AstExpr *amount = next_is(p, "(") ? parse_primary(p)
                                      : parse_text_node(p, p->next->kind == TOKEN_STRING ? AST_STRING : AST_NUMBER);
    TRY(amount);
    if (is_negative) TRY(amount->text = arena_printf(p->cx, "-%s", amount->text));
    const Unit *unit = take_unit(p);
    if (!unit && amount->kind == AST_STRING) return interval_from_text(p, amount, span_since(p, first));
    if (!unit) UNEXPECTED(p, "a unit", UNIT_HINT);
    if (take(p, "TO")) {
        SYNTAX_ERROR(p, span_since(p, first), "write it as INTERVAL '1 hour 30 minutes'",
                     "an INTERVAL has one unit after its quotes");
    }
    return with_unit(p, amount, unit, span_since(p, first));
}

static bool next_is_interval(const Parser *p) {
    if (!next_is(p, "INTERVAL")) return false;
    const Token *amount = p->next + 1;
    /* `interval - 1` subtracts from a column, so a negative amount must show its unit. */
    if (phrase_match(p, amount, "-") && amount[1].kind == TOKEN_NUMBER) {
        Parser ahead = *p;
        ahead.next = amount + 2;
        return take_unit(&ahead) != NULL;
    }
    return amount->kind == TOKEN_STRING || amount->kind == TOKEN_NUMBER || phrase_match(p, amount, "(");
}

/* The text of a typed literal, such as DATE '2026-01-01', that starts at p->next; or NULL. */
static const Token *typed_text(const Parser *p, Type *type) {
    if (p->next->kind != TOKEN_WORD || p->next[1].kind == TOKEN_SYMBOL) return NULL;
    const Token *after = past_type_name(p, type);
    if (after) after = past_zone(p, after, *type);
    return after && after->kind == TOKEN_STRING ? after : NULL;
}

bool next_is_literal(const Parser *p) {
    Type type;
    return p->next->kind == TOKEN_NUMBER || p->next->kind == TOKEN_STRING || next_is(p, "NULL") || next_is(p, "TRUE") ||
           next_is(p, "FALSE") || next_is_interval(p) || typed_text(p, &type);
}

AstExpr *parse_literal(Parser *p) {
    const Token *first = p->next;
    if (first->kind == TOKEN_NUMBER) return parse_number(p);
    if (first->kind == TOKEN_STRING) return parse_text_node(p, AST_STRING);
    if (take(p, "NULL")) return ast_node(p, AST_NULL, span_since(p, first));
    if (next_is(p, "INTERVAL")) return parse_interval(p);
    if (take(p, "TRUE") || take(p, "FALSE")) {
        AstExpr *truth = ast_node(p, AST_BOOLEAN, span_since(p, first));
        TRY(truth);
        truth->boolean = phrase_match(p, first, "TRUE") != 0;
        return truth;
    }
    Type type;
    int64_t length;
    TRY(parse_type(p, &type, &length));
    AstExpr *text = parse_text_node(p, AST_STRING);
    return text ? cast_node(p, text, first, type, false, span_since(p, first)) : NULL;
}

/* A duration, or the amount of the unit that follows. */
static AstExpr *parse_duration_parameter(Parser *p) {
    Parser ahead = *p;
    ahead.next++;
    AstName value;
    TRY(take_unit(&ahead) ? take_parameter_text(p, TYPE(DOUBLE), "1", &value)
                          : take_parameter_text(p, TYPE(INTERVAL), "1 second", &value));
    return ast_text_node(p, AST_STRING, value.text, value.span);
}

AstExpr *parse_duration(Parser *p) {
    const Token *first = p->next;
    if (first->kind == TOKEN_END || next_is(p, "]"))
        UNEXPECTED(p, "a duration", "write a number and a unit, such as 10 MINUTES");
    AstExpr *amount = first->kind == TOKEN_PARAMETER ? parse_duration_parameter(p) : parse_term(p);
    TRY(amount);
    const Unit *unit = amount->kind == AST_DURATION ? NULL : take_unit(p);
    if (unit || amount->kind == AST_NUMBER) return with_unit(p, amount, unit ? unit : SECOND, span_since(p, first));
    return amount->kind == AST_STRING ? interval_from_text(p, amount, amount->span) : amount;
}
