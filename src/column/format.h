/* Values to text, for casts, files and messages. */
#pragma once

#include "column/type.h"

enum { FORMAT_ROOM = 96 };

/* Writes the value, with no NUL, to `out`, which has FORMAT_ROOM bytes, and returns its end. Not for TEXT or JSON. */
char *value_format(Type type, const Value *value, char *out);
