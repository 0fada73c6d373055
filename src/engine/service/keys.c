#include "engine/service/keys.h"

#include <xxhash.h>

static void generation_free(KeyGeneration *generation) {
    if (generation->hashes.keys.width) key_table_free(&generation->hashes);
    vec_free(&generation->digests);
    *generation = (KeyGeneration){0};
}

void push_keys_free(PushKeys *keys) {
    generation_free(&keys->generations[0]);
    generation_free(&keys->generations[1]);
}

static uint64_t digest_column(const Column *column, uint64_t digest) {
    bool is_text = type_storage(column->type) == STORAGE_TEXT;
    size_t width = type_width(column->type);
    for (size_t row = 0; row < column->length; row++) {
        if (column_is_null(column, row)) {
            digest = XXH3_64bits_withSeed(NULL, 0, ~digest);
        } else if (is_text) {
            digest = XXH3_64bits_withSeed(text_bytes(&column->texts[row]), column->texts[row].length, digest);
        } else {
            digest = XXH3_64bits_withSeed((const char *)column->values + row * width, width, digest);
        }
    }
    return digest;
}

PushKey push_key_make(const char *text, const Batch *rows) {
    XXH128_hash_t hash = XXH3_128bits(text, strlen(text));
    uint64_t digest = 0;
    for (size_t i = 0; i < rows->width; i++) digest = digest_column(rows->columns[i], digest);
    return (PushKey){{(int64_t)hash.low64, (int64_t)hash.high64}, (int64_t)digest};
}

/* The two halves of its hash, and its digest. */
static Batch *key_row(Context *cx, const PushKey *key) {
    AUTO_BATCH Batch *row = batch_new(cx, 3, 1);
    TRY(row);
    for (size_t i = 0; i < 3; i++)
        TRY(row->columns[i] =
                column_repeat(cx, TYPE(BIGINT), &(Value){.integer = i < 2 ? key->hash[i] : key->digest}, 1));
    return MOVE(row);
}

bool push_keys_find(Context *cx, PushKeys *keys, const PushKey *key, bool *is_known) {
    AUTO_BATCH Batch *row = key_row(cx, key);
    TRY(row);
    *is_known = false;
    for (KeyGeneration *each = keys->generations; each < keys->generations + 2 && !*is_known; each++) {
        Slot slot = SLOT_NONE;
        if (each->digests.count) TRY(key_table_find(cx, &each->hashes, row->columns, 1, &slot));
        *is_known = slot < each->digests.count;
        if (*is_known && each->digests.items[slot] != key->digest) {
            FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "give each push a key of its own",
                      "this idempotency key has come before, with other rows");
        }
    }
    return true;
}

static bool add_rows(Context *cx, KeyGeneration *generation, const Batch *rows) {
    if (!generation->hashes.keys.width)
        TRY(key_table_init(cx, &generation->hashes, (Type[]){TYPE(BIGINT), TYPE(BIGINT)}, 2));
    AUTO_FREE Slot *slots = mem_alloc(cx, rows->count * sizeof *slots);
    TRY(slots && vec_reserve(cx, &generation->digests, rows->count));
    TRY(key_table_intern(cx, &generation->hashes, rows->columns, rows->count, slots));
    for (size_t row = 0; row < rows->count; row++) generation->digests.items[slots[row]] = rows->columns[2]->ints[row];
    generation->digests.count = generation->hashes.keys.count;
    return true;
}

bool push_keys_add(Context *cx, PushKeys *keys, const PushKey *key) {
    if (keys->generations[0].digests.count >= KEYS_KEPT) {
        generation_free(&keys->generations[1]);
        keys->generations[1] = keys->generations[0];
        keys->generations[0] = (KeyGeneration){0};
    }
    AUTO_BATCH Batch *row = key_row(cx, key);
    return row && add_rows(cx, &keys->generations[0], row);
}

bool push_keys_save(Context *cx, const PushKeys *keys, Image *image) {
    for (const KeyGeneration *each = keys->generations; each < keys->generations + 2; each++) {
        size_t count = each->digests.count;
        AUTO_BATCH Batch *rows = batch_new(cx, 3, count);
        TRY(rows);
        for (size_t i = 0; i < 3; i++) {
            TRY(rows->columns[i] = column_new(cx, TYPE(BIGINT), count));
            if (count == 0) continue;
            memcpy(rows->columns[i]->ints, i < 2 ? each->hashes.keys.columns[i]->ints : each->digests.items,
                   count * sizeof(int64_t));
        }
        TRY(image_put(cx, image, rows));
    }
    return true;
}

bool push_keys_restore(Context *cx, PushKeys *keys, ImageReader *reader) {
    for (KeyGeneration *each = keys->generations; each < keys->generations + 2; each++) {
        AUTO_BATCH Batch *rows = image_take(cx, reader);
        TRY(rows && (rows->count == 0 || add_rows(cx, each, rows)));
    }
    return true;
}
