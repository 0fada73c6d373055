#include "io/json_object.h"

#include "column/text_scan.h"
#include "io/reader.h"

typedef struct Gap {
    const char *text;
    size_t length;
} Gap;

void json_object_free(JsonObject *object) {
    shim_json_record_parser_free(object->parser);
    mem_free(object->members);
    mem_free(object->gaps);
}

void json_object_restart(JsonObject *object, bool is_utf8) {
    object->may_match = is_utf8;
    json_object_forget(object);
}

/* These return the end of what they take, or NULL. The zeros that pad the text stop them all. */

ALWAYS_INLINE const char *skip_digits(const char *text) {
    uint64_t others;
    while (!(others = word_non_digits(word_load(text) ^ EACH_BYTE('0')))) text += 8;
    return text + __builtin_ctzll(others) / 8;
}

ALWAYS_INLINE const char *skip_number(const char *text) {
    const char *digits = text + (*text == '-'), *at = skip_digits(digits);
    TRY(at > digits && (*digits != '0' || at == digits + 1));
    if (*at == '.') {
        digits = at + 1;
        TRY((at = skip_digits(digits)) > digits);
    }
    if (UNLIKELY(*at == 'e' || *at == 'E')) {
        digits = at + 1 + (at[1] == '+' || at[1] == '-');
        TRY((at = skip_digits(digits)) > digits);
    }
    return at;
}

/* Python writes the last three, and they can mean only one thing. */
static const char *skip_word(const char *text) {
    static const Gap WORDS[] = {{"null", 4}, {"true", 4}, {"false", 5}, {"NaN", 3}, {"Infinity", 8}, {"-Infinity", 9}};
    for (const Gap *word = WORDS; word < WORDS + COUNT_OF(WORDS); word++) {
        if (*text == *word->text && memcmp(text, word->text, word->length) == 0) return text + word->length;
    }
    return NULL;
}

ALWAYS_INLINE const char *skip_literal(const char *text) {
    const char *end = skip_number(text);
    return end ? end : skip_word(text);
}

ALWAYS_INLINE const char *skip_plain_string(const char *text) {
    uint64_t stops;
    for (text++; !(stops = word_string_stops(word_load(text), '\\'));) text += 8;
    text += __builtin_ctzll(stops) / 8;
    return *text == '"' ? text + 1 : NULL;
}

ALWAYS_INLINE const char *skip_gap(const char *text, Gap gap) {
    size_t at = 0;
    for (; at + 8 < gap.length; at += 8) TRY(word_load(text + at) == word_load(gap.text + at));
    TRY(!((word_load(text + at) ^ word_load(gap.text + at)) << (64 - 8 * (gap.length - at))));
    return text + gap.length;
}

static bool match(JsonObject *object, const char *text, const char *end) {
    JsonMember *member = object->members;
    const Gap *gap = object->gaps, *last = gap + object->count;
    for (; gap < last; gap++, member++) {
        const char *value = skip_gap(text, *gap);
        TRY(value && (text = *value == '"' ? skip_plain_string(value) : skip_literal(value)));
        member->raw = value;
        member->raw_length = (uint32_t)(text - value);
        member->text = value + 1;
        member->text_length = member->raw_length - 2;
    }
    return skip_gap(text, *last) == end;
}

/* Checks the bare values, which the parser leaves alone, and notes the gaps. */
static JsonFault examine(JsonObject *object, const char *text, size_t length) {
    const char *at = text;
    bool is_flat = !memchr(text, '\\', length);
    for (size_t i = 0; i < object->count; i++) {
        const JsonMember *member = &object->members[i];
        object->gaps[i] = (Gap){at, (size_t)(member->raw - at)};
        at = member->raw + member->raw_length;
        bool is_nested = *member->raw == '{' || *member->raw == '[';
        if (!is_nested && *member->raw != '"' && skip_literal(member->raw) != at) return JSON_MALFORMED;
        is_flat &= !is_nested;
    }
    object->gaps[object->count] = (Gap){at, (size_t)(text + length - at)};
    object->is_flat = is_flat;
    return JSON_FINE;
}

static size_t member_room(const JsonObject *object) {
    return mem_size(object->members) / sizeof(JsonMember);
}

static bool grow(Context *cx, JsonObject *object) {
    size_t room = MIN(4 * member_room(object) + 16, COLUMN_LIMIT);
    TRY(mem_grow(cx, &object->gaps, room + 1));
    mem_free(object->members);
    return (object->members = mem_alloc(cx, room * sizeof(JsonMember))) != NULL;
}

bool json_object_read(Context *cx, JsonObject *object, const char *text, size_t length, JsonFault *fault) {
    *fault = JSON_FINE;
    object->has_same_keys = object->is_flat && object->may_match && match(object, text, text + length);
    if (object->has_same_keys) return true;
    object->is_flat = false;
    if (!object->parser) object->parser = shim_json_record_parser_new(JSON_DEPTH_LIMIT);
    if (!object->parser) FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    do {
        if (*fault || !object->members) TRY(grow(cx, object));
        object->count = member_room(object);
        *fault = shim_json_record_parse(object->parser, text, length, object->members, &object->count);
    } while (*fault == JSON_TOO_WIDE && member_room(object) < COLUMN_LIMIT);
    if (*fault == JSON_NO_MEMORY) FAIL(cx, WEIR_ERROR_MEMORY, "out of memory");
    if (!*fault) *fault = examine(object, text, length);
    return true;
}
