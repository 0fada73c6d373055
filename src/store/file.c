#include "store/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "io/order_spill.h"

enum { WRITEBACK_BYTES = 2 << 20 };

FileName file_name(int64_t id) {
    FileName name;
    (void)snprintf(name.text, sizeof name.text, "%08" PRId64 ".seg", id);
    return name;
}

void file_blame(Context *cx, const StoreFile *file) {
    if (file->folder) {
        error_append(cx, " ('%s/" DATA_FOLDER "/%s')", file->folder->path, file_name(file->id).text);
    } else {
        error_append(cx, " (a temporary file)");
        error_hint(cx, "set TMPDIR to a folder with room, or raise the budget with --memory");
    }
}

static bool fail(Context *cx, const StoreFile *file, const char *action) {
    error_set(cx, WEIR_ERROR_IO, (Span){0}, NULL, "cannot %s the database: %s", action, strerror(errno));
    file_blame(cx, file);
    return false;
}

/* ---- Lives ---- */

static StoreFile *file_new(Context *cx, Folder *folder, int64_t id) {
    StoreFile *file = mem_alloc(cx, sizeof *file);
    TRY(file);
    *file = (StoreFile){.references = 1, .folder = folder, .id = id, .descriptor = -1};
    if (folder) folder->references++;
    return file;
}

StoreFile *file_listed(Context *cx, Folder *folder, Lease *lease, int64_t id, uint64_t size) {
    StoreFile *file = file_new(cx, folder, id);
    TRY(file);
    file->size = size;
    file->is_listed = file->is_synced = true;
    file->lease = lease;
    if (lease) lease->references++;
    return file;
}

StoreFile *file_create(Context *cx, Folder *folder) {
    AUTO_STORE_FILE StoreFile *file = file_new(cx, folder, ++folder->last_id);
    TRY(file);
    file->descriptor = openat(folder->data, file_name(file->id).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    TRY(file->descriptor >= 0 || fail(cx, file, "write to"));
    return MOVE(file);
}

StoreFile *file_temporary(Context *cx) {
    AUTO_STORE_FILE StoreFile *file = file_new(cx, NULL, 0);
    SpillFile spill;
    TRY(file && spill_create(cx, &spill));
    file->descriptor = spill.descriptor;
    return MOVE(file);
}

StoreFile *file_retain(StoreFile *file) {
    if (file) file->references++;
    return file;
}

/* Takes over a file that holds no reference to its folder any more. */
static void delete_or_condemn(Folder *folder, StoreFile *file) {
    bool may_delete = folder->is_claimed && !folder->has_failed;
    if (may_delete && folder_is_leased(folder, file->id)) {
        file->next = folder->condemned;
        while (!atomic_compare_exchange_weak(&folder->condemned, &file->next, file)) continue;
        return;
    }
    if (may_delete) unlinkat(folder->data, file_name(file->id).text, 0);
    mem_free(file);
}

void files_delete_condemned(Folder *folder) {
    for (StoreFile *file = atomic_exchange(&folder->condemned, NULL), *next; file; file = next) {
        next = file->next;
        delete_or_condemn(folder, file);
    }
}

void store_file_release(StoreFile *file) {
    if (!file || --file->references) return;
    Folder *folder = file->folder;
    descriptor_cleanup(&file->descriptor);
    lease_release(file->lease);
    if (folder && !file->is_listed) {
        delete_or_condemn(folder, file);
    } else {
        mem_free(file);
    }
    folder_release(folder);
}

void files_free(StoreFiles *files) {
    FOR_EACH (file, *files) store_file_release(*file);
    vec_free(files);
}

/* ---- Writing and reading ---- */

bool store_file_append(Context *cx, StoreFile *file, const void *bytes, size_t size) {
    if (!write_all(file->descriptor, bytes, size, file->size)) return fail(cx, file, "write to");
    uint64_t from = file->size / WRITEBACK_BYTES * WRITEBACK_BYTES;
    file->size += size;
    uint64_t to = file->size / WRITEBACK_BYTES * WRITEBACK_BYTES;
    /* The disk works while more is encoded. Only fsync tells whether it has succeeded. */
    if (file->folder && from < to)
        sync_file_range(file->descriptor, (off_t)from, (off_t)(to - from), SYNC_FILE_RANGE_WRITE);
    return true;
}

bool store_file_sync(Context *cx, StoreFile *file) {
    if (file->is_synced) return true;
    AUTO_DESCRIPTOR int descriptor = file->descriptor;
    file->descriptor = -1;
    if (fsync(descriptor) != 0) return fail(cx, file, "sync");
    /* The folder is shared, so its failure may have lost the name of any other new file. */
    file->is_synced = sync_folder(file->folder->data);
    if (!file->is_synced) file->folder->has_failed = true;
    return file->is_synced || fail(cx, file, "sync");
}

void file_discard(const StoreFile *file, uint64_t offset, uint64_t size) {
    (void)fallocate(file->descriptor, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
}

uint64_t store_file_size(const StoreFile *file) {
    return file->size;
}

bool file_reading_fetch(Context *cx, FileReading *reading, uint64_t offset, void *bytes, size_t size) {
    const StoreFile *file = reading->file;
    if (file->folder && reading->descriptor < 0) {
        char path[64];
        (void)snprintf(path, sizeof path, DATA_FOLDER "/%s", file_name(file->id).text);
        reading->descriptor = openat(file->folder->root, path, O_RDONLY | O_CLOEXEC);
        if (reading->descriptor < 0) return fail(cx, file, "read");
    }
    int descriptor = file->folder ? reading->descriptor : file->descriptor;
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(descriptor, (char *)bytes + done, size - done, (off_t)(offset + done));
        if (got < 0 && errno != EINTR) return fail(cx, file, "read");
        if (got > 0) done += (size_t)got;
        if (got != 0) continue;
        error_set(cx, WEIR_ERROR_IO, (Span){0}, "restore the database from a backup",
                  "a file of the database is damaged: it is cut short");
        file_blame(cx, file);
        return false;
    }
    return true;
}

void file_reading_end(const FileReading *reading) {
    descriptor_cleanup(&reading->descriptor);
}

bool store_file_read(Context *cx, const StoreFile *file, uint64_t offset, void *bytes, size_t size) {
    CLEANUP(file_reading_end) FileReading reading = {file, -1};
    return file_reading_fetch(cx, &reading, offset, bytes, size);
}

/* ---- Sweeping ---- */

typedef struct Sweep {
    Context *cx;
    Folder *folder; /* NULL to only look */
    const int64_t *ids;
    size_t count;
    bool has_found, has_failed;
} Sweep;

static int compare_ids(const void *a, const void *b) {
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

static bool sweep_name(void *visitor, const char *name) {
    Sweep *sweep = visitor;
    int64_t id = strtoll(name, NULL, 10);
    bool is_ours = id > 0 && id < INT64_MAX / 2 && strcmp(name, file_name(id).text) == 0;
    if (!is_ours || (sweep->count && bsearch(&id, sweep->ids, sweep->count, sizeof id, compare_ids))) return true;
    sweep->has_found = true;
    if (!sweep->folder) return false;
    sweep->folder->last_id = MAX(sweep->folder->last_id, id);
    StoreFile *stray = file_new(sweep->cx, sweep->folder, id);
    sweep->has_failed = !stray;
    store_file_release(stray);
    return !sweep->has_failed;
}

bool files_sweep(Context *cx, Folder *folder, const int64_t *ids, size_t count) {
    if (folder->data < 0 && (mkdirat(folder->root, DATA_FOLDER, 0777) == 0 || errno == EEXIST) &&
        sync_folder(folder->root))
        folder->data = openat(folder->root, DATA_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    folder->last_id = count ? ids[count - 1] : 0;
    Sweep sweep = {.cx = cx, .folder = folder, .ids = ids, .count = count};
    if (folder->data >= 0 && visit_names(folder->data, sweep_name, &sweep)) return !sweep.has_failed;
    FAIL(cx, WEIR_ERROR_IO, "cannot open '%s/" DATA_FOLDER "': %s", folder->path, strerror(errno));
}

bool files_have_strays(const Folder *folder, const int64_t *ids, size_t count) {
    Sweep sweep = {.ids = ids, .count = count};
    return folder->data >= 0 && visit_names(folder->data, sweep_name, &sweep) && sweep.has_found;
}
