/* States as bytes, for partials and checkpoints. Numbers are little-endian, as on every supported machine.
 * Cubes store partials, so those are part of the database's format: docs/cubes.md has them. No reader trusts them. */
#pragma once

#include "base/exact.h"
#include "column/column.h"

typedef struct Unpacker {
    const char *next;
    size_t left;
} Unpacker;

/* A state with more rows is damaged. */
#define MOST_PACKED_ROWS (INT64_C(1) << 50)

#define PACK(cx, out, variable) bytes_append(cx, out, &(variable), sizeof(variable))
#define UNPACK(cx, in, variable) unpack(cx, in, &(variable), sizeof(variable))

static inline Unpacker unpacker_of(const Text *text) {
    return (Unpacker){text_bytes(text), text->length};
}

/* Always fails. */
bool unpack_damaged(Context *cx);

static inline bool unpack(Context *cx, Unpacker *in, void *to, size_t size) {
    if (UNLIKELY(size > in->left)) {
        unpack_damaged(cx);
        return false;
    }
    memcpy(to, in->next, size);
    in->next += size;
    in->left -= size;
    return true;
}

bool pack_value(Context *cx, Bytes *out, Storage storage, const Value *value);
/* Long text points into the packed bytes. */
bool unpack_value(Context *cx, Unpacker *in, Storage storage, Value *value);
bool pack_exact_sum(Context *cx, Bytes *out, const ExactSum *sum);
/* `power` is 1 for a sum of doubles, and 2 for one of their squares. */
bool unpack_exact(Context *cx, Unpacker *in, int power, Exact *number);
