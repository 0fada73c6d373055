/* Looking into JSON values, with simdjson. It is slow to start and quick to go on, so it takes several values at once.
 * A reader belongs to one thread. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct JsonValueReader JsonValueReader;

typedef enum JsonOutcome { JSON_VALUE_OK, JSON_VALUE_INVALID, JSON_VALUE_NO_MEMORY } JsonOutcome;

/* With no white space around it. One that has no bytes is passed over. */
typedef struct JsonText {
    const char *bytes;
    size_t length;
} JsonText;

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
/* A number of texts from the first on that are all valid. Those after them may be valid too. */
size_t shim_json_value_count_valid(JsonValueReader *reader, const JsonText *texts, size_t count);

/* What these two give lasts until the reader's next call. The children of the i-th array or object are those from
 * bounds[i] up to bounds[i + 1]. */
JsonOutcome shim_json_value_children(JsonValueReader *reader, const JsonText *parents, size_t count,
                                     const JsonChild **children, size_t *bounds);
JsonOutcome shim_json_value_unquote(JsonValueReader *reader, const char *text, size_t length, const char **string,
                                    size_t *string_length);

#ifdef __cplusplus
}
#endif
