/* Text for people. Whatever the data holds, nothing written through here can control the terminal. */
#pragma once

#include "client/text.h"

/* As print_escaped, but line ends and tabs stay as they are. */
void print_escaped_lines(FILE *out, const char *text, size_t length);

/* Whether `out` is a terminal that understands escape sequences. */
bool can_redraw(FILE *out);
bool wants_color(FILE *out);
size_t terminal_width(FILE *out);

void print_error(const WeirError *error);
/* Prints a failure of the command's own, and returns false. `hint` may be NULL. */
__attribute__((format(printf, 2, 3))) bool complain(const char *hint, const char *format, ...);
/* Flushes standard output, and reports any write to it that has failed. */
WeirStatus flush_output(WeirError *error);
