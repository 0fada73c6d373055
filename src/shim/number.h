/* Floating point to and from text, exactly and in no locale. */
#pragma once

#include <stdbool.h>

#ifdef __cplusplus
extern "C" {
#endif

/* True if all of [text, end) is a number. One that is too large gives infinity. */
bool shim_parse_double(const char *text, const char *end, double *value);
bool shim_parse_float(const char *text, const char *end, float *value);

/* The shortest text that reads back the same, as by %e or %f. Returns its end. */
char *shim_format_double(char *out, char *end, double value, bool scientific);
char *shim_format_float(char *out, char *end, float value, bool scientific);

#ifdef __cplusplus
}
#endif
