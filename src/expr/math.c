/* Rounding and the functions of a scientific calculator. */
#include <math.h>

#include "expr/function.h"
#include "expr/small.h"

VECTOR_KERNEL(abs_integer) {
    int64_t least = ~integer_max(call->out->type);
    MAP_CHECKED(int64_t, int64_t, int64_t, a < 0 ? wrapping_subtract(0, a) : a, a == least, call_overflow);
    return true;
}

static bool abs_decimal(Call *call) {
    MAP(Int128, Int128, UInt128, magnitude(a));
    return true;
}

VECTOR_KERNEL(abs_double) {
    MAP(double, double, double, fabs(a));
    return true;
}

VECTOR_KERNEL(sign_integer) {
    MAP(int64_t, int64_t, int64_t, (a > 0) - (a < 0));
    return true;
}

static bool sign_decimal(Call *call) {
    MAP(Int128, Int128, int64_t, (a > 0) - (a < 0));
    return true;
}

VECTOR_KERNEL(sign_double) {
    MAP(double, double, double, a > 0 ? 1 : a < 0 ? -1 : a + 0.0);
    return true;
}

/* Rounding */

/* `value` less its last `digits` digits, of which there is at least one. */
static inline Int128 drop_digits(Int128 value, int64_t digits, Rounding rounding) {
    if (digits > DECIMAL_DIGITS) return 0;
    Int128 unit = powers_of_ten[digits], half = unit >> 1, whole = value / unit, rest = value - whole * unit;
    switch (rounding) {
    case NEAREST: return whole + ((rest >= half) - (rest <= -half));
    case DOWN: return whole - (rest < 0);
    case UP: return whole + (rest > 0);
    default: return whole;
    }
}

static int64_t places_at(const Call *call, size_t row) {
    enum { BEYOND_ANY_NUMBER = 400 };
    return MAX(MIN(call_int(call, 1, row, 0), BEYOND_ANY_NUMBER), -BEYOND_ANY_NUMBER);
}

#define TRY_ROUND(rounding)                                                                                            \
    TRY_MAP(Halves, int64_t, Halves, halves_of(small_divide(a.low, unit, rounding)), decimal_excess(a))

/* Of a DECIMAL, to the scale of the result. */
VECTOR_KERNEL(try_round_small) {
    double unit = (double)powers_of_ten[call->args[0]->type.scale - call->out->type.scale];
    switch ((Rounding)call->variant) {
    case NEAREST: return TRY_ROUND(NEAREST);
    case DOWN: return TRY_ROUND(DOWN);
    case UP: return TRY_ROUND(UP);
    default: return TRY_ROUND(TOWARDS_ZERO);
    }
}

/* Integers and decimals. */
static bool round_exact(Call *call) {
    Type to = call->out->type;
    int scale = call->args[0]->type.scale;
    bool has_fixed_places =
        call->expr->arg_count == 1 || (constant_arg(call->expr, 1) && constant_arg(call->expr, 1)->integer == to.scale);
    if (has_fixed_places && to.scale < scale && try_round_small(call)) return true;
    FOR_ROWS (call, row) {
        Int128 value = to.id == TYPE_DECIMAL ? call->args[0]->decimals[row] : call->args[0]->ints[row];
        int places = (int)MIN(places_at(call, row), scale);
        if (places < scale) value = drop_digits(value, scale - places, call->variant);
        bool fits = to.scale == places || value == 0 || decimal_shift(value, to.scale - places, &value);
        if (to.id == TYPE_DECIMAL) {
            call->out->decimals[row] = value;
            fits &= decimal_fits(value, to);
        } else {
            call->out->ints[row] = (int64_t)value;
            fits &= value <= integer_max(to) && value >= ~integer_max(to);
        }
        if (!fits) call_overflow(call, row);
    }
    return true;
}

static Expr *bind_round_integer(Context *cx, Expr *call) {
    (void)cx;
    call->type = call->args[0]->type;
    return call->arg_count == 1 ? call->args[0] : call;
}

/* A constant number of places becomes the scale, as far as there is room. */
static Expr *bind_round_decimal(Context *cx, Expr *call) {
    (void)cx;
    Type from = call->args[0]->type;
    int whole = type_whole_digits(from);
    int64_t places = call->arg_count == 1 ? 0 : constant_arg(call, 1) ? constant_arg(call, 1)->integer : from.scale;
    call->type = decimal_type(whole + 1, (int)MIN(MAX(places, 0), DECIMAL_DIGITS - whole));
    return call;
}

/* The double nearest to steps / 10^places, where `power` is 10^|places|. */
static inline double unscaled(double steps, double power, int64_t places) {
    return places < 0 ? steps * power : steps / power;
}

/* Compares with the double nearest to each boundary, so that 1.005 is a tie, as it reads. */
static bool round_places(Call *call) {
    int64_t known = 0;
    double power = 1;
    FOR_ROWS (call, row) {
        int64_t places = places_at(call, row);
        if (places != known) power = pow(10, (double)(places < 0 ? -places : places)), known = places;
        double value = call->args[0]->doubles[row], size = fabs(value);
        double scaled = places < 0 ? size / power : size * power, *out = &call->out->doubles[row];
        *out = value;
        if (!(scaled < 0x1p52)) continue;
        double steps = (double)(int64_t)scaled;
        if (call->variant == NEAREST) {
            steps += size >= unscaled(steps + 0.5, power, places);
        } else {
            steps += (size >= unscaled(steps + 1, power, places)) - (size < unscaled(steps, power, places));
        }
        *out = steps == 0 ? 0 : copysign(unscaled(steps, power, places), value);
        if (isinf(*out)) call_overflow(call, row);
    }
    return true;
}

/* Adding zero turns a negative zero into zero. */
VECTOR_KERNEL(round_double) {
    switch ((Rounding)call->variant) {
    case NEAREST: MAP(double, double, double, trunc(a + copysign(0x1.fffffffffffffp-2, a)) + 0.0); break;
    case TOWARDS_ZERO: MAP(double, double, double, trunc(a) + 0.0); break;
    case DOWN: MAP(double, double, double, floor(a) + 0.0); break;
    case UP: MAP(double, double, double, ceil(a) + 0.0); break;
    }
    return true;
}

static Expr *bind_to_decimal(Context *cx, Expr *call) {
    const Value *precision = constant_arg(call, 1), *scale = constant_arg(call, 2);
    if (!precision || !scale || precision->integer < 1 || precision->integer > DECIMAL_DIGITS || scale->integer < 0 ||
        scale->integer > precision->integer) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, call->span,
                  "write to_decimal(value, 10, 2) for ten digits, two after the point",
                  "to_decimal needs a constant precision from 1 to 38, and a constant scale from 0 to the precision");
    }
    Type type = {TYPE_DECIMAL, (uint8_t)precision->integer, (uint8_t)scale->integer};
    return expr_cast(cx, call->args[0], type, false, call->span);
}

/* Functions of doubles */

/* Called where the result is not finite, which is right only if an argument was not. */
static void fail_domain(Call *call, size_t row) {
    double a = call->args[0]->doubles[row], b = call->args[call->expr->arg_count - 1]->doubles[row];
    bool is_nan = isnan(call->out->doubles[row]);
    if (isnan(a) || isnan(b) || (!is_nan && (isinf(a) || isinf(b)))) return;
    if (is_nan || a == 0 || fabs(a) == 1) {
        call_fail(call, row, "leave such rows out with WHERE or CASE", "the argument is out of range");
    } else {
        call_overflow(call, row);
    }
}

/* Each of these is a call into the math library, which costs far more than the pointer does. */
static bool apply_math(Call *call) {
    double (*math)(double) = call->expr->function->math;
    MAP_CHECKED(double, double, double, math(a), !isfinite(r), fail_domain);
    return true;
}

VECTOR_KERNEL(square_root) {
    MAP_CHECKED(double, double, double, sqrt(a), a < 0, fail_domain);
    return true;
}

static bool power(Call *call) {
    MAP_CHECKED(double, double, double, b == 2 ? a * a : pow(a, b), !isfinite(r), fail_domain);
    return true;
}

/* A quotient of logarithms may just miss the whole power that it should give. */
static double logarithm_to_base(double base, double value) {
    if (base <= 0 || value <= 0 || base == 1) return NAN;
    double result = base == 10 ? log10(value) : log2(value) / log2(base), whole = rint(result);
    return fabs(result - whole) < fabs(whole) * 1e-15 && pow(base, whole) == value ? whole : result;
}

static bool logarithm(Call *call) {
    MAP_CHECKED(double, double, double, logarithm_to_base(a, b), !isfinite(r), fail_domain);
    return true;
}

static bool angle(Call *call) {
    MAP(double, double, double, atan2(a, b));
    return true;
}

/* The variant is 1 for degrees. */
VECTOR_KERNEL(convert_angle) {
    bool divides = call->variant;
    MAP_CHECKED(double, double, double, divides ? a / (M_PI / 180) : a *(M_PI / 180), fabs(r) == INFINITY, fail_domain);
    return true;
}

static double cotangent(double radians) {
    return 1 / tan(radians);
}

static Expr *bind_pi(Context *cx, Expr *call) {
    return expr_constant(cx, TYPE(DOUBLE), &(Value){.real = M_PI}, call->span);
}

enum { IS_NAN, IS_INFINITE, IS_FINITE };

VECTOR_KERNEL(classify) {
    switch (call->variant) {
    case IS_NAN: MAP(double, double, int64_t, a != a ? INT64_C(1) : 0); break;
    case IS_INFINITE: MAP(double, double, int64_t, fabs(a) == INFINITY ? INT64_C(1) : 0); break;
    default: MAP(double, double, int64_t, fabs(a) < INFINITY ? INT64_C(1) : 0);
    }
    return true;
}

/* Stein's algorithm, after one step of Euclid's that evens out the sizes. */
static inline uint64_t greatest_common_divisor(uint64_t a, uint64_t b) {
    if (!a || !b) return a | b;
    uint64_t least = MIN(a, b), rest = MAX(a, b) % least;
    if (!rest) return least;
    int twos = __builtin_ctzll(least | rest);
    a = least >> __builtin_ctzll(least);
    b = rest >> __builtin_ctzll(rest);
    while (a != b) {
        uint64_t difference = (MAX(a, b) - MIN(a, b)) >> __builtin_ctzll(a - b);
        a = MIN(a, b);
        b = difference;
    }
    return a << twos;
}

/* The variant is 1 for the least common multiple. */
VECTOR_KERNEL(common_divisor) {
    FOR_ROWS (call, row) {
        uint64_t a = (uint64_t)magnitude(call->args[0]->ints[row]), b = (uint64_t)magnitude(call->args[1]->ints[row]);
        uint64_t divisor = greatest_common_divisor(a, b);
        UInt128 result = call->variant && divisor ? (UInt128)(a / divisor) * b : divisor;
        call->out->ints[row] = (int64_t)result;
        if (result > (UInt128)integer_max(call->out->type)) call_overflow(call, row);
    }
    return true;
}

static Expr *bind_div(Context *cx, Expr *call) {
    Expr *rest = EXPR_CALL(cx, "%", call->span, call->args[0], call->args[1]);
    Expr *multiple = EXPR_CALL(cx, "-", call->span, call->args[0], rest);
    return EXPR_CALL(cx, "round", call->span, EXPR_CALL(cx, "/", call->span, multiple, call->args[1]));
}

static bool width_bucket(Call *call) {
    FOR_ROWS (call, row) {
        long double value = call->args[0]->doubles[row];
        long double low = call->args[1]->doubles[row], high = call->args[2]->doubles[row];
        int64_t count = call->args[3]->ints[row];
        if (count <= 0 || count >= INT32_MAX || isnan(value) || !isfinite(low) || !isfinite(high) || low == high) {
            call_fail(call, row, "give a number, two different finite bounds and a positive count",
                      "the argument is out of range");
            continue;
        }
        double place = (double)((value - low) * (long double)count / (high - low));
        call->out->ints[row] = place < 0 ? 0 : place >= (double)count ? count + 1 : (int64_t)place + 1;
    }
    return true;
}

#define MATH(name, function, text)                                                                                     \
    { name, "DOUBLE -> DOUBLE", text, apply_math, .flags = FALLIBLE, .math = (function) }

// clang-format off
const Function math_functions[] = {
    {"abs", "INT -> INT", "The absolute value.", abs_integer, .flags = FALLIBLE},
    {"abs", "DECIMAL -> DECIMAL", .kernel = abs_decimal},
    {"abs", "DOUBLE -> DOUBLE", .kernel = abs_double, .flags = KEEPS_REAL},
    {"sign", "INT -> INT", "-1, 0 or 1.", .kernel = sign_integer},
    {"sign", "DECIMAL -> INTEGER", .kernel = sign_decimal},
    {"sign", "DOUBLE -> DOUBLE", .kernel = sign_double},
    {"round", "INT, [INT] -> INT",
     "Rounded half away from zero, to a number of places that may be negative. A DOUBLE rounds as it is written.",
     round_exact, bind_round_integer, CHECKED, .variant = NEAREST},
    {"round", "DECIMAL, [INT] -> DECIMAL", .kernel = round_exact, bind_round_decimal, CHECKED, .variant = NEAREST},
    {"round", "DOUBLE -> DOUBLE", .kernel = round_double, .variant = NEAREST},
    {"round", "DOUBLE, INT -> DOUBLE", .kernel = round_places, .flags = CHECKED, .variant = NEAREST},
    {"trunc", "INT, [INT] -> INT", "Cut towards zero, to a number of places that may be negative.",
     round_exact, bind_round_integer, CHECKED, .variant = TOWARDS_ZERO},
    {"trunc", "DECIMAL, [INT] -> DECIMAL", .kernel = round_exact, bind_round_decimal, CHECKED, .variant = TOWARDS_ZERO},
    {"trunc", "DOUBLE -> DOUBLE", .kernel = round_double, .variant = TOWARDS_ZERO},
    {"trunc", "DOUBLE, INT -> DOUBLE", .kernel = round_places, .flags = CHECKED, .variant = TOWARDS_ZERO},
    {"floor", "DOUBLE -> DOUBLE", "The nearest whole number that is not greater.", round_double, .variant = DOWN},
    {"floor", "DECIMAL -> DECIMAL", .kernel = round_exact, bind_round_decimal, ROW_WISE, .variant = DOWN},
    {"floor", "INT -> INT", .bind = bind_round_integer},
    {"ceil", "DOUBLE -> DOUBLE", "The nearest whole number that is not less.", round_double, .variant = UP},
    {"ceil", "DECIMAL -> DECIMAL", .kernel = round_exact, bind_round_decimal, ROW_WISE, .variant = UP},
    {"ceil", "INT -> INT", .bind = bind_round_integer},
    {"to_decimal", "ANY, INT, INT -> DECIMAL", "A cast to DECIMAL(precision, scale), rounding half away from zero.",
     .bind = bind_to_decimal},
    {"div", "INT, INT -> INT", "The whole part of the quotient.", .bind = bind_div},
    {"div", "DECIMAL, DECIMAL -> DECIMAL", .bind = bind_div},
    {"div", "DOUBLE, DOUBLE -> DOUBLE", .bind = bind_div},
    {"gcd", "INT, INT -> INT", "The greatest common divisor.", common_divisor, .flags = CHECKED},
    {"lcm", "INT, INT -> INT", "The least common multiple.", common_divisor, .flags = CHECKED, .variant = 1},
    {"width_bucket", "DOUBLE, DOUBLE, DOUBLE, INT -> INTEGER",
     "Of `count` equal buckets from `low` to `high`, the one that holds the value; 0 or `count` + 1 outside them.",
     width_bucket, .flags = CHECKED},
    {"power", "DOUBLE, DOUBLE -> DOUBLE", "The first raised to the second.", power, .flags = FALLIBLE},
    {"sqrt", "DOUBLE -> DOUBLE", "The square root.", square_root, .flags = FALLIBLE},
    MATH("cbrt", cbrt, "The cube root."),
    MATH("exp", exp, "e raised to it."),
    MATH("ln", log, "The natural logarithm."),
    MATH("log", log10, "The logarithm to base 10, or of the second to the base of the first."),
    {"log", "DOUBLE, DOUBLE -> DOUBLE", .kernel = logarithm, .flags = FALLIBLE},
    MATH("log10", log10, "The logarithm to base 10."),
    MATH("log2", log2, "The logarithm to base 2."),
    {"pi", "-> DOUBLE", "3.141592653589793.", .bind = bind_pi},
    {"degrees", "DOUBLE -> DOUBLE", "Radians as degrees.", convert_angle, .flags = FALLIBLE, .variant = 1},
    {"radians", "DOUBLE -> DOUBLE", "Degrees as radians.", .kernel = convert_angle},
    MATH("sin", sin, "The sine of radians."),
    MATH("cos", cos, "The cosine of radians."),
    MATH("tan", tan, "The tangent of radians."),
    MATH("cot", cotangent, "The cotangent of radians."),
    MATH("asin", asin, "The inverse sine."),
    MATH("acos", acos, "The inverse cosine."),
    MATH("atan", atan, "The inverse tangent."),
    {"atan2", "DOUBLE, DOUBLE -> DOUBLE", "The angle of the point whose y and x are given.", .kernel = angle},
    MATH("sinh", sinh, "The hyperbolic sine."),
    MATH("cosh", cosh, "The hyperbolic cosine."),
    MATH("tanh", tanh, "The hyperbolic tangent."),
    MATH("asinh", asinh, "The inverse hyperbolic sine."),
    MATH("acosh", acosh, "The inverse hyperbolic cosine."),
    MATH("atanh", atanh, "The inverse hyperbolic tangent."),
    {"isnan", "DOUBLE -> BOOLEAN", "Whether it is NaN.", classify, .variant = IS_NAN},
    {"isinf", "DOUBLE -> BOOLEAN", "Whether it is infinite.", classify, .variant = IS_INFINITE},
    {"isfinite", "DOUBLE -> BOOLEAN", "Whether it is neither NaN nor infinite.", classify, .variant = IS_FINITE},
    {0},
};
// clang-format on
