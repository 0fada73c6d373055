/* Text for people: errors in the library's form, and data made safe for a terminal or a log. */
#pragma once

#include <stdarg.h>
#include <stdio.h>

#include "weir.h"

/* These describe a failure that is not the library's, and return `status`. `hint` may be NULL. */
__attribute__((format(printf, 4, 5))) WeirStatus fail(WeirError *error, WeirStatus status, const char *hint,
                                                      const char *format, ...);
WeirStatus vfail(WeirError *error, WeirStatus status, const char *hint, const char *format, va_list arguments);

/* Writes `text` with control characters and invalid bytes escaped, and returns how many cells wide that is.
 * With no `out` it only measures. */
size_t print_escaped(FILE *out, const char *text, size_t length);

static inline bool starts_character(char byte) {
    return ((unsigned char)byte & 0xc0) != 0x80;
}

size_t count_characters(const char *text, size_t length);
/* Some editors start a UTF-8 file with one. */
const char *past_byte_order_mark(const char *text);
