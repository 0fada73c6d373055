/* Batches that wait for a reader, oldest first, each with a tag that never decreases. Past a few megabytes, the newer
 * ones wait on the disk. Entries are numbered as they come. Its owner does the locking. */
#pragma once

#include "engine/service/image.h"

typedef struct BacklogEntry {
    Batch *rows;
    uint64_t tag;
    size_t bytes;
} BacklogEntry;

typedef struct Chunk {
    Vec(BacklogEntry) entries; /* of one that has spilled, only while it is the one being read */
    uint64_t first, last_tag;
    size_t count, rows, bytes;
    Extent extent; /* if it has spilled */
} Chunk;

/* Starts as {0}, with its folder. */
typedef struct Backlog {
    const char *folder; /* NULL keeps all in memory */
    Vec(Chunk) chunks;
    uint64_t first, end; /* the numbers of the entries that it holds */
    uint64_t rows, bytes, spilled_bytes;
    uint64_t loaded;              /* an entry of the spilled chunk that was read last */
    uint64_t tight_end, seen_end; /* of backlog_tighten */
    Spill *spill;
} Backlog;

/* Leaves it empty, and good for use. */
void backlog_clear(Backlog *backlog);

/* Shares the rows. If they cannot spill, they stay in memory. */
bool backlog_add(Context *cx, Backlog *backlog, const Batch *rows, uint64_t tag);
/* Keeps the entries that were there at the last call from holding on to the larger batches that they were cut from.
 * Newer ones are mostly read before that would pay. */
bool backlog_tighten(Context *cx, Backlog *backlog);
/* The entry holds until the next call. */
const BacklogEntry *backlog_at(Context *cx, Backlog *backlog, uint64_t number);
bool backlog_drop_first(Context *cx, Backlog *backlog);
bool backlog_drop_up_to(Context *cx, Backlog *backlog, uint64_t tag);

/* Whether no more should be added: it has reached its limit, or the disk takes no more. */
bool backlog_is_full(const Backlog *backlog);

bool backlog_save(Context *cx, const Backlog *backlog, Image *image);
bool backlog_restore(Context *cx, Backlog *backlog, ImageReader *reader);
