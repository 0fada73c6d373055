/* The operators + - * / %, on numbers and on times. */
#include <math.h>

#include "base/calendar.h"
#include "expr/function.h"
#include "expr/small.h"

/* A division fails by a zero, or else by overflow. */
static void fail_division(Call *call, size_t row) {
    const Column *by = call->args[1];
    bool is_zero = type_storage(by->type) == STORAGE_DOUBLE ? by->doubles[row] == 0 : by->ints[row] == 0;
    (is_zero ? call_division_by_zero : call_overflow)(call, row);
}

static Expr *bind_identity(Context *cx, Expr *call) {
    (void)cx;
    return call->args[0];
}

/* The same operator with its two arguments swapped. */
static Expr *bind_commuted(Context *cx, Expr *call) {
    return EXPR_CALL(cx, call->function->name, call->span, call->args[1], call->args[0]);
}

/* Integers. DATE is one too. */

typedef struct Range {
    int64_t least, most;
} Range;

static Range result_range(const Call *call) {
    Type type = call->out->type;
    return type.id == TYPE_DATE ? (Range){FIRST_DATE, LAST_DATE} : (Range){~integer_max(type), integer_max(type)};
}

static inline bool is_outside(int64_t value, Range range) {
    return (value < range.least) | (value > range.most);
}

VECTOR_KERNEL(add_integers) {
    Range range = result_range(call);
    MAP_CHECKED(int64_t, int64_t, int64_t, wrapping_add(a, b), (int)add_overflows(a, b) | is_outside(r, range),
                call_overflow);
    return true;
}

VECTOR_KERNEL(subtract_integers) {
    Range range = result_range(call);
    MAP_CHECKED(int64_t, int64_t, int64_t, wrapping_subtract(a, b),
                (int)subtract_overflows(a, b) | is_outside(r, range), call_overflow);
    return true;
}

VECTOR_KERNEL(negate_integer) {
    int64_t least = result_range(call).least;
    MAP_CHECKED(int64_t, int64_t, int64_t, wrapping_subtract(0, a), a == least, call_overflow);
    return true;
}

VECTOR_KERNEL(multiply_integers) {
    Range range = result_range(call);
    if (TRY_MAP(int64_t, int64_t, int64_t, small_from_double(small_to_double(a) * small_to_double(b)),
                integer_excess(a) | integer_excess(b) | integer_excess(r) | is_outside(r, range)))
        return true;
    MAP_CHECKED(int64_t, int64_t, int64_t, wrapping_multiply(a, b), multiply_overflows(a, b) || is_outside(r, range),
                call_overflow);
    return true;
}

static bool has_positive_divisor(const Expr *call) {
    const Value *divisor = constant_arg(call, 1);
    return divisor && divisor->integer > 0;
}

static Expr *bind_integer_division(Context *cx, Expr *call) {
    (void)cx;
    call->can_fail = !has_positive_divisor(call);
    return call;
}

VECTOR_KERNEL(divide_integers) {
    if (TRY_MAP(int64_t, int64_t, int64_t, small_divide(a, small_to_double(b), TOWARDS_ZERO),
                integer_excess(a) | integer_excess(b) | (b <= 0)))
        return true;
    if (has_positive_divisor(call->expr)) {
        Divisor divisor = divisor_new(constant_arg(call->expr, 1)->integer);
        MAP(int64_t, int64_t, int64_t, divisor_truncate(divisor, a));
        return true;
    }
    int64_t least = result_range(call).least;
    MAP_CHECKED(int64_t, int64_t, int64_t, b == 0 || b == -1 ? wrapping_multiply(a, b) : a / b,
                b == 0 || (b == -1 && a == least), fail_division);
    return true;
}

VECTOR_KERNEL(remainder_integers) {
    if (TRY_MAP(int64_t, int64_t, int64_t, small_remainder(a, b), integer_excess(a) | integer_excess(b) | (b == 0)))
        return true;
    if (has_positive_divisor(call->expr)) {
        Divisor divisor = divisor_new(constant_arg(call->expr, 1)->integer);
        MAP(int64_t, int64_t, int64_t, a - divisor_truncate(divisor, a) * b);
        return true;
    }
    MAP_CHECKED(int64_t, int64_t, int64_t, b == 0 || b == -1 ? 0 : a % b, b == 0, call_division_by_zero);
    return true;
}

/* Doubles. An infinite result is an overflow unless an argument was infinite already. */

static inline bool is_infinite(double value) {
    return fabs(value) == INFINITY;
}

static void fail_if_finite(Call *call, size_t row) {
    if (isfinite(call->args[0]->doubles[row]) && isfinite(call->args[1]->doubles[row])) call_overflow(call, row);
}

static void fail_double_division(Call *call, size_t row) {
    (call->args[1]->doubles[row] == 0 ? call_division_by_zero : fail_if_finite)(call, row);
}

VECTOR_KERNEL(add_doubles) {
    MAP_CHECKED(double, double, double, a + b, is_infinite(r), fail_if_finite);
    return true;
}

VECTOR_KERNEL(subtract_doubles) {
    MAP_CHECKED(double, double, double, a - b, is_infinite(r), fail_if_finite);
    return true;
}

VECTOR_KERNEL(multiply_doubles) {
    MAP_CHECKED(double, double, double, a *b, is_infinite(r), fail_if_finite);
    return true;
}

VECTOR_KERNEL(divide_doubles) {
    MAP_CHECKED(double, double, double, a / b, is_infinite(r) | ((b == 0) & (a == a)), fail_double_division);
    return true;
}

static bool remainder_doubles(Call *call) {
    MAP_CHECKED(double, double, double, fmod(a, b), b == 0, call_division_by_zero);
    return true;
}

VECTOR_KERNEL(negate_double) {
    MAP(double, double, double, -a);
    return true;
}

/* Decimals. A precision is capped at 38 digits and then checked row by row, so only a large value overflows. */

enum { QUOTIENT_DIGITS = 16, MOST_QUOTIENT_SCALE = 20 };

/* For + - and %, whose kernels need one scale. */
static Expr *bind_same_scale(Context *cx, Expr *call) {
    Type common;
    type_common(call->args[0]->type, call->args[1]->type, &common);
    for (size_t i = 0; i < 2; i++) {
        Type type = decimal_type(type_whole_digits(call->args[i]->type), common.scale);
        TRY(call->args[i] = expr_cast(cx, call->args[i], type, false, call->span));
    }
    call->type = decimal_type(type_whole_digits(common) + 1, common.scale);
    return call;
}

/* The scale gives way to the whole digits, but is never less than an argument's or than 16. */
static Expr *bind_decimal_product(Context *cx, Expr *call) {
    (void)cx;
    Type a = call->args[0]->type, b = call->args[1]->type;
    int whole = type_whole_digits(a) + type_whole_digits(b);
    int room = MAX(MAX(DECIMAL_DIGITS - whole, QUOTIENT_DIGITS), MAX(a.scale, b.scale));
    call->type = decimal_type(whole + (room < a.scale + b.scale), MIN(a.scale + b.scale, room));
    return call;
}

/* From 16 to 20 places: more where the quotient may be small, and fewer where it may be large. */
static Expr *bind_decimal_quotient(Context *cx, Expr *call) {
    (void)cx;
    Type a = call->args[0]->type, b = call->args[1]->type;
    int whole = type_whole_digits(a) + b.scale;
    int wanted = MIN(QUOTIENT_DIGITS + a.scale + type_whole_digits(b) - 1, MOST_QUOTIENT_SCALE);
    call->type = decimal_type(whole, MAX(MIN(wanted, DECIMAL_DIGITS - whole), MAX(QUOTIENT_DIGITS, a.scale)));
    return call;
}

/* The variant is 1 to subtract. Two values below 10^38 wrap only to one that is out of range too. */
VECTOR_KERNEL(add_decimals) {
    int64_t flip = -(int64_t)call->variant;
    if (TRY_MAP(Halves, Halves, Halves, halves_of(wrapping_add(a.low, wrapping_subtract(b.low ^ flip, flip))),
                decimal_excess(a) | decimal_excess(b)))
        return true;
    UInt128 most = (UInt128)powers_of_ten[call->out->type.precision] - 1;
    MAP_CHECKED(UInt128, UInt128, UInt128, flip ? a - b : a + b, r + most > 2 * most, call_overflow);
    return true;
}

static bool negate_decimal(Call *call) {
    MAP(UInt128, UInt128, UInt128, -a);
    return true;
}

VECTOR_KERNEL(multiply_decimals) {
    Type type = call->out->type;
    int dropped = call->args[0]->type.scale + call->args[1]->type.scale - type.scale;
    if (!dropped &&
        TRY_MAP(Halves, Halves, Halves, halves_of(small_from_double(small_to_double(a.low) * small_to_double(b.low))),
                decimal_excess(a) | decimal_excess(b) | integer_excess(r.low)))
        return true;
    for (size_t row = 0; row < call->count; row++) {
        call->out->decimals[row] = 0;
        Int128 a = call->args[0]->decimals[row], b = call->args[1]->decimals[row], *out = &call->out->decimals[row];
        bool is_held =
            dropped ? decimal_multiply_divide(a, b, powers_of_ten[dropped], out) : !__builtin_mul_overflow(a, b, out);
        if (!is_held || !decimal_fits(*out, type)) call_overflow(call, row);
    }
    return true;
}

/* With unit = whole * divisor + rest, a * unit / divisor is a * whole + a * rest / divisor, which takes no long
 * division while a * rest fits a word. */
static bool try_divide_by_constant(Call *call, Int128 unit) {
    const Value *constant = constant_arg(call->expr, 1);
    TRY(constant && constant->decimal > 0 && constant->decimal <= INT32_MAX && fits_word(unit / constant->decimal));
    int64_t by = (int64_t)constant->decimal, whole = (int64_t)(unit / by), rest = (int64_t)(unit % by);
    uint64_t most = (uint64_t)(INT64_MAX / 2 / by), half = (uint64_t)by / 2;
    Divisor divisor = divisor_new(by);
    return TRY_MAP(Halves, Halves, Int128,
                   (Int128)a.low * whole +
                       divisor_truncate(divisor, (int64_t)((uint64_t)a.low * (uint64_t)rest +
                                                           ((half ^ (uint64_t)a.high) - (uint64_t)a.high))),
                   (uint64_t)(a.high ^ a.low >> 63) | ((uint64_t)(a.low ^ a.high) > most));
}

static bool divide_decimals(Call *call) {
    Type type = call->out->type;
    int shift = type.scale - call->args[0]->type.scale + call->args[1]->type.scale;
    int early = MAX(shift - DECIMAL_DIGITS, 0);
    Int128 unit = powers_of_ten[shift - early];
    if (!early && try_divide_by_constant(call, unit)) return true;
    FOR_ROWS (call, row) {
        Int128 a = call->args[0]->decimals[row], b = call->args[1]->decimals[row], *out = &call->out->decimals[row];
        if (b == 0) {
            call_division_by_zero(call, row);
        } else if (shift <= WORD_DIGITS && fits_word(a) && b > 0 && fits_word(b)) {
            UInt128 size = (UInt128)(uint64_t)magnitude(a) * (uint64_t)unit, sign = (UInt128)(a >> 127);
            *out = (Int128)(((size + (uint64_t)b / 2) / (uint64_t)b ^ sign) - sign);
        } else if ((early && !decimal_shift(a, early, &a)) || !decimal_multiply_divide(a, unit, b, out) ||
                   !decimal_fits(*out, type)) {
            call_overflow(call, row);
        }
    }
    return true;
}

VECTOR_KERNEL(remainder_decimals) {
    if (TRY_MAP(Halves, Halves, Halves, halves_of(small_remainder(a.low, b.low)),
                decimal_excess(a) | decimal_excess(b) | (b.low == 0)))
        return true;
    MAP_CHECKED(Int128, Int128, Int128, b == 0 || b == -1 ? 0 : a % b, b == 0, call_division_by_zero);
    return true;
}

/* Times. Where a kernel both adds and subtracts, the variant is 1 to subtract. */

static inline Interval interval_negated(Interval interval) {
    return (Interval){wrapping_subtract(0, interval.ticks), wrapping_subtract(0, interval.months)};
}

static inline bool negation_overflows(Interval interval) {
    return interval.ticks == INT64_MIN || interval.months == INT64_MIN;
}

static inline bool is_open_end(Tick time) {
    return (time == TICK_MIN) | (time == TICK_MAX);
}

VECTOR_KERNEL(shift_timestamp) {
    const Value *constant = constant_arg(call->expr, 1);
    if (constant && constant->interval.months == 0 && !negation_overflows(constant->interval)) {
        int64_t ticks = call->variant ? -constant->interval.ticks : constant->interval.ticks;
        MAP_CHECKED(Tick, Interval, Tick, wrapping_add(a, ticks), (int)add_overflows(a, ticks) | is_open_end(r),
                    call_overflow);
        return true;
    }
    for (size_t row = 0; row < call->count; row++) {
        Interval by = call->args[1]->intervals[row];
        call->out->ints[row] = 0;
        if (negation_overflows(by) ||
            !tick_add_interval(call->args[0]->ints[row], call->variant ? interval_negated(by) : by,
                               &call->out->ints[row])) {
            call_overflow(call, row);
        }
    }
    return true;
}

static bool shift_time(Call *call) {
    int64_t sign = call->variant ? -1 : 1;
    MAP(Tick, Interval, Tick, floor_mod(wrapping_add(a, b.ticks % TICKS_PER_DAY * sign), TICKS_PER_DAY));
    return true;
}

static Expr *bind_date_plus_time(Context *cx, Expr *call) {
    return EXPR_CALL(cx, "+", call->span, call->args[0],
                     expr_cast(cx, call->args[1], TYPE(INTERVAL), false, call->span));
}

VECTOR_KERNEL(subtract_ticks) {
    MAP_CHECKED(Tick, Tick, Interval, ((Interval){.ticks = wrapping_subtract(a, b)}), subtract_overflows(a, b),
                call_overflow);
    return true;
}

static bool add_intervals(Call *call) {
    MAP_CHECKED(Interval, Interval, Interval,
                ((Interval){wrapping_add(a.ticks, b.ticks), wrapping_add(a.months, b.months)}),
                add_overflows(a.ticks, b.ticks) || add_overflows(a.months, b.months), call_overflow);
    return true;
}

static bool subtract_intervals(Call *call) {
    MAP_CHECKED(Interval, Interval, Interval,
                ((Interval){wrapping_subtract(a.ticks, b.ticks), wrapping_subtract(a.months, b.months)}),
                subtract_overflows(a.ticks, b.ticks) || subtract_overflows(a.months, b.months), call_overflow);
    return true;
}

static bool negate_interval(Call *call) {
    MAP_CHECKED(Interval, Interval, Interval, interval_negated(a), negation_overflows(a), call_overflow);
    return true;
}

#define TICKS_PER_MONTH (30 * TICKS_PER_DAY)

/* In both ways of scaling, a fraction of a month becomes days, 30 to the month. */
static bool scale_exactly(Interval interval, Int128 times, Int128 over, Interval *result) {
    Int128 ticks, month_ticks = 0;
    TRY(decimal_multiply_divide(interval.ticks, times, over, &ticks) && ticks == (int64_t)ticks);
    Int128 months = 0;
    if (interval.months) {
        TRY(decimal_multiply_divide((Int128)interval.months * TICKS_PER_MONTH, times, over, &month_ticks));
        months = month_ticks / TICKS_PER_MONTH;
        ticks += month_ticks % TICKS_PER_MONTH;
    }
    *result = (Interval){(int64_t)ticks, (int64_t)months};
    return ticks == result->ticks && months == result->months;
}

static bool scale_roughly(Interval interval, double times, double over, Interval *result) {
    double months = (double)interval.months * times / over, whole = trunc(months);
    long double ticks = (long double)interval.ticks * times / over + (months - whole) * TICKS_PER_MONTH;
    TRY(fabs(whole) < 0x1p63 && fabsl(ticks) < 0x1p63L - 1);
    *result = (Interval){llrintl(ticks), (int64_t)whole};
    return true;
}

/* The variant is 1 to divide. */
static bool scale_interval(Call *call) {
    const Column *factors = call->args[1];
    bool divides = call->variant, is_exact = factors->type.id == TYPE_DECIMAL;
    Int128 unit = powers_of_ten[factors->type.scale];
    FOR_ROWS (call, row) {
        Interval interval = call->args[0]->intervals[row], *out = &call->out->intervals[row];
        Value by = column_value(factors, row);
        if (divides && (is_exact ? by.decimal == 0 : by.real == 0)) {
            call_division_by_zero(call, row);
        } else if (is_exact ? !scale_exactly(interval, divides ? unit : by.decimal, divides ? by.decimal : unit, out)
                            : !scale_roughly(interval, divides ? 1 : by.real, divides ? by.real : 1, out)) {
            call_overflow(call, row);
        }
    }
    return true;
}

static bool divide_intervals(Call *call) {
    MAP_CHECKED(Interval, Interval, double, (double)interval_length(a) / (double)interval_length(b),
                interval_length(b) == 0, call_division_by_zero);
    return true;
}

// clang-format off
const Function arithmetic_functions[] = {
    {"+", "INT, INT -> INT", "The sum. An integer added to a DATE counts days, and a TIME wraps at midnight.",
     add_integers, .flags = FALLIBLE},
    {"+", "DECIMAL, DECIMAL -> DECIMAL", .kernel = add_decimals, bind_same_scale, FALLIBLE},
    {"+", "DOUBLE, DOUBLE -> DOUBLE", .kernel = add_doubles, .flags = FALLIBLE | KEEPS_REAL},
    {"+", "DATE, INT -> DATE", .kernel = add_integers, .flags = FALLIBLE},
    {"+", "INT, DATE -> DATE", .bind = bind_commuted},
    {"+", "TIMESTAMP, INTERVAL -> TIMESTAMP", .kernel = shift_timestamp, .flags = FALLIBLE},
    {"+", "INTERVAL, TIMESTAMP -> TIMESTAMP", .bind = bind_commuted},
    {"+", "DATE, TIME -> TIMESTAMP", .bind = bind_date_plus_time},
    {"+", "TIME, DATE -> TIMESTAMP", .bind = bind_commuted},
    {"+", "TIME, INTERVAL -> TIME", .kernel = shift_time},
    {"+", "INTERVAL, TIME -> TIME", .bind = bind_commuted},
    {"+", "INTERVAL, INTERVAL -> INTERVAL", .kernel = add_intervals, .flags = FALLIBLE},
    {"+", "INT -> INT", .bind = bind_identity},
    {"+", "DECIMAL -> DECIMAL", .bind = bind_identity},
    {"+", "DOUBLE -> DOUBLE", .bind = bind_identity, KEEPS_REAL},
    {"+", "INTERVAL -> INTERVAL", .bind = bind_identity},

    {"-", "INT, INT -> INT", "The difference, or the negation. Two DATEs differ by a number of days.",
     subtract_integers, .flags = FALLIBLE},
    {"-", "DECIMAL, DECIMAL -> DECIMAL", .kernel = add_decimals, bind_same_scale, FALLIBLE, .variant = 1},
    {"-", "DOUBLE, DOUBLE -> DOUBLE", .kernel = subtract_doubles, .flags = FALLIBLE | KEEPS_REAL},
    {"-", "DATE, INT -> DATE", .kernel = subtract_integers, .flags = FALLIBLE},
    {"-", "DATE, DATE -> INTEGER", .kernel = subtract_integers},
    {"-", "TIMESTAMP, INTERVAL -> TIMESTAMP", .kernel = shift_timestamp, .flags = FALLIBLE, .variant = 1},
    {"-", "TIMESTAMP, TIMESTAMP -> INTERVAL", .kernel = subtract_ticks, .flags = FALLIBLE},
    {"-", "TIME, INTERVAL -> TIME", .kernel = shift_time, .variant = 1},
    {"-", "TIME, TIME -> INTERVAL", .kernel = subtract_ticks},
    {"-", "INTERVAL, INTERVAL -> INTERVAL", .kernel = subtract_intervals, .flags = FALLIBLE},
    {"-", "INT -> INT", .kernel = negate_integer, .flags = FALLIBLE},
    {"-", "DECIMAL -> DECIMAL", .kernel = negate_decimal},
    {"-", "DOUBLE -> DOUBLE", .kernel = negate_double, .flags = KEEPS_REAL},
    {"-", "INTERVAL -> INTERVAL", .kernel = negate_interval, .flags = FALLIBLE},

    {"*", "INT, INT -> INT", "The product. A fraction of a month becomes days, 30 to the month.",
     multiply_integers, .flags = FALLIBLE},
    {"*", "DECIMAL, DECIMAL -> DECIMAL", .kernel = multiply_decimals, bind_decimal_product, FALLIBLE},
    {"*", "DOUBLE, DOUBLE -> DOUBLE", .kernel = multiply_doubles, .flags = FALLIBLE | KEEPS_REAL},
    {"*", "INTERVAL, DECIMAL -> INTERVAL", .kernel = scale_interval, .flags = CHECKED},
    {"*", "INTERVAL, DOUBLE -> INTERVAL", .kernel = scale_interval, .flags = CHECKED},
    {"*", "DECIMAL, INTERVAL -> INTERVAL", .bind = bind_commuted},
    {"*", "DOUBLE, INTERVAL -> INTERVAL", .bind = bind_commuted},

    {"/", "INT, INT -> INT", "The quotient. Between integers it is truncated towards zero.",
     divide_integers, bind_integer_division, .flags = FALLIBLE},
    {"/", "DECIMAL, DECIMAL -> DECIMAL", .kernel = divide_decimals, bind_decimal_quotient, CHECKED},
    {"/", "DOUBLE, DOUBLE -> DOUBLE", .kernel = divide_doubles, .flags = FALLIBLE | KEEPS_REAL},
    {"/", "INTERVAL, DECIMAL -> INTERVAL", .kernel = scale_interval, .flags = CHECKED, .variant = 1},
    {"/", "INTERVAL, DOUBLE -> INTERVAL", .kernel = scale_interval, .flags = CHECKED, .variant = 1},
    {"/", "INTERVAL, INTERVAL -> DOUBLE", .kernel = divide_intervals, .flags = FALLIBLE},

    {"%", "INT, INT -> INT", "The remainder, which has the sign of the first.",
     remainder_integers, bind_integer_division, .flags = FALLIBLE},
    {"%", "DECIMAL, DECIMAL -> DECIMAL", .kernel = remainder_decimals, bind_same_scale, FALLIBLE},
    {"%", "DOUBLE, DOUBLE -> DOUBLE", .kernel = remainder_doubles, .flags = FALLIBLE | KEEPS_REAL},
    {0},
};
// clang-format on
