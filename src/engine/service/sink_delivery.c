/* Sinks into files and tables, exactly once. A table commits the outbox's position with its rows. A file's length is
 * part of each checkpoint, and what follows it is cut off and written again. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "engine/confinement.h"
#include "engine/connector/connector.h"
#include "engine/input/conform.h"

#include "base/disk.h"
#include "engine/output_file.h"
#include "engine/service/state.h"
#include "engine/statement/change.h"
#include "engine/table/edit.h"

#define POSITION_PREFIX "sink/"

/* The rows after which a delivery ends at the next whole position, so that it does not hold the lock for long. */
enum { ROUND_ROWS = 1 << 20 };

bool sink_is_local(const Duty *duty) {
    return !path_is_url(duty->relation->declaration->path.text);
}

static bool writes_file(const Duty *duty) {
    return duty->outbox && duty->relation->declaration->path.text && sink_is_local(duty);
}

/* Passes the parcels on, from `first`, which it takes. Sets *position to the last. */
typedef bool TakeRows(void *state, Context *cx, const Batch *rows);
static bool pass_on(Context *cx, Outbox *outbox, Parcel *parcel, TakeRows *take, void *state, uint64_t *position) {
    for (size_t count = 0; parcel->rows;) {
        AUTO_BATCH Batch *rows = MOVE(parcel->rows);
        TRY(take(state, cx, rows));
        *position = parcel->position;
        count += rows->count;
        if (parcel->is_last && count >= ROUND_ROWS) break;
        TRY(outbox_next(cx, outbox, 0, parcel));
    }
    return true;
}

/* ---- Files ---- */

static bool cannot(Context *cx, const char *action, const Duty *duty) {
    FAIL(cx, WEIR_ERROR_IO, "cannot %s '%s': %s", action, duty->relation->declaration->path.text, strerror(errno));
}

static const char *file_path(Context *cx, const Duty *duty) {
    AstName path = duty->relation->declaration->path;
    return confine_path(cx, duty->connection->database, path) ? path.text : NULL;
}

static bool write_rows(void *writer, Context *cx, const Batch *rows) {
    return writer_write(cx, writer, rows);
}

/* A file that someone has moved away, emptied or added to goes on from where it ends now. */
static bool append_to_file(Context *cx, Duty *duty, Parcel *parcel, uint64_t *position) {
    WriterSpec spec = {.path = file_path(cx, duty), .uses_descriptor = true, .schema = outbox_schema(duty->outbox)};
    TRY(spec.path);
    FOR_EACH (option, duty->relation->declaration->options)
        TRY(file_options_set(cx, &spec.options, option->name.text, option->value.text, option->name.span));
    AUTO_DESCRIPTOR
    int descriptor = open(spec.path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, 0666);
    struct stat status;
    if (descriptor < 0 || fstat(descriptor, &status) != 0) return cannot(cx, "write", duty);
    if (!S_ISREG(status.st_mode)) FAIL(cx, WEIR_ERROR_IO, "a served sink writes only to a regular file");
    FileMark *mark = &duty->file;
    uint64_t size = (uint64_t)status.st_size;
    if (status.st_ino != mark->inode || size < mark->length || (size > mark->length && !duty->may_have_tail)) {
        if (!sync_parent(spec.path)) return cannot(cx, "sync the folder of", duty);
        *mark = (FileMark){status.st_ino, size};
        duty->service->wants_checkpoint = true;
        trail_begin(duty);
    }
    duty->may_have_tail = true;
    if (size > mark->length && ftruncate(descriptor, (off_t)mark->length) != 0) return cannot(cx, "write", duty);
    spec.descriptor = descriptor;
    spec.has_header_already = mark->length > 0;
    CLEANUP(close_writer) OpenWriter output = {0};
    TRY(open_writer(cx, duty->connection, spec, &output));
    TRY(pass_on(cx, duty->outbox, parcel, write_rows, output.writer, position) && writer_flush(cx, output.writer));
    if (fstat(descriptor, &status) != 0) return cannot(cx, "write", duty);
    mark->length = (uint64_t)status.st_size;
    duty->may_have_tail = false;
    return true;
}

/* A file may hold months of another sink's rows. */
static bool move_aside(Context *cx, const Duty *duty, const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size == 0) return true;
    for (unsigned number = 1;; number++) {
        const char *aside = arena_printf(cx, "%s.~%u~", path, number);
        TRY(aside);
        if (access(aside, F_OK) == 0) continue;
        if (rename(path, aside) != 0) return cannot(cx, "move aside", duty);
        service_log(duty->service, "sink \"%s\" has moved the file that was in its place to '%s'",
                    duty->relation->name.text, aside);
        return true;
    }
}

static bool begin_file(Context *cx, Duty *duty) {
    const char *path = file_path(cx, duty);
    uint64_t position;
    duty->file = (FileMark){0};
    return path && move_aside(cx, duty, path) && append_to_file(cx, duty, &(Parcel){0}, &position);
}

bool sink_open_for_sync(Context *cx, const Duty *duty, int *descriptor) {
    const char *path = writes_file(duty) && duty->file.length ? duty->relation->declaration->path.text : NULL;
    *descriptor = path ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    return !path || *descriptor >= 0 || errno == ENOENT || cannot(cx, "sync", duty);
}

/* ---- Tables ---- */

typedef struct BlobName {
    char text[32];
} BlobName;

static BlobName position_name(const Outbox *outbox) {
    BlobName name;
    (void)snprintf(name.text, sizeof name.text, POSITION_PREFIX "%016" PRIx64, outbox_id(outbox));
    return name;
}

typedef struct TableDelivery {
    const Duty *duty;
    const Parcel *parcel; /* in hand */
    Relation *table;
    Conformer conformer;
    TableChange *change;
    bool vets; /* the rows against the partition and the cubes */
    Rejects rejects;
} TableDelivery;

static void table_delivery_free(TableDelivery *delivery) {
    conformer_free(&delivery->conformer);
    rejects_forget(&delivery->rejects);
}

/* A row that does not fit the table would hold back all those after it, so it is found by halving, and set aside. */
static bool insert_rows(TableDelivery *delivery, Context *cx, const Batch *rows) {
    AUTO_BATCH Batch *cast = conformer_run(cx, &delivery->conformer, rows);
    if (cast && (!delivery->vets || table_change_vet(cx, delivery->change, cast))) {
        Intake intake = delivery->table->intake;
        AUTO_BATCH Batch *good = intake_finite(cx, &intake, cast, (Origin){.rejects = &delivery->rejects});
        return good && (good->count == 0 || table_change_add(cx, delivery->change, good));
    }
    TRY(cx->error.status == WEIR_ERROR_DATA);
    if (rows->count == 1) {
        Error reason = cx->error;
        return intake_reject(cx, &delivery->rejects, (RowPlace){.file = delivery->duty->relation->name.text}, rows, 0,
                             reason.message);
    }
    size_t half = rows->count / 2;
    AUTO_BATCH Batch *first = batch_slice(cx, rows, 0, half);
    AUTO_BATCH Batch *second = first ? batch_slice(cx, rows, half, rows->count - half) : NULL;
    return second && insert_rows(delivery, cx, first) && insert_rows(delivery, cx, second);
}

/* Rejects are logged before the table commits, so after a crash or a failed commit they come again. */
static bool insert_parcel(void *state, Context *cx, const Batch *rows) {
    TableDelivery *delivery = state;
    TRY(insert_rows(delivery, cx, rows));
    if (delivery->parcel->position <= delivery->duty->rejected) rejects_forget(&delivery->rejects);
    return true;
}

static bool match_table(Context *cx, TableDelivery *delivery) {
    Schema given = outbox_schema(delivery->duty->outbox), wanted = delivery->table->schema;
    if (delivery->table->object != AST_OBJECT_TABLE || given.count != wanted.count) {
        FAIL(cx, WEIR_ERROR_QUERY, "\"%s\" is no longer a table of %zu columns", delivery->table->name.text,
             given.count);
    }
    ptrdiff_t *sources = NEW_ARRAY(cx, ptrdiff_t, wanted.count);
    TRY(sources);
    for (size_t i = 0; i < wanted.count; i++) sources[i] = (ptrdiff_t)i;
    return conformer_init(cx, &delivery->conformer, given, wanted, sources, (Span){0});
}

static bool insert_round(Context *cx, Duty *duty, Parcel *parcel, bool vets, uint64_t *position) {
    WeirConnection *connection = duty->service->connection;
    CLEANUP(table_delivery_free)
    TableDelivery delivery = {.duty = duty, .parcel = parcel, .vets = vets, .rejects = rejects_of(connection)};
    TRY(delivery.table = writable_relation(cx, connection, NULL, duty->relation->declaration->table));
    AUTO_EDIT Edit *edit = match_table(cx, &delivery) ? edit_begin(cx, connection, NULL) : NULL;
    TRY(edit && (delivery.change = edit_table(cx, edit, delivery.table)));
    TRY(pass_on(cx, duty->outbox, parcel, insert_parcel, &delivery, position));
    if (delivery.rejects.rows) TRY(head_reject_delivered(cx, duty, &delivery.rejects, *position));
    return transaction_put_blob(cx, edit->transaction, position_name(duty->outbox).text, position, sizeof *position) &&
           edit_commit(cx, edit);
}

/* Vetting does the work of the cubes twice, so it waits until a row has failed. */
static bool insert_into_table(Context *cx, Duty *duty, Parcel *parcel, uint64_t *position) {
    if (insert_round(cx, duty, parcel, false, position)) return true;
    TRY(cx->error.status == WEIR_ERROR_DATA);
    batch_free(MOVE(parcel->rows));
    outbox_rewind(duty->outbox);
    return outbox_next(cx, duty->outbox, 0, parcel) && insert_round(cx, duty, parcel, true, position);
}

bool sink_resume(Context *cx, Duty *duty) {
    AUTO_VEC Bytes blob = {0};
    bool is_found;
    uint64_t position;
    if (duty->relation->declaration->path.text) return !writes_file(duty) || trail_follow(cx, duty);
    TRY(store_get_blob(cx, duty->connection->database->store, position_name(duty->outbox).text, &blob, &is_found));
    if (!is_found) return true;
    if (blob.count != sizeof position) FAIL(cx, WEIR_ERROR_IO, "the position of a sink is damaged");
    memcpy(&position, blob.items, sizeof position);
    return outbox_delivered(cx, duty->outbox, position);
}

bool sinks_forget_gone(Context *cx, Service *service, Transaction *transaction) {
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    StoreNames names = {0};
    trails_sweep(service);
    TRY(store_list_blobs(cx, service->connection->database->store, POSITION_PREFIX, &names));
    FOR_EACH (name, names) {
        bool is_used = false;
        FOR_EACH (duty, service->duties)
            is_used |= (*duty)->outbox && strcmp(position_name((*duty)->outbox).text, *name) == 0;
        if (!is_used) TRY(transaction_drop_blob(cx, transaction, *name));
    }
    return true;
}

/* ---- Both ---- */

static uint64_t hash_text(const char *text, uint64_t hash) {
    return XXH3_64bits_withSeed(text, strlen(text), hash);
}

/* A receiver's options may change, as its password does, but a file's decide its form. */
static uint64_t target_of(const Duty *duty) {
    const AstStatement *sink = duty->relation->declaration;
    Span place = sink->path.text ? sink->path.span : sink->table.span;
    uint64_t hash = XXH3_64bits(place.script->text + place.offset, place.length);
    FOR_EACH (option, sink->options) {
        if (sink_is_local(duty)) hash = hash_text(option->value.text, hash_text(option->name.text, hash));
    }
    return hash;
}

bool sink_open(Context *cx, Duty *duty, Schema schema) {
    Outbox *old = duty->outbox;
    if (old && duty->target == target_of(duty) && schemas_equal(outbox_schema(old), schema)) return true;
    if (old && outbox_burden(old).rows) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, (Span){0},
                  duty->service->share
                      ? "let a server with the former script deliver them, or rename the sink to discard them"
                      : "DROP SINK discards them",
                  "%" PRIu64 " rows have yet to be delivered as it was defined before", outbox_burden(old).rows);
    }
    if (old) outbox_close(old);
    outbox_release(MOVE(duty->outbox));
    duty->target = target_of(duty);
    TRY(duty->outbox = outbox_new(cx, random_id(), schema, duty->service->folder.items));
    if (!writes_file(duty) || begin_file(cx, duty)) return true;
    outbox_release(MOVE(duty->outbox));
    return false;
}

static bool deliver(Context *cx, Duty *duty) {
    Parcel parcel;
    uint64_t position = 0;
    TRY(outbox_next(cx, duty->outbox, 0, &parcel));
    if (!parcel.rows) return true;
    bool is_delivered = (writes_file(duty) ? append_to_file : insert_into_table)(cx, duty, &parcel, &position);
    batch_free(parcel.rows);
    TRY(is_delivered && outbox_delivered(cx, duty->outbox, position));
    if (writes_file(duty)) trail_extend(duty);
    if (outbox_burden(duty->outbox).rows) housekeeper_remind(duty->service, clock_steady());
    return true;
}

static bool delivers_here(const Duty *duty) {
    return duty->outbox && sink_is_local(duty) && duty->target == target_of(duty);
}

static bool is_kept_out(const Duty *duty) {
    const char *name = duty->relation->declaration->table.text;
    const Relation *table = name ? relation_find(duty->connection, name) : NULL;
    return table && table_is_taken(duty->connection->database, table);
}

bool sinks_are_kept_out(const Service *service, uint64_t frame) {
    FOR_EACH (duty, service->duties) {
        if (delivers_here(*duty) && is_kept_out(*duty) && outbox_owes((*duty)->outbox, frame)) return true;
    }
    return false;
}

static bool deliver_up_to(Context *cx, Duty *duty, uint64_t frame) {
    do {
        TRY(deliver(cx, duty));
    } while (outbox_owes(duty->outbox, frame));
    return true;
}

bool sinks_deliver(Service *service, uint64_t frame) {
    bool succeeded = true;
    FOR_EACH (each, service->duties) {
        Duty *duty = *each;
        if (!delivers_here(duty)) continue;
        if (is_kept_out(duty)) {
            succeeded = false;
            continue;
        }
        CLEANUP(arena_free) Arena scratch = {0};
        Context cx = {.memory = service->memory, .arena = &scratch};
        if (deliver_up_to(&cx, duty, frame)) {
            duty->trouble[0] = '\0';
            continue;
        }
        outbox_rewind(duty->outbox);
        if (!duty->trouble[0])
            service_log(service, "sink \"%s\" waits: %s", duty->relation->name.text, cx.error.message);
        (void)snprintf(duty->trouble, sizeof duty->trouble, "%.*s", (int)sizeof duty->trouble - 1, cx.error.message);
        succeeded = false;
    }
    return succeeded;
}
