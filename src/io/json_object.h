/* Lists the members of one JSON object after another. Rows mostly differ from the row before only in their values,
 * and such a row is matched against that one instead of being parsed again. */
#pragma once

#include "base/vec.h"
#include "shim/json_record.h"

/* Starts as {0}. */
typedef struct JsonObject {
    JsonMember *members;
    size_t count;
    bool is_flat;       /* no value is nested, and nothing is escaped */
    bool has_same_keys; /* as the object before, in the same order */

    JsonRecordParser *parser;
    bool may_match;
    struct Gap *gaps; /* of a flat object: its text before each value, and after the last */
} JsonObject;

void json_object_free(JsonObject *object);
/* Call it before the objects of each new text, which is padded and stays in place while they are read. */
void json_object_restart(JsonObject *object, bool is_utf8);
/* The next object will not count as having the same keys. */
static inline void json_object_forget(JsonObject *object) {
    object->is_flat = false;
}
/* Fails only for want of memory. */
bool json_object_read(Context *cx, JsonObject *object, const char *text, size_t length, JsonFault *fault);
