/* Taking dates and times apart, making them, rounding them, and moving them between zones. */
#include <math.h>
#include <time.h>

#include "column/words.h"
#include "expr/function.h"
#include "expr/grain.h"
#include "expr/number.h"
#include "expr/time_field.h"
#include "expr/zone_rules.h"

static void set_timestamp(Call *call, size_t row, Int128 ticks) {
    call->out->ints[row] = (Tick)ticks;
    if (UNLIKELY(ticks <= TICK_MIN || ticks >= TICK_MAX)) call_overflow(call, row);
}

static Expr *text_constant(Context *cx, const char *text, Span span) {
    return expr_string(cx, text, strlen(text), span);
}

/* Zones */

static bool zone_prepare(Context *cx, const Expr *call, const Slice *texts, void *state) {
    AUTO_VEC Bytes name = {0};
    TRY(bytes_printf(cx, &name, "%.*s", (int)texts[0].length, texts[0].bytes));
    return (*(const Zone **)state = zone_find(cx, name.items, call->span));
}

static const Preparation zone_second = {{1}, sizeof(Zone *), zone_prepare, NULL};
static const Preparation zone_third = {{2}, sizeof(Zone *), zone_prepare, NULL};

/* The variant is 1 towards UTC. */
static bool change_zone(Call *call) {
    const Zone *zone = *(const Zone **)call->prepared;
    int64_t known_second = INT64_MIN, offset = 0; /* neighbouring rows mostly share it */
    FOR_ROWS (call, row) {
        Tick time = call->args[0]->ints[row];
        int64_t second = floor_div(time, TICKS_PER_SECOND);
        if (second != known_second) {
            Tick moved = call->variant ? zone_to_utc_later(zone, time) : zone_to_local(zone, time);
            known_second = moved == TICK_MIN || moved == TICK_MAX ? INT64_MIN : second;
            offset = moved - time;
        }
        set_timestamp(call, row, (Int128)time + offset);
    }
    return true;
}

/* The variant is the place of the timestamp. */
static Expr *bind_at_time_zone(Context *cx, Expr *call) {
    Expr *time = call->args[call->function->variant], *zone = call->args[!call->function->variant];
    return EXPR_CALL(cx, time->is_instant ? "utc_to_local" : "local_to_utc", call->span, time, zone);
}

/* What is left of a cast to TIMESTAMP WITH TIME ZONE. */
static Expr *bind_as_instant(Context *cx, Expr *call) {
    Expr *copy = NEW(cx, Expr);
    TRY(copy);
    *copy = *call->args[0];
    copy->is_instant = true;
    return copy;
}

/* Fields */

static bool field_prepare(Context *cx, const Expr *call, const Slice *texts, void *state) {
    return time_field_find(cx, texts[0].bytes, texts[0].length, call->args[1]->type, state);
}

static const Preparation field_first = {{0}, sizeof(TimeField), field_prepare, NULL};

/* With the argument that the Preparation reads constant, only an overflow could fail, and a field has none. */
static Expr *bind_date_part(Context *cx, Expr *call) {
    (void)cx;
    call->can_fail = !constant_arg(call, 0);
    return call;
}

/* A function that is named for its field. */
static Expr *bind_field(Context *cx, Expr *call) {
    Expr *time = call->args[0];
    if (time->type.id < TYPE_DATE || time->type.id > TYPE_INTERVAL)
        time = expr_cast(cx, time, TYPE(TIMESTAMP), false, call->span);
    Expr *part = EXPR_CALL(cx, "date_part", call->span, text_constant(cx, call->function->name, call->span), time);
    if (expr_is_call(call, "second")) part = EXPR_CALL(cx, "trunc", call->span, part);
    Expr *field = expr_cast(cx, part, call->type, false, call->span);
    if (field) field->can_fail = part->can_fail; /* every field fits a BIGINT */
    return field;
}

/* Rounding down */

typedef struct Bucket {
    Divisor ticks; /* its width, unless it has months */
    int64_t months;
    int64_t phase;     /* where one starts: in ticks or in months after 1970, below the width */
    int64_t known_day; /* the latest day asked for, and the start of its bucket of months */
    Int128 known_start;
} Bucket;

static Bucket bucket_new(Interval width, int64_t origin) {
    if (width.months)
        return (Bucket){.months = width.months, .phase = floor_mod(origin, width.months), .known_day = INT64_MIN};
    return (Bucket){.ticks = divisor_new(width.ticks), .phase = floor_mod(origin, width.ticks)};
}

static int64_t months_since_1970(Tick time) {
    CivilDate date = civil_from_days(floor_div(time, TICKS_PER_DAY));
    return (date.year - 1970) * INT64_C(12) + date.month - 1;
}

static Int128 month_bucket_start(const Bucket *bucket, Tick time) {
    int64_t month = months_since_1970(time);
    month -= floor_mod(month - bucket->phase, bucket->months);
    if (month < -12000) return TICK_MIN;
    CivilDate date = {(int32_t)(1970 + floor_div(month, 12)), (int32_t)floor_mod(month, 12) + 1, 1};
    return (Int128)days_from_civil(date) * TICKS_PER_DAY;
}

static inline Int128 bucket_start(Bucket *bucket, Tick time) {
    if (bucket->months) {
        int64_t day = floor_div(time, TICKS_PER_DAY);
        if (day != bucket->known_day) bucket->known_start = month_bucket_start(bucket, time);
        bucket->known_day = day;
        return bucket->known_start;
    }
    int64_t width = (int64_t)bucket->ticks.value;
    int64_t into =
        wrapping_subtract(time, wrapping_multiply(divisor_floor(bucket->ticks, time), width)) - bucket->phase;
    return (Int128)time - (into < 0 ? into + width : into);
}

/* Below a day the offset is kept, so the two hours that a clock repeats stay apart. */
static Int128 local_bucket_start(Bucket *bucket, const Zone *zone, Tick time) {
    Tick local = zone_to_local(zone, time);
    Int128 start = bucket_start(bucket, local);
    if (local == TICK_MIN || local == TICK_MAX || start <= TICK_MIN) return TICK_MIN;
    if (!bucket->months && bucket->ticks.value < TICKS_PER_DAY) {
        Int128 kept = start - local + time;
        if (kept <= TICK_MIN || zone_to_local(zone, (Tick)kept) == start) return kept;
    }
    return zone_to_utc(zone, (Tick)start);
}

static const struct {
    Interval width;
    int64_t origin;
} units[] = {
    [FIELD_NANOSECOND] = {{1, 0}, 0},
    [FIELD_MICROSECOND] = {{1000, 0}, 0},
    [FIELD_MILLISECOND] = {{1000000, 0}, 0},
    [FIELD_SECOND] = {{TICKS_PER_SECOND, 0}, 0},
    [FIELD_MINUTE] = {{TICKS_PER_MINUTE, 0}, 0},
    [FIELD_HOUR] = {{TICKS_PER_HOUR, 0}, 0},
    [FIELD_DAY] = {{TICKS_PER_DAY, 0}, 0},
    [FIELD_WEEK] = {{7 * TICKS_PER_DAY, 0}, 4 * TICKS_PER_DAY},
    [FIELD_MONTH] = {{0, 1}, 0},
    [FIELD_QUARTER] = {{0, 3}, 0},
    [FIELD_YEAR] = {{0, 12}, 0},
    [FIELD_DECADE] = {{0, 120}, 0},
    [FIELD_CENTURY] = {{0, 1200}, (2001 - 1970) * 12},
    [FIELD_MILLENNIUM] = {{0, 12000}, (2001 - 1970) * 12},
};

typedef struct Truncation {
    Bucket bucket;
    const Zone *zone;
} Truncation;

static bool truncation_prepare(Context *cx, const Expr *call, const Slice *texts, void *state) {
    Truncation *truncation = state;
    TimeField unit;
    TRY(field_prepare(cx, call, texts, &unit));
    if (unit >= COUNT_OF(units))
        FAIL(cx, WEIR_ERROR_QUERY, "cannot truncate to '%.*s'", (int)texts[0].length, texts[0].bytes);
    truncation->bucket = bucket_new(units[unit].width, units[unit].origin);
    return !texts[1].bytes || zone_prepare(cx, call, texts + 1, &truncation->zone);
}

static const Preparation unit_and_zone = {{0, 2}, sizeof(Truncation), truncation_prepare, NULL};

/* A batch of rows in time order mostly lies in one bucket. False, with nothing done, if this one does not. */
static bool fill_with_one_bucket(Call *call, Bucket *bucket, const Tick *times) {
    TRY(call->first < call->count);
    Int128 start = bucket_start(bucket, times[call->first]);
    TRY(start > TICK_MIN && start == bucket_start(bucket, times[call->count - 1]));
    WordRange range = words_range(times + call->first, call->count - call->first);
    TRY(range.min >= start && bucket_start(bucket, range.max) == start);
    Tick *out = call->out->ints;
    for (size_t row = call->first, count = call->count; row < count; row++) out[row] = (Tick)start;
    return true;
}

static bool truncate_timestamp(Call *call) {
    Truncation to = *(Truncation *)call->prepared;
    const Tick *times = call->args[1]->ints;
    if (!to.zone && fill_with_one_bucket(call, &to.bucket, times)) return true;
    FOR_ROWS (call, row) {
        set_timestamp(call, row,
                      to.zone ? local_bucket_start(&to.bucket, to.zone, times[row])
                              : bucket_start(&to.bucket, times[row]));
    }
    return true;
}

static bool truncate_interval(Call *call) {
    const Bucket *unit = &((Truncation *)call->prepared)->bucket;
    FOR_ROWS (call, row) {
        Interval value = call->args[1]->intervals[row];
        call->out->intervals[row] =
            unit->months ? (Interval){0, value.months - value.months % unit->months}
                         : (Interval){value.ticks - value.ticks % (int64_t)unit->ticks.value, value.months};
    }
    return true;
}

/* time_bucket and date_bin. The third argument is an origin, an offset or a zone. */
typedef struct Binning {
    Bucket bucket;
    Interval offset;
} Binning;

static bool is_bucket_width(Interval width) {
    return width.ticks >= 0 && width.months >= 0 && width.months <= INT32_MAX && !width.ticks != !width.months;
}

/* `value` is that of the third argument, where it is an origin or an offset. */
static Binning binning_new(const Expr *call, Interval width, Value value) {
    TypeId third = call->arg_count > 2 ? call->args[2]->type.id : TYPE_NULL;
    CivilDate default_origin = {2000, 1, width.months ? 1 : 3};
    Tick origin = third == TYPE_TIMESTAMP ? value.integer : days_from_civil(default_origin) * TICKS_PER_DAY;
    return (Binning){bucket_new(width, width.months ? months_since_1970(origin) : origin),
                     third == TYPE_INTERVAL ? value.interval : (Interval){0}};
}

static bool binning_at(Call *call, size_t row, Binning *binning) {
    Interval width = call->args[0]->intervals[row];
    if (!is_bucket_width(width)) {
        call_fail(call, row, NULL, "the width must be positive, and whole months or without months");
        return false;
    }
    *binning =
        binning_new(call->expr, width, call->expr->arg_count > 2 ? column_value(call->args[2], row) : (Value){0});
    return true;
}

static Int128 offset_bucket_start(Binning *binning, Tick time) {
    Interval offset = binning->offset, back = {wrapping_subtract(0, offset.ticks), wrapping_subtract(0, offset.months)};
    if (!tick_add_interval(time, back, &time)) return TICK_MIN;
    Int128 start = bucket_start(&binning->bucket, time);
    return start > TICK_MIN && tick_add_interval((Tick)start, offset, &time) ? time : TICK_MIN;
}

static bool bin(Call *call) {
    const Expr *expr = call->expr;
    const Zone *zone = call->prepared ? *(const Zone **)call->prepared : NULL;
    bool is_constant = constant_arg(expr, 0) && (expr->arg_count < 3 || zone || constant_arg(expr, 2)),
         is_known = false;
    const Tick *times = call->args[1]->ints;
    Binning binning = {0};
    FOR_ROWS (call, row) {
        if (!is_known && !binning_at(call, row, &binning)) continue;
        is_known = is_constant;
        if (zone) {
            set_timestamp(call, row, local_bucket_start(&binning.bucket, zone, times[row]));
        } else if (binning.offset.ticks | binning.offset.months) {
            set_timestamp(call, row, offset_bucket_start(&binning, times[row]));
        } else {
            set_timestamp(call, row, bucket_start(&binning.bucket, times[row]));
        }
    }
    return true;
}

static Expr *bind_date_bucket(Context *cx, Expr *call) {
    Expr *midnight = expr_cast(cx, call->args[1], TYPE(TIMESTAMP), false, call->span);
    return expr_cast(cx, EXPR_CALL(cx, "time_bucket", call->span, call->args[0], midnight), TYPE(DATE), false,
                     call->span);
}

/* Counts since 1970. The variant is the ticks in one unit. */

static bool to_epoch(Call *call) {
    Divisor unit = divisor_new(call->variant);
    MAP(Tick, Tick, int64_t, divisor_floor(unit, a));
    return true;
}

static bool interval_to_epoch(Call *call) {
    Int128 unit = call->variant;
    MAP_CHECKED(Interval, Interval, int64_t, (int64_t)(interval_length(a) / unit), interval_length(a) / unit != r,
                call_overflow);
    return true;
}

static bool integer_from_epoch(Call *call) {
    int64_t unit = call->variant;
    MAP_CHECKED(int64_t, int64_t, Tick, wrapping_multiply(a, unit),
                multiply_overflows(a, unit) | (r == TICK_MIN) | (r == TICK_MAX), call_overflow);
    return true;
}

static bool decimal_from_epoch(Call *call) {
    Int128 one = powers_of_ten[call->args[0]->type.scale];
    FOR_ROWS (call, row) {
        Int128 ticks;
        set_timestamp(call, row,
                      decimal_multiply_divide(call->args[0]->decimals[row], call->variant, one, &ticks) ? ticks
                                                                                                        : TICK_MAX);
    }
    return true;
}

/* A double of today's size holds a microsecond and no finer digit, so the rest would be noise. */
static bool double_from_epoch(Call *call) {
    int64_t unit = call->variant;
    FOR_ROWS (call, row) {
        double value = call->args[0]->doubles[row], whole = floor(value);
        if (fabs(value) < 0x1p63) {
            set_timestamp(call, row,
                          (Int128)(int64_t)whole * unit + llrint((value - whole) * (double)unit / 1000) * 1000);
        } else {
            call_overflow(call, row);
        }
    }
    return true;
}

/* Making */

static bool days_at(const Call *call, size_t row, int64_t *days) {
    int64_t year = call->args[0]->ints[row], month = call->args[1]->ints[row], day = call->args[2]->ints[row];
    TRY(year >= 1 && year <= 9999 && month >= 1 && month <= 12 && day >= 1);
    TRY(day <= days_in_month((int32_t)year, (int32_t)month));
    *days = days_from_civil((CivilDate){(int32_t)year, (int32_t)month, (int32_t)day});
    return true;
}

static bool ticks_at(const Call *call, size_t first, size_t row, int64_t *ticks) {
    int64_t hour = call->args[first]->ints[row], minute = call->args[first + 1]->ints[row];
    double second = call->args[first + 2]->doubles[row];
    TRY(hour >= 0 && hour < 24 && minute >= 0 && minute < 60 && second >= 0 && second < 60);
    *ticks = hour * TICKS_PER_HOUR + minute * TICKS_PER_MINUTE + MIN(llrint(second * 1e9), TICKS_PER_MINUTE - 1);
    return true;
}

static bool make_moment(Call *call) {
    TypeId type = call->out->type.id;
    FOR_ROWS (call, row) {
        int64_t days = 0, ticks = 0;
        if ((type != TYPE_TIME && !days_at(call, row, &days)) ||
            (type != TYPE_DATE && !ticks_at(call, type == TYPE_TIME ? 0 : 3, row, &ticks))) {
            call_fail(call, row, NULL, "no such date or time");
        } else {
            set_timestamp(call, row, type == TYPE_DATE ? days : (Int128)days * TICKS_PER_DAY + ticks);
        }
    }
    return true;
}

static Expr *bind_make_interval(Context *cx, Expr *call) {
    static const TimeField order[] = {FIELD_YEAR, FIELD_MONTH,  FIELD_WEEK,  FIELD_DAY,
                                      FIELD_HOUR, FIELD_MINUTE, FIELD_SECOND};
    Expr *sum = NULL;
    for (size_t i = 0; i < call->arg_count; i++) {
        Expr *unit = expr_constant(cx, TYPE(INTERVAL), &(Value){.interval = units[order[i]].width}, call->span);
        Expr *part = EXPR_CALL(cx, "*", call->span, unit, call->args[i]);
        TRY(sum = sum ? EXPR_CALL(cx, "+", call->span, sum, part) : part);
    }
    return sum;
}

/* Subtracts field by field. Missing days are borrowed from the month of the earlier time, as PostgreSQL does. */
static bool age(Call *call) {
    FOR_ROWS (call, row) {
        bool is_negative = call->args[0]->ints[row] < call->args[1]->ints[row];
        TimeParts late = time_parts(call->args[is_negative], row), early = time_parts(call->args[!is_negative], row);
        CivilDate to = civil_from_days(late.days), from = civil_from_days(early.days);
        Interval span = {(to.day - from.day) * TICKS_PER_DAY + late.ticks - early.ticks,
                         (to.year - from.year) * 12 + to.month - from.month};
        if (span.ticks < 0)
            span = (Interval){span.ticks + days_in_month(from.year, from.month) * TICKS_PER_DAY, span.months - 1};
        call->out->intervals[row] = is_negative ? (Interval){-span.ticks, -span.months} : span;
    }
    return true;
}

static bool last_day(Call *call) {
    FOR_ROWS (call, row) {
        int64_t days = time_parts(call->args[0], row).days;
        CivilDate date = civil_from_days(days);
        call->out->ints[row] = days + days_in_month(date.year, date.month) - date.day;
    }
    return true;
}

static Expr *bind_cast(Context *cx, Expr *call) {
    return expr_cast(cx, call->args[0], call->type, false, call->span);
}

static Expr *bind_now(Context *cx, Expr *call) {
    if (!cx->now) {
        struct timespec clock;
        clock_gettime(CLOCK_REALTIME, &clock);
        cx->now = clock.tv_sec * TICKS_PER_SECOND + clock.tv_nsec / 1000 * 1000;
    }
    Expr *now = expr_constant(cx, TYPE(TIMESTAMP), &(Value){.integer = cx->now}, call->span);
    TRY(now);
    now->is_instant = true;
    return expr_cast(cx, now, call->type, false, call->span);
}

/* Grains */

static void grain_set(Grain *grain, Bucket bucket) {
    grain->width = (Interval){bucket.months ? 0 : (int64_t)bucket.ticks.value, bucket.months};
    grain->phase = bucket.phase;
}

/* The longest unit within which none of the fields changes. */
static bool fields_grain(Grain *grain, unsigned fields) {
    static const TimeField other_units[] = {[FIELD_EPOCH] = FIELD_NANOSECOND,
                                            [FIELD_WEEKDAY] = FIELD_DAY,
                                            [FIELD_ISO_WEEKDAY] = FIELD_DAY,
                                            [FIELD_DAY_OF_YEAR] = FIELD_DAY,
                                            [FIELD_ISO_YEAR] = FIELD_WEEK};
    unsigned wanted = 0;
    for (unsigned field = 0; field < COUNT_OF(other_units); field++)
        wanted |= (fields >> field & 1) << (field < COUNT_OF(units) ? field : other_units[field]);
    TRY(wanted);
    TimeField unit = (TimeField)__builtin_ctz(wanted);
    if (unit == FIELD_WEEK && wanted != 1U << unit) unit = FIELD_DAY;
    grain_set(grain, bucket_new(units[unit].width, units[unit].origin));
    return true;
}

static bool named_grain(Context *cx, const Expr *call, Grain *grain) {
    Slice name = slice_of(&call->args[0]->value.text);
    TimeField field;
    /* As fields, the seconds and less include their fraction. */
    TRY(field_prepare(cx, call, &name, &field) && (grain->rounds || field > FIELD_SECOND));
    grain->rises = grain->rounds || (field >= FIELD_YEAR && field <= FIELD_MILLENNIUM);
    return fields_grain(grain, 1U << field);
}

static bool bin_grain(const Expr *call, Grain *grain) {
    Interval width = call->args[0]->value.interval;
    TRY(is_bucket_width(width));
    Binning binning = binning_new(call, width, call->args[call->arg_count > 2 ? 2 : 0]->value);
    TRY(!binning.offset.months && !(width.months && binning.offset.ticks));
    grain_set(grain, binning.bucket);
    if (width.ticks)
        grain->phase = (int64_t)(((Int128)grain->phase + floor_mod(binning.offset.ticks, width.ticks)) % width.ticks);
    return true;
}

bool expr_grain(Context *cx, const Expr *call, Grain *grain) {
    TRY(call->kind == EXPR_CALL && call->arg_count);
    Kernel kernel = call->function->kernel;
    size_t at = kernel == truncate_timestamp || kernel == bin || kernel == time_field_extract;
    bool is_date = expr_is_call(call, "cast") && call->type.id == TYPE_DATE;
    *grain = (Grain){.subject = call->args[at], .rounds = is_date || (at && kernel != time_field_extract)};
    grain->rises = grain->rounds || kernel == last_day;
    TRY(grain->subject->type.id == TYPE_DATE || grain->subject->type.id == TYPE_TIMESTAMP);
    for (size_t i = 0; i < call->arg_count; i++) TRY(i == at || constant_arg(call, i));
    if (is_date || kernel == last_day) return fields_grain(grain, 1U << (is_date ? FIELD_DAY : FIELD_MONTH));
    if (!at) return fields_grain(grain, time_text_fields(cx, call));
    TRY(kernel == bin ? bin_grain(call, grain) : named_grain(cx, call, grain));
    if (call->arg_count < 3 || call->args[2]->type.id != TYPE_TEXT) return true;
    bool has_whole_days = grain_nests(&(Grain){.width.ticks = TICKS_PER_DAY}, grain);
    grain->zone = call->args[2];
    return has_whole_days;
}

const Expr *expr_zone(const Expr *call) {
    const Preparation *preparation = call->function->preparation;
    if (preparation == &zone_second) return call->args[1];
    return (preparation == &zone_third || preparation == &unit_and_zone) && call->arg_count > 2 ? call->args[2] : NULL;
}

// clang-format off
#define FIELD(name, text) {name, "ANY -> BIGINT", text, .bind = bind_field}
#define DATE_PART(type, text) \
    {"date_part", "TEXT, " type " -> DOUBLE", text, time_field_extract, bind_date_part, CHECKED, .preparation = &field_first}
#define FROM_EPOCH(name, text, unit, more) \
    {name, "INT -> TIMESTAMP", text, integer_from_epoch, .flags = FALLIBLE | (more), .variant = (unit)}, \
    {name, "DECIMAL -> TIMESTAMP", NULL, decimal_from_epoch, .flags = CHECKED | (more), .variant = (unit)}, \
    {name, "DOUBLE -> TIMESTAMP", NULL, double_from_epoch, .flags = CHECKED | (more), .variant = (unit)}
#define EPOCH(name, text, unit) \
    FROM_EPOCH(name, text, unit, 0), \
    {name, "TIMESTAMP -> BIGINT", NULL, to_epoch, .variant = (unit)}, \
    {name, "INTERVAL -> BIGINT", NULL, interval_to_epoch, .flags = FALLIBLE, .variant = (unit)}

const Function time_functions[] = {
    DATE_PART("TIMESTAMP", "A field; also `extract(field FROM value)`. Seconds include their fraction."),
    DATE_PART("DATE", NULL),
    DATE_PART("TIME", NULL),
    DATE_PART("INTERVAL", NULL),
    FIELD("year", "The year."),
    FIELD("quarter", "The quarter, from 1."),
    FIELD("month", "The month, from 1."),
    FIELD("week", "The ISO week."),
    FIELD("day", "The day of the month."),
    FIELD("dayofweek", "0 for Sunday to 6 for Saturday."),
    FIELD("dayofyear", "The day of the year, from 1."),
    FIELD("hour", "The hour."),
    FIELD("minute", "The minute."),
    FIELD("second", "The whole seconds."),
    {"date_trunc", "TEXT, TIMESTAMP, [TEXT] -> TIMESTAMP",
     "The start of its unit; weeks start on Monday. With a zone, that of the local unit, in UTC.",
     truncate_timestamp, .flags = CHECKED, .preparation = &unit_and_zone},
    {"date_trunc", "TEXT, INTERVAL -> INTERVAL", .kernel = truncate_interval, .flags = CHECKED, .preparation = &unit_and_zone},
    {"time_bucket", "INTERVAL, TIMESTAMP, [TIMESTAMP] -> TIMESTAMP",
     "The start of its bucket, counted from an origin (Monday 2000-01-03, or 2000-01-01 for months), "
     "with an offset, or in a zone.", bin, .flags = CHECKED},
    {"time_bucket", "INTERVAL, TIMESTAMP, INTERVAL -> TIMESTAMP", .kernel = bin, .flags = CHECKED},
    {"time_bucket", "INTERVAL, TIMESTAMP, TEXT -> TIMESTAMP", .kernel = bin, .flags = CHECKED, .preparation = &zone_third},
    {"time_bucket", "INTERVAL, DATE -> DATE", .bind = bind_date_bucket},
    {"date_bin", "INTERVAL, TIMESTAMP, TIMESTAMP -> TIMESTAMP", "The start of its bucket, counted from the origin.",
     bin, .flags = CHECKED},
    {"date", "ANY -> DATE", "A cast to DATE.", .bind = bind_cast},
    {"last_day", "DATE -> DATE", "The last day of its month.", last_day, .flags = ROW_WISE},
    {"last_day", "TIMESTAMP -> DATE", .kernel = last_day, .flags = ROW_WISE},
    {"age", "TIMESTAMP, TIMESTAMP -> INTERVAL", "The first less the second, in years, months and days.", age, .flags = ROW_WISE},
    {"make_date", "INT, INT, INT -> DATE", "From year, month and day.", make_moment, .flags = CHECKED},
    {"make_time", "INT, INT, DOUBLE -> TIME", "From hour, minute and second.", make_moment, .flags = CHECKED},
    {"make_timestamp", "INT, INT, INT, INT, INT, DOUBLE -> TIMESTAMP", "From all six.", make_moment, .flags = CHECKED},
    {"make_interval", "INT, [INT], [INT], [INT], [INT], [INT], [DOUBLE] -> INTERVAL",
     "From years, months, weeks, days, hours, minutes and seconds.", .bind = bind_make_interval},
    {"epoch", "ANY -> DOUBLE", "The seconds since 1970, or in an interval.", .bind = bind_field},
    EPOCH("epoch_ms", "Milliseconds since 1970 as a timestamp, or the other way round.", 1000000),
    EPOCH("epoch_us", "The same in microseconds.", 1000),
    EPOCH("epoch_ns", "The same in nanoseconds.", 1),
    FROM_EPOCH("to_timestamp", "From seconds since 1970, or from text by a template of `to_char`.",
               TICKS_PER_SECOND, GIVES_INSTANT),
    {"to_timestamp", "TEXT, TEXT -> TIMESTAMP", .bind = bind_read_template},
    {"utc_to_local", "TIMESTAMP, TEXT -> TIMESTAMP", "What the clocks of a zone show at that UTC time.",
     change_zone, .flags = CHECKED | GIVES_LOCAL, .preparation = &zone_second},
    {"local_to_utc", "TIMESTAMP, TEXT -> TIMESTAMP",
     "The UTC time at which the clocks of a zone show it; the later one where they jump.",
     change_zone, .flags = CHECKED | GIVES_INSTANT, .variant = 1, .preparation = &zone_second},
    {"at time zone", "TIMESTAMP, TEXT -> TIMESTAMP", "See [Time zones](#time-zones).", .bind = bind_at_time_zone},
    {"as instant", "TIMESTAMP -> TIMESTAMP", "", .bind = bind_as_instant},
    {"timezone", "TEXT, TIMESTAMP -> TIMESTAMP", "AT TIME ZONE as a function.", .bind = bind_at_time_zone, .variant = 1},
    {"now", "-> TIMESTAMP", "The UTC time at which the statement is planned. It does not move while a stream runs.", .bind = bind_now},
    {"current_date", "-> DATE", "The date of `now()`.", .bind = bind_now},
    {"current_time", "-> TIME", "The time of day of `now()`.", .bind = bind_now},
    {0},
};
// clang-format on
