/* A backup is built in a folder of another name beside its own, and renamed once all of it is on disk. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "store/contents.h"

enum { COPY_BYTES = 1 << 20, WALK_DESCRIPTORS = 4 };

struct Backup {
    Store *store;
    Lease *lease;
    StoreFiles files;
    bool is_started; /* the partial folder is there */
    char path[PATH_MAX], partial[PATH_MAX];
};

static bool fail(Context *cx, const Backup *backup) {
    if (errno == ENOTEMPTY || errno == EEXIST) {
        FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0}, "name a folder that is new or empty",
                  "cannot back up to '%s': it exists and is not empty", backup->path);
    }
    FAIL(cx, WEIR_ERROR_IO, "cannot back up to '%s': %s", backup->path, strerror(errno));
}

static bool note_any(void *has_any, const char *name) {
    (void)name;
    *(bool *)has_any = true;
    return false;
}

/* A folder that is there already is named by its real path, since a link or "." cannot be renamed over. */
static bool choose_paths(Backup *backup, const char *path) {
    size_t length = strlen(path);
    while (length > 1 && path[length - 1] == '/') length--;
    (void)snprintf(backup->path, PATH_MAX, "%.*s", (int)MIN(length, PATH_MAX), path);
    AUTO_DESCRIPTOR int existing = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool has_any = false;
    TRY(existing >= 0 ? visit_names(existing, note_any, &has_any) && realpath(path, backup->path)
                      : errno == ENOENT && length);
    errno = has_any ? ENOTEMPTY : ENAMETOOLONG;
    TRY(!has_any && snprintf(backup->partial, PATH_MAX, "%s.partial-XXXXXX", backup->path) < PATH_MAX);
    return backup->is_started = mkdtemp(backup->partial) != NULL;
}

static bool take_file(Context *cx, void *taker, const Datum *row) {
    Backup *backup = taker;
    TRY(vec_reserve(cx, &backup->files, 1));
    TRY(backup->files.items[backup->files.count] =
            file_listed(cx, backup->store->folder, NULL, row[0].integer, (uint64_t)row[1].integer));
    backup->files.count++;
    return true;
}

static bool copy_catalog(Context *cx, void *worker) {
    Backup *backup = worker;
    StoreCatalog *catalog = backup->store->catalog;
    AUTO_VEC Bytes path = {0};
    return catalog_query(cx, catalog, CATALOG_FILES, NULL, take_file, backup) &&
           bytes_printf(cx, &path, "%s%s/" CATALOG_FILE, *backup->partial == '/' ? "" : "./", backup->partial) &&
           catalog_copy(cx, catalog, path.items);
}

Backup *backup_begin(Context *cx, Store *store, const char *folder) {
    if (!store->folder) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, (Span){0},
                  "open a folder, as with --db; COPY … TO 'file' saves the rows of a table",
                  "a database in memory cannot be backed up");
    }
    Backup *backup = mem_zalloc(cx, sizeof *backup);
    TRY(backup);
    backup->store = store;
    if ((choose_paths(backup, folder) || fail(cx, backup)) && (backup->lease = lease_take(cx, store->folder)) &&
        catalog_transact(cx, store->catalog, copy_catalog, backup)) {
        lease_narrow(backup->lease, backup->files.count ? backup->files.items[backup->files.count - 1]->id : 0);
        return backup;
    }
    backup_free(backup);
    return NULL;
}

static bool copy_file(Context *cx, const Backup *backup, const StoreFile *file, int data,
                      const _Atomic bool *cancelled) {
    AUTO_FREE char *buffer = mem_alloc(cx, COPY_BYTES);
    TRY(buffer);
    AUTO_DESCRIPTOR int copy = openat(data, file_name(file->id).text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (copy < 0) return fail(cx, backup);
    CLEANUP(file_reading_end) FileReading reading = {file, -1};
    for (uint64_t offset = 0; offset < file->size; offset += COPY_BYTES) {
        size_t size = MIN(COPY_BYTES, file->size - offset);
        if (*cancelled) FAIL(cx, WEIR_ERROR_CANCELLED, "cancelled");
        TRY(file_reading_fetch(cx, &reading, offset, buffer, size));
        if (!write_all(copy, buffer, size, offset)) return fail(cx, backup);
    }
    return fsync(copy) == 0 || fail(cx, backup);
}

/* A copy of a damaged table must not take the place of an older backup unnoticed. */
static bool check_table(Context *cx, const Backup *backup, const Table *table, const _Atomic bool *cancelled) {
    FOR_EACH (segment, table->version->segments) {
        if (*cancelled) FAIL(cx, WEIR_ERROR_CANCELLED, "cancelled");
        for (size_t column = 0; column < table->layout.schema.count; column++) {
            AUTO_BATCH Batch *values = segment_load(cx, *segment, &column, 1);
            if (values) continue;
            TRY(cx->error.status == WEIR_ERROR_IO);
            FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0}, "restore the database from an earlier backup, or drop that",
                      "cannot back up to '%s': \"%s\" is damaged", backup->path, table->name);
        }
    }
    return true;
}

static bool check_copy(Context *cx, const Backup *backup, const _Atomic bool *cancelled) {
    Store *copy = store_open(cx, backup->partial);
    bool is_sound = copy != NULL;
    for (size_t i = 0; is_sound && i < copy->contents.tables.count; i++)
        is_sound = check_table(cx, backup, copy->contents.tables.items[i], cancelled);
    store_close(copy);
    return is_sound;
}

bool backup_finish(Context *cx, Backup *backup, const _Atomic bool *cancelled) {
    AUTO_DESCRIPTOR int root = open(backup->partial, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (root < 0 || mkdirat(root, DATA_FOLDER, 0777) != 0) return fail(cx, backup);
    AUTO_DESCRIPTOR int data = openat(root, DATA_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (data < 0) return fail(cx, backup);
    FOR_EACH (file, backup->files) TRY(copy_file(cx, backup, *file, data, cancelled));
    AUTO_DESCRIPTOR int format = openat(root, FORMAT_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (format < 0 || !sync_folder(data) || !format_write(format)) return fail(cx, backup);
    TRY(check_copy(cx, backup, cancelled));
    if (!sync_folder(root) || rename(backup->partial, backup->path) != 0) return fail(cx, backup);
    backup->is_started = false;
    return sync_parent(backup->path) || fail(cx, backup);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

void backup_free(Backup *backup) {
    if (!backup) return;
    if (backup->is_started) nftw(backup->partial, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS);
    files_free(&backup->files);
    lease_release(backup->lease);
    mem_free(backup);
}
