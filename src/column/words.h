/* Lists of 64-bit integers as few bytes: blocks of packed bits over a base, of the values or of their differences,
 * less any common factor; and runs. The length of a list is not part of it. */
#pragma once

#include "base/vec.h"

/* This many bytes must be readable after the end of an Unpacker. */
enum { WORDS_SLACK = 8 };

/* Bytes that are not trusted. A function that takes from them fails, with no error set, if they are not sound. */
typedef struct Unpacker {
    const char *at, *end;
} Unpacker;

bool unpack_bytes(Unpacker *from, void *out, size_t size);

/* Only when `is_thorough` does it look for runs and a factor. */
bool words_pack(Context *cx, const int64_t *values, size_t count, bool is_thorough, Bytes *out);
bool words_unpack(Unpacker *from, int64_t *values, size_t count);

typedef struct WordRange {
    int64_t min, max;
} WordRange;

/* Of one or more values. */
WordRange words_range(const int64_t *values, size_t count);
