/* Writing and reading times by a format of strftime or a template of to_char. Both compile to one list of items. */
#include <strings.h>

#include "column/moment.h"
#include "expr/function.h"
#include "expr/number.h"
#include "expr/picture.h"
#include "expr/text_output.h"
#include "expr/time_field.h"

typedef enum Style {
    AS_NUMBER,
    AS_SPACED_NUMBER,
    AS_LAST_DIGITS,
    AS_FIRST_DIGITS, /* of nine */
    AS_SECOND_OF_DAY,
    AS_HOUR_OF_12,
    AS_NEXT_NUMBER,     /* counted from 1, not 0 */
    AS_WEEK_FROM_FIRST, /* these three are weeks of the day in the field, by the day that starts them */
    AS_WEEK_FROM_SUNDAY,
    AS_WEEK_FROM_MONDAY,
    AS_NAME,     /* its first `width` letters, or all where that is 0 */
    AS_HALF_DAY, /* with points where `width` is 4 */
    AS_REFUSED,  /* a code of PostgreSQL's that must not pass for plain text */
    AS_TEXT,     /* `text` */
    AS_FORMAT    /* `text`, as a format */
} Style;

typedef struct Code {
    const char *name;
    TimeField field;
    Style style;
    int width;
    const char *text; /* in a template, but for AS_TEXT: how strptime reads it */
} Code;

// clang-format off
static const Code format_codes[] = {
    {"Y", FIELD_YEAR, .width = 4}, {"y", FIELD_YEAR, AS_LAST_DIGITS, .width = 2}, {"G", FIELD_ISO_YEAR, .width = 4},
    {"m", FIELD_MONTH, .width = 2}, {"B", FIELD_MONTH, .style = AS_NAME},
    {"b", FIELD_MONTH, AS_NAME, .width = 3}, {"h", FIELD_MONTH, AS_NAME, .width = 3},
    {"d", FIELD_DAY, .width = 2}, {"e", FIELD_DAY, AS_SPACED_NUMBER, .width = 2}, {"j", FIELD_DAY_OF_YEAR, .width = 3},
    {"A", FIELD_WEEKDAY, .style = AS_NAME}, {"a", FIELD_WEEKDAY, AS_NAME, .width = 3},
    {"w", FIELD_WEEKDAY, .width = 1}, {"u", FIELD_ISO_WEEKDAY, .width = 1}, {"V", FIELD_WEEK, .width = 2},
    {"U", FIELD_DAY_OF_YEAR, AS_WEEK_FROM_SUNDAY, .width = 2}, {"W", FIELD_DAY_OF_YEAR, AS_WEEK_FROM_MONDAY, .width = 2},
    {"H", FIELD_HOUR, .width = 2}, {"I", FIELD_HOUR, AS_HOUR_OF_12, .width = 2}, {"p", FIELD_HOUR, .style = AS_HALF_DAY},
    {"M", FIELD_MINUTE, .width = 2}, {"S", FIELD_SECOND, .width = 2}, {"s", FIELD_EPOCH, .width = 1},
    {"g", FIELD_MILLISECOND, .width = 3}, {"f", FIELD_MICROSECOND, .width = 6}, {"n", FIELD_NANOSECOND, .width = 9},
    {"F", .style = AS_FORMAT, .text = "%Y-%m-%d"}, {"x", .style = AS_FORMAT, .text = "%F"},
    {"T", .style = AS_FORMAT, .text = "%H:%M:%S"}, {"X", .style = AS_FORMAT, .text = "%T"},
    {"R", .style = AS_FORMAT, .text = "%H:%M"}, {"c", .style = AS_FORMAT, .text = "%F %T"},
    {"D", .style = AS_FORMAT, .text = "%m/%d/%y"}, {"r", .style = AS_FORMAT, .text = "%I:%M:%S %p"},
    {"z", .style = AS_TEXT, .text = "+00"}, {"Z", .style = AS_TEXT, .text = "UTC"}, {"%", .style = AS_TEXT, .text = "%"},
    {0},
};

#define FRACTION(digits) {"FF" #digits, FIELD_NANOSECOND, AS_FIRST_DIGITS, digits, "%f"}

/* A name comes before those that start it. */
static const Code template_codes[] = {
    {"Y,YYY", .style = AS_REFUSED}, {"IDDD", .style = AS_REFUSED}, {"RM", .style = AS_REFUSED}, {"J", .style = AS_REFUSED},
    {"AD", .style = AS_REFUSED}, {"BC", .style = AS_REFUSED}, {"A.D.", .style = AS_REFUSED}, {"B.C.", .style = AS_REFUSED},
    {"YYYY", FIELD_YEAR, AS_NUMBER, 4, "%Y"}, {"YYY", FIELD_YEAR, AS_LAST_DIGITS, .width = 3},
    {"YY", FIELD_YEAR, AS_LAST_DIGITS, 2, "%y"}, {"Y", FIELD_YEAR, AS_LAST_DIGITS, .width = 1},
    {"IYYY", FIELD_ISO_YEAR, .width = 4}, {"IYY", FIELD_ISO_YEAR, AS_LAST_DIGITS, .width = 3},
    {"IY", FIELD_ISO_YEAR, AS_LAST_DIGITS, .width = 2}, {"IW", FIELD_WEEK, .width = 2},
    {"ID", FIELD_ISO_WEEKDAY, .width = 1}, {"I", FIELD_ISO_YEAR, AS_LAST_DIGITS, .width = 1},
    {"MONTH", FIELD_MONTH, AS_NAME, 0, "%B"}, {"MON", FIELD_MONTH, AS_NAME, 3, "%b"},
    {"MM", FIELD_MONTH, AS_NUMBER, 2, "%m"}, {"Q", FIELD_QUARTER, .width = 1}, {"CC", FIELD_CENTURY, .width = 2},
    {"DAY", FIELD_WEEKDAY, AS_NAME, 0, "%A"}, {"DY", FIELD_WEEKDAY, AS_NAME, 3, "%a"},
    {"DDD", FIELD_DAY_OF_YEAR, AS_NUMBER, 3, "%j"}, {"DD", FIELD_DAY, AS_NUMBER, 2, "%d"},
    {"D", FIELD_WEEKDAY, AS_NEXT_NUMBER, .width = 1},
    {"WW", FIELD_DAY_OF_YEAR, AS_WEEK_FROM_FIRST, .width = 2}, {"W", FIELD_DAY, AS_WEEK_FROM_FIRST, .width = 1},
    {"HH24", FIELD_HOUR, AS_NUMBER, 2, "%H"}, {"HH12", FIELD_HOUR, AS_HOUR_OF_12, 2, "%I"},
    {"HH", FIELD_HOUR, AS_HOUR_OF_12, 2, "%I"},
    {"AM", FIELD_HOUR, AS_HALF_DAY, 0, "%p"}, {"PM", FIELD_HOUR, AS_HALF_DAY, 0, "%p"},
    {"A.M.", FIELD_HOUR, AS_HALF_DAY, .width = 4}, {"P.M.", FIELD_HOUR, AS_HALF_DAY, .width = 4},
    {"SSSSS", FIELD_SECOND, AS_SECOND_OF_DAY, .width = 1}, {"SSSS", FIELD_SECOND, AS_SECOND_OF_DAY, .width = 1},
    {"MI", FIELD_MINUTE, AS_NUMBER, 2, "%M"}, {"SS", FIELD_SECOND, AS_NUMBER, 2, "%S"},
    {"MS", FIELD_MILLISECOND, AS_NUMBER, 3, "%f"}, {"US", FIELD_MICROSECOND, AS_NUMBER, 6, "%f"},
    FRACTION(1), FRACTION(2), FRACTION(3), FRACTION(4), FRACTION(5), FRACTION(6), FRACTION(7), FRACTION(8), FRACTION(9),
    {"TZH:TZM", .style = AS_TEXT, .text = "+00:00"}, {"TZH", .style = AS_TEXT, .text = "+00"},
    {"TZM", .style = AS_TEXT, .text = "00"}, {"OF", .style = AS_TEXT, .text = "+00"}, {"TZ", .style = AS_TEXT, .text = "UTC"},
    {0},
};
// clang-format on

typedef enum Letters { LETTERS_UPPER, LETTERS_LOWER, LETTERS_CAPITALISED } Letters;

typedef struct Item {
    const Code *code; /* NULL for `literal` */
    Slice literal;
    Letters letters;
    bool is_padded, is_ordinal;
    uint8_t plain_width; /* of a number that is only padded with zeros; else 0 */
} Item;

typedef struct Format {
    Vec(Item) items;
    Bytes reading; /* the same in the notation of strptime */
} Format;

static void format_release(void *state) {
    vec_free(&((Format *)state)->items);
    vec_free(&((Format *)state)->reading);
}

static bool take_word(Slice *text, const char *word, int (*compare)(const char *, const char *, size_t)) {
    size_t length = strlen(word);
    TRY(length <= text->length && compare(text->bytes, word, length) == 0);
    *text = slice_from(*text, length);
    return true;
}

static Item take_literal(Slice *text) {
    Item item = {.literal = {text->bytes, slice_offset(*text, 1)}};
    *text = slice_from(*text, item.literal.length);
    return item;
}

static bool compile_format(Context *cx, Slice text, Format *format) {
    while (text.length) {
        Slice start = text;
        if (!take_word(&text, "%", strncmp)) {
            TRY(vec_push(cx, &format->items, take_literal(&text)));
            continue;
        }
        Item item = {.code = format_codes, .is_padded = !take_word(&text, "-", strncmp)};
        while (item.code->name && !take_word(&text, item.code->name, strncmp)) item.code++;
        if (!item.code->name) {
            FAIL_HINT(cx, WEIR_ERROR_QUERY, (Span){0},
                      "a format looks like '%Y-%m-%d %H:%M:%S', and %% is a percent sign",
                      "unknown code '%.*s' in the format", (int)slice_offset(start, 2), start.bytes);
        }
        if (item.code->style == AS_NAME) item.letters = LETTERS_CAPITALISED, item.is_padded = false;
        TRY(item.code->style == AS_FORMAT
                ? compile_format(cx, (Slice){item.code->text, strlen(item.code->text)}, format)
                : vec_push(cx, &format->items, item));
    }
    return true;
}

/* The letters of a code give the case of a name; FM before it drops the padding, and TH after it adds "th". */
static bool compile_template(Context *cx, Slice text, Format *format) {
    for (bool is_quoted = false; text.length;) {
        if (take_word(&text, "\"", strncmp)) {
            is_quoted = !is_quoted;
            continue;
        }
        if (!is_quoted && take_word(&text, "FX", strncasecmp)) continue;
        bool is_trimmed = !is_quoted && take_word(&text, "FM", strncasecmp);
        bool is_translated = !is_quoted && take_word(&text, "TM", strncasecmp);
        Item item = {.code = template_codes};
        const char *written = text.bytes;
        while (item.code->name && (is_quoted || !take_word(&text, item.code->name, strncasecmp))) item.code++;
        if (!item.code->name) {
            if (take_word(&text, "\\\"", strncmp)) text = (Slice){text.bytes - 1, text.length + 1};
            TRY(vec_push(cx, &format->items, take_literal(&text)));
            continue;
        }
        if (item.code->style == AS_REFUSED) {
            FAIL_HINT(cx, WEIR_ERROR_QUERY, (Span){0}, "put plain text in double quotes", "a template has no code %s",
                      item.code->name);
        }
        item.is_padded = !is_trimmed && !(is_translated && item.code->style == AS_NAME);
        item.is_ordinal = item.code->style < AS_NAME && take_word(&text, "TH", strncasecmp);
        if (item.is_ordinal) written = text.bytes - 2;
        item.letters = written[0] >= 'a' ? LETTERS_LOWER : text.bytes[-1] >= 'a' ? LETTERS_CAPITALISED : LETTERS_UPPER;
        TRY(vec_push(cx, &format->items, item));
    }
    return true;
}

enum { IS_TEMPLATE = 1, OR_NULL = 2 };

static bool format_prepare(Context *cx, const Expr *call, const Slice *texts, void *state) {
    Format *format = state;
    TRY((call->function->variant & IS_TEMPLATE ? compile_template : compile_format)(cx, texts[0], format));
    Type type = call->args[0]->type;
    FOR_EACH (item, format->items) {
        if (!item->code) continue;
        bool is_plain = item->code->style == AS_NUMBER && item->is_padded && !item->is_ordinal;
        item->plain_width = (uint8_t)(is_plain && item->code->width <= 8 ? item->code->width : 0);
        bool is_calendar = item->code->style == AS_NAME && type.id == TYPE_INTERVAL;
        if (is_calendar || !time_has_field(type, item->code->field)) {
            FAIL(cx, WEIR_ERROR_QUERY, "%s has no field for the code %s", type_name(type).text, item->code->name);
        }
    }
    return true;
}

/* Writing */

enum { ITEM_ROOM = 32 };

static char *write_word(const Item *item, const char *word, size_t length, char *out) {
    for (size_t i = 0; i < length; i++) {
        bool is_upper = item->letters == LETTERS_UPPER || (item->letters == LETTERS_CAPITALISED && i == 0);
        *out++ = (char)(is_upper && word[i] != '.' ? word[i] - 'a' + 'A' : word[i]);
    }
    return out;
}

/* All of a name's room is written, since a loop over its letters would end at another place each time. */
static char *write_name(const Item *item, int64_t value, char *out) {
    enum { LONGEST_NAME = 9, NAME_ROOM = 16 };
    static const char months[][NAME_ROOM] = {"JANUARY", "FEBRUARY", "MARCH",     "APRIL",   "MAY",      "JUNE",
                                             "JULY",    "AUGUST",   "SEPTEMBER", "OCTOBER", "NOVEMBER", "DECEMBER"};
    static const char weekdays[][NAME_ROOM] = {"SUNDAY",   "MONDAY", "TUESDAY", "WEDNESDAY",
                                               "THURSDAY", "FRIDAY", "SATURDAY"};
    const char *name =
        item->code->field == FIELD_MONTH ? months[(uint64_t)(value - 1) % 12] : weekdays[(uint64_t)value % 7];
    char written[NAME_ROOM], lowering = item->letters == LETTERS_UPPER ? 0 : 0x20;
    for (size_t i = 0; i < NAME_ROOM; i++) written[i] = (char)(MAX(name[i], ' ') | lowering);
    memcpy(out, written, NAME_ROOM);
    if (item->letters == LETTERS_CAPITALISED) *out = *name;
    return out + (item->code->width ? (size_t)item->code->width : item->is_padded ? LONGEST_NAME : strlen(name));
}

static char *write_number(const Item *item, int64_t value, char *out) {
    static const char *const suffixes[] = {"th", "st", "nd", "rd"};
    uint64_t size = value < 0 ? -(uint64_t)value : (uint64_t)value;
    if (value < 0) *out++ = '-';
    bool is_fraction = item->code->field <= FIELD_MILLISECOND;
    int digits = digit_count(size), width = item->is_padded || is_fraction ? item->code->width : 0;
    for (; width > digits; width--) *out++ = item->code->style == AS_SPACED_NUMBER ? ' ' : '0';
    uint64_t rest = size;
    for (int i = digits; i-- > 0; rest /= 10) out[i] = (char)('0' + rest % 10);
    if (!item->is_ordinal) return out + digits;
    return write_word(item, suffixes[size % 10 > 3 || size / 10 % 10 == 1 ? 0 : size % 10], 2, out + digits);
}

static char *write_code(const Item *item, const TimeParts *parts, int64_t value, char *out) {
    switch (item->code->style) {
    case AS_TEXT: return stpcpy(out, item->code->text);
    case AS_NAME: return write_name(item, value, out);
    case AS_HALF_DAY:
        if (item->code->width) return write_word(item, value < 12 ? "a.m." : "p.m.", 4, out);
        return write_word(item, value < 12 ? "am" : "pm", 2, out);
    case AS_LAST_DIGITS: value %= (int64_t)POWERS_OF_TEN[item->code->width]; break;
    case AS_FIRST_DIGITS: value /= (int64_t)POWERS_OF_TEN[9 - item->code->width]; break;
    case AS_SECOND_OF_DAY: value = parts->ticks / TICKS_PER_SECOND; break;
    case AS_HOUR_OF_12: value = value % 12 ? value % 12 : 12; break;
    case AS_NEXT_NUMBER: value++; break;
    case AS_WEEK_FROM_FIRST: value = (value + 6) / 7; break;
    case AS_WEEK_FROM_SUNDAY: value = (value + 6 - time_field(parts, FIELD_WEEKDAY)) / 7; break;
    case AS_WEEK_FROM_MONDAY: value = (value + 7 - time_field(parts, FIELD_ISO_WEEKDAY)) / 7; break;
    default: break;
    }
    return write_number(item, value, out);
}

/* A bit for each. */
static unsigned fields_shown(const Format *format) {
    unsigned fields = 0;
    FOR_EACH (item, format->items) fields |= item->code ? 1U << item->code->field : 0;
    return fields & ~(1U << FIELD_NONE);
}

/* The ticks for which the text stays the same. */
static int64_t finest_unit(unsigned fields) {
    if (fields & ((1U << FIELD_SECOND) - 1)) return 1;
    if (fields & (1U << FIELD_SECOND | 1U << FIELD_EPOCH)) return TICKS_PER_SECOND;
    return fields & 1U << FIELD_MINUTE ? TICKS_PER_MINUTE : fields & 1U << FIELD_HOUR ? TICKS_PER_HOUR : TICKS_PER_DAY;
}

/* The calendar is worked out once for all the items. */
static bool write_parts(Call *call, size_t row, const TimeParts *parts) {
    const Format *format = call->prepared;
    char *out = call_room(call, format->items.count * ITEM_ROOM);
    TRY(out);
    enum {
        KNOWN = 1 << FIELD_YEAR | 1 << FIELD_MONTH | 1 << FIELD_DAY | 1 << FIELD_HOUR | 1 << FIELD_MINUTE |
                1 << FIELD_SECOND
    };
    unsigned known = parts->is_interval ? 0 : KNOWN;
    CivilDate date = civil_from_days(parts->days);
    uint32_t seconds = (uint32_t)((uint64_t)parts->ticks / TICKS_PER_SECOND);
    uint32_t values[FIELD_YEAR + 1];
    values[FIELD_YEAR] = date.year, values[FIELD_MONTH] = date.month, values[FIELD_DAY] = date.day;
    values[FIELD_HOUR] = seconds / 3600, values[FIELD_MINUTE] = seconds / 60 % 60, values[FIELD_SECOND] = seconds % 60;
    for (size_t i = 0, count = format->items.count; i < count; i++) {
        const Item *item = &format->items.items[i];
        if (!item->code) {
            out = slice_copy(out, item->literal);
            continue;
        }
        TimeField field = item->code->field;
        int64_t value = known >> field & 1 ? (int32_t)values[field] : time_field(parts, field);
        size_t width = item->plain_width;
        if (width == 2 && (uint64_t)value < 100) {
            out = mempcpy(out, (char[]){(char)('0' + (uint32_t)value / 10), (char)('0' + (uint32_t)value % 10)}, 2);
        } else if (width && (uint64_t)value < POWERS_OF_TEN[width]) {
            word_store(out, (number_to_digits((uint64_t)value) | EACH_BYTE('0')) >> (64 - 8 * width));
            out += width;
        } else {
            out = write_code(item, parts, value, out);
        }
    }
    return call_emit_to(call, row, out);
}

/* A format that shows only the month, or only the weekday, has so few texts that each is written once. */
ALWAYS_INLINE bool write_few(Call *call, TimeField field) {
    const Text *known[13] = {0};
    const int64_t *values = call->args[0]->ints;
    bool is_date = call->args[0]->type.id == TYPE_DATE;
    Text *texts = call->out->texts;
    FOR_ROWS (call, row) {
        int64_t days = is_date ? values[row] : floor_div(values[row], TICKS_PER_DAY);
        const Text **text = &known[date_field((int32_t)days, field)];
        if (*text) {
            texts[row] = **text;
        } else {
            TRY(write_parts(call, row, &(TimeParts){.days = days}) && call_flush(call));
            *text = &texts[row];
        }
    }
    return true;
}

static bool write_intervals(Call *call, bool days_are_hours) {
    FOR_ROWS (call, row) {
        TimeParts parts = time_parts(call->args[0], row);
        if (days_are_hours) parts.ticks += parts.days * TICKS_PER_DAY, parts.days = 0;
        TRY(write_parts(call, row, &parts));
    }
    return true;
}

/* Rows come in time order, so most have the text of the row before. */
static bool write_time(Call *call) {
    const Column *times = call->args[0];
    unsigned fields = fields_shown(call->prepared);
    if (times->type.id == TYPE_INTERVAL) return write_intervals(call, !(fields & 1U << FIELD_DAY));
    if (fields == 1U << FIELD_WEEKDAY) return write_few(call, FIELD_WEEKDAY);
    if (fields == 1U << FIELD_MONTH) return write_few(call, FIELD_MONTH);
    Divisor unit = divisor_new(times->type.id == TYPE_DATE ? 1 : finest_unit(fields));
    const Text *before = NULL;
    int64_t units_before = 0;
    FOR_ROWS (call, row) {
        int64_t units = divisor_floor(unit, times->ints[row]);
        if (before && units == units_before) {
            if (call->text->count) TRY(call_flush(call));
            call->out->texts[row] = *before;
            continue;
        }
        before = &call->out->texts[row], units_before = units;
        TimeParts parts = time_parts(times, row);
        TRY(write_parts(call, row, &parts));
    }
    return true;
}

unsigned time_text_fields(Context *cx, const Expr *call) {
    if (call->function->kernel != write_time || !constant_arg(call, 1)) return 0;
    Format format = {0};
    Slice text = slice_of(&call->args[1]->value.text);
    unsigned fields = format_prepare(cx, call, &text, &format) ? fields_shown(&format) : 0;
    format_release(&format);
    return fields;
}

static Expr *bind_format_first(Context *cx, Expr *call) {
    return EXPR_CALL(cx, "strftime", call->span, call->args[1], call->args[0]);
}

/* The variant is the letter of the code. */
static Expr *bind_name(Context *cx, Expr *call) {
    char format[] = {'%', (char)call->function->variant};
    return EXPR_CALL(cx, "strftime", call->span, call->args[0], expr_string(cx, format, sizeof format, call->span));
}

/* Reading */

/* The item in the notation of strptime; NULL bytes if it does not tell a part of the time. */
static Slice reading_code(const Item *item, bool is_template, char *room) {
    if (!item->code) return item->literal.length && item->literal.bytes[0] == '%' ? (Slice){"%%", 2} : item->literal;
    if (is_template) {
        const char *text = item->is_ordinal ? NULL : item->code->text;
        if (item->code->style == AS_TEXT) text = strcmp(item->code->name, "TZM") == 0 ? NULL : "%z";
        return (Slice){text, 2};
    }
    room[0] = '%';
    room[1] = item->code->name[0];
    return (Slice){strchr("GVUWuw", room[1]) ? NULL : room, 2};
}

static bool reading_prepare(Context *cx, const Expr *call, const Slice *texts, void *state) {
    Format *format = state;
    TRY(format_prepare(cx, call, texts, state));
    size_t fractions = 0;
    FOR_EACH (item, format->items) {
        fractions += item->code && item->code->field != FIELD_NONE && item->code->field < FIELD_SECOND;
        if (fractions > 1) FAIL(cx, WEIR_ERROR_QUERY, "only one code can read the fraction of a second");
        char room[2];
        Slice text = reading_code(item, call->function->variant & IS_TEMPLATE, room);
        if (item->code && !text.bytes) {
            FAIL(cx, WEIR_ERROR_QUERY, "the code %s%s can be written but not read", item->code->name,
                 item->is_ordinal ? "TH" : "");
        }
        TRY(bytes_append(cx, &format->reading, text.bytes, text.length));
    }
    return true;
}

static bool read_time(Call *call) {
    const Bytes *format = &((Format *)call->prepared)->reading;
    bool is_date = call->out->type.id == TYPE_DATE;
    FOR_ROWS (call, row) {
        Slice text = call_text(call, 0, row);
        Moment moment;
        bool is_read =
            moment_parse_format(text.bytes, text.length, format->items ? format->items : "", format->count, &moment);
        if (is_read && is_date && moment.days <= LAST_DATE) {
            call->out->ints[row] = moment.days;
        } else if (is_read && moment_tick(&moment, NULL, &call->out->ints[row])) {
            continue;
        } else if (call->variant & OR_NULL) {
            column_set_null(call->out, row);
        } else if (is_read) {
            call_overflow(call, row);
        } else {
            call_fail(call, row, "try_strptime gives NULL for such rows", "the text does not match the format");
        }
    }
    return true;
}

static const Preparation for_writing = {{1}, sizeof(Format), format_prepare, format_release};
static const Preparation for_reading = {{1}, sizeof(Format), reading_prepare, format_release};

Expr *bind_read_template(Context *cx, Expr *call) {
    static const Function reader = {"to_timestamp", .kernel = read_time, .flags = CHECKED | GIVES_INSTANT,
                                    .variant = IS_TEMPLATE, &for_reading};
    return call_new(cx, &reader, call->type, call->args, call->arg_count, call->span);
}

// clang-format off
#define WRITES(name, type, text, how) \
    {name, type ", TEXT -> TEXT", text, write_time, .flags = CHECKED, .variant = (how), &for_writing}

const Function time_text_functions[] = {
    WRITES("strftime", "TIMESTAMP", "Written by a [format](#formats).", 0),
    WRITES("strftime", "DATE", NULL, 0),
    WRITES("strftime", "TIME", NULL, 0),
    {"strftime", "TEXT, TIMESTAMP -> TEXT", .bind = bind_format_first},
    {"strptime", "TEXT, TEXT -> TIMESTAMP", "Read by a format; with an offset, converted to UTC.",
     read_time, .flags = CHECKED, .preparation = &for_reading},
    {"try_strptime", "TEXT, TEXT -> TIMESTAMP", "The same, or NULL if the text does not match.",
     read_time, .flags = CHECKED, .variant = OR_NULL, &for_reading},
    WRITES("to_char", "TIMESTAMP", "A time or a number written by a [template](#formats).", IS_TEMPLATE),
    WRITES("to_char", "DATE", NULL, IS_TEMPLATE),
    WRITES("to_char", "TIME", NULL, IS_TEMPLATE),
    WRITES("to_char", "INTERVAL", NULL, IS_TEMPLATE),
    {"to_char", "DECIMAL, TEXT -> TEXT", .kernel = write_picture, .flags = CHECKED, .preparation = &picture_second},
    {"to_char", "DOUBLE, TEXT -> TEXT", .kernel = write_picture, .flags = CHECKED, .preparation = &picture_second},
    {"to_date", "TEXT, TEXT -> DATE", "Read by a template.", read_time, .flags = CHECKED, .variant = IS_TEMPLATE, &for_reading},
    {"dayname", "TIMESTAMP -> TEXT", "The English name of the weekday.", .bind = bind_name, .variant = 'A'},
    {"monthname", "TIMESTAMP -> TEXT", "The English name of the month.", .bind = bind_name, .variant = 'B'},
    {0},
};
// clang-format on
