#include "column/schema.h"

#include <string.h>

#include "base/name.h"

ptrdiff_t schema_find(Schema schema, const char *name) {
    ptrdiff_t found = -1;
    for (size_t i = 0; i < schema.count; i++) {
        if (strcmp(schema.fields[i].name, name) == 0) return (ptrdiff_t)i;
        if (found < 0 && name_equal(schema.fields[i].name, name)) found = (ptrdiff_t)i;
    }
    return found;
}

bool schema_copy(Context *cx, Schema schema, Schema *copy) {
    Field *fields = NEW_ARRAY(cx, Field, schema.count);
    TRY(fields);
    for (size_t i = 0; i < schema.count; i++) {
        fields[i] = schema.fields[i];
        TRY(fields[i].name = arena_string(cx, fields[i].name, strlen(fields[i].name)));
    }
    *copy = (Schema){fields, schema.count};
    return true;
}

bool schemas_equal(Schema a, Schema b) {
    TRY(a.count == b.count);
    for (size_t i = 0; i < a.count; i++)
        TRY(type_equal(a.fields[i].type, b.fields[i].type) && strcmp(a.fields[i].name, b.fields[i].name) == 0);
    return true;
}
