/* The rows that a sink has yet to deliver: in memory while they are few, and else on the disk. They are part of each
 * checkpoint, and after a crash the same rows come again at the same positions. Any thread may call these, with or
 * without the database's lock, but only one reads. */
#pragma once

#include "column/cursor.h"
#include "engine/service/image.h"

typedef struct Outbox Outbox;

/* Some of the rows at one position. Positions ascend, and are above 0 and below 2^63. */
typedef struct Parcel {
    uint64_t position;
    size_t part;  /* counts the parcels of the position from 0 */
    bool is_last; /* of them */
    Batch *rows;  /* the reader's to free; NULL if there is no parcel */
} Parcel;

Outbox *outbox_retain(Outbox *outbox);
void outbox_release(Outbox *outbox); /* accepts NULL */

/* Random, and the same for as long as the sink writes the same columns to the same place. */
uint64_t outbox_id(const Outbox *outbox);
Schema outbox_schema(const Outbox *outbox);

/* The parcel after the one read last. Waits for at most `timeout_ms` (or WEIR_FOREVER), and less if it is interrupted
 * or closed. Once a position has begun, its other parcels are there at once. */
bool outbox_next(Context *cx, Outbox *outbox, int timeout_ms, Parcel *parcel);
/* Forgets everything up to `position`, also what has yet to come again after a crash. */
bool outbox_delivered(Context *cx, Outbox *outbox, uint64_t position);
uint64_t outbox_last_delivered(Outbox *outbox);
/* Whether there are rows to read, and some may be at or before that position. */
bool outbox_owes(Outbox *outbox, uint64_t position);
/* Whether all that may be read has been delivered. */
bool outbox_is_drained(Outbox *outbox);
/* Reads again from the first position that is not delivered. */
void outbox_rewind(Outbox *outbox);
/* Ends the wait of outbox_next, or else the next one. */
void outbox_interrupt(Outbox *outbox);
/* The sink was dropped or replaced, or the server stops. */
bool outbox_is_closed(Outbox *outbox);

/* ---- For the sink's duty ---- */

Outbox *outbox_new(Context *cx, uint64_t id, Schema schema, const char *spill_folder);
bool outbox_add(Context *cx, Outbox *outbox, const Batch *rows, uint64_t position);
bool outbox_tighten(Context *cx, Outbox *outbox); /* as backlog_tighten */
/* Lets the reader see what has been added, which is complete and will never change. True if it has rows to read. */
bool outbox_seal(Outbox *outbox);
/* The same for what had been added when outbox_end was asked. */
uint64_t outbox_end(Outbox *outbox);
bool outbox_seal_up_to(Outbox *outbox, uint64_t end);
void outbox_close(Outbox *outbox);

typedef struct Burden {
    uint64_t rows, bytes;
    bool is_full; /* past its limit, or the disk takes no more */
} Burden;
Burden outbox_burden(Outbox *outbox);

bool outbox_save(Context *cx, Outbox *outbox, Image *image);
Outbox *outbox_restore(Context *cx, ImageReader *reader, const char *spill_folder);
