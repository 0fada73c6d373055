/* One JSON object as a list of members, through simdjson. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct JsonRecordParser JsonRecordParser;

/* The texts point into the record, or else into the parser, until its next use. */
typedef struct JsonMember {
    const char *key;  /* unescaped */
    const char *raw;  /* the value as written */
    const char *text; /* a string's own characters */
    uint32_t key_length, raw_length, text_length;
} JsonMember;

typedef enum JsonFault {
    JSON_FINE,
    JSON_MALFORMED,
    JSON_NOT_OBJECT,
    JSON_NOT_UTF8,
    JSON_TOO_DEEP,
    JSON_TOO_WIDE,
    JSON_NO_MEMORY
} JsonFault;

/* NULL when out of memory. */
JsonRecordParser *shim_json_record_parser_new(size_t depth_limit);
void shim_json_record_parser_free(JsonRecordParser *parser);

/* The record is followed by 64 readable bytes. All of it is checked, except the spelling of the members that are
 * bare words or numbers. *count is the room in `members` before, and their number after. */
JsonFault shim_json_record_parse(JsonRecordParser *parser, const char *text, size_t length, JsonMember *members,
                                 size_t *count);

/* Copies valid JSON without the space between its parts, and returns its length. `out` has 64 bytes to spare. */
size_t shim_json_minify(const char *text, size_t length, char *out);

bool shim_is_utf8(const char *text, size_t length);

#ifdef __cplusplus
}
#endif
