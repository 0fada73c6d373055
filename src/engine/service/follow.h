/* How changes to tables reach a live run. Each follower of its plan (plan/rewrite/follow.c) holds the rows that its
 * part of the plan gave last. When a table has changed, that part is run again, and the difference goes in. */
#pragma once

#include "engine/service/bag.h"
#include "plan/planner.h"
#include "store/table.h"

typedef struct Run Run;

typedef struct Follower {
    Cursor cursor;
    Schema schema;
    Bag held, unsent;
    Batches sending;
    size_t sent;
    Bag difference; /* from following_compare */
} Follower;

typedef struct Followed {
    const char *name;
    Version *version;
} Followed;

/* The tables as the followers have them. */
typedef struct Versions {
    Vec(Followed) tables;
    Arena names;
    bool is_known;
} Versions;

/* Starts as {0}. */
typedef struct Following {
    Vec(Follower *) followers;
    Versions seen;
} Following;

void following_free(Following *following);
/* For the next output of job->tables. It stays the Following's, so closing it does nothing. */
Cursor *following_open(Context *cx, Following *following, const Job *tables);

/* Makes the next comparison one of all rows: for a difference that could not be applied. */
void following_forget(Following *following);
bool following_is_stale(const Run *run);
/* Sets each follower's `difference`, which is to be applied before the next call. Bad rows go to the run's rejects. */
bool following_compare(Context *cx, Run *run);
bool follower_apply(Context *cx, Follower *follower, const Batch *changes);
/* Both of those, if it is stale. */
bool following_refresh(Context *cx, Run *run);

bool follower_save(Context *cx, const Follower *follower, Image *image);
bool follower_restore(Context *cx, Follower *follower, ImageReader *reader);
