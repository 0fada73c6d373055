/* What every function that can fail or allocate is given, and the one error convention:
 * such a function returns false or NULL, and cx->error says why. A context belongs to one thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "weir.h"

typedef struct Memory Memory;
typedef struct Arena Arena;

/* SQL text and the name that errors show for it. It outlives every span into it. */
typedef struct Script {
    const char *name;
    const char *text;
    size_t length;
    const char *folder; /* where its relative paths start, or NULL for the current folder */
} Script;

typedef struct Span {
    const Script *script; /* NULL for no place */
    uint32_t offset, length;
} Span;

typedef struct Error {
    WeirStatus status;
    Span span;
    char message[1024];
    char hint[512]; /* the likely cure, or empty */
} Error;

typedef struct Context {
    Memory *memory; /* is charged for every allocation */
    Arena *arena;   /* receives syntax trees, expressions and plans; NULL where none is built */
    int64_t now;    /* the tick that now() gives throughout a statement; 0 until it is first asked */
    Error error;
} Context;

#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define SIGN_BIT (UINT64_C(1) << 63)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

/* Runs `function` on the variable's address when it leaves scope, so that TRY leaks nothing. */
#define CLEANUP(function) __attribute__((cleanup(function)))
/* Takes a pointer out of its variable, which is left NULL. */
#define MOVE(pointer)                                                                                                  \
    __extension__({                                                                                                    \
        __auto_type moved_ = (pointer);                                                                                \
        (pointer) = NULL;                                                                                              \
        moved_;                                                                                                        \
    })

/* Passes a failure on, in a function that returns bool or a pointer. */
#define TRY(call)                                                                                                      \
    do {                                                                                                               \
        if (UNLIKELY(!(call))) return 0;                                                                               \
    } while (0)
#define FAIL(cx, status, ...) FAIL_AT(cx, status, (Span){0}, __VA_ARGS__)
#define FAIL_AT(cx, status, span, ...) FAIL_HINT(cx, status, span, NULL, __VA_ARGS__)
#define FAIL_HINT(cx, status, span, hint, ...)                                                                         \
    do {                                                                                                               \
        error_set(cx, status, span, hint, __VA_ARGS__);                                                                \
        return 0;                                                                                                      \
    } while (0)

void error_set(Context *cx, WeirStatus status, Span span, const char *hint, const char *format, ...) PRINTF_LIKE(5);
/* These add to the error that is set. */
void error_hint(Context *cx, const char *format, ...) PRINTF_LIKE(2);
void error_append(Context *cx, const char *format, ...) PRINTF_LIKE(2);
