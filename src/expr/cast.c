/* Conversions between types. */
#include <math.h>

#include "column/format.h"
#include "column/parse.h"
#include "expr/function.h"
#include "expr/json.h"
#include "expr/small.h"
#include "expr/text_output.h"

static Type source_type(const Call *call) {
    return call->expr->args[0]->type;
}

static bool copy(Call *call) {
    memcpy(call->out->values, call->args[0]->values, call->count * type_width(call->out->type));
    return true;
}

static bool all_null(Call *call) {
    memset(column_nulls(call->out), 1, call->count);
    return true;
}

VECTOR_KERNEL(integer_to_integer) {
    int64_t max = integer_max(call->out->type);
    MAP_CHECKED(int64_t, int64_t, int64_t, a, integer_exceeds(a, max), call_overflow);
    return true;
}

VECTOR_KERNEL(integer_to_boolean) {
    MAP(int64_t, int64_t, int64_t, a != 0);
    return true;
}

VECTOR_KERNEL(integer_to_float) {
    if (call->out->type.id == TYPE_REAL) {
        MAP(int64_t, int64_t, double, (float)a);
    } else if (!TRY_MAP(int64_t, int64_t, double, small_to_double(a), integer_excess(a))) {
        MAP(int64_t, int64_t, double, (double)a);
    }
    return true;
}

VECTOR_KERNEL(double_to_real) {
    MAP_CHECKED(double, double, double, (float)a, (fabs(r) == INFINITY) & (r != a), call_overflow);
    return true;
}

static inline bool fits_bigint(double value) {
    return (value >= -0x1p63) & (value < 0x1p63);
}

VECTOR_KERNEL(float_to_integer) {
    int64_t max = integer_max(call->out->type);
    if (TRY_MAP(double, double, int64_t, small_from_double(a), integer_excess(r) | integer_exceeds(r, max)))
        return true;
    MAP_CHECKED(double, double, int64_t, fits_bigint(a) ? (int64_t)rint(a) : 0,
                !fits_bigint(a) || integer_exceeds(r, max), call_overflow);
    return true;
}

enum { SATURATES = 1 };

/* From an integer or a DECIMAL, to a type that has room for every value. */
VECTOR_KERNEL(widen_to_decimal) {
    UInt128 factor = (UInt128)powers_of_ten[call->out->type.scale - source_type(call).scale];
    if (source_type(call).id == TYPE_DECIMAL) {
        MAP(UInt128, UInt128, UInt128, a * factor);
    } else if (factor == 1) {
        MAP(int64_t, int64_t, Halves, halves_of(a));
    } else {
        MAP(int64_t, int64_t, UInt128, (UInt128)a * factor);
    }
    return true;
}

VECTOR_KERNEL(exact_to_decimal) {
    Type from = source_type(call), to = call->out->type;
    int shift = to.scale - from.scale;
    double unit = (double)powers_of_ten[MAX(-shift, 0)];
    int64_t max = (int64_t)powers_of_ten[MIN(to.precision, WORD_DIGITS)] - 1;
    if (from.id == TYPE_DECIMAL && shift <= 0 &&
        TRY_MAP(Halves, Halves, Halves, halves_of(small_divide(a.low, unit, NEAREST)),
                decimal_excess(a) | (r.low > max) | (r.low < -max)))
        return true;
    FOR_ROWS (call, row) {
        Int128 value = from.id == TYPE_DECIMAL ? call->args[0]->decimals[row] : call->args[0]->ints[row];
        Int128 *out = &call->out->decimals[row];
        if (decimal_shift(value, shift, out) && decimal_fits(*out, to)) continue;
        *out = value < 0 ? -powers_of_ten[to.precision] : powers_of_ten[to.precision];
        if (call->variant != SATURATES) call_overflow(call, row);
    }
    return true;
}

VECTOR_KERNEL(decimal_to_integer) {
    int64_t max = integer_max(call->out->type);
    double unit = (double)powers_of_ten[source_type(call).scale];
    if (TRY_MAP(Halves, Halves, int64_t, small_divide(a.low, unit, NEAREST),
                decimal_excess(a) | integer_exceeds(r, max)))
        return true;
    FOR_ROWS (call, row) {
        Int128 whole = 0;
        decimal_shift(call->args[0]->decimals[row], -source_type(call).scale, &whole);
        call->out->ints[row] = (int64_t)whole;
        if (whole > max || whole < ~max) call_overflow(call, row);
    }
    return true;
}

VECTOR_KERNEL(decimal_to_float) {
    int scale = source_type(call).scale;
    bool is_real = call->out->type.id == TYPE_REAL;
    double unit = (double)powers_of_ten[scale];
    if (!is_real && scale <= SMALL_DIGITS &&
        TRY_MAP(Halves, Halves, double, small_to_double(a.low) / unit, decimal_excess(a)))
        return true;
    FOR_ROWS (call, row) {
        double value = decimal_to_double(call->args[0]->decimals[row], scale);
        call->out->doubles[row] = is_real ? (float)value : value;
    }
    return true;
}

static bool float_to_decimal(Call *call) {
    Type from = source_type(call), to = call->out->type;
    double unit = from.id == TYPE_DOUBLE && to.scale <= WORD_DIGITS ? (double)powers_of_ten[to.scale] : NAN;
    int64_t limit = (int64_t)powers_of_ten[MIN(to.precision, WORD_DIGITS)], nearest;
    FOR_ROWS (call, row) {
        double value = call->args[0]->doubles[row];
        if (round_scaled(value * unit, &nearest) && nearest < limit && nearest > -limit) {
            call->out->decimals[row] = nearest;
        } else if (!decimal_from_double(value, from, to, &call->out->decimals[row])) {
            call_overflow(call, row);
        }
    }
    return true;
}

static bool boolean_to_text(Call *call) {
    const Text words[] = {text_view("false", 5), text_view("true", 4)};
    MAP(int64_t, int64_t, Text, words[a & 1]);
    return true;
}

static bool value_to_text(Call *call) {
    bool is_timestamp = source_type(call).id == TYPE_TIMESTAMP;
    TimestampMemo memo = {0};
    FOR_ROWS (call, row) {
        char *out = call_room(call, FORMAT_ROOM);
        TRY(out);
        out = is_timestamp ? timestamp_format(call->args[0]->ints[row], &memo, out) : call_format(call, 0, row, out);
        TRY(call_emit_to(call, row, out));
    }
    return true;
}

static bool text_to_value(Call *call) {
    bool is_wide = type_width(call->out->type) == 16;
    FOR_ROWS (call, row) {
        Slice text = call_text(call, 0, row);
        Value value;
        if (!value_parse(call->out->type, text.bytes, text.length, &value)) {
            call_fail(call, row, "try_cast gives NULL for such rows", "failed cast");
        } else if (is_wide) {
            call->out->decimals[row] = value.decimal;
        } else {
            call->out->ints[row] = value.integer;
        }
    }
    return true;
}

static bool date_to_timestamp(Call *call) {
    if (call->variant == SATURATES) {
        MAP(int64_t, int64_t, Tick,
            !multiply_overflows(a, TICKS_PER_DAY) ? a * TICKS_PER_DAY
            : a < 0                               ? TICK_MIN
                                                  : TICK_MAX);
    } else {
        MAP_CHECKED(int64_t, int64_t, Tick, wrapping_multiply(a, TICKS_PER_DAY), multiply_overflows(a, TICKS_PER_DAY),
                    call_overflow);
    }
    return true;
}

VECTOR_KERNEL(timestamp_to_date) {
    MAP(Tick, Tick, int64_t, small_from_double(tick_days(a)));
    return true;
}

VECTOR_KERNEL(timestamp_to_time) {
    MAP(Tick, Tick, Tick, small_from_double(tick_time_of_day(a)));
    return true;
}

static bool time_to_interval(Call *call) {
    MAP(Tick, Tick, Interval, ((Interval){.ticks = a}));
    return true;
}

static bool interval_to_time(Call *call) {
    MAP(Interval, Interval, Tick, floor_mod(a.ticks, TICKS_PER_DAY));
    return true;
}

static bool is_widening(Type from, Type to) {
    if (!type_is_integer(from) && from.id != TYPE_DECIMAL) return false;
    return to.id == TYPE_DECIMAL && to.scale >= from.scale && type_whole_digits(to) >= type_whole_digits(from);
}

#define ONLY(name) (1U << TYPE_##name)
enum {
    INTEGERS = ONLY(TINYINT) | ONLY(SMALLINT) | ONLY(INTEGER) | ONLY(BIGINT),
    FLOATS = ONLY(REAL) | ONLY(DOUBLE),
    ALL_TYPES = (ONLY(JSON) << 1) - 1,
};

typedef struct Cast {
    unsigned from, to; /* sets of types */
    Function function;
} Cast;

#define CAST(...)                                                                                                      \
    { .name = "cast", .kernel = __VA_ARGS__ }
#define RELABEL CAST(copy, .flags = RELABELS | VIEWS_TEXT)

/* The first that matches applies. */
static const Cast casts[] = {
    {ONLY(NULL), ALL_TYPES, CAST(all_null, .flags = ROW_WISE)},
    {ONLY(BOOLEAN) | ONLY(TINYINT), INTEGERS, RELABEL},
    {ONLY(SMALLINT), ONLY(INTEGER), RELABEL},
    {INTEGERS, ONLY(BIGINT), RELABEL},
    {INTEGERS, INTEGERS, CAST(integer_to_integer, .flags = FALLIBLE)},
    {INTEGERS, ONLY(BOOLEAN), CAST(integer_to_boolean)},
    {INTEGERS, FLOATS, CAST(integer_to_float)},
    {INTEGERS | ONLY(DECIMAL), ONLY(DECIMAL), CAST(exact_to_decimal, .flags = CHECKED)},
    {ONLY(REAL), ONLY(DOUBLE), RELABEL},
    {ONLY(DOUBLE), ONLY(REAL), CAST(double_to_real, .flags = FALLIBLE)},
    {FLOATS, INTEGERS, CAST(float_to_integer, .flags = FALLIBLE)},
    {FLOATS, ONLY(DECIMAL), CAST(float_to_decimal, .flags = CHECKED)},
    {ONLY(DECIMAL), INTEGERS, CAST(decimal_to_integer, .flags = CHECKED)},
    {ONLY(DECIMAL), FLOATS, CAST(decimal_to_float, .flags = ROW_WISE)},
    {ONLY(DATE), ONLY(TIMESTAMP), CAST(date_to_timestamp, .flags = FALLIBLE)},
    {ONLY(TIMESTAMP), ONLY(DATE), CAST(timestamp_to_date)},
    {ONLY(TIMESTAMP), ONLY(TIME), CAST(timestamp_to_time)},
    {ONLY(TIME), ONLY(TIMESTAMP), RELABEL},
    {ONLY(TIME), ONLY(INTERVAL), CAST(time_to_interval)},
    {ONLY(INTERVAL), ONLY(TIME), CAST(interval_to_time)},
    {ONLY(JSON), ONLY(TEXT), RELABEL},
    {ONLY(TEXT), ONLY(JSON), CAST(json_check, .flags = CHECKED | VIEWS_TEXT)},
    {ONLY(BOOLEAN), ONLY(TEXT), CAST(boolean_to_text)},
    {ALL_TYPES, ONLY(TEXT), CAST(value_to_text, .flags = ROW_WISE)},
    {ONLY(TEXT), ALL_TYPES, CAST(text_to_value, .flags = CHECKED)},
};

static const Function widen_decimal = CAST(widen_to_decimal), relabel_decimal = RELABEL;
static const Function saturate_decimal = CAST(exact_to_decimal, .flags = ROW_WISE, .variant = SATURATES);
static const Function saturate_date = CAST(date_to_timestamp, .variant = SATURATES);

/* NULL if there is no such cast. */
static const Function *cast_find(Type from, Type to) {
    if (is_widening(from, to))
        return from.id == TYPE_DECIMAL && from.scale == to.scale ? &relabel_decimal : &widen_decimal;
    for (const Cast *cast = casts; to.id != TYPE_NULL && cast < casts + COUNT_OF(casts); cast++) {
        if (cast->from >> from.id & cast->to >> to.id & 1) return &cast->function;
    }
    return NULL;
}

static const char *cast_cure(Type from, Type to) {
    if (type_is_numeric(from) && to.id == TYPE_TIMESTAMP)
        return "write to_timestamp(seconds) or epoch_ms(milliseconds)";
    if (type_is_numeric(from) && to.id == TYPE_INTERVAL) return "multiply by the unit, as in n * INTERVAL '1' SECOND";
    if (type_is_numeric(to) && from.id >= TYPE_DATE) return "epoch(value) gives it in seconds";
    return NULL;
}

/* A literal that is not of its type is a fault in the query, whether or not a row reaches it. */
static Expr *fail_literal(Context *cx, const Expr *literal, Type type) {
    static const char *const examples[TYPE_JSON + 1] = {
        [TYPE_BOOLEAN] = "write 'true' or 'false'",
        [TYPE_DATE] = "write it like '2026-01-31'",
        [TYPE_TIME] = "write it like '10:00:00'",
        [TYPE_TIMESTAMP] = "write it like '2026-01-31 10:00:00', between 1677-09-22 and 2262-04-11",
        [TYPE_INTERVAL] = "write it like '1 hour 30 minutes'",
    };
    AUTO_VEC Bytes text = {0};
    TRY(expr_print(cx, literal, &text));
    FAIL_HINT(cx, WEIR_ERROR_DATA, literal->span, examples[type.id], "failed cast: %s is not a valid %s", text.items,
              type_name(type).text);
}

Expr *expr_cast(Context *cx, Expr *expr, Type type, bool or_null, Span span) {
    TRY(expr);
    if (expr->kind == EXPR_CONSTANT && expr->inferred_type && expr->inferred_type->id == TYPE_NULL)
        *expr->inferred_type = type;
    bool is_literal = expr->kind == EXPR_CONSTANT && expr->is_untyped;
    if (type_equal(expr->type, type)) return is_literal ? expr_constant(cx, type, &expr->value, expr->span) : expr;
    if (expr->type.id == TYPE_JSON && type.id != TYPE_TEXT) {
        return expr_cast(cx, EXPR_CALL(cx, "json_extract_path_text", span, expr), type, or_null, span);
    }
    const Function *cast = cast_find(expr->type, type);
    if (!cast) {
        if (type.id == TYPE_JSON) return EXPR_CALL(cx, "to_json", span, expr);
        FAIL_HINT(cx, WEIR_ERROR_QUERY, span, cast_cure(expr->type, type), "cannot cast %s to %s",
                  type_name(expr->type).text, type_name(type).text);
    }
    Expr *call = call_start(cx, cast, type, &expr, 1, span);
    TRY(call);
    call->or_null = or_null && call->can_fail;
    call->can_fail &= !or_null;
    TRY(call = call_finish(cx, call));
    return is_literal && call->kind == EXPR_CALL ? fail_literal(cx, expr, type) : call;
}

Expr *expr_cast_saturating(Context *cx, Expr *expr, Type type) {
    Type from = expr->type;
    if (from.id == TYPE_DATE && type.id == TYPE_TIMESTAMP)
        return call_new(cx, &saturate_date, type, &expr, 1, expr->span);
    if (type_is_numeric(from) && type.id == TYPE_DECIMAL && !is_widening(from, type)) {
        return call_new(cx, &saturate_decimal, type, &expr, 1, expr->span);
    }
    return expr_cast(cx, expr, type, false, expr->span);
}

Expr *bind_as_text(Context *cx, Expr *call) {
    for (size_t i = 0; i < call->arg_count; i++) {
        TRY(call->args[i] = expr_cast(cx, call->args[i], TYPE(TEXT), false, call->span));
    }
    return call;
}
