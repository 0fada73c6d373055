/* Finding the function that a call means, and converting its arguments. */
#include "base/name.h"
#include "column/parse.h"
#include "expr/aggregate.h"
#include "expr/function.h"
#include "expr/number.h"

static const FunctionGroup groups[] = {
    {"Comparison and logic", logic_functions},
    {"Arithmetic", arithmetic_functions},
    {"Math", math_functions},
    {"Text", text_functions},
    {"Patterns", pattern_functions},
    {"Dates and times", time_functions},
    {"Dates and times as text", time_text_functions},
    {"JSON", json_functions},
};

static const struct {
    const char *alias, *name;
} aliases[] = {
    {"ifnull", "coalesce"},
    {"ceiling", "ceil"},
    {"mod", "%"},
    {"^", "power"},
    {"pow", "power"},
    {"char_length", "length"},
    {"character_length", "length"},
    {"btrim", "trim"},
    {"extract", "date_part"},
    {"current_timestamp", "now"},
    {"localtimestamp", "now"},
    {"jsonb_typeof", "json_typeof"},
    {"jsonb_array_length", "json_array_length"},
    {"jsonb_extract_path", "json_extract_path"},
    {"jsonb_extract_path_text", "json_extract_path_text"},
    {"jsonb_build_object", "json_build_object"},
    {"jsonb_build_array", "json_build_array"},
    {"to_jsonb", "to_json"},
};

/* Functions of other systems, and the way here. */
static const struct {
    const char *name, *hint;
} foreign_functions[] = {
    {"if", "write CASE WHEN condition THEN a ELSE b END"},
    {"iif", "write CASE WHEN condition THEN a ELSE b END"},
    {"nvl", "write coalesce(a, b)"},
    {"isnull", "write coalesce(a, b), or a IS NULL"},
    {"datediff", "subtract the two, as in epoch(b - a) for the seconds between them"},
    {"date_diff", "subtract the two, as in epoch(b - a) for the seconds between them"},
    {"dateadd", "add an interval, as in ts + INTERVAL '1' DAY"},
    {"date_add", "add an interval, as in ts + INTERVAL '1' DAY"},
    {"date_format", "write strftime(ts, format) or to_char(ts, format)"},
    {"from_unixtime", "write to_timestamp(seconds) or epoch_ms(milliseconds)"},
    {"json_extract", "write value -> 'key', or value ->> 'key' for its text"},
    {"regexp_matches", "write regexp_like(text, pattern) to test, or regexp_substr(text, pattern) for the match"},
    {"regexp_match", "write regexp_like(text, pattern) to test, or regexp_substr(text, pattern) for the match"},
    {"to_number", "take out what is no part of the number with replace or translate, then cast"},
    {"random", "a query always gives the same rows; to take a sample, filter on md5 of a key"},
    {"json_array_elements", "it belongs in FROM: CROSS JOIN json_array_elements(value) AS element"},
};

static const char *const planner_functions[] = {"first",      "last",  "lag",        "lead",
                                                "row_number", "rank",  "dense_rank", "percent_rank",
                                                "cume_dist",  "ntile", "duration"};

const FunctionGroup *function_group_at(size_t index) {
    return index < COUNT_OF(groups) ? &groups[index] : NULL;
}

const char *function_alias(const char *name, size_t index) {
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        if (strcmp(aliases[i].name, name) == 0 && index-- == 0) return aliases[i].alias;
    }
    return NULL;
}

static bool is_word(const char *name) {
    return name[0] >= 'a' && name[0] <= 'z' && !strchr(name, ' ');
}

const char *function_name_at(size_t index) {
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        for (const Function *function = groups[i].functions; function->name; function++) {
            if (function->description && is_word(function->name) && index-- == 0) return function->name;
        }
    }
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        if (is_word(aliases[i].alias) && index-- == 0) return aliases[i].alias;
    }
    return NULL;
}

/* The first row of the name. */
static const Function *function_find(const char *name) {
    for (size_t i = 0; i < COUNT_OF(groups); i++) {
        for (const Function *function = groups[i].functions; function->name; function++) {
            if (function->description && name_equal(function->name, name)) return function;
        }
    }
    for (size_t i = 0; i < COUNT_OF(aliases); i++) {
        if (name_equal(aliases[i].alias, name)) return function_find(aliases[i].name);
    }
    return NULL;
}

static const Function *next_overload(const Function *function) {
    return function[1].name && !function[1].description ? function + 1 : NULL;
}

static Expr *fail_unknown(Context *cx, const char *name, Span span) {
    error_set(cx, WEIR_ERROR_QUERY, span, NULL, "unknown function \"%.100s\"", name);
    Suggestion suggestion = {.wanted = name};
    for (size_t i = 0; function_name_at(i); i++) suggestion_offer(&suggestion, function_name_at(i));
    for (size_t i = 0; aggregate_name_at(i); i++) suggestion_offer(&suggestion, aggregate_name_at(i));
    for (size_t i = 0; i < COUNT_OF(planner_functions); i++) suggestion_offer(&suggestion, planner_functions[i]);
    suggestion_hint(cx, &suggestion);
    for (size_t i = 0; i < COUNT_OF(foreign_functions); i++) {
        if (name_equal(foreign_functions[i].name, name)) error_hint(cx, "%s", foreign_functions[i].hint);
    }
    return NULL;
}

/* Signatures */

/* A parameter is a TypeId or one of these. */
enum { PARAM_INT = TYPE_JSON + 1, PARAM_SAME, PARAM_ANY, PARAM_COUNT };

typedef struct Signature {
    uint8_t params[8], result;
    size_t count, required;
    bool repeats, is_case;
} Signature;

static uint8_t param_parse(const char *word, size_t length) {
    static const char *const words[PARAM_COUNT] = {
        [TYPE_NULL] = "NULL",
        [TYPE_BOOLEAN] = "BOOLEAN",
        [TYPE_INTEGER] = "INTEGER",
        [TYPE_BIGINT] = "BIGINT",
        [TYPE_DOUBLE] = "DOUBLE",
        [TYPE_DECIMAL] = "DECIMAL",
        [TYPE_TEXT] = "TEXT",
        [TYPE_DATE] = "DATE",
        [TYPE_TIME] = "TIME",
        [TYPE_JSON] = "JSON",
        [TYPE_TIMESTAMP] = "TIMESTAMP",
        [TYPE_INTERVAL] = "INTERVAL",
        [PARAM_INT] = "INT",
        [PARAM_SAME] = "T",
        [PARAM_ANY] = "ANY",
    };
    uint8_t param = 0;
    while (param < PARAM_ANY && !(words[param] && strncmp(words[param], word, length) == 0 && !words[param][length])) {
        param++;
    }
    return param;
}

static Signature signature_of(const Function *function) {
    Signature signature = {.is_case = function->control == CONTROL_CASE};
    const char *at = function->signature;
    for (; *at != '-'; at += strspn(at, ",] ")) {
        bool is_optional = *at == '[';
        at += is_optional;
        size_t length = strcspn(at, ",] ");
        signature.repeats = *at == '.';
        if (!signature.repeats) signature.params[signature.count++] = param_parse(at, length);
        if (!is_optional && !signature.repeats) signature.required = signature.count;
        at += length;
    }
    at += strlen("-> ");
    signature.result = param_parse(at, strlen(at));
    return signature;
}

static uint8_t param_at(const Signature *signature, size_t index, size_t count) {
    if (signature->is_case) return index % 2 == 0 && index + 1 < count ? TYPE_BOOLEAN : PARAM_SAME;
    return signature->params[MIN(index, signature->count - 1)];
}

/* Implicit conversion */

bool type_common(Type a, Type b, Type *common) {
    if (a.id > b.id) return type_common(b, a, common);
    *common = b;
    if (type_equal(a, b) || a.id == TYPE_NULL || (a.id == TYPE_DATE && b.id == TYPE_TIMESTAMP)) return true;
    if (!type_is_numeric(a) || !type_is_numeric(b)) return false;
    if (type_storage(a) == STORAGE_DOUBLE || type_storage(b) == STORAGE_DOUBLE) {
        *common = TYPE(DOUBLE);
    } else if (b.id == TYPE_DECIMAL) {
        *common = decimal_type(MAX(type_whole_digits(a), type_whole_digits(b)), MAX(a.scale, b.scale));
    }
    return true;
}

static bool is_untyped(const Expr *expr) {
    return expr->kind == EXPR_CONSTANT && expr->is_untyped;
}

static bool literal_reads_as(const Expr *literal, Type type) {
    Value value;
    Slice text = slice_of(&literal->value.text);
    return type_storage(type) == STORAGE_TEXT || value_parse(type, text.bytes, text.length, &value);
}

/* A quoted number keeps its own digits, whatever the scale of the DECIMAL that it meets. */
static Expr *literal_number(Context *cx, Expr *literal) {
    if (!literal_reads_as(literal, TYPE(DOUBLE))) return expr_cast(cx, literal, TYPE(DOUBLE), false, literal->span);
    Slice text = slice_of(&literal->value.text);
    const char *digits = arena_string(cx, text.bytes, text.length);
    return digits ? expr_number(cx, digits, literal->span) : NULL;
}

static Expr *as_decimal(Context *cx, Expr *arg) {
    if (is_untyped(arg)) TRY(arg = literal_number(cx, arg));
    Type type = arg->type;
    if (type_is_integer(type)) {
        type = decimal_type(arg->kind == EXPR_CONSTANT ? digit_count(arg->value.integer) : type_whole_digits(type), 0);
    } else if (type.id != TYPE_DECIMAL) {
        type = type.id == TYPE_NULL ? decimal_type(1, 0) : decimal_type(DECIMAL_DIGITS, 16);
    }
    return expr_cast(cx, arg, type, false, arg->span);
}

static Expr *convert(Context *cx, Expr *arg, uint8_t param) {
    if (param == PARAM_ANY || (param == PARAM_INT && type_is_integer(arg->type))) return arg;
    if (param == TYPE_DECIMAL) return as_decimal(cx, arg);
    if (param == PARAM_INT)
        param = is_untyped(arg) && !literal_reads_as(arg, TYPE(INTEGER)) ? TYPE_BIGINT : TYPE_INTEGER;
    return expr_cast(cx, arg, (Type){.id = param}, false, arg->span);
}

enum { COST_MISREAD = 1 << 10, COST_NEVER = 1 << 30 };

static uint8_t param_of(Type type) {
    return type_is_integer(type) ? PARAM_INT : type.id == TYPE_REAL ? TYPE_DOUBLE : type.id;
}

/* A literal or NULL would rather be like its neighbour, and then be text. */
static int64_t conversion_cost(const Expr *arg, uint8_t param, const Expr *neighbour) {
    static const uint8_t costs[PARAM_COUNT][PARAM_COUNT] = {
        [PARAM_INT] = {[TYPE_DECIMAL] = 1, [TYPE_DOUBLE] = 2},
        [TYPE_DECIMAL] = {[TYPE_DOUBLE] = 2},
        [TYPE_DATE] = {[TYPE_TIMESTAMP] = 1},
        [TYPE_TEXT] = {[TYPE_JSON] = 2},
    };
    if (param == PARAM_SAME) return 0;
    if (param == PARAM_ANY) return 3;
    if (is_untyped(arg) || arg->type.id == TYPE_NULL) {
        Type read = {.id = param == PARAM_INT ? TYPE_BIGINT : param == TYPE_DECIMAL ? TYPE_DOUBLE : param};
        int cost = neighbour != arg && param == param_of(neighbour->type) ? 0 : param == TYPE_TEXT ? 1 : 2;
        return is_untyped(arg) && !literal_reads_as(arg, read) ? COST_MISREAD + cost : cost;
    }
    uint8_t own = param_of(arg->type);
    return own == param ? 0 : costs[own][param] ? costs[own][param] : COST_NEVER;
}

static int64_t call_cost(const Signature *signature, Expr *const *args, size_t count) {
    if (count < signature->required || (count > signature->count && !signature->repeats && !signature->is_case)) {
        return COST_NEVER;
    }
    int64_t cost = 0;
    for (size_t i = 0; i < count; i++) {
        cost += conversion_cost(args[i], param_at(signature, i, count), args[i ? 0 : count - 1]);
    }
    return cost;
}

static bool fail_mismatch(Context *cx, const Function *function, Type a, Type b, Span span) {
    bool compares = function->flags & COMPARES || strcmp(function->name, "in") == 0;
    error_set(cx, WEIR_ERROR_QUERY, span, NULL, "%s %s %s %s", compares ? "cannot compare" : "no type holds both",
              type_name(a).text, compares ? "with" : "and", type_name(b).text);
    error_hint(cx, "cast one of them, as in value::%s", type_name(type_storage(a) == STORAGE_TEXT ? b : a).text);
    return false;
}

/* Finds the type of the arguments that are declared T. */
static bool unify(Context *cx, const Function *function, Expr **args, size_t count, Span span, Type *common) {
    Signature signature = signature_of(function);
    *common = TYPE(NULL);
    for (size_t i = 0; i < count; i++) {
        if (param_at(&signature, i, count) != PARAM_SAME || is_untyped(args[i])) continue;
        Type before = *common;
        if (!type_common(before, args[i]->type, common))
            return fail_mismatch(cx, function, before, args[i]->type, span);
    }
    for (size_t i = 0; i < count; i++) {
        if (param_at(&signature, i, count) != PARAM_SAME || !is_untyped(args[i])) continue;
        if (common->id == TYPE_NULL) *common = TYPE(TEXT);
        /* A literal is never rounded to fit, which would make it equal to what it is not. */
        if (common->id == TYPE_DATE && memchr(text_bytes(&args[i]->value.text), ':', args[i]->value.text.length)) {
            *common = TYPE(TIMESTAMP);
        } else if (type_is_integer(*common) || common->id == TYPE_DECIMAL) {
            TRY(args[i] = literal_number(cx, args[i]));
            type_common(*common, args[i]->type, common);
        }
    }
    return true;
}

static Expr *apply(Context *cx, const Function *function, Expr *const *given, size_t count, Span span) {
    Signature signature = signature_of(function);
    Expr **args = NEW_ARRAY(cx, Expr *, count);
    TRY(args);
    for (size_t i = 0; i < count; i++) args[i] = given[i];
    Type common, widest = TYPE(TINYINT);
    TRY(unify(cx, function, args, count, span, &common));
    bool is_real = function->flags & KEEPS_REAL;
    for (size_t i = 0; i < count; i++) {
        uint8_t param = param_at(&signature, i, count);
        is_real &= args[i]->type.id == TYPE_REAL;
        if (param != PARAM_SAME) {
            TRY(args[i] = convert(cx, args[i], param));
        } else if (function->flags & COMPARES) {
            TRY(args[i] = expr_cast_saturating(cx, args[i], common));
        } else {
            TRY(args[i] = expr_cast(cx, args[i], common, false, args[i]->span));
        }
        if (param == PARAM_INT) widest.id = MAX(widest.id, args[i]->type.id);
    }
    Type type = signature.result == PARAM_SAME  ? common
                : signature.result == PARAM_INT ? widest
                                                : (Type){.id = signature.result};
    if (type.id == TYPE_DECIMAL && signature.result != PARAM_SAME) type = args[0]->type;
    Expr *call = call_new(cx, function, type, args, count, span);
    return is_real ? expr_cast(cx, call, TYPE(REAL), false, span) : call;
}

static Expr *fail_arguments(Context *cx, const Function *function, Expr *const *args, size_t count, Span span) {
    AUTO_VEC Bytes accepted = {0};
    TRY(function_print_signature(cx, function, &accepted));
    for (const Function *overload = next_overload(function); overload; overload = next_overload(overload)) {
        TRY(bytes_printf(cx, &accepted, "; ") && function_print_signature(cx, overload, &accepted));
    }
    error_set(cx, WEIR_ERROR_QUERY, span, NULL, "\"%s\" does not accept (", function->name);
    for (size_t i = 0; i < count; i++) error_append(cx, "%s%s", i ? ", " : "", type_name(args[i]->type).text);
    error_append(cx, ")");
    error_hint(cx, "it accepts %s", accepted.items);
    return NULL;
}

Expr *expr_call(Context *cx, const char *name, Expr *const *args, size_t count, Span span) {
    for (size_t i = 0; i < count; i++) TRY(args[i]);
    const Function *first = function_find(name), *best = NULL;
    if (!first) return fail_unknown(cx, name, span);
    int64_t least = COST_NEVER;
    for (const Function *function = first; function; function = next_overload(function)) {
        Signature signature = signature_of(function);
        int64_t cost = call_cost(&signature, args, count);
        if (cost < least) best = function, least = cost;
    }
    return best ? apply(cx, best, args, count, span) : fail_arguments(cx, first, args, count, span);
}
