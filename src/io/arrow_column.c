#include "io/arrow_column.h"

#include <math.h>
#include <stdlib.h>

#include "base/calendar.h"
#include "base/vectorised.h"

/* The rows to convert: those that `rows` lists, or else those from `first` on. Neither counts the array's offset. */
typedef struct Pick {
    const struct ArrowArray *array;
    size_t first;
    const int64_t *rows;
} Pick;

typedef void Convert(Pick pick, Column *to);

struct ArrowFormat {
    const char *code; /* one that ends in a colon may go on */
    Convert *convert;
    TypeId type;
    bool is_native; /* the values are laid out as Weir's */
    uint32_t scale; /* the ticks in one unit, or 0 */
};

/* Runs the statement for each row, with `i` its place in the column and `at` its place in the array's buffers.
 * Buffers need not be aligned, so values are loaded by memcpy. */
#define FOR_PICKED(...)                                                                                                \
    for (size_t i = 0, count = to->length, base = (size_t)pick.array->offset; i < count; i++) {                        \
        size_t at = base + (pick.rows ? (size_t)pick.rows[i] : pick.first + i);                                        \
        __VA_ARGS__;                                                                                                   \
    }

#define CONVERTER(name, From, member, ...)                                                                             \
    static void name(Pick pick, Column *to) {                                                                          \
        const char *from = pick.array->buffers[1];                                                                     \
        __typeof__(*to->member) *restrict out = to->member;                                                            \
        From value;                                                                                                    \
        FOR_PICKED(memcpy(&value, from + at * sizeof value, sizeof value); out[i] = (__VA_ARGS__))                     \
    }

static bool bit_at(const uint8_t *bits, size_t at) {
    return (bits[at / 8] >> (at % 8)) & 1;
}

static double half_to_double(uint16_t half) {
    int exponent = (half >> 10) & 31, fraction = half & 1023;
    double size = exponent == 0 ? ldexp(fraction, -24) : ldexp(fraction + 1024, exponent - 25);
    if (exponent == 31) size = fraction ? NAN : INFINITY;
    return half >> 15 ? -size : size;
}

typedef struct Wide {
    Int128 low, high; /* a precision of at most 38 leaves only the sign in `high` */
} Wide;

typedef struct DaysMillis {
    int32_t days, millis;
} DaysMillis;

typedef struct MonthsDaysTicks {
    int32_t months, days;
    int64_t ticks;
} MonthsDaysTicks;

/* TICK_MAX marks a length that does not fit, for scale_ticks to find. */
static int64_t day_ticks(int64_t days, int64_t ticks) {
    Int128 sum = (Int128)days * TICKS_PER_DAY + ticks;
    return sum > INT64_MAX || sum < INT64_MIN ? TICK_MAX : (int64_t)sum;
}

CONVERTER(from_int8, int8_t, ints, (int64_t)value)
CONVERTER(from_uint8, uint8_t, ints, value)
CONVERTER(from_int16, int16_t, ints, value)
CONVERTER(from_uint16, uint16_t, ints, value)
CONVERTER(from_int32, int32_t, ints, value)
CONVERTER(from_uint32, uint32_t, ints, value)
CONVERTER(from_int64, int64_t, ints, value)
CONVERTER(from_uint64, uint64_t, decimals, value)
CONVERTER(from_half, uint16_t, doubles, half_to_double(value))
CONVERTER(from_float, float, doubles, value)
CONVERTER(from_double, double, doubles, value)
CONVERTER(from_decimal32, int32_t, decimals, value)
CONVERTER(from_decimal64, int64_t, decimals, value)
CONVERTER(from_decimal128, Int128, decimals, value)
CONVERTER(from_decimal256, Wide, decimals, value.low)
CONVERTER(from_date64, int64_t, ints, floor_div(value, 86400000))
CONVERTER(from_duration, int64_t, intervals, (Interval){.ticks = value})
CONVERTER(from_months, int32_t, intervals, (Interval){.months = value})
CONVERTER(from_days_millis, DaysMillis, intervals, (Interval){.ticks = day_ticks(value.days, value.millis * 1000000LL)})
CONVERTER(from_months_days_ticks, MonthsDaysTicks, intervals,
          (Interval){day_ticks(value.days, value.ticks), value.months})

static void from_nothing(Pick pick, Column *to) {
    (void)pick;
    memset(to->values, 0, to->length * type_width(to->type));
    memset(column_nulls(to), 1, to->length);
}

VECTORISED(size_t, spread_words, (const char *bits, size_t count, int64_t *restrict out), (bits, count, out)) {
    size_t whole = count & ~(size_t)63;
    for (size_t first = 0; first < whole; first += 64) {
        uint64_t word;
        memcpy(&word, bits + first / 8, sizeof word);
        for (uint64_t i = 0; i < 64; i++) out[first + i] = (int64_t)(word >> i & 1);
    }
    return whole;
}

static void from_bits(Pick pick, Column *to) {
    const uint8_t *bits = pick.array->buffers[1];
    size_t base = (size_t)pick.array->offset, first = base + pick.first;
    size_t done = pick.rows || first % 8 ? 0 : spread_words((const char *)bits + first / 8, to->length, to->ints);
    for (size_t i = done; i < to->length; i++)
        to->ints[i] = bit_at(bits, pick.rows ? base + (size_t)pick.rows[i] : first + i);
}

#define TEXT_CONVERTER(name, Offset)                                                                                   \
    static void name(Pick pick, Column *to) {                                                                          \
        const char *offsets = pick.array->buffers[1], *bytes = pick.array->buffers[2] ? pick.array->buffers[2] : "";   \
        Offset ends[2];                                                                                                \
        FOR_PICKED(memcpy(ends, offsets + at * sizeof(Offset), sizeof ends);                                           \
                   to->texts[i] = text_view(bytes + ends[0], (size_t)MIN(ends[1] - ends[0], INT32_MAX)))               \
    }

TEXT_CONVERTER(from_string, int32_t)
TEXT_CONVERTER(from_large_string, int64_t)

/* A view is a Text, except that a long one has a buffer's number and an offset in place of the pointer. */
static Text view_at(const struct ArrowArray *array, size_t at) {
    const char *view = (const char *)array->buffers[1] + at * sizeof(Text);
    Text text;
    memcpy(&text, view, sizeof text);
    if (text.length <= TEXT_INLINE) return text;
    int32_t place[2];
    memcpy(place, view + sizeof text.head, sizeof place);
    text.pointer = (const char *)array->buffers[2 + place[0]] + place[1];
    return text;
}

static void from_view(Pick pick, Column *to) {
    FOR_PICKED(to->texts[i] = column_is_null(to, i) ? (Text){.head = 0} : view_at(pick.array, at));
}

#define MILLI INT64_C(1000000)
#define MICRO INT64_C(1000)

static const ArrowFormat formats[] = {
    {"n", from_nothing, TYPE_NULL, false, 0},
    {"b", from_bits, TYPE_BOOLEAN, false, 0},
    {"c", from_int8, TYPE_TINYINT, false, 0},
    {"C", from_uint8, TYPE_SMALLINT, false, 0},
    {"s", from_int16, TYPE_SMALLINT, false, 0},
    {"S", from_uint16, TYPE_INTEGER, false, 0},
    {"i", from_int32, TYPE_INTEGER, false, 0},
    {"I", from_uint32, TYPE_BIGINT, false, 0},
    {"l", from_int64, TYPE_BIGINT, true, 0},
    {"L", from_uint64, TYPE_DECIMAL, false, 0},
    {"e", from_half, TYPE_REAL, false, 0},
    {"f", from_float, TYPE_REAL, false, 0},
    {"g", from_double, TYPE_DOUBLE, true, 0},
    {"u", from_string, TYPE_TEXT, false, 0},
    {"U", from_large_string, TYPE_TEXT, false, 0},
    {"vu", from_view, TYPE_TEXT, false, 0},
    {"tdD", from_int32, TYPE_DATE, false, 0},
    {"tdm", from_date64, TYPE_DATE, false, 0},
    {"tts", from_int32, TYPE_TIME, false, TICKS_PER_SECOND},
    {"ttm", from_int32, TYPE_TIME, false, MILLI},
    {"ttu", from_int64, TYPE_TIME, true, MICRO},
    {"ttn", from_int64, TYPE_TIME, true, 0},
    {"tss:", from_int64, TYPE_TIMESTAMP, true, TICKS_PER_SECOND},
    {"tsm:", from_int64, TYPE_TIMESTAMP, true, MILLI},
    {"tsu:", from_int64, TYPE_TIMESTAMP, true, MICRO},
    {"tsn:", from_int64, TYPE_TIMESTAMP, true, 1},
    {"tDs", from_duration, TYPE_INTERVAL, false, TICKS_PER_SECOND},
    {"tDm", from_duration, TYPE_INTERVAL, false, MILLI},
    {"tDu", from_duration, TYPE_INTERVAL, false, MICRO},
    {"tDn", from_duration, TYPE_INTERVAL, false, 0},
    {"tiM", from_months, TYPE_INTERVAL, false, 0},
    {"tiD", from_days_millis, TYPE_INTERVAL, false, 1},
    {"tin", from_months_days_ticks, TYPE_INTERVAL, false, 1},
};

/* By what follows the precision and the scale. */
static const ArrowFormat decimal_formats[] = {
    {"", from_decimal128, TYPE_DECIMAL, true, 0},      {",128", from_decimal128, TYPE_DECIMAL, true, 0},
    {",32", from_decimal32, TYPE_DECIMAL, false, 0},   {",64", from_decimal64, TYPE_DECIMAL, false, 0},
    {",256", from_decimal256, TYPE_DECIMAL, false, 0},
};

static const ArrowFormat *find_format(const ArrowFormat *table, size_t count, const char *code) {
    for (const ArrowFormat *format = table; format < table + count; format++) {
        size_t length = strlen(format->code);
        bool may_go_on = length && format->code[length - 1] == ':';
        if (strncmp(format->code, code, length + !may_go_on) == 0) return format;
    }
    return NULL;
}

static ArrowField decimal_field(const char *arguments) {
    char *rest;
    long precision = strtol(arguments, &rest, 10);
    long scale = *rest == ',' ? strtol(rest + 1, &rest, 10) : -1;
    if (precision < 1 || precision > DECIMAL_DIGITS || scale < 0 || scale > precision)
        return (ArrowField){.type = TYPE(TEXT)};
    return (ArrowField){.type = {TYPE_DECIMAL, (uint8_t)precision, (uint8_t)scale},
                        .format = find_format(decimal_formats, COUNT_OF(decimal_formats), rest)};
}

static ArrowField plain_field(const char *code) {
    if (strncmp(code, "d:", 2) == 0) return decimal_field(code + 2);
    const ArrowFormat *format = find_format(formats, COUNT_OF(formats), code);
    if (!format) return (ArrowField){.type = TYPE(TEXT)};
    return (ArrowField){.type = {.id = format->type, .precision = format->type == TYPE_DECIMAL ? 20 : 0},
                        .format = format};
}

/* Metadata is a count of pairs and then their keys and values, each after its length. */
static size_t take_length(const char **at) {
    int32_t length;
    memcpy(&length, *at, sizeof length);
    *at += sizeof length;
    return (size_t)length;
}

static bool take_equal(const char **at, const char *wanted) {
    size_t length = take_length(at);
    *at += length;
    return length == strlen(wanted) && memcmp(*at - length, wanted, length) == 0;
}

/* Other extension types are read as what they are stored in, but a period's number means nothing by itself. */
static bool is_period(const struct ArrowSchema *schema) {
    const char *at = schema->metadata;
    for (size_t pairs = at ? take_length(&at) : 0; pairs > 0; pairs--) {
        bool is_name = take_equal(&at, "ARROW:extension:name");
        if (take_equal(&at, "pandas.period") && is_name) return true;
    }
    return false;
}

ArrowField arrow_field(const struct ArrowSchema *schema) {
    if (is_period(schema->dictionary ? schema->dictionary : schema)) return (ArrowField){.type = TYPE(TEXT)};
    if (strcmp(schema->format, "+r") == 0) {
        ArrowField field = arrow_field(schema->children[1]);
        if (field.indexes || field.run_ends) field.format = NULL;
        field.run_ends = plain_field(schema->children[0]->format).format;
        return field;
    }
    if (!schema->dictionary) return plain_field(schema->format);
    ArrowField field = plain_field(schema->dictionary->format);
    /* An unsigned 64-bit index reads the same as a signed one. */
    field.indexes = plain_field(strcmp(schema->format, "L") == 0 ? "l" : schema->format).format;
    if (schema->dictionary->dictionary || !field.indexes) field.format = NULL;
    return field;
}

static const uint8_t *validity_of(const struct ArrowArray *array) {
    return array->null_count != 0 && array->n_buffers > 0 ? array->buffers[0] : NULL;
}

bool arrow_is_null(const struct ArrowArray *array, size_t row) {
    return validity_of(array) && !bit_at(validity_of(array), (size_t)array->offset + row);
}

static void read_nulls(Pick pick, Column *to, uint8_t *restrict nulls) {
    const uint8_t *validity = validity_of(pick.array);
    size_t first = (size_t)pick.array->offset + pick.first,
           whole = pick.rows || first % 8 ? 0 : to->length & ~(size_t)7;
    /* Each byte of the product holds all eight bits, and the mask leaves it its own. */
    for (size_t i = 0; i < whole; i += 8) {
        uint64_t bits =
            (uint8_t)~validity[(first + i) / 8] * UINT64_C(0x0101010101010101) & UINT64_C(0x8040201008040201);
        bits = (bits + UINT64_C(0x7f7f7f7f7f7f7f7f)) >> 7 & UINT64_C(0x0101010101010101);
        memcpy(nulls + i, &bits, sizeof bits);
    }
    for (size_t i = whole; i < to->length; i++)
        nulls[i] = arrow_is_null(pick.array, pick.rows ? (size_t)pick.rows[i] : pick.first + i);
    to->nulls = memchr(nulls, 1, to->length) ? nulls : NULL;
}

static bool out_of_range(Context *cx, Type type) {
    FAIL(cx, WEIR_ERROR_DATA, "a value is outside the range of %s, %s", type_name(type).text,
         type.id == TYPE_TIMESTAMP ? "the years 1678 to 2261"
         : type.id == TYPE_DATE    ? "the years 1 to 9999"
                                   : "292 years");
}

/* Whether every `stride`-th value lies from `least` to `most`, NULL or not. */
ALWAYS_INLINE bool all_within(const int64_t *values, size_t count, size_t stride, int64_t least, int64_t most) {
    uint64_t is_outside = 0;
    for (size_t i = 0; i < count; i++) is_outside |= (values[i * stride] < least) | (values[i * stride] > most);
    return !is_outside;
}

VECTORISED(bool, check_range, (Context * cx, const Column *column, const int64_t *values, int64_t least, int64_t most),
           (cx, column, values, least, most)) {
    size_t stride = type_width(column->type) / sizeof *values;
    if (stride == 1 && all_within(values, column->length, 1, least, most)) return true;
    for (size_t i = 0; i < column->length; i++) {
        if (!all_within(values + i * stride, 1, 1, least, most) && !column_is_null(column, i))
            return out_of_range(cx, column->type);
    }
    return true;
}

static bool check_ticks(Context *cx, const Column *column, const int64_t *values, int64_t scale) {
    return check_range(cx, column, values, -((TICK_MAX - 1) / scale), (TICK_MAX - 1) / scale);
}

/* `from` may be the column's own values. A second has fewer than 2^32 ticks, which makes for a quicker product. */
VECTORISED(bool, scale_ticks, (Context * cx, Column *column, const int64_t *from, uint32_t scale),
           (cx, column, from, scale)) {
    TRY(check_ticks(cx, column, from, scale));
    int64_t *to = column->ints;
    size_t count = column->length;
    if (type_width(column->type) == sizeof *to) {
        for (size_t i = 0; i < count; i++) to[i] = (int64_t)((uint64_t)from[i] * scale);
    } else {
        for (size_t i = 0; i < count; i++) to[2 * i] = (int64_t)((uint64_t)from[2 * i] * scale);
    }
    return true;
}

/* What a column that is read in place owns, or one whose text is. */
typedef struct Loan {
    ArrowTexts texts;
    uint8_t nulls[];
} Loan;

static void loan_release(void *loan) {
    column_release(((Loan *)loan)->texts.holder);
    mem_free(loan);
}

Column *arrow_holder_of(const Column *column) {
    const Column *whole = column_whole(column);
    return whole->release == loan_release ? ((Loan *)whole->owner)->texts.holder : NULL;
}

ArrowTexts arrow_texts_of(const Column *column) {
    const Column *whole = column_whole(column);
    if (whole->release != loan_release || !((Loan *)whole->owner)->texts.offsets) return (ArrowTexts){0};
    ArrowTexts texts = ((Loan *)whole->owner)->texts;
    texts.offsets += column->texts - whole->texts;
    return texts;
}

/* The column remembers where plain strings came from, so that they can go out again with no copy. */
static bool lend_text(Context *cx, const ArrowField *field, Pick pick, Column *column, Column *holder) {
    const char *offsets = pick.array->buffers[1];
    const char *bytes = field->format->convert == from_string && !pick.rows ? pick.array->buffers[2] : NULL;
    if (!bytes || (uintptr_t)offsets % sizeof(int32_t)) return column_borrow(cx, column, holder);
    Loan *loan = column->owner = mem_alloc(cx, sizeof *loan);
    TRY(loan);
    loan->texts =
        (ArrowTexts){column_retain(holder), (const int32_t *)offsets + pick.array->offset + pick.first, bytes};
    column->release = loan_release;
    return true;
}

static Column *read_in_place(Context *cx, Type type, const void *values, Pick pick, size_t count, Column *holder) {
    bool has_nulls = validity_of(pick.array) != NULL;
    AUTO_FREE Loan *loan = mem_alloc(cx, sizeof *loan + (has_nulls ? count : 0));
    TRY(loan);
    Column *column = column_wrap(cx, type, values, count, loan_release, loan);
    TRY(column);
    if (has_nulls) read_nulls(pick, column, loan->nulls);
    MOVE(loan)->texts = (ArrowTexts){.holder = column_retain(holder)};
    return column;
}

/* The picked values, if they can be read where they lie. */
static const void *native_values(const ArrowField *field, Pick pick) {
    if (!field->format->is_native || pick.rows) return NULL;
    size_t width = type_width(field->type);
    const char *values = (const char *)pick.array->buffers[1] + ((size_t)pick.array->offset + pick.first) * width;
    return (uintptr_t)values % width == 0 ? values : NULL;
}

static Column *read_values(Context *cx, const ArrowField *field, Pick pick, size_t count, Column *holder) {
    const void *native = native_values(field, pick);
    uint32_t scale = field->format->scale;
    AUTO_COLUMN Column *column = NULL;
    if (native && scale <= 1) {
        TRY(column = read_in_place(cx, field->type, native, pick, count, holder));
        if (scale) TRY(check_ticks(cx, column, native, 1));
        return MOVE(column);
    }
    TRY(column = column_new(cx, field->type, count));
    if (validity_of(pick.array)) read_nulls(pick, column, column->null_space);
    if (native) {
        TRY(scale_ticks(cx, column, native, scale));
        return MOVE(column);
    }
    field->format->convert(pick, column);
    if (scale) TRY(scale_ticks(cx, column, column->ints, scale));
    if (field->type.id == TYPE_DATE) TRY(check_range(cx, column, column->ints, FIRST_DATE, LAST_DATE));
    if (field->type.id == TYPE_TEXT) TRY(lend_text(cx, field, pick, column, holder));
    return MOVE(column);
}

/* A dictionary smaller than the block is converted whole, and a larger one only where it is used. */
static Column *look_up(Context *cx, const ArrowField *field, const struct ArrowArray *dictionary, const Column *indexes,
                       Column *holder) {
    size_t count = indexes->length, size = (size_t)dictionary->length;
    if (size > count) return read_values(cx, field, (Pick){dictionary, 0, indexes->ints}, count, holder);
    AUTO_COLUMN Column *values = read_values(cx, field, (Pick){dictionary, 0, NULL}, size, holder);
    TRY(values);
    AUTO_FREE Row *rows = mem_alloc(cx, count * sizeof *rows);
    TRY(rows);
    for (size_t i = 0; i < count; i++) rows[i] = (Row)indexes->ints[i];
    return column_gather(cx, values, rows, count);
}

static Column *read_dictionary(Context *cx, const ArrowField *field, Pick pick, size_t count, Column *holder) {
    const struct ArrowArray *dictionary = pick.array->dictionary;
    if (dictionary->length == 0) return column_repeat(cx, field->type, NULL, count);
    AUTO_COLUMN Column *indexes = column_new(cx, TYPE(BIGINT), count);
    TRY(indexes);
    if (validity_of(pick.array)) read_nulls(pick, indexes, indexes->null_space);
    field->indexes->convert(pick, indexes);
    for (size_t i = 0; i < count; i++) {
        if (column_is_null(indexes, i)) indexes->ints[i] = 0;
        if ((uint64_t)indexes->ints[i] >= (uint64_t)dictionary->length) {
            FAIL(cx, WEIR_ERROR_DATA, "an index is outside its dictionary");
        }
    }
    Column *column = look_up(cx, field, dictionary, indexes, holder);
    TRY(column);
    if (indexes->nulls) {
        uint8_t *nulls = column_nulls(column);
        for (size_t i = 0; i < count; i++) nulls[i] |= indexes->nulls[i];
    }
    return column;
}

static int64_t run_end(const ArrowField *field, const struct ArrowArray *array, size_t run) {
    int64_t end = 0;
    field->run_ends->convert((Pick){array->children[0], run, NULL}, &(Column){.ints = &end, .length = 1});
    return end;
}

/* The ends of the runs count from before the array's offset. */
static Column *read_runs(Context *cx, const ArrowField *field, Pick pick, size_t count, Column *holder) {
    AUTO_FREE int64_t *runs = mem_alloc(cx, count * sizeof *runs);
    TRY(runs);
    int64_t first = pick.array->offset + (int64_t)pick.first;
    size_t run = 0;
    for (size_t high = (size_t)pick.array->children[0]->length; run < high;) {
        size_t middle = run + (high - run) / 2;
        if (run_end(field, pick.array, middle) <= first) {
            run = middle + 1;
        } else {
            high = middle;
        }
    }
    for (size_t i = 0; i < count; run++) {
        size_t end = MIN(count, (size_t)(run_end(field, pick.array, run) - first));
        while (i < end) runs[i++] = (int64_t)run;
    }
    return read_values(cx, field, (Pick){pick.array->children[1], 0, runs}, count, holder);
}

Column *arrow_column(Context *cx, const ArrowField *field, const struct ArrowArray *array, size_t first, size_t count,
                     Column *holder) {
    if (!field->format) {
        FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "leave the column out of the query, or convert it to text first",
                  "Weir has no type for its values");
    }
    Pick pick = {array, first, NULL};
    return (field->run_ends  ? read_runs
            : field->indexes ? read_dictionary
                             : read_values)(cx, field, pick, count, holder);
}
