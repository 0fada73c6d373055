/* Text for people. Whatever the data holds, nothing written through here can control the terminal. */
#pragma once

#include <stdio.h>

#include "weir.h"

/* Writes `text` with control characters and invalid bytes escaped, and returns how many cells wide that is.
 * With no `out` it only measures. */
size_t print_escaped(FILE *out, const char *text, size_t length);
/* The same, but line ends and tabs stay as they are. */
void print_escaped_lines(FILE *out, const char *text, size_t length);

/* Whether `out` is a terminal that understands escape sequences. */
bool can_redraw(FILE *out);
bool wants_color(FILE *out);
size_t terminal_width(FILE *out);

void print_error(const WeirError *error);
/* Describes a failure of the command's own, as the library would. `hint` may be NULL. */
__attribute__((format(printf, 4, 5))) WeirStatus fail(WeirError *error, WeirStatus status, const char *hint,
                                                      const char *format, ...);
/* Prints such a failure at once, and returns false. */
__attribute__((format(printf, 2, 3))) bool complain(const char *hint, const char *format, ...);
/* Flushes standard output, and reports any write to it that has failed. */
WeirStatus flush_output(WeirError *error);
