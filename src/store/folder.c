/* The format file is made first and filled last, so an empty one marks a database whose making was cut short. */
#include "store/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "store/file.h"

#define FORMAT_WORDS "weir database, format "

enum { FORMAT = 1, MAKING_PATIENCE_MS = 10000, RETRY_MS = 10 };

static bool fail(Context *cx, const char *action, const char *path) {
    FAIL(cx, WEIR_ERROR_IO, "cannot %s the database '%s': %s", action, path, strerror(errno));
}

/* ---- Locks ---- */

/* A `length` of 0 has no end. */
static bool set_lock(int descriptor, short type, int64_t start, int64_t length) {
    return fcntl(descriptor, F_OFD_SETLK, &(struct flock){.l_type = type, .l_start = start, .l_len = length}) == 0;
}

bool folder_claim(Context *cx, Folder *folder, int patience_ms) {
    errno = folder->write_errno;
    if (errno) return fail(cx, "write to", folder->path);
    for (int waited = 0; !set_lock(folder->format, F_WRLCK, 0, 1); waited += RETRY_MS) {
        if (errno != EAGAIN && errno != EACCES) return fail(cx, "lock", folder->path);
        if (waited >= patience_ms) {
            FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0}, "close that one first; if it is a server, send it the statement",
                      "the database '%s' is locked: another process or connection has it in use for writing",
                      folder->path);
        }
        nanosleep(&(struct timespec){.tv_nsec = RETRY_MS * 1000000L}, NULL);
    }
    folder->is_claimed = true;
    return true;
}

void folder_unclaim(Folder *folder) {
    if (atomic_exchange(&folder->is_claimed, false)) set_lock(folder->format, F_UNLCK, 0, 1);
}

Lease *lease_take(Context *cx, const Folder *folder) {
    Lease *lease = mem_alloc(cx, sizeof *lease);
    TRY(lease);
    *lease = (Lease){1, openat(folder->root, FORMAT_FILE, O_RDONLY | O_CLOEXEC)};
    if (lease->descriptor >= 0 && set_lock(lease->descriptor, F_RDLCK, 1, 0)) return lease;
    fail(cx, "lock", folder->path);
    lease_release(lease);
    return NULL;
}

void lease_narrow(const Lease *lease, int64_t last_id) {
    set_lock(lease->descriptor, F_UNLCK, last_id + 1, 0);
}

void lease_release(Lease *lease) {
    if (!lease || --lease->references) return;
    if (lease->descriptor >= 0) close(lease->descriptor);
    mem_free(lease);
}

bool folder_is_leased(const Folder *folder, int64_t id) {
    struct flock probe = {.l_type = F_WRLCK, .l_start = id, .l_len = 1};
    return fcntl(folder->format, F_OFD_GETLK, &probe) != 0 || probe.l_type != F_UNLCK;
}

/* ---- The last commit: its number and that inverted, since a reader may see half of a write ---- */

int64_t folder_last_commit(const Folder *folder) {
    AUTO_DESCRIPTOR int file = openat(folder->root, LAST_COMMIT_FILE, O_RDONLY | O_CLOEXEC);
    int64_t note[2];
    return file >= 0 && pread(file, note, sizeof note, 0) == sizeof note && note[0] == ~note[1] ? note[0] : 0;
}

void folder_note_commit(const Folder *folder, int64_t number) {
    AUTO_DESCRIPTOR int file = openat(folder->root, LAST_COMMIT_FILE, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    int64_t note[2] = {number, ~number};
    if (file >= 0) (void)write_all(file, note, sizeof note, 0);
}

/* ---- Opening ---- */

static bool note_stranger(void *stranger, const char *name) {
    static const char *const welcome[] = {"log", "files", "password", "password.new", "studio.sql", "lost+found"};
    for (size_t i = 0; i < COUNT_OF(welcome); i++) {
        if (strcmp(name, welcome[i]) == 0) return true;
    }
    (void)snprintf(stranger, NAME_MAX + 1, "%s", name);
    return false;
}

static bool open_format(Context *cx, Folder *folder) {
    /* Another process that is making the database makes the format file before any other. */
    char stranger[NAME_MAX + 1] = "";
    if (!visit_names(folder->root, note_stranger, stranger)) return fail(cx, "read", folder->path);
    folder->format = openat(folder->root, FORMAT_FILE, O_RDWR | O_CLOEXEC | (*stranger ? 0 : O_CREAT), 0666);
    if (folder->format < 0 && *stranger && (errno == EACCES || errno == EROFS || errno == EPERM)) {
        folder->write_errno = errno;
        folder->format = openat(folder->root, FORMAT_FILE, O_RDONLY | O_CLOEXEC);
    }
    /* SQLite makes its log beside the catalog, and with the catalog's permissions. */
    static const char *const written[] = {".", CATALOG_FILE};
    for (size_t i = 0; folder->format >= 0 && i < COUNT_OF(written); i++) {
        if (faccessat(folder->root, written[i], W_OK, AT_EACCESS) != 0 && errno != ENOENT) folder->write_errno = errno;
    }
    if (folder->format >= 0) return true;
    if (errno != ENOENT) return fail(cx, "open", folder->path);
    FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0}, "name a database, or a folder that is new or empty",
              "'%s' is not a Weir database: it holds '%s' and no '" FORMAT_FILE "'", folder->path, stranger);
}

static bool read_format(Context *cx, const Folder *folder, bool *is_empty) {
    char text[64] = "", *end = text;
    ssize_t size = pread(folder->format, text, sizeof text - 1, 0);
    if (size < 0) return fail(cx, "read", folder->path);
    *is_empty = size == 0;
    size_t words = strlen(FORMAT_WORDS);
    long format = strncmp(text, FORMAT_WORDS, words) == 0 ? strtol(text + words, &end, 10) : 0;
    if (*is_empty || (format == FORMAT && *end == '\n')) return true;
    if (format > FORMAT) {
        FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0}, "open it with a newer version of Weir",
                  "the database '%s' has format %ld, and this version of Weir reads format %d", folder->path, format,
                  FORMAT);
    }
    FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0}, "restore it from a backup",
              "'%s' is not a Weir database, or its '" FORMAT_FILE "' is damaged", folder->path);
}

static bool open_folder(Context *cx, Folder *folder, const char *path, bool *is_new) {
    if (mkdir(path, 0700) != 0 && errno != EEXIST) return fail(cx, "make", path);
    folder->root = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->root < 0 && errno == ENOTDIR) {
        FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0}, "a database is a folder", "'%s' is a file, not a Weir database", path);
    }
    if (folder->root < 0 || !realpath(path, folder->path)) return fail(cx, "open", path);
    TRY(open_format(cx, folder) && read_format(cx, folder, is_new));
    for (int waited = 0; *is_new && !folder->is_claimed; waited += RETRY_MS) {
        TRY(folder_claim(cx, folder, RETRY_MS) || (!folder->write_errno && waited < MAKING_PATIENCE_MS));
        TRY(read_format(cx, folder, is_new));
    }
    if (!*is_new) folder_unclaim(folder);
    /* Definitions may hold secrets. A folder that is another's keeps the mode that its owner chose. */
    if (*is_new) (void)fchmod(folder->root, 0700);
    if (*is_new && (!sync_folder(folder->root) || (mkdirat(folder->root, DATA_FOLDER, 0777) != 0 && errno != EEXIST)))
        return fail(cx, "make", folder->path);
    /* Some ways of copying a folder leave out those in it that are empty. */
    folder->data = openat(folder->root, DATA_FOLDER, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder->data >= 0 || errno == ENOENT || fail(cx, "open", folder->path);
}

Folder *folder_open(Context *cx, const char *path, bool *is_new) {
    Folder *folder = mem_zalloc(cx, sizeof *folder);
    TRY(folder);
    folder->references = 1;
    folder->root = folder->data = folder->format = -1;
    if (open_folder(cx, folder, path, is_new)) return folder;
    folder_release(folder);
    return NULL;
}

bool format_write(int descriptor) {
    char text[64];
    int length = snprintf(text, sizeof text, FORMAT_WORDS "%d\n", FORMAT);
    return write_all(descriptor, text, (size_t)length, 0) && fsync(descriptor) == 0;
}

bool folder_finish(Context *cx, Folder *folder) {
    if (!sync_folder(folder->root) || !sync_parent(folder->path) || !format_write(folder->format))
        return fail(cx, "make", folder->path);
    folder_unclaim(folder);
    return true;
}

void folder_release(Folder *folder) {
    if (!folder || --folder->references) return;
    files_delete_condemned(folder);
    for (StoreFile *file = folder->condemned, *next; file; file = next) {
        next = file->next;
        mem_free(file);
    }
    const int descriptors[] = {folder->data, folder->root, folder->format};
    for (size_t i = 0; i < COUNT_OF(descriptors); i++) {
        if (descriptors[i] >= 0) close(descriptors[i]);
    }
    mem_free(folder);
}
