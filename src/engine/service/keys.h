/* The idempotency keys that a stream remembers: at least the latest KEYS_KEPT, as hashes. */
#pragma once

#include "column/key_table.h"
#include "engine/service/image.h"

enum { KEYS_KEPT = 100000 };

typedef struct PushKey {
    int64_t hash[2];
    int64_t digest; /* of the rows that came with it */
} PushKey;

typedef struct KeyGeneration {
    KeyTable hashes;
    Vec(int64_t) digests; /* one for each slot */
} KeyGeneration;

/* Starts as {0}. The older generation is forgotten when the newer one is full. */
typedef struct PushKeys {
    KeyGeneration generations[2];
} PushKeys;

void push_keys_free(PushKeys *keys);

PushKey push_key_make(const char *text, const Batch *rows);
/* A key that is known with other rows is an error. */
bool push_keys_find(Context *cx, PushKeys *keys, const PushKey *key, bool *is_known);
bool push_keys_add(Context *cx, PushKeys *keys, const PushKey *key);

bool push_keys_save(Context *cx, const PushKeys *keys, Image *image);
bool push_keys_restore(Context *cx, PushKeys *keys, ImageReader *reader);
