/* Errors as the caller sees them: with line, column and a caret. */
#pragma once

#include "base/context.h"

/* Needs no memory. Control characters and invalid UTF-8, which may come from data, are escaped. */
void error_render(const Error *error, WeirError *out);

/* The line of a place, from 1; 0 for no place. */
uint32_t span_line(Span span);
