/* Floating point to and from text, exactly and in no locale. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* True if all of [text, end) is a number. One that is too large gives infinity. */
bool shim_parse_double(const char *text, const char *end, double *value);
bool shim_parse_float(const char *text, const char *end, float *value);

/* digits * 10^exponent, with no trailing zero in `digits`. */
typedef struct ShortestDecimal {
    uint64_t digits;
    int exponent;
} ShortestDecimal;

/* The shortest decimal that reads back as the value, which is finite and above zero. */
ShortestDecimal shim_shortest_double(double value);
ShortestDecimal shim_shortest_float(float value);

#ifdef __cplusplus
}
#endif
