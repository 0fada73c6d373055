/* The JSON operators and functions. */
#include "expr/json.h"

#include <math.h>

#include "column/parse.h"
#include "expr/text_output.h"
#include "shim/json_value.h"

static bool is_json_space(char byte) {
    return byte == ' ' || byte == '\n' || byte == '\t' || byte == '\r';
}

static inline Slice trimmed(Slice text) {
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

/* Rows are read a group at a time. */

enum { GROUP_ROWS = 128, GROUP_BYTES = 16 << 10 };

typedef struct Group {
    JsonValueReader *reader;
    const Column *source;
    const Column *unwanted; /* its NULL rows are passed over */
    size_t row_count;
    size_t first, end;  /* the rows that were read last */
    size_t valid_end;   /* in a check, the rows before it are known to be valid */
    size_t suspect_end; /* the rows before it failed together, and are read singly */
    JsonText texts[GROUP_ROWS];
    const JsonChild *children;
    size_t bounds[GROUP_ROWS + 1];
} Group;

static Group group_of(const Call *call, const Column *source) {
    return (Group){.reader = call->state, .source = source, .unwanted = call->out, .row_count = call->count};
}

static size_t group_fill(Group *group, size_t first, size_t most, bool only_parents) {
    size_t count = 0;
    for (size_t bytes = 0; count < MIN(most, group->row_count - first) && bytes < GROUP_BYTES; count++) {
        size_t row = first + count;
        Slice json = column_is_null(group->unwanted, row) ? (Slice){0} : trimmed(slice_of(&group->source->texts[row]));
        if (only_parents && kind_of(json) != '{' && kind_of(json) != '[') json = (Slice){0};
        group->texts[count] = (JsonText){json.bytes, json.length};
        bytes += json.length;
    }
    group->first = first;
    group->end = first + count;
    return count;
}

typedef struct Children {
    const JsonChild *items;
    size_t count;
} Children;

/* Of an array or object. Rows are asked for in order. */
static inline JsonOutcome group_children(Group *group, size_t row, Children *children) {
    *children = (Children){0};
    while (row >= group->end) {
        size_t count = group_fill(group, row, row < group->suspect_end ? 1 : GROUP_ROWS, true);
        JsonOutcome outcome =
            shim_json_value_children(group->reader, group->texts, count, &group->children, group->bounds);
        if (outcome == JSON_VALUE_OK) break;
        if (count == 1) return outcome;
        group->suspect_end = group->end;
        group->end = row;
    }
    const size_t *bounds = group->bounds + (row - group->first);
    if (bounds[1] > bounds[0]) *children = (Children){group->children + bounds[0], bounds[1] - bounds[0]};
    return JSON_VALUE_OK;
}

static Slice child_text(Slice parent, const JsonChild *child) {
    return trimmed((Slice){parent.bytes + child->offset, child->length});
}

/* JSON has integers of any size, and simdjson of 64 bits. Digits past the 18th never decide whether text is valid,
 * so what it refuses is checked again without them. */
static JsonOutcome check(Call *call, Group *group, size_t row) {
    if (row >= group->end) {
        size_t count = group_fill(group, row, GROUP_ROWS, false);
        group->valid_end = row + shim_json_value_count_valid(group->reader, group->texts, count);
    }
    if (row < group->valid_end) return JSON_VALUE_OK;
    Slice text = call_text(call, 0, row);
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

/* A cast to JSON, or else json_valid. */
bool json_check(Call *call) {
    TRY(reader_start(call));
    Group group = group_of(call, call->args[0]);
    FOR_ROWS (call, row) {
        JsonOutcome outcome = check(call, &group, row);
        if (call->out->type.id == TYPE_JSON) {
            call_view(call, row, trimmed(call_text(call, 0, row)));
        } else if (outcome != JSON_VALUE_NO_MEMORY) {
            call->out->ints[row] = outcome == JSON_VALUE_OK;
            continue;
        }
        TRY(settle(call, row, outcome));
    }
    return true;
}

/* Looking inside */

/* The member or element that the argument names, or NULL. Of equal keys the last counts, and a negative index counts
 * from the end. In a path, text is also an index. */
static inline const JsonChild *child_find(const Call *call, size_t arg, size_t row, bool is_array, Children children) {
    Slice key = call->args[arg]->type.id == TYPE_TEXT ? call_text(call, arg, row) : (Slice){0};
    if (is_array) {
        Value index;
        if (!key.bytes) index.integer = call->args[arg]->ints[row];
        TRY(!key.bytes || (call->variant && value_parse(TYPE(BIGINT), key.bytes, key.length, &index)));
        int64_t at = index.integer < 0 ? index.integer + (int64_t)children.count : index.integer;
        return at >= 0 && (size_t)at < children.count ? &children.items[at] : NULL;
    }
    for (size_t i = children.count; key.bytes && i-- > 0;) {
        const JsonChild *child = &children.items[i];
        if (child->key_length == key.length && slice_is_at(key, child->key)) return child;
    }
    return NULL;
}

/* One step of a path. `parents` may be the result itself. */
static bool descend(Call *call, size_t arg, const Column *parents) {
    Group group = group_of(call, parents);
    FOR_ROWS (call, row) {
        Children children;
        TRY(settle(call, row, group_children(&group, row, &children)));
        Slice parent = trimmed(slice_of(&parents->texts[row]));
        const JsonChild *child = child_find(call, arg, row, kind_of(parent) == '[', children);
        if (child) {
            call_view(call, row, child_text(parent, child));
        } else {
            column_set_null(call->out, row);
        }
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
        return call_append(call, string) && call_emit(call, row);
    }
    return true;
}

/* The variant is 1 for a path. */
static bool extract(Call *call) {
    TRY(reader_start(call));
    if (call->expr->arg_count == 1) {
        FOR_ROWS (call, row) call_view(call, row, trimmed(call_text(call, 0, row)));
    }
    for (size_t arg = 1; arg < call->expr->arg_count; arg++)
        TRY(descend(call, arg, arg == 1 ? call->args[0] : call->out));
    if (call->out->type.id == TYPE_JSON) return true;
    FOR_ROWS (call, row) TRY(give_as_text(call, row, slice_of(&call->out->texts[row])));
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
    Group group = group_of(call, call->args[0]);
    FOR_ROWS (call, row) {
        Slice json = trimmed(call_text(call, 0, row));
        if (kind_of(json) == 'n') column_set_null(call->out, row);
        if (kind_of(json) != '[') {
            call_fail(call, row, "test json_typeof(value) = 'array' first", "not a JSON array");
            continue;
        }
        Children children;
        TRY(settle(call, row, group_children(&group, row, &children)));
        call->out->ints[row] = (int64_t)children.count;
    }
    return true;
}

typedef Vec(Text) Texts;
typedef Vec(Row) Parents;

static bool collect_elements(Context *cx, JsonValueReader *reader, const Column *arrays, Span span, Texts *texts,
                             Parents *parents) {
    Group group = {.reader = reader, .source = arrays, .unwanted = arrays, .row_count = arrays->length};
    for (size_t row = 0; row < arrays->length; row++) {
        Slice json = column_is_null(arrays, row) ? (Slice){0} : trimmed(slice_of(&arrays->texts[row]));
        if (kind_of(json) == 'n') continue;
        Children children = {0};
        JsonOutcome outcome = kind_of(json) == '[' ? group_children(&group, row, &children) : JSON_VALUE_INVALID;
        if (outcome == JSON_VALUE_NO_MEMORY) return fail_memory(cx);
        if (outcome == JSON_VALUE_INVALID) {
            FAIL_HINT(cx, WEIR_ERROR_DATA, span, "keep only the rows where json_typeof(value) = 'array'",
                      "json_array_elements needs an array, and got the JSON %s %.*s", kind_name(json),
                      (int)slice_offset(json, 80), json.bytes);
        }
        for (size_t i = 0; i < children.count; i++) {
            Slice element = child_text(json, &children.items[i]);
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

/* How many bytes from the first on need no escape. */
static inline size_t plain_length(Slice text) {
    for (size_t next = 0; text.length >= 8 && next < text.length; next += 8) {
        size_t at = MIN(next, text.length - 8);
        uint64_t stops = word_string_stops(word_load(text.bytes + at), '\\');
        if (stops) return at + (size_t)__builtin_ctzll(stops) / 8;
    }
    size_t at = text.length >= 8 ? text.length : 0;
    while (at < text.length && (uint8_t)text.bytes[at] >= ' ' && text.bytes[at] != '"' && text.bytes[at] != '\\') at++;
    return at;
}

/* Writes up to six bytes. */
static char *write_escape(char *out, uint8_t byte) {
    static const char letters[] = {
        ['\b'] = 'b', ['\t'] = 't', ['\n'] = 'n', ['\f'] = 'f', ['\r'] = 'r', ['"'] = '"', ['\\'] = '\\'};
    if (letters[byte]) return mempcpy(out, (char[]){'\\', letters[byte]}, 2);
    return mempcpy(out, (char[]){'\\', 'u', '0', '0', (char)('0' + byte / 16), "0123456789abcdef"[byte % 16]}, 6);
}

ALWAYS_INLINE bool append_string(Call *call, Slice text) {
    char *out = call_room(call, text.length);
    TRY(out);
    *out++ = '"';
    for (;;) {
        size_t plain = plain_length(text);
        out = slice_copy(out, (Slice){text.bytes, plain});
        if (plain == text.length) break;
        call_wrote(call, write_escape(out, (uint8_t)text.bytes[plain]));
        text = slice_from(text, plain + 1);
        TRY(out = call_room(call, text.length));
    }
    *out = '"';
    call_wrote(call, out + 1);
    return true;
}

ALWAYS_INLINE bool append_value(Call *call, size_t arg, size_t row) {
    TypeId type = call->expr->args[arg]->type.id;
    if (column_is_null(call->args[arg], row)) return call_append(call, (Slice){"null", 4});
    if (type == TYPE_JSON) return call_append(call, call_text(call, arg, row));
    if (type == TYPE_TEXT) return append_string(call, call_text(call, arg, row));
    char *out = call_room(call, FORMAT_ROOM);
    TRY(out);
    bool is_real = type == TYPE_REAL || type == TYPE_DOUBLE;
    bool is_quoted = type > TYPE_DECIMAL || (is_real && !isfinite(call->args[arg]->doubles[row]));
    *out = '"';
    char *end = call_format(call, arg, row, out + is_quoted);
    if (type == TYPE_TIMESTAMP) out[strlen("\"2026-01-01")] = 'T';
    *end = '"';
    call_wrote(call, end + is_quoted);
    return true;
}

static bool to_json(Call *call) {
    FOR_ROWS (call, row) TRY(append_value(call, 0, row) && call_emit(call, row));
    return true;
}

/* The variant is 1 for an object. */
static bool build(Call *call) {
    const char *brackets = call->variant ? "{}" : "[]";
    FOR_ROWS (call, row) {
        TRY(call_append(call, (Slice){brackets, 1}));
        for (size_t arg = 0; arg < call->expr->arg_count; arg++) {
            if (arg) TRY(call_append(call, (Slice){call->variant && arg % 2 ? ":" : ",", 1}));
            if (call->variant && arg % 2 == 0 && column_is_null(call->args[arg], row))
                call_fail(call, row, NULL, "a key is NULL");
            TRY(append_value(call, arg, row));
        }
        TRY(call_append(call, (Slice){brackets + 1, 1}) && call_emit(call, row));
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
    {"json_valid", "TEXT -> BOOLEAN", "Whether the text is JSON.", json_check, .flags = ROW_WISE},
    {"to_json", "ANY -> JSON", "The value as JSON; text becomes a string.", to_json, .flags = ROW_WISE},
    {"json_build_array", "[ANY], ... -> JSON", "An array of the values.", build, .flags = ROW_WISE | SEES_NULLS},
    {"json_build_object", "[ANY], ... -> JSON", "An object of keys and values in turn.",
     build, bind_object, CHECKED | SEES_NULLS, .variant = 1},
    {0},
};
// clang-format on
