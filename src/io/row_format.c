/* Room for a group of rows is reserved first, so the loop over their values checks nothing. */
#include "io/row_format.h"

#include <math.h>

#include "column/digits.h"
#include "column/format.h"
#include "io/formula.h"
#include "io/input.h"
#include "io/name_table.h"

enum { GROUP_CELLS = 1024, LEAD_STEP = 16, NULL_ROOM = sizeof((FileOptions){0}.null) };

typedef enum Method {
    METHOD_INTEGER,
    METHOD_DOUBLE,
    METHOD_TIMESTAMP,
    METHOD_TEXT,
    METHOD_JSON,
    METHOD_OTHER,
} Method;

typedef struct ColumnFormat {
    Method method;
    size_t lead, lead_length; /* its key and a colon, in `leads` */
} ColumnFormat;

struct RowFormat {
    FileOptions options;
    bool is_json, has_text;
    size_t null_length;
    Bytes leads, header;
    size_t width;
    ColumnFormat columns[];
};

/* Copies the text, and says whether any of it needs care. */
ALWAYS_INLINE bool copy_text(char *out, const Text *text, char special) {
    static const char PADDING[2 * TEXT_INLINE] = "\0\0\0\0\0\0\0\0\0\0\0\0xxxxxxxxxxxx";
    size_t length = text->length;
    if (length <= TEXT_INLINE) {
        const char *padding = PADDING + TEXT_INLINE - length;
        memcpy(out, text->bytes, TEXT_INLINE);
        return word_string_stops(word_load(text->bytes) | word_load(padding), special) |
               word_string_stops(word_load(text->bytes + 4) | word_load(padding + 4), special);
    }
    uint64_t care = 0;
    for (size_t at = 0; at < length; at += 8) {
        size_t from = MIN(at, length - 8);
        uint64_t word = word_load(text->pointer + from);
        word_store(out + from, word);
        care |= word_string_stops(word, special);
    }
    return care;
}

static char *put_json_string(char *out, const char *text, size_t length) {
    static const char SHORT_ESCAPES[] = {
        ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f', ['\r'] = 'r', [' '] = 0};
    *out++ = '"';
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)text[i];
        if (c < ' ' || c == '"' || c == '\\') *out++ = '\\';
        if (c >= ' ' || SHORT_ESCAPES[c]) {
            *out++ = c >= ' ' ? text[i] : SHORT_ESCAPES[c];
        } else {
            const char escape[] = {'u', '0', '0', (char)('0' + c / 16), "0123456789abcdef"[c % 16]};
            out = (char *)memcpy(out, escape, sizeof escape) + sizeof escape;
        }
    }
    *out++ = '"';
    return out;
}

bool append_json_string(Context *cx, Bytes *out, const char *text, size_t length) {
    TRY(vec_reserve(cx, out, length * strlen("\\u0000") + strlen("\"\"")));
    out->count = (size_t)(put_json_string(out->items + out->count, text, length) - out->items);
    return true;
}

static bool needs_quotes(const FileOptions *options, const char *text, size_t length) {
    if (!length || *text == ' ' || *text == '\t' || text[length - 1] == ' ' || text[length - 1] == '\t') return true;
    if (length == strlen(options->null) && memcmp(text, options->null, length) == 0) return true;
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"' || text[i] == options->delimiter || text[i] == '\n' || text[i] == '\r') return true;
    }
    return false;
}

static char *put_csv_field(char *out, const FileOptions *options, const char *text, size_t length, bool is_guarded) {
    bool is_quoted = needs_quotes(options, text, length);
    if (is_quoted) *out++ = '"';
    if (is_guarded) *out++ = '\'';
    for (size_t i = 0; i < length; i++) {
        if (text[i] == '"') *out++ = '"';
        *out++ = text[i];
    }
    if (is_quoted) *out++ = '"';
    return out;
}

static char *put_csv_text(char *out, const FileOptions *options, const char *text, size_t length) {
    return put_csv_field(out, options, text, length, options->escape_formulas != CHOICE_NO && is_formula(text, length));
}

ALWAYS_INLINE char *put_text(char *out, const RowFormat *format, const Text *text, bool is_json) {
    size_t length = text->length;
    if (is_json) {
        if (copy_text(out + 1, text, '\\')) return put_json_string(out, text_bytes(text), length);
        out[0] = out[length + 1] = '"';
        return out + length + 2;
    }
    const uint64_t careful_starts = UINT64_C(1) << 0 | UINT64_C(1) << ' ' | UINT64_C(1) << '\'' | UINT64_C(1) << '+' |
                                    UINT64_C(1) << '-' | UINT64_C(1) << '=';
    unsigned char first = (unsigned char)text->bytes[0];
    if (copy_text(out, text, format->options.delimiter) || (first <= '@' && careful_starts >> (first & 63) & 1) ||
        length == format->null_length || text_bytes(text)[length - 1] == ' ') {
        return put_csv_text(out, &format->options, text_bytes(text), length);
    }
    return out + length;
}

/* Outside its strings a line break is only space, and inside them there is none. */
static char *put_json(char *out, const Text *text) {
    const char *bytes = text_bytes(text);
    for (size_t i = 0, length = text->length; i < length; i++)
        out[i] = bytes[i] == '\n' || bytes[i] == '\r' ? ' ' : bytes[i];
    return out + text->length;
}

static char *put_other(char *out, const RowFormat *format, const Column *column, size_t row) {
    char text[FORMAT_ROOM];
    Value value = column_value(column, row);
    size_t length = (size_t)(value_format(column->type, &value, text) - text);
    bool is_number = type_is_numeric(column->type);
    if (!format->is_json) {
        char *point = is_number && format->options.decimal ? memchr(text, '.', length) : NULL;
        if (point) *point = format->options.decimal;
        return put_csv_field(out, &format->options, text, length, false);
    }
    /* JSON has no number for NaN or infinity. */
    if (column->type.id != TYPE_BOOLEAN && !(is_number && is_digit(text[length - 1])))
        return put_json_string(out, text, length);
    return (char *)memcpy(out, text, length) + length;
}

ALWAYS_INLINE char *put_value(char *out, const RowFormat *format, Method method, const Column *column, size_t row,
                              TimestampMemo *memo, bool is_json) {
    if (method == METHOD_INTEGER) return integer_format(column->ints[row], out);
    if (method == METHOD_DOUBLE && (!is_json || isfinite(column->doubles[row])))
        return double_format(column->doubles[row], out);
    if (method == METHOD_TEXT) return put_text(out, format, &column->texts[row], is_json);
    if (method == METHOD_TIMESTAMP) {
        *out = '"';
        out = timestamp_format(column->ints[row], memo, out + is_json);
        *out = '"';
        return out + is_json;
    }
    return method == METHOD_JSON ? put_json(out, &column->texts[row]) : put_other(out, format, column, row);
}

/* A row of bare separators is a spreadsheet's empty row, which is not read. So a row of NULLs ends in "", which other
 * programs take for one more empty field, and the rare row that looks so by itself ends in a space. */
static char *mark_empty_row(char *out, size_t length, size_t width) {
    if (length == width - 1) return mempcpy(out, "\"\"", 2);
    if (length == width + 1 && out[-1] == '"' && out[-2] == '"') *out++ = ' ';
    return out;
}

ALWAYS_INLINE char *put_rows(char *out, const RowFormat *format, const Batch *batch, size_t first, size_t end,
                             TimestampMemo *memos, bool is_json) {
    const char *leads = format->leads.items;
    const ColumnFormat *formats = format->columns;
    size_t width = format->width;
    char delimiter = format->options.delimiter;
    for (size_t row = first; row < end; row++) {
        const char *start = out;
        if (is_json) *out++ = '{';
        for (size_t i = 0; i < width; i++) {
            const Column *column = batch->columns[i];
            if (is_json) {
                const char *lead = leads + formats[i].lead;
                size_t length = formats[i].lead_length;
                for (size_t at = 0; at < length; at += LEAD_STEP) memcpy(out + at, lead + at, LEAD_STEP);
                out += length;
            }
            if (column_is_null(column, row)) {
                memcpy(out, format->options.null, NULL_ROOM);
                out += format->null_length;
            } else {
                out = put_value(out, format, formats[i].method, column, row, &memos[i], is_json);
            }
            *out++ = is_json ? ',' : delimiter;
        }
        out -= width > 0;
        size_t row_length = (size_t)(out - start);
        if (!is_json && UNLIKELY(row_length <= width + 1) && width > 1) out = mark_empty_row(out, row_length, width);
        if (is_json) *out++ = '}';
        *out++ = '\n';
    }
    return out;
}

static size_t text_room(const RowFormat *format, size_t length) {
    return length * (format->is_json ? strlen("\\u0000") : 2);
}

static size_t room_for(const RowFormat *format, const Batch *batch, size_t first, size_t end) {
    size_t room = (end - first) * (format->leads.count + (format->width + 1) * FORMAT_ROOM);
    for (size_t i = 0; i < format->width; i++) {
        const Column *column = batch->columns[i];
        if (type_storage(column->type) != STORAGE_TEXT) continue;
        size_t bytes = 0;
        for (size_t row = first; row < end; row++) bytes += column->texts[row].length;
        room += text_room(format, bytes);
    }
    return room;
}

bool row_format_rows(Context *cx, const RowFormat *format, const Batch *batch, Bytes *out) {
    AUTO_FREE TimestampMemo *memos = mem_zalloc(cx, format->width * sizeof *memos);
    TRY(memos);
    size_t group = GROUP_CELLS / (format->width + 1) + 1;
    for (size_t first = 0; first < batch->count; first += group) {
        size_t end = MIN(first + group, batch->count), room = room_for(format, batch, first, end);
        TRY(vec_reserve(cx, out, room));
        char *at = out->items + out->count;
        at = format->is_json ? put_rows(at, format, batch, first, end, memos, true)
                             : put_rows(at, format, batch, first, end, memos, false);
        out->count = (size_t)(at - out->items);
    }
    return true;
}

bool row_format_end(Context *cx, const RowFormat *format, Bytes *out) {
    if (format->width != 1 || (out->count > 1 && out->items[out->count - 2] != '\n')) return true;
    const char *line = format->has_text && format->options.delimiter != ' ' ? " \n" : "\"\"\n";
    out->count--;
    return bytes_append(cx, out, line, strlen(line));
}

bool row_format_header(Context *cx, const RowFormat *format, Bytes *out) {
    if (format->is_json || format->options.header == CHOICE_NO) return true;
    return bytes_append(cx, out, format->header.items, format->header.count) && vec_push(cx, out, '\n');
}

static Method method_for(Type type, const RowFormat *format) {
    if (type.id == TYPE_JSON && format->is_json) return METHOD_JSON;
    if (type_storage(type) == STORAGE_TEXT) return METHOD_TEXT;
    /* With such options even a number or a time may need quotes. */
    bool is_unusual = !format->is_json && (strchr(" .:-", format->options.delimiter) || format->options.decimal == ',');
    if (is_unusual) return METHOD_OTHER;
    if (type_is_integer(type)) return METHOD_INTEGER;
    if (type.id == TYPE_DOUBLE) return METHOD_DOUBLE;
    return type.id == TYPE_TIMESTAMP ? METHOD_TIMESTAMP : METHOD_OTHER;
}

/* Whether a file that began so would seem to begin with a comment, JSON, a byte order mark or a signature. */
static bool is_misleading_start(const char *text) {
    return *text == '#' || *text == '{' || *text == '[' || strncmp(text, "\uFEFF", 3) == 0 ||
           starts_with_signature(text);
}

static bool add_name(Context *cx, RowFormat *format, size_t column, const char *name) {
    Bytes *text = format->is_json ? &format->leads : &format->header;
    TRY(vec_reserve(cx, text, text_room(format, strlen(name)) + FORMAT_ROOM));
    char *start = text->items + text->count, *out = start;
    if (format->is_json) {
        out = put_json_string(out, name, strlen(name));
        *out++ = ':';
        memset(out, 0, LEAD_STEP);
    } else {
        if (column) *out++ = format->options.delimiter;
        bool adds_quotes = !column && is_misleading_start(name) && !needs_quotes(&format->options, name, strlen(name));
        if (adds_quotes) *out++ = '"';
        out = put_csv_text(out, &format->options, name, strlen(name));
        if (adds_quotes) *out++ = '"';
    }
    format->columns[column].lead = text->count;
    format->columns[column].lead_length = (size_t)(out - start);
    text->count += (size_t)(out - start);
    return true;
}

/* Readers of JSON keep only one value of a repeated key. */
static bool add_key(Context *cx, NameTable *keys, const char *name) {
    bool repeats = name_table_find(keys, name, strlen(name), false) != NAME_NONE;
    return (repeats ? name_table_add_distinct : name_table_add)(cx, keys, name, strlen(name));
}

RowFormat *row_format_new(Context *cx, Schema schema, const FileOptions *options) {
    RowFormat *format = mem_zalloc(cx, sizeof *format + schema.count * sizeof(ColumnFormat));
    TRY(format);
    format->options = *options;
    format->is_json = options->format == FILE_FORMAT_JSONL;
    if (format->is_json) memcpy(format->options.null, "null", sizeof "null");
    format->null_length = strlen(format->options.null);
    format->width = schema.count;
    CLEANUP(name_table_free) NameTable keys = {0};
    for (size_t i = 0; i < schema.count; i++) {
        const char *name = schema.fields[i].name;
        format->columns[i].method = method_for(schema.fields[i].type, format);
        format->has_text |= type_storage(schema.fields[i].type) == STORAGE_TEXT;
        bool is_named = !format->is_json || add_key(cx, &keys, name);
        if (is_named && add_name(cx, format, i, format->is_json ? keys.names.items[i].text : name)) continue;
        row_format_free(format);
        return NULL;
    }
    return format;
}

void row_format_free(RowFormat *format) {
    if (!format) return;
    vec_free(&format->leads);
    vec_free(&format->header);
    mem_free(format);
}
