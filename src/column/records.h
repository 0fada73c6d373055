/* One record for each slot, which holds all that an operator keeps for a key. So many keys cost one cache miss a row,
 * as long as the passes over those rows follow each other closely. Records start as {0}, and new ones are zero. */
#pragma once

#include "column/key_table.h"

typedef struct Records {
    char *items; /* moves when they grow */
    size_t stride, limit;
    size_t size; /* of the fields so far */
    size_t capacity;
    char *block;
} Records;

/* Adds a field, before any record exists, and tells its offset. */
size_t records_add_field(Records *records, size_t size);
/* Makes the records below `limit` exist. */
bool records_reserve(Context *cx, Records *records, size_t limit);
void records_free(Records *records);

/* Whether a loop should fetch them ahead. */
static inline bool records_are_large(const Records *records) {
    return records->limit * records->stride > (256 << 10);
}

/* How many rows to work on at once, so that their records are still in the cache for the last pass. */
static inline size_t records_pace(const Records *records, size_t batch_rows) {
    return records->limit * records->stride > (4 << 20) ? MIN(batch_rows, 1024) : batch_rows;
}

/* A field for values of one column. It owns its long text. */
typedef struct Member {
    Type type;
    size_t at, null_at;
    bool has_nulls; /* or has had */
    Pool pool;
} Member;

typedef Vec(Member) Members;

/* Adds a member for each type. Their flags come first, to fill the gap after a field of odd size. */
bool members_init(Context *cx, Members *members, Records *records, const Type *types, size_t count);
void members_free(Members *members);

Column *member_read(Context *cx, const Member *member, const Records *records, const Slot *slots, size_t count);
bool member_write(Context *cx, Member *member, const Records *records, const Slot *slots, const Column *values,
                  size_t count);
/* Overwrites the members of each slot in turn with the next row of `values`, and sets `old` to what they held just
 * before. On failure the caller releases those that were set. */
bool members_exchange(Context *cx, Members *members, const Records *records, const Slot *slots, Column *const *values,
                      size_t count, Column **old);

/* A visit to a slot: it writes a row unless that is ROW_NONE, and then reads into a place of the result. */
typedef struct SlotVisit {
    Slot slot;
    Row row, place;
} SlotVisit;

/* A later visit may read into the same place, or into the one past `length`. `values` is NULL if none writes. */
Column *member_visit(Context *cx, Member *member, const Records *records, const SlotVisit *visits, size_t count,
                     const Column *values, size_t length);
