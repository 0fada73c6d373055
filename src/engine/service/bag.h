/* Rows, each with the number of times that it is there, which may be negative. */
#pragma once

#include "column/cursor.h"
#include "column/key_table.h"
#include "engine/service/image.h"

typedef struct Bag {
    KeyTable rows;
    int32_t *counts; /* for each slot */
    bool is_ready;
} Bag;

/* bag_free is safe after a failure, and on {0}. */
bool bag_init(Context *cx, Bag *bag, Schema schema);
void bag_free(Bag *bag);
void bag_clear(Bag *bag);

/* Counts each row `sign` times its diff, or `sign` times where the batch has none. */
bool bag_add(Context *cx, Bag *bag, const Batch *rows, int sign);
/* Appends the changes that would make it of nothing, removals first, with diffs and no times. */
bool bag_list(Context *cx, const Bag *bag, Batches *changes);

bool bag_save(Context *cx, const Bag *bag, Image *image);
bool bag_restore(Context *cx, Bag *bag, ImageReader *reader);
