/* Text to values, for casts and for files. */
#pragma once

#include "column/type.h"

/* Reads a value as a cast does: ISO dates and times with an optional offset, spaces around it allowed, a decimal
 * rounded half away from zero. False if the text is no such value or is out of the type's range.
 * Not for TEXT or JSON. */
bool value_parse(Type type, const char *text, size_t length, Value *value);
