/* Looking into one JSON value, with simdjson. A reader belongs to one thread. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct JsonValueReader JsonValueReader;

typedef enum JsonOutcome { JSON_VALUE_OK, JSON_VALUE_INVALID, JSON_VALUE_NO_MEMORY } JsonOutcome;

/* A member of an object, with its key unescaped, or an element of an array, with no key. */
typedef struct JsonChild {
    const char *key;
    size_t key_length;
    size_t offset, length; /* in the parent's text; white space may follow the value */
} JsonChild;

/* NULL when out of memory. */
JsonValueReader *shim_json_value_new(void);
void shim_json_value_free(JsonValueReader *reader);

JsonOutcome shim_json_value_check(JsonValueReader *reader, const char *text, size_t length);
/* These two take an array or object, and a string. What they give lasts until the reader's next call. */
JsonOutcome shim_json_value_children(JsonValueReader *reader, const char *text, size_t length,
                                     const JsonChild **children, size_t *count);
JsonOutcome shim_json_value_unquote(JsonValueReader *reader, const char *text, size_t length, const char **string,
                                    size_t *string_length);

#ifdef __cplusplus
}
#endif
