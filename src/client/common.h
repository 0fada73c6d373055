/* What the command, the server and the connectors all need, and cannot take from the engine's own layers. */
#pragma once

#include <stdint.h>
#include <time.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CLEANUP(function) __attribute__((cleanup(function)))
/* Passes a failure on, in a function that returns bool or a pointer. */
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        if (!(call)) return 0;                                                                                         \
    } while (0)

/* Milliseconds on a clock that never jumps. */
static inline int64_t steady_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
