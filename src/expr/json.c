/* The JSON operators and functions. */
#include "expr/json.h"

#include <math.h>

#include "column/format.h"
#include "column/parse.h"
#include "expr/function.h"
#include "shim/json_value.h"

static bool is_json_space(char byte) {
    return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

static Slice trimmed(Slice text) {
    while (text.length && is_json_space(text.bytes[0])) text = slice_from(text, 1);
    while (text.length && is_json_space(text.bytes[text.length - 1])) text.length--;
    return text;
}

/* The first byte of a trimmed value tells its kind. What is not there counts as null. */
static char kind_of(Slice json) {
    return json.length ? json.bytes[0] : 'n';
}

static const char *kind_name(Slice json) {
    switch (kind_of(json)) {
    case '{': return "object";
    case '[': return "array";
    case '"': return "string";
    case 't':
    case 'f': return "boolean";
    case 'n': return "null";
    default: return "number";
    }
}

static Slice child_text(Slice parent, const JsonChild *child) {
    return trimmed((Slice){parent.bytes + child->offset, child->length});
}

static bool fail_memory(Context *cx) {
    FAIL(cx, WEIR_ERROR_MEMORY, "out of memory for a JSON value");
}

static void reader_free(void *reader) {
    shim_json_value_free(reader);
}

static bool reader_start(Call *call) {
    if (!call->state && !(call->state = shim_json_value_new())) return fail_memory(call->cx);
    call->release = reader_free;
    return true;
}

/* False only when out of memory. */
static bool settle(Call *call, size_t row, JsonOutcome outcome) {
    if (outcome == JSON_VALUE_INVALID) call_fail(call, row, "try_cast gives NULL for such rows", "invalid JSON");
    return outcome != JSON_VALUE_NO_MEMORY || fail_memory(call->cx);
}

/* JSON has integers of any size, and simdjson of 64 bits. Digits past the 18th never decide whether text is valid,
 * so what it refuses is checked again without them. */
static JsonOutcome check(Call *call, Slice text) {
    JsonOutcome outcome = shim_json_value_check(call->state, text.bytes, text.length);
    if (outcome != JSON_VALUE_INVALID) return outcome;
    if (!vec_reserve(call->cx, call->scratch, text.length + 1)) return JSON_VALUE_NO_MEMORY;
    char *restrict kept = call->scratch->items;
    size_t length = 0;
    for (size_t i = 0, digits = 0; i < text.length; i++) {
        digits = text.bytes[i] >= '0' && text.bytes[i] <= '9' ? digits + 1 : 0;
        kept[length] = text.bytes[i];
        length += digits <= 18;
    }
    return shim_json_value_check(call->state, kept, length);
}

bool json_from_text(Call *call) {
    TRY(reader_start(call));
    FOR_ROWS (call, row) {
        Slice text = trimmed(call_text(call, 0, row));
        call_view(call, row, text);
        TRY(settle(call, row, check(call, text)));
    }
    return true;
}

/* Looking inside */

/* Replaces *json with the member or element that the argument names, or with nothing. Of equal keys the last
 * counts, and a negative index counts from the end. In a path, text is also an index. */
static bool descend(Call *call, size_t row, size_t arg, bool is_path, Slice *json) {
    Slice parent = *json, key = {0};
    *json = (Slice){0};
    Value index = column_value(call->args[arg], row);
    if (call->args[arg]->type.id == TYPE_TEXT) key = call_text(call, arg, row);
    bool is_array = kind_of(parent) == '[';
    if (is_array ? key.bytes && !(is_path && value_parse(TYPE(BIGINT), key.bytes, key.length, &index))
                 : !key.bytes || kind_of(parent) != '{') {
        return true;
    }
    const JsonChild *children = NULL;
    size_t count = 0;
    TRY(settle(call, row, shim_json_value_children(call->state, parent.bytes, parent.length, &children, &count)));
    if (is_array) {
        int64_t at = index.integer < 0 ? index.integer + (int64_t)count : index.integer;
        if (at >= 0 && (size_t)at < count) *json = child_text(parent, &children[at]);
        return true;
    }
    for (size_t i = 0; i < count; i++) {
        bool is_wanted = children[i].key_length == key.length && memcmp(children[i].key, key.bytes, key.length) == 0;
        if (is_wanted) *json = child_text(parent, &children[i]);
    }
    return true;
}

static bool give_as_text(Call *call, size_t row, Slice json) {
    if (kind_of(json) == 'n') {
        column_set_null(call->out, row);
    } else if (kind_of(json) != '"') {
        call_view(call, row, json);
    } else if (json.length >= 2 && !memchr(json.bytes, '\\', json.length)) {
        call_view(call, row, (Slice){json.bytes + 1, json.length - 2});
    } else {
        Slice string = {0};
        TRY(settle(call, row,
                   shim_json_value_unquote(call->state, json.bytes, json.length, &string.bytes, &string.length)));
        return column_set_text(call->cx, call->out, row, string.bytes, string.length);
    }
    return true;
}

/* The variant is 1 for a path. */
static bool extract(Call *call) {
    TRY(reader_start(call));
    FOR_ROWS (call, row) {
        Slice json = trimmed(call_text(call, 0, row));
        for (size_t arg = 1; arg < call->expr->arg_count; arg++) TRY(descend(call, row, arg, call->variant, &json));
        if (!json.bytes) {
            column_set_null(call->out, row);
        } else if (call->out->type.id == TYPE_TEXT) {
            TRY(give_as_text(call, row, json));
        } else {
            call_view(call, row, json);
        }
    }
    return true;
}

static bool type_of(Call *call) {
    FOR_ROWS (call, row) {
        const char *name = kind_name(trimmed(call_text(call, 0, row)));
        call_view(call, row, (Slice){name, strlen(name)});
    }
    return true;
}

static bool array_length(Call *call) {
    TRY(reader_start(call));
    FOR_ROWS (call, row) {
        Slice json = trimmed(call_text(call, 0, row));
        if (kind_of(json) == 'n') column_set_null(call->out, row);
        if (kind_of(json) != '[') {
            call_fail(call, row, "test json_typeof(value) = 'array' first", "not a JSON array");
            continue;
        }
        const JsonChild *children;
        size_t count = 0;
        TRY(settle(call, row, shim_json_value_children(call->state, json.bytes, json.length, &children, &count)));
        call->out->ints[row] = (int64_t)count;
    }
    return true;
}

static bool is_valid(Call *call) {
    TRY(reader_start(call));
    FOR_ROWS (call, row) {
        Slice text = call_text(call, 0, row);
        JsonOutcome outcome = check(call, text);
        if (outcome == JSON_VALUE_NO_MEMORY) return fail_memory(call->cx);
        call->out->ints[row] = outcome == JSON_VALUE_OK;
    }
    return true;
}

typedef Vec(Text) Texts;
typedef Vec(Row) Parents;

static bool collect_elements(Context *cx, JsonValueReader *reader, const Column *arrays, Span span, Texts *texts,
                             Parents *parents) {
    for (size_t row = 0; row < arrays->length; row++) {
        Slice json = column_is_null(arrays, row) ? (Slice){0} : trimmed(slice_of(&arrays->texts[row]));
        if (kind_of(json) == 'n') continue;
        const JsonChild *children = NULL;
        size_t count = 0;
        JsonOutcome outcome = kind_of(json) == '['
                                  ? shim_json_value_children(reader, json.bytes, json.length, &children, &count)
                                  : JSON_VALUE_INVALID;
        if (outcome == JSON_VALUE_NO_MEMORY) return fail_memory(cx);
        if (outcome == JSON_VALUE_INVALID) {
            FAIL_HINT(cx, WEIR_ERROR_DATA, span, "keep only the rows where json_typeof(value) = 'array'",
                      "json_array_elements needs an array, and got the JSON %s %.*s", kind_name(json),
                      (int)slice_offset(json, 80), json.bytes);
        }
        for (size_t i = 0; i < count; i++) {
            Slice element = child_text(json, &children[i]);
            TRY(vec_push(cx, texts, text_view(element.bytes, element.length)) && vec_push(cx, parents, (Row)row));
        }
    }
    return true;
}

bool json_elements(Context *cx, Column *arrays, Span span, Column **elements, Row **parents) {
    AUTO_VEC Texts texts = {0};
    AUTO_VEC Parents rows = {0};
    TRY(vec_reserve(cx, &texts, 1) && vec_reserve(cx, &rows, 1));
    JsonValueReader *reader = shim_json_value_new();
    bool is_collected = reader ? collect_elements(cx, reader, arrays, span, &texts, &rows) : fail_memory(cx);
    shim_json_value_free(reader);
    TRY(is_collected);
    AUTO_COLUMN Column *column = column_new(cx, TYPE(JSON), texts.count);
    TRY(column && column_borrow(cx, column, arrays));
    if (texts.count) memcpy(column->texts, texts.items, texts.count * sizeof(Text));
    *elements = MOVE(column);
    *parents = MOVE(rows.items);
    return true;
}

/* Building */

static bool append_string(Call *call, Slice text) {
    static const char short_escapes[] = {
        ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};
    TRY(vec_push(call->cx, call->scratch, '"'));
    size_t plain = 0;
    while (plain + 8 <= text.length && !word_string_stops(word_load(text.bytes + plain), '\\')) plain += 8;
    TRY(call_append(call, (Slice){text.bytes, plain}));
    for (size_t i = plain; i < text.length; i++) {
        unsigned char byte = (unsigned char)text.bytes[i];
        if (byte < sizeof short_escapes && short_escapes[byte]) {
            TRY(call_append(call, (Slice){(char[]){'\\', short_escapes[byte]}, 2}));
        } else {
            TRY(byte < ' ' ? bytes_printf(call->cx, call->scratch, "\\u%04x", byte)
                           : vec_push(call->cx, call->scratch, (char)byte));
        }
    }
    return vec_push(call->cx, call->scratch, '"');
}

static bool append_value(Call *call, size_t arg, size_t row) {
    Type type = call->expr->args[arg]->type;
    if (column_is_null(call->args[arg], row)) return call_append(call, (Slice){"null", 4});
    if (type_storage(type) == STORAGE_TEXT)
        return (type.id == TYPE_JSON ? call_append : append_string)(call, call_text(call, arg, row));
    char bytes[FORMAT_ROOM];
    Value value = column_value(call->args[arg], row);
    Slice text = {bytes, (size_t)(value_format(type, &value, bytes) - bytes)};
    if (type.id == TYPE_TIMESTAMP) bytes[strlen("2026-01-01")] = 'T';
    bool is_bare = type.id <= TYPE_DECIMAL && (type_storage(type) != STORAGE_DOUBLE || isfinite(value.real));
    return is_bare ? call_append(call, text) : append_string(call, text);
}

static bool to_json(Call *call) {
    FOR_ROWS (call, row) TRY(append_value(call, 0, row) && call_emit(call, row));
    return true;
}

/* The variant is 1 for an object. */
static bool build(Call *call) {
    const char *brackets = call->variant ? "{}" : "[]";
    FOR_ROWS (call, row) {
        TRY(vec_push(call->cx, call->scratch, brackets[0]));
        for (size_t arg = 0; arg < call->expr->arg_count; arg++) {
            if (arg) TRY(vec_push(call->cx, call->scratch, call->variant && arg % 2 ? ':' : ','));
            if (call->variant && arg % 2 == 0 && column_is_null(call->args[arg], row))
                call_fail(call, row, NULL, "a key is NULL");
            TRY(append_value(call, arg, row));
        }
        TRY(vec_push(call->cx, call->scratch, brackets[1]) && call_emit(call, row));
    }
    return true;
}

static Expr *bind_object(Context *cx, Expr *call) {
    if (call->arg_count % 2)
        FAIL_AT(cx, WEIR_ERROR_QUERY, call->span, "json_build_object needs pairs of a key and a value");
    for (size_t i = 0; i < call->arg_count; i += 2) {
        TRY(call->args[i] = expr_cast(cx, call->args[i], TYPE(TEXT), false, call->span));
    }
    return call;
}

enum { LOOKS = CHECKED | VIEWS_TEXT };

// clang-format off
const Function json_functions[] = {
    {"->", "JSON, TEXT -> JSON", "The member with a key, or the element at an index from 0 (from -1 at the end); else NULL.",
     extract, .flags = LOOKS},
    {"->", "JSON, INT -> JSON", .kernel = extract, .flags = LOOKS},
    {"->>", "JSON, TEXT -> TEXT", "The same as text: a string loses its quotes, and null is NULL.", extract, .flags = LOOKS},
    {"->>", "JSON, INT -> TEXT", .kernel = extract, .flags = LOOKS},
    {"json_extract_path", "JSON, [TEXT], ... -> JSON", "The value at a path of keys and indexes.", extract, .flags = LOOKS, .variant = 1},
    {"json_extract_path_text", "JSON, [TEXT], ... -> TEXT", "The same as text.", extract, .flags = LOOKS, .variant = 1},
    {"json_typeof", "JSON -> TEXT", "object, array, string, number, boolean or null.", type_of, .flags = ROW_WISE},
    {"json_array_length", "JSON -> INTEGER", "The number of elements; NULL for null.", array_length, .flags = CHECKED},
    {"json_valid", "TEXT -> BOOLEAN", "Whether the text is JSON.", is_valid, .flags = ROW_WISE},
    {"to_json", "ANY -> JSON", "The value as JSON; text becomes a string.", to_json, .flags = ROW_WISE},
    {"json_build_array", "[ANY], ... -> JSON", "An array of the values.", build, .flags = ROW_WISE | SEES_NULLS},
    {"json_build_object", "[ANY], ... -> JSON", "An object of keys and values in turn.",
     build, bind_object, CHECKED | SEES_NULLS, .variant = 1},
    {0},
};
// clang-format on
