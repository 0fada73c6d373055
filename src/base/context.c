#include "base/context.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(Context *cx, WeirStatus status, Span span, const char *hint, const char *format, ...) {
    /* Built aside, because the arguments may point into the error that this one replaces. */
    Error error = {.status = status, .span = span};
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    (void)snprintf(error.hint, sizeof error.hint, "%s", hint ? hint : "");
    cx->error = error;
}

void error_hint(Context *cx, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cx->error.hint, sizeof cx->error.hint, format, arguments);
    va_end(arguments);
}

void error_append(Context *cx, const char *format, ...) {
    size_t used = strlen(cx->error.message);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(cx->error.message + used, sizeof cx->error.message - used, format, arguments);
    va_end(arguments);
}
