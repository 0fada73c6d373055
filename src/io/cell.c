#include "io/cell.h"

#include <math.h>
#include <stdio.h>
#include <utf8proc.h>

#include "column/moment.h"
#include "column/parse.h"
#include "column/text_scan.h"
#include "shim/json_value.h"
#include "shim/number.h"

enum { NUMBER_ROOM = 128, PHONE_DIGITS = 8 };

bool cell_is_blank(const Cell *cell, const FileOptions *options) {
    static const char *const SPELLINGS[] = {"na", "n/a", "null", "#n/a", "\\n"};
    if (cell->kind != CELL_STRING) return cell->kind == CELL_NULL;
    if (cell->length && is_digit(*cell->text) && !options->has_null) return false;
    TextScan scan = scan_trimmed(cell->text, cell->length);
    size_t length = scan_left(&scan);
    if (!length) return true;
    if (options->has_null) return length == strlen(options->null) && memcmp(scan.at, options->null, length) == 0;
    for (size_t i = 0; length <= 4 && i < COUNT_OF(SPELLINGS); i++) {
        if (is_word(scan.at, length, SPELLINGS[i])) return true;
    }
    return false;
}

/* The usual shapes, read a word at a time. For any other these return false, and the general readers decide. */

/* Of the first 1 to 8 digits. */
ALWAYS_INLINE uint64_t read_word(uint64_t word, size_t count, uint64_t *faults) {
    uint64_t digits = (word ^ EACH_BYTE('0')) << (64 - 8 * count);
    *faults |= word_non_digits(digits);
    return digits_to_number(digits);
}

ALWAYS_INLINE uint64_t read_digits(const char *text, size_t count, uint64_t *faults) {
    return read_word(word_load(text), count, faults);
}

ALWAYS_INLINE bool quick_integer(const char *text, size_t length, int64_t *value) {
    bool is_negative = *text == '-';
    text += is_negative;
    length -= is_negative;
    if (length - 1 >= 16) return false;
    uint64_t faults = (*text == '0') & (length > 1), size;
    if (length <= 8) {
        size = read_digits(text, length, &faults);
    } else {
        size = read_digits(text, length - 8, &faults) * POWERS_OF_TEN[8];
        size += read_digits(text + length - 8, 8, &faults);
    }
    *value = is_negative ? -(int64_t)size : (int64_t)size;
    return !faults;
}

ALWAYS_INLINE bool quick_double(const char *text, size_t length, char decimal, double *value) {
    static const double SCALES[2][9] = {{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8},
                                        {-1, -1e1, -1e2, -1e3, -1e4, -1e5, -1e6, -1e7, -1e8}};
    bool is_negative = *text == '-';
    const char *digits = text + is_negative;
    size_t count = length - is_negative;
    uint64_t marks = word_zero_bytes(word_load(digits) ^ EACH_BYTE(decimal));
    size_t whole = marks ? (size_t)__builtin_ctzll(marks) / 8 : 8;
    whole = MIN(whole, count);
    if (!length || whole - 1 >= 7) return false;
    uint64_t faults = (*digits == '0') & (whole > 1);
    size_t fraction = count - whole - (whole < count);
    if (fraction > 8) {
        return !faults && decimal == '.' && shim_parse_double(text, text + length, value) && isnormal(*value);
    }
    uint64_t scaled;
    if (count <= 8) {
        uint64_t word = word_load(digits), before = (UINT64_C(1) << 8 * whole) - 1;
        scaled = read_word((word & before) | (word >> 8 & ~before), whole + fraction, &faults);
    } else {
        scaled = read_digits(digits, whole, &faults) * POWERS_OF_TEN[fraction];
        scaled += read_digits(digits + whole + 1, fraction, &faults);
    }
    /* Both sides of the division are exact, so the quotient is correctly rounded. */
    *value = (double)(int64_t)scaled / SCALES[is_negative][fraction];
    return !faults;
}

/* The three numbers of "26-01-31" or "10:00:00", in bytes 0, 3 and 6. */
ALWAYS_INLINE bool read_triple(const char *text, const char *pattern, uint64_t *numbers) {
    uint64_t digits = word_load(text) ^ word_load(pattern);
    *numbers = digits * 10 + (digits >> 8);
    return !(word_non_digits(digits) | (digits & 0x0000FF0000FF0000));
}

/* Neighbouring rows mostly share their date. */
typedef struct DateMemo {
    uint64_t head, tail;
    int64_t days;
} DateMemo;

#define DATE_MEMO_START ((DateMemo){word_load("1970-01-"), word_load("70-01-01"), 0})

ALWAYS_INLINE bool quick_date(const char *text, DateMemo *memo) {
    uint64_t head = word_load(text), tail = word_load(text + 2), faults = 0, numbers;
    if (!((head ^ memo->head) | (tail ^ memo->tail))) return true;
    int32_t century = (int32_t)read_digits(text, 2, &faults);
    TRY(read_triple(text + 2, "00-00-00", &numbers) && !faults && century >= 17 && century < 22);
    CivilDate date = {century * 100 + (uint8_t)numbers, (uint8_t)(numbers >> 24), (uint8_t)(numbers >> 48)};
    TRY(date.month >= 1 && date.month <= 12 && date.day >= 1);
    TRY(date.day <= 28 || date.day <= days_in_month(date.year, date.month));
    *memo = (DateMemo){head, tail, days_from_civil(date)};
    return true;
}

ALWAYS_INLINE bool quick_timestamp(const char *text, size_t length, DateMemo *memo, Tick *time) {
    uint64_t clock, faults = 0, nanoseconds = 0;
    TRY(length >= 19 && (text[10] == ' ' || text[10] == 'T') && read_triple(text + 11, "00:00:00", &clock));
    int64_t hour = (uint8_t)clock, minute = (uint8_t)(clock >> 24), second = (uint8_t)(clock >> 48);
    TRY(hour < 24 && minute < 60 && second < 60 && quick_date(text, memo));
    length -= text[length - 1] == 'Z';
    if (length >= 25 && memcmp(text + length - 6, "+00:00", 6) == 0) length -= 6;
    if (length > 19) {
        size_t count = length - 20, most = MIN(count, 8);
        TRY(text[19] == '.' && count - 1 < 9);
        nanoseconds = read_digits(text + 20, most, &faults) * POWERS_OF_TEN[9 - most];
        if (count == 9) nanoseconds += read_digits(text + 28, 1, &faults);
    }
    TRY(!faults);
    *time = (memo->days * 86400 + hour * 3600 + minute * 60 + second) * TICKS_PER_SECOND + (int64_t)nanoseconds;
    return true;
}

typedef enum Quick { QUICK_NONE, QUICK_INTEGER, QUICK_DOUBLE, QUICK_DATE, QUICK_TIMESTAMP } Quick;

static Quick quick_for(Spelling spelling, const FileOptions *options) {
    /* The spelling of NULL may look like a value, as -999 does. */
    if (spelling.style == STYLE_FORMAT || (options->has_null && strpbrk(options->null, "0123456789")))
        return QUICK_NONE;
    switch (spelling.type.id) {
    case TYPE_INTEGER:
    case TYPE_BIGINT: return QUICK_INTEGER;
    case TYPE_DOUBLE: return QUICK_DOUBLE;
    case TYPE_DATE: return QUICK_DATE;
    case TYPE_TIMESTAMP: return options->zone ? QUICK_NONE : QUICK_TIMESTAMP;
    default: return QUICK_NONE;
    }
}

ALWAYS_INLINE bool quick_read(Quick quick, const Cell *cell, Spelling spelling, DateMemo *memo, void *out) {
    int64_t *integer = out;
    switch (quick) {
    case QUICK_INTEGER:
        return quick_integer(cell->text, cell->length, integer) &&
               (spelling.type.id == TYPE_BIGINT || *integer == (int32_t)*integer);
    case QUICK_DOUBLE: return quick_double(cell->text, cell->length, spelling.style == STYLE_COMMA ? ',' : '.', out);
    case QUICK_DATE:
        TRY(cell->length == 10 && quick_date(cell->text, memo));
        *integer = memo->days;
        return true;
    case QUICK_TIMESTAMP: return quick_timestamp(cell->text, cell->length, memo, integer);
    default: return false;
    }
}

/* Whether reading it as a number would lose something: 007, +4930123456, or digits that a double cannot hold. */
static bool is_code(TextScan scan, Type type) {
    bool has_plus = scan_peek(&scan) == '+';
    const char *start = scan.at;
    scan_minus(&scan);
    const char *digits = scan.at;
    while (is_digit(scan_peek(&scan))) scan.at++;
    size_t count = (size_t)(scan.at - digits);
    if (count > 1 && *digits == '0') return true;
    if (scan_left(&scan)) return false;
    if (has_plus && count >= PHONE_DIGITS) return true;
    if (type.id != TYPE_DOUBLE || count <= EXACT_DIGITS) return false;
    Value whole;
    return !value_parse(TYPE(BIGINT), start, (size_t)(scan.end - start), &whole) ||
           (Int128)(double)whole.integer != whole.integer;
}

static const char *scan_group_mark(TextScan *scan, char decimal) {
    static const char *const MARKS[] = {",", ".", "'", " ", "\u00A0", "\u202F", "\u2009", "\u2019"};
    for (size_t i = 0; i < COUNT_OF(MARKS); i++) {
        if (*MARKS[i] != decimal && scan_word(scan, MARKS[i])) return MARKS[i];
    }
    return NULL;
}

static size_t copy_digits(TextScan *scan, char **out) {
    const char *start = scan->at;
    while (is_digit(scan_peek(scan))) *(*out)++ = *scan->at++;
    return (size_t)(scan->at - start);
}

/* Rewrites 1.234,5 or (0.25) as a cast reads it. Unless the column is declared, a plain space, brackets and a
 * trailing minus count only in a number with decimals, since 555 123 456 and (12) need not be numbers. */
static bool respell_number(TextScan *number, char decimal, bool is_declared, char *buffer) {
    TextScan scan = *number;
    char *out = buffer;
    TRY(scan_left(&scan) && scan_left(&scan) < NUMBER_ROOM);
    bool needs_decimals = scan.end[-1] == '-' || (scan.end[-1] == ')' && scan_char(&scan, '('));
    scan.end -= needs_decimals;
    if (needs_decimals || scan_word(&scan, "\u2212") || scan_char(&scan, '-')) {
        *out++ = '-';
    } else if (scan_char(&scan, '+')) {
        *out++ = '+';
    }
    bool has_zero_first = scan_peek(&scan) == '0';
    size_t first_group = copy_digits(&scan, &out);
    for (const char *mark, *first = NULL; (mark = scan_group_mark(&scan, decimal)); first = mark) {
        TRY(first_group - 1 < 3 && !has_zero_first && (!first || mark == first) && copy_digits(&scan, &out) == 3);
        needs_decimals |= *mark == ' ';
    }
    if (scan_char(&scan, decimal)) {
        *out++ = '.';
        TRY(copy_digits(&scan, &out) || (decimal == '.' && !needs_decimals));
    } else {
        TRY(!needs_decimals || is_declared);
    }
    memcpy(out, scan.at, scan_left(&scan));
    *number = (TextScan){buffer, out + scan_left(&scan)};
    return true;
}

/* 12.0 and 1.2e3 are whole numbers too. */
static bool read_whole_decimal(TextScan scan, Type type, Value *value) {
    static const Type FINE = {TYPE_DECIMAL, DECIMAL_DIGITS, 18};
    const Int128 one = (Int128)TICKS_PER_SECOND * TICKS_PER_SECOND;
    Int128 limit = (Int128)1 << ((8 << (type.id - TYPE_TINYINT)) - 1);
    TRY(value_parse(FINE, scan.at, scan_left(&scan), value) && value->decimal % one == 0);
    Int128 whole = value->decimal / one;
    value->integer = (int64_t)whole;
    return whole >= -limit && whole < limit;
}

static bool read_number(const Cell *cell, Spelling spelling, Value *value) {
    char buffer[NUMBER_ROOM];
    TextScan scan = scan_trimmed(cell->text, cell->length);
    if (spelling.style != STYLE_PLAIN && cell->kind == CELL_STRING) {
        TRY(respell_number(&scan, spelling.style == STYLE_COMMA ? ',' : '.', spelling.is_declared, buffer));
    }
    TRY(spelling.is_declared || !is_code(scan, spelling.type));
    if (value_parse(spelling.type, scan.at, scan_left(&scan), value)) return true;
    return spelling.is_declared && type_is_integer(spelling.type) && read_whole_decimal(scan, spelling.type, value);
}

static bool read_moment(const Cell *cell, Spelling spelling, const FileOptions *options, Value *value) {
    static const DateOrder ORDERS[] = {[STYLE_DAY_FIRST] = ORDER_DAY_FIRST,
                                       [STYLE_MONTH_FIRST] = ORDER_MONTH_FIRST,
                                       [STYLE_YEAR_FIRST] = ORDER_YEAR_FIRST};
    const char *format = options->timestamp_format;
    Moment moment;
    TRY(spelling.style == STYLE_FORMAT ? moment_parse_format(cell->text, cell->length, format, strlen(format), &moment)
                                       : moment_parse(cell->text, cell->length, ORDERS[spelling.style], &moment));
    switch (spelling.type.id) {
    case TYPE_DATE:
        value->integer = moment.days;
        return moment.has_date && (!moment.has_time || (spelling.is_declared && !moment.ticks));
    case TYPE_TIME: value->integer = moment.ticks; return moment.has_time && !moment.has_date && !moment.has_offset;
    default: return moment.has_date && moment_tick(&moment, options->zone, &value->integer);
    }
}

static bool read_slowly(const Cell *cell, Spelling spelling, const FileOptions *options, Value *value) {
    if (type_is_numeric(spelling.type)) return read_number(cell, spelling, value);
    if (spelling.type.id >= TYPE_DATE && spelling.type.id <= TYPE_TIMESTAMP) {
        return read_moment(cell, spelling, options, value);
    }
    TRY(spelling.is_declared || cell->length >= strlen("true"));
    return value_parse(spelling.type, cell->text, cell->length, value);
}

bool cell_read(const Cell *cell, Spelling spelling, const FileOptions *options, Value *value) {
    return quick_read(quick_for(spelling, options), cell, spelling, &DATE_MEMO_START, value) ||
           read_slowly(cell, spelling, options, value);
}

typedef struct Decoder {
    const Cell *cells;
    Spelling spelling;
    const FileOptions *options;
    Column *column;
    uint8_t *misfits;
    bool has_misfits;
} Decoder;

static void decode_slowly(Decoder *decoder, size_t row) {
    const Cell *cell = &decoder->cells[row];
    size_t width = type_width(decoder->column->type);
    Value value;
    if (!cell_is_blank(cell, decoder->options)) {
        if (decoder->spelling.style != STYLE_EMPTY && read_slowly(cell, decoder->spelling, decoder->options, &value)) {
            memcpy((char *)decoder->column->values + row * width, &value, width);
            return;
        }
        decoder->misfits[row] = decoder->has_misfits = true;
    }
    column_set_null(decoder->column, row);
}

ALWAYS_INLINE void decode_values(Decoder *decoder, Quick quick) {
    const Cell *cells = decoder->cells;
    Spelling spelling = decoder->spelling;
    int64_t *words = decoder->column->ints;
    DateMemo memo = DATE_MEMO_START;
    for (size_t row = 0, count = decoder->column->length; row < count; row++) {
        if (UNLIKELY(!quick_read(quick, &cells[row], spelling, &memo, &words[row]))) decode_slowly(decoder, row);
    }
}

static bool decode_texts(Context *cx, const Cell *cells, Column *column) {
    static const uint8_t KEEP[2 * TEXT_INLINE] = {255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255, 255};
    size_t count = column->length, long_bytes = 0;
    for (size_t row = 0; row < count; row++) long_bytes += cells[row].length > TEXT_INLINE ? cells[row].length : 0;
    char *heap = long_bytes ? arena_bytes(cx, &column->heap, long_bytes) : NULL;
    TRY(heap || !long_bytes);
    for (size_t row = 0; row < count; row++) {
        Cell cell = cells[row];
        Text *text = &column->texts[row];
        uint64_t head = word_load(cell.text);
        if (heap && cell.length > TEXT_INLINE) {
            text->pointer = memcpy(heap, cell.text, cell.length);
            heap += cell.length;
        } else {
            const char *keep = (const char *)KEEP + TEXT_INLINE - cell.length;
            head &= word_load(keep);
            text->tail = word_load(cell.text + 4) & word_load(keep + 4);
        }
        text->head = cell.length | head << 32;
        if (UNLIKELY(cell.kind == CELL_NULL)) column_nulls(column)[row] = 1;
    }
    return true;
}

static void json_reader_cleanup(JsonValueReader **reader) {
    shim_json_value_free(*reader);
}

/* The values of a JSON file have been checked, but not the fields of CSV. */
static bool check_json(Context *cx, Decoder *decoder) {
    CLEANUP(json_reader_cleanup) JsonValueReader *reader = NULL;
    for (size_t row = 0; row < decoder->column->length; row++) {
        const Cell *cell = &decoder->cells[row];
        if (cell->kind == CELL_LITERAL && strchr("Ny", cell->text[cell->length - 1])) {
            /* NaN and Infinity are not JSON, and become strings as they do in writing. */
            char quoted[sizeof "\"-Infinity\""];
            int length = snprintf(quoted, sizeof quoted, "\"%.*s\"", (int)cell->length, cell->text);
            TRY(column_set_text(cx, decoder->column, row, quoted, (size_t)length));
        }
        if (cell->kind != CELL_STRING) continue;
        if (!reader) reader = shim_json_value_new();
        JsonOutcome outcome = reader ? shim_json_value_check(reader, cell->text, cell->length) : JSON_VALUE_NO_MEMORY;
        if (outcome == JSON_VALUE_NO_MEMORY) FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
        if (outcome == JSON_VALUE_OK) continue;
        if (!cell_is_blank(cell, decoder->options)) decoder->misfits[row] = decoder->has_misfits = true;
        column_set_null(decoder->column, row);
    }
    return true;
}

bool cells_decode(Context *cx, const Cell *cells, Spelling spelling, const FileOptions *options, Column *column,
                  uint8_t *misfits, bool *has_misfits) {
    Decoder decoder = {.cells = cells, .spelling = spelling, .options = options, .column = column};
    decoder.misfits = misfits;
    if (type_storage(spelling.type) == STORAGE_TEXT) {
        TRY(decode_texts(cx, cells, column) && (spelling.type.id != TYPE_JSON || check_json(cx, &decoder)));
        for (size_t row = 0; spelling.style == STYLE_EMPTY && row < column->length; row++) {
            if (scan_left((TextScan[]){scan_trimmed(cells[row].text, cells[row].length)})) decode_slowly(&decoder, row);
        }
    } else {
        switch (quick_for(spelling, options)) {
        case QUICK_INTEGER: decode_values(&decoder, QUICK_INTEGER); break;
        case QUICK_DOUBLE: decode_values(&decoder, QUICK_DOUBLE); break;
        case QUICK_DATE: decode_values(&decoder, QUICK_DATE); break;
        case QUICK_TIMESTAMP: decode_values(&decoder, QUICK_TIMESTAMP); break;
        default: decode_values(&decoder, QUICK_NONE);
        }
    }
    *has_misfits = decoder.has_misfits;
    return true;
}

Excerpt excerpt(const char *text, size_t length) {
    enum { SHOWN = 60 };
    Excerpt result = {0};
    size_t used = 0, at = 0;
    while (at < length && used < SHOWN) {
        int32_t code;
        ssize_t size = utf8proc_iterate((const uint8_t *)text + at, (ssize_t)(length - at), &code);
        if (size > 0 && utf8proc_category(code) != UTF8PROC_CATEGORY_CC) {
            memcpy(result.text + used, text + at, (size_t)size);
            used += (size_t)size;
            at += (size_t)size;
        } else {
            used += (size_t)snprintf(result.text + used, 5, "\\x%02X", (unsigned char)text[at++]);
        }
    }
    if (at < length) memcpy(result.text + used, "…", sizeof "…");
    return result;
}
