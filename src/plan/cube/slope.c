#include "plan/cube/slope.h"

#include "base/calendar.h"
#include "column/compare.h"
#include "expr/function.h"
#include "expr/grain.h"
#include "expr/number.h"
#include "expr/program.h"

/* ---- Recognising ---- */

static bool is_moment(Type type) {
    return type.id == TYPE_DATE || type.id == TYPE_TIMESTAMP;
}

static bool is_positive(const Expr *constant) {
    return values_compare(type_storage(constant->type), &constant->value, &(Value){.decimal = 0}) > 0;
}

/* Whether the call never falls as its first argument rises. */
static bool keeps_order(const Expr *call) {
    static const char *const conversions[] = {"trunc", "floor", "ceil", "round", "epoch_ms", "epoch_us", "epoch_ns"};
    Type from = call->args[0]->type;
    if (expr_is_call(call, "cast")) {
        return !call->or_null &&
               ((is_moment(from) && is_moment(call->type)) || (type_is_numeric(from) && type_is_numeric(call->type)));
    }
    if (call->arg_count == 1) {
        bool is_listed = expr_is_call(call, "to_timestamp") && type_is_integer(from);
        for (size_t i = 0; i < COUNT_OF(conversions); i++) is_listed |= expr_is_call(call, conversions[i]);
        return is_listed && from.id != TYPE_INTERVAL;
    }
    const Value *operand = call->arg_count == 2 ? constant_arg(call, 1) : NULL;
    if (!operand) return false;
    Type by = call->args[1]->type;
    if (expr_is_call(call, "+") || expr_is_call(call, "-"))
        return type_is_integer(by) ||
               (from.id == TYPE_TIMESTAMP && by.id == TYPE_INTERVAL && !operand->interval.months);
    bool is_exact = type_is_integer(by) || by.id == TYPE_DECIMAL;
    return (expr_is_call(call, "/") || expr_is_call(call, "*")) && type_is_numeric(from) && is_exact &&
           is_positive(call->args[1]);
}

/* The argument that the call rises with, or NULL. */
static Expr *rises_with(Context *cx, const Expr *call, const Expr **zone) {
    Grain grain;
    if (expr_grain(cx, call, &grain)) {
        *zone = grain.zone;
        return grain.rises ? grain.subject : NULL;
    }
    if (expr_is_call(call, "utc_to_local") && constant_arg(call, 1)) *zone = call->args[1];
    return *zone || keeps_order(call) ? call->args[0] : NULL;
}

bool slope_of(Context *cx, Expr *expr, Slope *slope) {
    *slope = (Slope){.expr = expr, .column = expr, .min = TICK_MIN + 1, .max = TICK_MAX - 1};
    while (slope->column->kind == EXPR_CALL && !slope->zone)
        TRY(slope->column = rises_with(cx, slope->column, &slope->zone));
    Type type = slope->column->type;
    TRY(slope->column->kind == EXPR_COLUMN);
    if (type_is_integer(type)) slope->min = ~(slope->max = integer_max(type));
    if (type.id == TYPE_DATE) slope->min = FIRST_DATE, slope->max = LAST_DATE;
    return type_is_integer(type) || is_moment(type);
}

/* ---- Searching ---- */

/* A slope can only fail by overflow. As it does not at zero, a failure is below or above all its values. */
typedef struct Height {
    int beyond; /* -1, 0 or 1 */
    Value value;
} Height;

typedef struct Probe {
    Context *cx;
    const Slope *slope;
    Program *program;
    const Zone *zone;
    bool is_sure;
} Probe;

static void probe_close(Probe *probe) {
    program_free(probe->program);
}
#define AUTO_PROBE CLEANUP(probe_close)

static bool height_at(Probe *probe, int64_t at, Height *height) {
    AUTO_BATCH Batch *row = batch_new(probe->cx, 1, 1);
    TRY(row && (row->columns[0] = column_repeat(probe->cx, probe->slope->column->type, &(Value){.integer = at}, 1)));
    uint8_t failed = 0;
    AUTO_COLUMN Column *result = program_run(probe->cx, probe->program, row, &failed);
    TRY(result);
    *height = (Height){!failed ? 0 : at < 0 ? -1 : 1, column_value(result, 0)};
    return true;
}

static bool probe_open(Context *cx, const Slope *slope, Probe *probe) {
    *probe = (Probe){.cx = cx, .slope = slope, .program = program_new(cx, slope->expr, &slope->column->column, 1)};
    Height middle;
    TRY(probe->program && height_at(probe, 0, &middle));
    probe->is_sure = !middle.beyond;
    if (!slope->zone) return true;
    AUTO_VEC Bytes name = {0};
    Slice text = slice_of(&slope->zone->value.text);
    return bytes_printf(cx, &name, "%.*s", (int)text.length, text.bytes) &&
           (probe->zone = zone_find(cx, name.items, slope->zone->span));
}

static int heights_compare(const Probe *probe, Height a, Height b) {
    if (a.beyond || b.beyond) return a.beyond - b.beyond;
    return values_compare(type_storage(probe->slope->expr->type), &a.value, &b.value);
}

static int64_t clocks_lose(const Zone *zone, Tick time, int64_t reach) {
    Tick before = time - reach, after = time + reach;
    return (zone_to_local(zone, before) - before) - (zone_to_local(zone, after) - after);
}

/* Clocks that go back by some length repeat the local times within that length of the jump. */
static bool is_steady(const Zone *zone, Int128 time) {
    const int64_t usual = 3 * TICKS_PER_HOUR, most = 26 * TICKS_PER_HOUR;
    if (!zone || time < TICK_MIN + 2 * most || time > TICK_MAX - 2 * most) return true;
    return clocks_lose(zone, (Tick)time, usual) <= 0 && clocks_lose(zone, (Tick)time, most) <= usual;
}

/* The first value of the column at which the slope reaches `height`, or passes it; one past the last if none. */
static bool first_at(Probe *probe, Height height, bool passes, Int128 *first) {
    Int128 low = probe->slope->min, high = (Int128)probe->slope->max + 1;
    while (low < high) {
        Int128 middle = low + (high - low) / 2;
        Height found;
        TRY(height_at(probe, (int64_t)middle, &found));
        if (heights_compare(probe, found, height) >= passes) {
            high = middle;
        } else {
            low = middle + 1;
        }
    }
    *first = low;
    probe->is_sure &= is_steady(probe->zone, low);
    return true;
}

typedef struct Comparison {
    const char *name;
    bool bounds[2]; /* whether its right side is a lower bound of the left, and whether an upper one */
    bool is_open;
} Comparison;

static const Comparison comparisons[] = {
    {"=", {true, true}, false},   {">=", {true, false}, false}, {">", {true, false}, true},
    {"<=", {false, true}, false}, {"<", {false, true}, true},
};

bool comparison_stretch(Context *cx, Expr *expr, Slope *slope, Stretch *stretch, bool *is_found) {
    const Comparison *comparison = comparisons, *past = comparisons + COUNT_OF(comparisons);
    while (comparison < past && !expr_is_call(expr, comparison->name)) comparison++;
    bool is_flipped = constant_arg(expr, 0);
    const Value *bound = constant_arg(expr, !is_flipped);
    *is_found = false;
    if (comparison == past || !bound || !slope_of(cx, expr->args[is_flipped], slope)) return true;

    AUTO_PROBE Probe probe = {0};
    Int128 first = slope->min, end = (Int128)slope->max + 1;
    TRY(probe_open(cx, slope, &probe));
    if (comparison->bounds[is_flipped]) TRY(first_at(&probe, (Height){0, *bound}, comparison->is_open, &first));
    if (comparison->bounds[!is_flipped]) TRY(first_at(&probe, (Height){0, *bound}, !comparison->is_open, &end));
    *is_found = probe.is_sure && first < end;
    *stretch = (Stretch){(int64_t)first, (int64_t)(end - 1)};
    return true;
}

/* Leaves *constant as it is at the end of the column's type, and where the slope overflows on the outer side. */
static bool end_value(Probe *probe, int64_t at, int side, Expr **constant) {
    const Slope *slope = probe->slope;
    Height height;
    if (at == (side < 0 ? slope->min : slope->max)) return true;
    TRY(height_at(probe, at, &height));
    probe->is_sure &= height.beyond != -side;
    return height.beyond || (*constant = expr_constant(probe->cx, slope->expr->type, &height.value, slope->expr->span));
}

bool slope_buckets(Context *cx, const Slope *slope, Stretch within, Buckets *buckets, bool *is_found) {
    AUTO_PROBE Probe probe = {0};
    Int128 first = within.low, end = (Int128)within.high + 1;
    Height outside;
    TRY(probe_open(cx, slope, &probe));
    if (within.low > slope->min)
        TRY(height_at(&probe, within.low - 1, &outside) && first_at(&probe, outside, true, &first));
    if (within.high < slope->max)
        TRY(height_at(&probe, within.high + 1, &outside) && first_at(&probe, outside, false, &end));
    *buckets = (Buckets){.stretch = {(int64_t)first, (int64_t)(end - 1)}};
    probe.is_sure &= first < end;
    if (probe.is_sure) {
        TRY(end_value(&probe, buckets->stretch.low, -1, &buckets->least) &&
            end_value(&probe, buckets->stretch.high, 1, &buckets->most));
    }
    *is_found = probe.is_sure;
    return true;
}

ptrdiff_t cube_key_field(Context *cx, Expr *key) {
    Slope slope;
    if (key->kind == EXPR_COLUMN) return (ptrdiff_t)key->column - 1;
    return slope_of(cx, key, &slope) ? (ptrdiff_t)slope.column->column - 1 : -1;
}

bool cube_key_bounds(Context *cx, Expr *key, Value *least, Value *most, bool *is_known) {
    AUTO_PROBE Probe probe = {0};
    Slope slope;
    *is_known = key->kind == EXPR_COLUMN;
    if (*is_known || !slope_of(cx, key, &slope)) return true;
    TRY(probe_open(cx, &slope, &probe));
    *is_known = probe.is_sure;
    for (int side = 0; side < 2; side++) {
        Value *bound = side ? most : least;
        Height height;
        TRY(height_at(&probe, bound->integer, &height));
        *is_known &= !height.beyond && is_steady(probe.zone, bound->integer);
        *bound = height.value;
    }
    return true;
}
