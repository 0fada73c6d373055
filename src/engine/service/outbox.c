#include "engine/service/outbox.h"

#include "column/schema.h"
#include "engine/connection.h"
#include "engine/service/backlog.h"
#include "engine/service/locked.h"

struct Outbox {
    _Atomic size_t references;
    uint64_t id;
    Arena arena;
    Schema schema;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    Backlog backlog; /* tagged with positions */
    uint64_t delivered;
    uint64_t sealed_end; /* the number of the first entry that may not be read yet */
    uint64_t next;       /* the entry to read */
    size_t part;
    bool is_interrupted, is_closed;
};

static bool fill(Context *cx, Outbox *outbox, Schema schema, const char *spill_folder) {
    USE_ARENA(cx, &outbox->arena);
    if (spill_folder) TRY(outbox->backlog.folder = arena_string(cx, spill_folder, strlen(spill_folder)));
    return schema_copy(cx, schema, &outbox->schema);
}

Outbox *outbox_new(Context *cx, uint64_t id, Schema schema, const char *spill_folder) {
    Outbox *outbox = mem_alloc(cx, sizeof *outbox);
    TRY(outbox);
    *outbox =
        (Outbox){.references = 1, .id = id, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    if (fill(cx, outbox, schema, spill_folder)) return outbox;
    outbox_release(outbox);
    return NULL;
}

Outbox *outbox_retain(Outbox *outbox) {
    outbox->references++;
    return outbox;
}

void outbox_release(Outbox *outbox) {
    if (!outbox || atomic_fetch_sub(&outbox->references, 1) > 1) return;
    backlog_clear(&outbox->backlog);
    arena_free(&outbox->arena);
    mem_free(outbox);
}

uint64_t outbox_id(const Outbox *outbox) {
    return outbox->id;
}

Schema outbox_schema(const Outbox *outbox) {
    return outbox->schema;
}

/* ---- Reading ---- */

static bool read_parcel(Context *cx, Outbox *outbox, Parcel *parcel) {
    const BacklogEntry *entry = backlog_at(cx, &outbox->backlog, outbox->next);
    TRY(entry);
    uint64_t position = entry->tag;
    AUTO_BATCH Batch *rows = batch_extend(cx, entry->rows, 0);
    TRY(rows);
    bool is_last = outbox->next + 1 == outbox->sealed_end;
    if (!is_last) {
        TRY(entry = backlog_at(cx, &outbox->backlog, outbox->next + 1));
        is_last = entry->tag != position;
    }
    *parcel = (Parcel){position, outbox->part, is_last, MOVE(rows)};
    outbox->part = is_last ? 0 : outbox->part + 1;
    outbox->next++;
    return true;
}

bool outbox_next(Context *cx, Outbox *outbox, int timeout_ms, Parcel *parcel) {
    Tick deadline = deadline_after(timeout_ms);
    LOCKED(&outbox->lock);
    *parcel = (Parcel){0};
    while (outbox->next >= outbox->sealed_end) {
        bool gives_up = timeout_ms == 0 || outbox->is_interrupted || outbox->is_closed;
        outbox->is_interrupted = false;
        if (gives_up || !wait_until(&outbox->changed, &outbox->lock, deadline)) return true;
    }
    return read_parcel(cx, outbox, parcel);
}

bool outbox_delivered(Context *cx, Outbox *outbox, uint64_t position) {
    LOCKED(&outbox->lock);
    outbox->delivered = MAX(outbox->delivered, position);
    TRY(backlog_drop_up_to(cx, &outbox->backlog, position));
    if (outbox->next < outbox->backlog.first) outbox->part = 0;
    outbox->next = MAX(outbox->next, outbox->backlog.first);
    return true;
}

uint64_t outbox_last_delivered(Outbox *outbox) {
    LOCKED(&outbox->lock);
    return outbox->delivered;
}

bool outbox_owes(Outbox *outbox, uint64_t position) {
    LOCKED(&outbox->lock);
    return outbox->next < outbox->sealed_end && outbox->delivered < position;
}

bool outbox_is_drained(Outbox *outbox) {
    LOCKED(&outbox->lock);
    return outbox->backlog.first >= outbox->sealed_end;
}

void outbox_rewind(Outbox *outbox) {
    LOCKED(&outbox->lock);
    outbox->next = outbox->backlog.first;
    outbox->part = 0;
}

void outbox_interrupt(Outbox *outbox) {
    LOCKED(&outbox->lock);
    outbox->is_interrupted = true;
    pthread_cond_broadcast(&outbox->changed);
}

bool outbox_is_closed(Outbox *outbox) {
    LOCKED(&outbox->lock);
    return outbox->is_closed;
}

/* ---- Writing ---- */

bool outbox_add(Context *cx, Outbox *outbox, const Batch *rows, uint64_t position) {
    LOCKED(&outbox->lock);
    return position <= outbox->delivered || backlog_add(cx, &outbox->backlog, rows, position);
}

uint64_t outbox_end(Outbox *outbox) {
    LOCKED(&outbox->lock);
    return outbox->backlog.end;
}

bool outbox_seal_up_to(Outbox *outbox, uint64_t end) {
    LOCKED(&outbox->lock);
    end = MIN(end, outbox->backlog.end);
    if (outbox->sealed_end != end) pthread_cond_broadcast(&outbox->changed);
    outbox->sealed_end = end;
    return outbox->next < end;
}

bool outbox_tighten(Context *cx, Outbox *outbox) {
    LOCKED(&outbox->lock);
    return backlog_tighten(cx, &outbox->backlog);
}

bool outbox_seal(Outbox *outbox) {
    return outbox_seal_up_to(outbox, UINT64_MAX);
}

void outbox_close(Outbox *outbox) {
    LOCKED(&outbox->lock);
    outbox->is_closed = true;
    pthread_cond_broadcast(&outbox->changed);
}

Burden outbox_burden(Outbox *outbox) {
    LOCKED(&outbox->lock);
    return (Burden){outbox->backlog.rows, outbox->backlog.bytes, backlog_is_full(&outbox->backlog)};
}

/* ---- Checkpoints ---- */

bool outbox_save(Context *cx, Outbox *outbox, Image *image) {
    LOCKED(&outbox->lock);
    TRY(IMAGE_PUT(cx, image, (int64_t)outbox->id, (int64_t)outbox->delivered, (int64_t)outbox->schema.count));
    for (const Field *field = outbox->schema.fields; field < outbox->schema.fields + outbox->schema.count; field++) {
        TRY(image_put_text(cx, image, field->name));
        TRY(IMAGE_PUT(cx, image, field->type.id, field->type.precision, field->type.scale));
    }
    return backlog_save(cx, &outbox->backlog, image);
}

Outbox *outbox_restore(Context *cx, ImageReader *reader, const char *spill_folder) {
    enum { ID, DELIVERED, WIDTH };
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    int64_t head[3], type[3];
    TRY(image_take_numbers(cx, reader, head, 3));
    Schema schema = {NEW_ARRAY(cx, Field, (size_t)head[WIDTH]), (size_t)head[WIDTH]};
    TRY(schema.fields);
    for (Field *field = schema.fields; field < schema.fields + schema.count; field++) {
        TRY((field->name = image_take_text(cx, reader)) && image_take_numbers(cx, reader, type, 3));
        field->type = (Type){(TypeId)type[0], (uint8_t)type[1], (uint8_t)type[2]};
    }
    Outbox *outbox = outbox_new(cx, (uint64_t)head[ID], schema, spill_folder);
    TRY(outbox);
    outbox->delivered = (uint64_t)head[DELIVERED];
    if (backlog_restore(cx, &outbox->backlog, reader)) return outbox;
    outbox_release(outbox);
    return NULL;
}
