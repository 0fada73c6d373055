#include "io/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/disk.h"
#include "base/memory.h"
#include "column/compare.h"
#include "io/input.h"

enum { MOST_LINKS = 40, PIPE_BYTES = 1 << 20, STORE_BYTES = 8 << 20, RETRY_MS = 20 };

struct Destination {
    int descriptor;
    bool owns_descriptor, is_pipe, is_draft;
    off_t stored; /* how much of a draft is on its way to the disk */
    const _Atomic bool *cancelled;
    char name[PATH_MAX];       /* for messages */
    char target[PATH_MAX];     /* with its links followed */
    char draft[PATH_MAX + 32]; /* the unpublished file's name, while it has one */
};

static bool fail_to_write(Context *cx, const Destination *destination) {
    if (errno == EPIPE) FAIL(cx, WEIR_ERROR_CLOSED, "the reader of %s has gone", destination->name);
    const char *hint = errno == ENOENT ? "create its folder first" : NULL;
    if (errno == ENOSPC || errno == EDQUOT) hint = "free some space, or write to another disk";
    FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0}, hint, "cannot write %s: %s", destination->name, strerror(errno));
}

static int folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

/* The descriptor that a path such as /dev/stdout stands for, or -1. Opening it anew would lose its position. */
static int descriptor_named(const char *path) {
    static const char *const FOLDERS[] = {"/dev/fd/", "/proc/self/fd/"};
    if (strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0) return STDOUT_FILENO;
    if (strcmp(path, "/dev/stderr") == 0) return STDERR_FILENO;
    for (size_t i = 0; i < COUNT_OF(FOLDERS); i++) {
        if (strncmp(path, FOLDERS[i], strlen(FOLDERS[i])) != 0) continue;
        char *end;
        long number = strtol(path + strlen(FOLDERS[i]), &end, 10);
        if (!*end && end[-1] != '/' && number >= 0 && number <= INT_MAX) return (int)number;
    }
    return -1;
}

/* Replaces the file that a link points to, even one that is not there yet, and leaves the link. */
static bool follow_links(char *path) {
    for (int links = 0; links < MOST_LINKS && descriptor_named(path) < 0; links++) {
        char link[PATH_MAX];
        ssize_t length = readlink(path, link, sizeof link);
        if (length <= 0) return true;
        int kept = *link == '/' ? 0 : folder_length(path);
        errno = ENAMETOOLONG;
        TRY(kept + length < PATH_MAX);
        memcpy(path + kept, link, (size_t)length);
        path[kept + length] = '\0';
    }
    errno = ELOOP;
    return descriptor_named(path) >= 0;
}

static void name_draft(Destination *destination) {
    (void)snprintf(destination->draft, sizeof destination->draft, "%.*s.weir-%016llx",
                   folder_length(destination->target), destination->target,
                   (unsigned long long)(hash_seed() ^ (uintptr_t)destination ^ (uint64_t)getpid() << 40));
}

static int open_folder(const Destination *destination, int flags, mode_t mode) {
    char folder[PATH_MAX + 1];
    (void)snprintf(folder, sizeof folder, "%.*s.", folder_length(destination->target), destination->target);
    return open(folder, flags | O_CLOEXEC, mode);
}

/* A file with no name vanishes however the process ends. Not every file system has them. */
static int open_draft(Destination *destination, mode_t mode) {
    destination->is_draft = true;
#ifdef O_TMPFILE
    int nameless = access("/proc/self/fd", X_OK) == 0 ? open_folder(destination, O_TMPFILE | O_WRONLY, mode) : -1;
    if (nameless >= 0) return nameless;
#endif
    name_draft(destination);
    int descriptor = open(destination->draft, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
    if (descriptor < 0) *destination->draft = '\0';
    return descriptor;
}

static bool open_path(Context *cx, Destination *destination, bool in_place) {
    struct stat info;
    bool exists = stat(destination->target, &info) == 0;
    if (!exists && errno != ENOENT) return fail_to_write(cx, destination);
    if (in_place || (exists && !S_ISREG(info.st_mode))) {
        /* A named pipe cannot be opened before its reader, and a blocking open could not be cancelled. */
        int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY | O_NONBLOCK;
        while ((destination->descriptor = open(destination->target, flags, 0666)) < 0 && errno == ENXIO && exists &&
               S_ISFIFO(info.st_mode)) {
            TRY(check_cancelled(cx, destination->cancelled));
            poll(NULL, 0, RETRY_MS);
        }
    } else {
        if (exists && access(destination->target, W_OK) != 0) return fail_to_write(cx, destination);
        destination->descriptor = open_draft(destination, exists ? 0600 : 0666);
    }
    if (destination->descriptor < 0) return fail_to_write(cx, destination);
    destination->owns_descriptor = true;
    if (!exists || !destination->is_draft) return true;
    /* The new file must be open to no more people than the old one. */
    bool has_group = fchown(destination->descriptor, info.st_uid, info.st_gid) == 0 ||
                     fchown(destination->descriptor, (uid_t)-1, info.st_gid) == 0;
    (void)fchmod(destination->descriptor, info.st_mode & (has_group ? 0777 : 0707));
    return true;
}

static bool set_up(Context *cx, Destination *destination, const char *path, bool in_place) {
    bool is_standard = path ? strcmp(path, "-") == 0 : destination->descriptor == STDOUT_FILENO;
    (void)snprintf(destination->name, PATH_MAX, "%s", is_standard ? "standard output" : path ? path : "the output");
    if (path) {
        errno = *path ? ENAMETOOLONG : ENOENT;
        if (!*path || snprintf(destination->target, PATH_MAX, "%s", path) >= PATH_MAX ||
            !follow_links(destination->target)) {
            return fail_to_write(cx, destination);
        }
        destination->descriptor = descriptor_named(destination->target);
        if (destination->descriptor < 0) TRY(open_path(cx, destination, in_place));
    }
    struct stat info;
    if (fstat(destination->descriptor, &info) != 0) return fail_to_write(cx, destination);
    destination->is_pipe = S_ISFIFO(info.st_mode) || S_ISSOCK(info.st_mode);
#ifdef F_SETPIPE_SZ
    if (S_ISFIFO(info.st_mode)) (void)fcntl(destination->descriptor, F_SETPIPE_SZ, PIPE_BYTES);
#endif
    return true;
}

Destination *destination_open(Context *cx, const char *path, int descriptor, bool in_place,
                              const _Atomic bool *cancelled) {
    Destination *destination = mem_zalloc(cx, sizeof *destination);
    TRY(destination);
    destination->descriptor = descriptor;
    destination->cancelled = cancelled;
    if (set_up(cx, destination, path, in_place)) return destination;
    destination_close(destination);
    return NULL;
}

void destination_close(Destination *destination) {
    if (!destination) return;
    if (destination->owns_descriptor) close(destination->descriptor);
    if (*destination->draft) unlink(destination->draft);
    mem_free(destination);
}

/* How much a pipe that is ready takes without blocking. Its pages may be only half full. */
static size_t pipe_room(int descriptor) {
#ifdef F_GETPIPE_SZ
    int size = fcntl(descriptor, F_GETPIPE_SZ), used;
    if (size > 0 && ioctl(descriptor, FIONREAD, &used) == 0)
        return (size_t)MAX(size - 2 * used - 2 * PIPE_BUF, PIPE_BUF);
#endif
    return PIPE_BUF;
}

static ssize_t write_to_pipe(int descriptor, const char *bytes, size_t size) {
    sigset_t broken_pipe, before;
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &broken_pipe, &before);
    size_t room = size > PIPE_BUF ? pipe_room(descriptor) : size;
    ssize_t put = write(descriptor, bytes, MIN(size, room));
    int failure = errno;
    if (put < (ssize_t)MIN(size, room)) sigtimedwait(&broken_pipe, NULL, &(struct timespec){0});
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = failure;
    return put;
}

/* Lets the disk work while rows are still being made, so that little is left for destination_sync. */
static void start_storing(Destination *destination) {
#ifdef SYNC_FILE_RANGE_WRITE
    off_t end = destination->is_draft ? lseek(destination->descriptor, 0, SEEK_CUR) / STORE_BYTES * STORE_BYTES : 0;
    if (end <= destination->stored) return;
    (void)sync_file_range(destination->descriptor, destination->stored, end - destination->stored,
                          SYNC_FILE_RANGE_WRITE);
    destination->stored = end;
#else
    (void)destination;
#endif
}

bool destination_write(Context *cx, Destination *destination, const char *bytes, size_t size) {
    bool must_wait = destination->is_pipe;
    while (size) {
        if (must_wait) TRY(descriptor_wait(cx, destination->descriptor, POLLOUT, destination->cancelled));
        ssize_t put = destination->is_pipe ? write_to_pipe(destination->descriptor, bytes, size)
                                           : write(destination->descriptor, bytes, size);
        if (put < 0 && errno != EINTR && errno != EAGAIN) return fail_to_write(cx, destination);
        must_wait |= put < 0;
        bytes += MAX(put, 0);
        size -= (size_t)MAX(put, 0);
    }
    start_storing(destination);
    return true;
}

/* Otherwise a power cut could leave the name on a file that lacks its rows. Some file systems also report a failed
 * write only now. */
bool destination_sync(Context *cx, Destination *destination) {
    if (!destination->is_draft || fsync(destination->descriptor) == 0 || errno == EINVAL) return true;
    return fail_to_write(cx, destination);
}

static bool give_name(Context *cx, Destination *destination) {
    if (!*destination->draft) {
        char self[32];
        (void)snprintf(self, sizeof self, "/proc/self/fd/%d", destination->descriptor);
        if (linkat(AT_FDCWD, self, AT_FDCWD, destination->target, AT_SYMLINK_FOLLOW) == 0) return true;
        name_draft(destination);
        if (linkat(AT_FDCWD, self, AT_FDCWD, destination->draft, AT_SYMLINK_FOLLOW) != 0) {
            *destination->draft = '\0';
            return fail_to_write(cx, destination);
        }
    }
    if (rename(destination->draft, destination->target) != 0) return fail_to_write(cx, destination);
    *destination->draft = '\0';
    return true;
}

bool destination_publish(Context *cx, Destination *destination) {
    if (!destination->is_draft) return true;
    TRY(destination_sync(cx, destination));
    destination->is_draft = false;
    TRY(give_name(cx, destination));
    /* The name is on the disk only once its folder is. One that may be written but not read cannot be synced. */
    AUTO_DESCRIPTOR int folder = open_folder(destination, O_RDONLY | O_DIRECTORY, 0);
    return folder < 0 || sync_folder(folder) || fail_to_write(cx, destination);
}
