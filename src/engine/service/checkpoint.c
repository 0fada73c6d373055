/* A checkpoint is a file of the store with the state of every duty at one frame of the log, which goes on in a new
 * file from there. The duties stand still only while their state is copied. */
#include <errno.h>
#include <unistd.h>

#include "base/disk.h"
#include "engine/service/group.h"
#include "engine/service/state.h"

#define CHECKPOINT_FILE "checkpoint"

enum { FORMAT = 1, SPARE_ROOM = 2 << 20 };
enum { VERSION, SALT, NEXT_FRAME, NOW, DUTY_COUNT, HEAD_COUNT };

typedef struct Cut {
    Image image;
    uint64_t number, next_frame;
    Vec(int) sink_files;
    bool has_parcels;
    int64_t offset; /* for a Share */
} Cut;

static void cut_free(Cut *cut) {
    image_free(&cut->image);
    FOR_EACH (descriptor, cut->sink_files) close(*descriptor);
    vec_free(&cut->sink_files);
}

static bool save_duty(Context *cx, Duty *duty, Cut *cut) {
    int descriptor;
    TRY(duty_save(cx, duty, &cut->image) && vec_reserve(cx, &cut->sink_files, 1));
    TRY(sink_open_for_sync(cx, duty, &descriptor));
    if (descriptor >= 0) cut->sink_files.items[cut->sink_files.count++] = descriptor;
    cut->has_parcels |= duty->outbox && outbox_burden(duty->outbox).rows;
    if (duty->outbox) duty->saved_end = outbox_end(duty->outbox);
    if (group_of(duty->relation) && group_is_led_by(duty->connection->database, duty->relation)) {
        Bookmark bookmark = live_partition(duty->relation->live, 0).bookmark;
        cut->offset = bookmark.is_set ? bookmark.offset : -1;
    }
    if (duty->state == DUTY_FAILED) run_free(MOVE(duty->run));
    return true;
}

static int64_t group_meaning(const Service *service) {
    uint64_t sum = 0;
    FOR_EACH (relation, service->connection->database->relations)
        sum += definition_hash(service, *relation, group_options_hash(*relation));
    return (int64_t)sum;
}

static bool take_cut(Context *cx, Service *service, Cut *cut) {
    TRY(flow_settle(cx, service));
    LOCKED(&service->flow);
    TRY(log_rotate(cx, service->log, &cut->next_frame));
    if (service->share) TRY(IMAGE_PUT(cx, &cut->image, service->share->version, group_meaning(service)));
    cut->number = ++service->cuts;
    service->wants_checkpoint = false;
    int64_t head[HEAD_COUNT] = {[VERSION] = FORMAT,
                                [SALT] = (int64_t)service->salt,
                                [NEXT_FRAME] = (int64_t)cut->next_frame,
                                [NOW] = service->now,
                                [DUTY_COUNT] = (int64_t)service->duties.count};
    TRY(image_put_numbers(cx, &cut->image, head, HEAD_COUNT) && channel_save(cx, service->rejects, &cut->image));
    FOR_EACH (duty, service->duties) TRY(save_duty(cx, *duty, cut));
    return true;
}

static bool append(void *file, Context *cx, const void *bytes, size_t size) {
    return store_file_append(cx, file, bytes, size);
}

static StoreFile *write_cut(Context *cx, Store *store, const Cut *cut, bool *is_fatal) {
    FOR_EACH (descriptor, cut->sink_files) {
        *is_fatal = fdatasync(*descriptor) != 0;
        if (!*is_fatal) continue;
        FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0}, "mend the disk, and start the server again: the log has the rows",
                  "cannot sync the file of a sink: %s", strerror(errno));
    }
    AUTO_STORE_FILE StoreFile *file = store_file_new(cx, store);
    return file && image_write(cx, &cut->image, append, file) && store_file_sync(cx, file) ? MOVE(file) : NULL;
}

static bool drop_unused_copies(Context *cx, const Service *service, Transaction *transaction) {
    Table *table;
    for (size_t i = 0; (table = store_table_at(service->connection->database->store, i)); i++) {
        bool is_used = !is_file_copy(table, NULL) || relation_find(service->connection, table->name);
        FOR_EACH (duty, service->duties) is_used |= *(*duty)->scope.text && is_file_copy(table, (*duty)->scope.text);
        if (!is_used) TRY(transaction_drop_table(cx, transaction, table));
    }
    return true;
}

static bool commit(Context *cx, Service *service, const Cut *cut, StoreFile *file) {
    /* A change of names has overtaken it. */
    if (cut->number < service->committed_cut) return true;
    AUTO_TRANSACTION Transaction *transaction = transaction_begin(cx, service->connection->database->store);
    TRY(transaction && transaction_put_file(cx, transaction, CHECKPOINT_FILE, file));
    if (cut->number == service->cuts)
        TRY(sinks_forget_gone(cx, service, transaction) && drop_unused_copies(cx, service, transaction));
    TRY(transaction_commit(cx, transaction));
    service->committed_cut = cut->number;
    service->checkpoint_bytes = store_file_size(file);
    service->has_saved_parcels = cut->has_parcels;
    log_trim(service->log, cut->next_frame);
    return true;
}

static bool check_unfaltered(Context *cx, const Service *service) {
    FOR_EACH (each, service->duties) {
        const Duty *duty = *each;
        if (duty->state != DUTY_FAILED || duty->failure.status == WEIR_ERROR_DATA) continue;
        FAIL_HINT(cx, duty->failure.status, (Span){0}, duty->failure.hint, "%s \"%s\" cannot run partition %zu: %s",
                  object_name(duty->relation->object), duty->relation->name.text, service->share->partition,
                  duty->failure.message);
    }
    return true;
}

static bool publish_and_seal(Context *cx, Service *service, const Cut *cut, bool may_let_go) {
    if (may_let_go) connection_let_go(service->connection);
    bool is_published = share_publish(cx, service->share, &cut->image);
    if (may_let_go) connection_take_back(service->connection);
    if (service->share->is_fenced) service->fatal = cx->error;
    TRY(is_published);
    service->share->offset = cut->offset;
    FOR_EACH (duty, service->duties) {
        if ((*duty)->outbox) (void)outbox_seal_up_to((*duty)->outbox, (*duty)->saved_end);
    }
    if (cut->has_parcels) service->share->owed = cut->next_frame - 1;
    return true;
}

static bool publish(Context *cx, Service *service, const Cut *cut, bool may_let_go) {
    Share *share = service->share;
    TRY(check_unfaltered(cx, service));
    share->is_publishing = true;
    bool is_done = share->is_leaving || publish_and_seal(cx, service, cut, may_let_go);
    share->is_publishing = false;
    return is_done;
}

static bool cut_and_commit(Context *cx, Service *service, bool may_let_go) {
    WeirConnection *connection = service->connection;
    CLEANUP(cut_free) Cut cut = {0};
    TRY(take_cut(cx, service, &cut));
    if (service->share) return publish(cx, service, &cut, may_let_go);
    bool is_fatal = false;
    if (may_let_go) connection_let_go(connection);
    AUTO_STORE_FILE StoreFile *file = write_cut(cx, connection->database->store, &cut, &is_fatal);
    image_free(&cut.image);
    if (may_let_go) connection_take_back(connection);
    if (is_fatal) service->fatal = cx->error;
    return file && commit(cx, service, &cut, file);
}

/* Room is held for the next one, since on a full disk only a checkpoint can free the log's. */
bool checkpoint_write(Context *cx, Service *service, bool may_let_go) {
    if (service->fatal.status) {
        cx->error = service->fatal;
        return false;
    }
    USE_MEMORY(cx, service->memory);
    Tick began = clock_steady();
    log_hold_room(service->log, 0);
    bool is_written = cut_and_commit(cx, service, may_let_go);
    log_hold_room(service->log, service->checkpoint_bytes + service->checkpoint_bytes / 4 + SPARE_ROOM);
    service->checkpoint_ended = clock_steady();
    service->checkpoint_took = service->checkpoint_ended - began;
    if (!is_written) {
        service->wants_checkpoint = true;
        error_append(cx, ", while writing a checkpoint");
    }
    return is_written;
}

/* ---- Recovery ---- */

static bool restore(Context *cx, Service *service, ImageReader reader, uint64_t *next_frame) {
    service->checkpoint_bytes = reader.extent.size;
    int64_t head[HEAD_COUNT];
    TRY(image_take_numbers(cx, &reader, head, HEAD_COUNT));
    if (head[VERSION] != FORMAT) {
        FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0}, "use the version of Weir that wrote it, or a later one",
                  "the checkpoint has format %lld, and this version reads %d", (long long)head[VERSION], FORMAT);
    }
    service->salt = (uint64_t)head[SALT];
    service->now = head[NOW];
    *next_frame = (uint64_t)head[NEXT_FRAME];
    TRY(channel_restore(cx, service->rejects, &reader));
    for (int64_t i = 0; i < head[DUTY_COUNT]; i++) {
        Duty *duty = NULL;
        TRY(vec_reserve(cx, &service->duties, 1));
        bool is_restored = duty_restore(cx, service, &reader, &duty);
        if (duty) service->duties.items[service->duties.count++] = duty;
        TRY(is_restored);
    }
    return true;
}

/* A backup has a checkpoint and no log. Its frames go on from the clock, in microseconds, as do those of a new
 * database: so its sinks' positions are past any that the original has delivered since, and their files are not cut
 * back. */
static bool begin_log(Context *cx, Service *service, uint64_t next_frame) {
    next_frame = MAX(next_frame, (uint64_t)(clock_now() / 1000));
    service->applied = next_frame - 1;
    FOR_EACH (duty, service->duties) (*duty)->file.inode = 0;
    service->log = log_new(cx, service->share ? NULL : service->folder.items, next_frame, service->salt);
    return service->log && (service->share || (checkpoint_write(cx, service, false) && log_begin(cx, service->log)));
}

/* Other definitions would drop the state that the partition has under these, so they must say that they are meant to.
 */
static bool check_version(Context *cx, const Service *service, ImageReader *reader, bool *is_newer) {
    int64_t saved[2], version = service->share->version;
    TRY(image_take_numbers(cx, reader, saved, 2));
    *is_newer = version > saved[0];
    if (*is_newer || (version == saved[0] && saved[1] == group_meaning(service))) return true;
    FAIL_HINT(cx, WEIR_ERROR_QUERY, (Span){0},
              "give every server the same script; to change it, raise group_version on a stream",
              "partition %zu has run other definitions, of version %lld", service->share->partition,
              (long long)saved[0]);
}

/* A higher version is to a group what CREATE OR REPLACE is to one server. */
static void forget_failures(Service *service) {
    service->share->has_faltered = false;
    FOR_EACH (each, service->duties) {
        Duty *duty = *each;
        if (duty->state != DUTY_FAILED) continue;
        bool is_lasting = duty->failure.status == WEIR_ERROR_DATA || duty->failure.status == WEIR_ERROR_QUERY;
        if (is_lasting) duty_close(duty, "been replaced");
        service->share->has_faltered |= !is_lasting;
    }
}

/* Its first checkpoint fences the partition's last owner, and so waits until all its own definitions have started. */
static bool take_over(Context *cx, Service *service) {
    ImageReader reader = {0};
    uint64_t next_frame = 1;
    bool is_newer = false;
    bool is_restored = share_open_latest(cx, service->share, &reader.extent) &&
                       (!reader.extent.spill ||
                        (check_version(cx, service, &reader, &is_newer) && restore(cx, service, reader, &next_frame)));
    spill_release(reader.extent.spill);
    TRY(is_restored);
    if (is_newer) forget_failures(service);
    uint64_t delivered = MIN(service->share->delivered, next_frame - 1);
    FOR_EACH (duty, service->duties) TRY(!(*duty)->outbox || outbox_delivered(cx, (*duty)->outbox, delivered));
    service->is_unreconciled = true;
    return begin_log(cx, service, next_frame);
}

/* No other thread runs yet. */
bool checkpoint_recover(Context *cx, Service *service) {
    Store *store = service->connection->database->store;
    const char *folder = service->folder.items;
    AUTO_STORE_FILE StoreFile *file = NULL;
    uint64_t next_frame = 0;
    service->salt = random_id();
    if (service->share) return take_over(cx, service);
    TRY(store_find_file(cx, store, CHECKPOINT_FILE, &file) && make_folder(cx, folder));
    if (file) TRY(restore(cx, service, (ImageReader){.file = file, .extent.size = store_file_size(file)}, &next_frame));
    if (!log_exists(folder, false)) return begin_log(cx, service, next_frame);
    if (!file) FAIL(cx, WEIR_ERROR_IO, "the log in '%s' belongs to no checkpoint of this database", folder);
    service->applied = next_frame - 1;
    TRY((service->log = log_new(cx, folder, next_frame, service->salt)) &&
        log_replay(cx, service->log, head_replay, service));
    service->wants_checkpoint = service->applied >= next_frame;
    service->checkpoint_ended = clock_steady();
    return log_begin(cx, service->log);
}
