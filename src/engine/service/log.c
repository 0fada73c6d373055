#include "engine/service/log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/disk.h"
#include "engine/service/locked.h"

enum {
    ALIGNMENT = 8,
    ROOM_STEP = 1 << 20,
    ZERO_STEP = 256 << 10, /* divides ROOM_STEP */
    SMALL_FRAME = 16 << 10,
    KEPT_BUFFER = 4 << 20,
};

typedef struct FrameHead {
    uint64_t number, size, checksum, own_checksum;
} FrameHead;

/* Each is woken on its own: all whose frame is on the disk, and one of the others, to write the next. */
typedef struct Waiter {
    uint64_t frame;
    sem_t wake;
    struct Waiter *next;
} Waiter;

struct Log {
    char *folder; /* NULL if it only numbers the frames */
    int directory, file;
    uint64_t salt, first; /* of the present file, or of the replay */

    pthread_mutex_t lock;
    Waiter *waiters;
    Bytes open; /* the next frame, after room for its head; or empty */
    uint64_t open_number;
    _Atomic uint64_t end; /* where it will be written */
    uint64_t room;        /* the size of the file */
    _Atomic uint64_t durable;
    int failure; /* an errno */

    bool is_writing; /* then these are the writer's */
    Bytes closed;
    uint64_t filled; /* the file has been written up to here */
};

typedef struct FileName {
    char text[32];
} FileName;

static FileName file_name(uint64_t first) {
    FileName name;
    (void)snprintf(name.text, sizeof name.text, "%016" PRIx64 ".log", first);
    return name;
}

static uint64_t round_up(uint64_t size, uint64_t step) {
    return (size + step - 1) / step * step;
}

static bool fail(Context *cx, const Log *log, const char *action, int number) {
    FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0}, number == ENOSPC ? "free some space, and try again" : NULL,
              "cannot %s the log in '%s': %s", action, log->folder, strerror(number));
}

static bool is_broken(Context *cx, const Log *log) {
    if (!log->failure) return false;
    fail(cx, log, "write", log->failure);
    error_hint(cx, "mend the disk, and start the server again: all that was acknowledged is safe");
    return true;
}

Log *log_new(Context *cx, const char *folder, uint64_t first, uint64_t salt) {
    AUTO_VEC Bytes name = {0};
    AUTO_FREE Log *log = mem_alloc(cx, sizeof *log);
    TRY(log && (!folder || bytes_printf(cx, &name, "%s", folder)));
    *log = (Log){.folder = name.items,
                 .directory = folder ? open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1,
                 .file = -1,
                 .salt = salt,
                 .first = first,
                 .lock = PTHREAD_MUTEX_INITIALIZER,
                 .open_number = first,
                 .durable = first - 1};
    TRY(!folder || log->directory >= 0 || fail(cx, log, "open", errno));
    name.items = NULL;
    return MOVE(log);
}

void log_free(Log *log) {
    if (!log) return;
    descriptor_cleanup(&log->file);
    descriptor_cleanup(&log->directory);
    vec_free(&log->open);
    vec_free(&log->closed);
    mem_free(log->folder);
    mem_free(log);
}

static uint64_t head_checksum(const Log *log, const FrameHead *head) {
    return XXH3_64bits_withSeed(head, offsetof(FrameHead, own_checksum), log->salt);
}

/* ---- Files ---- */

/* The first frame of the next file in the folder. */
static bool next_file(DIR *folder, uint64_t *first) {
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        *first = strtoull(entry->d_name, NULL, 16);
        if (strcmp(entry->d_name, file_name(*first).text) == 0) return true;
    }
    return false;
}

bool log_exists(const char *name, bool has_frames) {
    AUTO_FOLDER DIR *folder = opendir(name);
    struct stat status;
    for (uint64_t first; next_file(folder, &first);) {
        if (!has_frames || (fstatat(dirfd(folder), file_name(first).text, &status, 0) == 0 && status.st_size))
            return true;
    }
    return false;
}

void log_trim(Log *log, uint64_t first) {
    AUTO_FOLDER DIR *folder = opendir(log->folder);
    for (uint64_t other; next_file(folder, &other);) {
        if (other < first) unlinkat(log->directory, file_name(other).text, 0);
    }
}

bool log_begin(Context *cx, Log *log) {
    int file = openat(log->directory, file_name(log->open_number).text, O_RDWR | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (file < 0) return fail(cx, log, "continue", errno);
    descriptor_cleanup(&log->file);
    log->file = file;
    log->first = log->open_number;
    log->end = log->room = log->filled = 0;
    if (fsync(file) != 0 || !sync_folder(log->directory)) log->failure = errno;
    return !is_broken(cx, log);
}

bool log_rotate(Context *cx, Log *log, uint64_t *first) {
    LOCKED(&log->lock);
    *first = log->open_number;
    if (!log->folder) log->end = 0;
    return !is_broken(cx, log) && (log->file < 0 || log->first == *first || log_begin(cx, log));
}

void log_hold_room(const Log *log, uint64_t size) {
    if (log->folder) reserve_hold(log->directory, size);
}

/* ---- Replay ---- */

typedef struct Mapping {
    char *bytes;
    size_t size;
} Mapping;

static void unmap(Mapping *mapping) {
    if (mapping->size) munmap(mapping->bytes, mapping->size);
}

/* Its frames may not have reached the disk before the process died, and must before they have any effect. */
static bool map_file(Context *cx, const Log *log, Mapping *mapping, bool *exists) {
    int file = openat(log->directory, file_name(log->open_number).text, O_RDONLY | O_CLOEXEC);
    *exists = file >= 0;
    if (file < 0) return errno == ENOENT || fail(cx, log, "read", errno);
    struct stat status;
    bool is_read = fstat(file, &status) == 0 && fsync(file) == 0;
    if (is_read && status.st_size) {
        mapping->bytes = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
        is_read = mapping->bytes != MAP_FAILED;
        mapping->size = is_read ? (size_t)status.st_size : 0;
    }
    int number = errno;
    close(file);
    return is_read || fail(cx, log, "read", number);
}

static const FrameHead *frame_at(const Log *log, const Mapping *mapping, size_t at) {
    if (at + sizeof(FrameHead) > mapping->size) return NULL;
    const FrameHead *head = (const FrameHead *)(mapping->bytes + at);
    bool is_whole = head->number >= log->open_number && head->size <= mapping->size - at - sizeof *head &&
                    head->own_checksum == head_checksum(log, head) &&
                    head->checksum == XXH3_64bits_withSeed(head + 1, head->size, log->salt);
    return is_whole ? head : NULL;
}

static bool damaged(Context *cx, const Log *log) {
    FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0},
              "restore a backup; or, to go on from the last checkpoint without the rows since, move that folder away",
              "the log in '%s' is damaged at frame %016" PRIx64, log->folder, log->open_number);
}

/* A frame is written only once the one before is on the disk, so nothing whole can follow one that was torn. */
static bool replay_file(Context *cx, Log *log, const Mapping *mapping, FrameReader *read, void *state) {
    size_t at = 0;
    for (const FrameHead *head; (head = frame_at(log, mapping, at)) && head->number == log->open_number;) {
        log->durable = log->open_number++;
        TRY(read(state, cx, head->number, (const char *)(head + 1), head->size));
        at += round_up(sizeof *head + head->size, ALIGNMENT);
    }
    for (; at < mapping->size; at += ALIGNMENT) {
        if (frame_at(log, mapping, at)) return damaged(cx, log);
    }
    return true;
}

bool log_replay(Context *cx, Log *log, FrameReader *read, void *state) {
    for (uint64_t first = 0; first != log->open_number;) {
        CLEANUP(unmap) Mapping mapping = {0};
        bool exists;
        first = log->open_number;
        TRY(map_file(cx, log, &mapping, &exists) && (exists || first != log->first || damaged(cx, log)));
        TRY(replay_file(cx, log, &mapping, read, state));
    }
    AUTO_FOLDER DIR *folder = opendir(log->folder);
    for (uint64_t other; next_file(folder, &other);) {
        if (other > log->open_number) return damaged(cx, log);
    }
    return true;
}

/* ---- Writing ---- */

bool log_append(Context *cx, Log *log, const void *bytes, size_t size, uint64_t *frame) {
    LOCKED(&log->lock);
    TRY(!is_broken(cx, log));
    size_t used = MAX(log->open.count, sizeof(FrameHead));
    uint64_t end = log->end + used + size + ALIGNMENT;
    if (log->folder && end > log->room) {
        uint64_t room = round_up(end, ROOM_STEP);
        int number = take_room(log->file, log->room, room - log->room);
        /* It may have taken all that was left. */
        if (number && ftruncate(log->file, (off_t)log->room) != 0) number = errno;
        if (number) return fail(cx, log, "add to", number);
        log->room = room;
    }
    TRY(vec_reserve(cx, &log->open, sizeof(FrameHead) + size + ALIGNMENT));
    memcpy(log->open.items + used, bytes, size);
    log->open.count = used + size;
    *frame = log->open_number;
    return true;
}

/* To sync a block that was never written, a file system must commit its journal too. Zeros ahead of small frames
 * spare the next few hundred that. */
static bool fill_ahead(Log *log, uint64_t end) {
    static const char zeros[4096];
    bool is_due = end > log->filled && log->closed.count < SMALL_FRAME;
    log->filled = MAX(log->filled, end);
    for (uint64_t limit = round_up(end, ZERO_STEP); is_due && log->filled < limit;) {
        size_t size = sizeof zeros - log->filled % sizeof zeros;
        TRY(write_all(log->file, zeros, size, log->filled));
        log->filled += size;
    }
    return true;
}

/* Gives an errno, or 0. */
static int write_frame(Log *log, uint64_t number, uint64_t offset) {
    Bytes *frame = &log->closed;
    FrameHead head = {.number = number, .size = frame->count - sizeof head};
    head.checksum = XXH3_64bits_withSeed(frame->items + sizeof head, head.size, log->salt);
    head.own_checksum = head_checksum(log, &head);
    memcpy(frame->items, &head, sizeof head);
    bool is_written = write_all(log->file, frame->items, frame->count, offset) &&
                      fill_ahead(log, offset + frame->count) && fdatasync(log->file) == 0;
    return is_written ? 0 : errno;
}

static Waiter *take_due_waiters(Log *log) {
    Waiter *due = NULL;
    bool has_writer = false;
    for (Waiter **place = &log->waiters, *waiter; (waiter = *place);) {
        bool is_over = waiter->frame <= log->durable || log->failure;
        if (!is_over && has_writer) {
            place = &waiter->next;
            continue;
        }
        has_writer |= !is_over;
        *place = waiter->next;
        waiter->next = due;
        due = waiter;
    }
    return due;
}

/* Lets go of the lock. */
static void commit_open_frame(Log *log) {
    Bytes spare = log->closed;
    log->closed = log->open;
    log->open = spare;
    log->is_writing = true;
    uint64_t number = log->open_number++, offset = log->end;
    log->end += round_up(log->closed.count, ALIGNMENT);
    pthread_mutex_unlock(&log->lock);
    int failure = log->folder ? write_frame(log, number, offset) : 0;
    log->closed.count = 0;
    if (log->closed.capacity > KEPT_BUFFER) vec_free(&log->closed);
    pthread_mutex_lock(&log->lock);
    log->is_writing = false;
    log->failure = failure;
    if (!failure) log->durable = number;
    Waiter *due = take_due_waiters(log);
    pthread_mutex_unlock(&log->lock);
    for (Waiter *next; due; due = next) {
        next = due->next;
        sem_post(&due->wake);
    }
}

/* Lets go of the lock. */
static void await_writer(Log *log, uint64_t frame) {
    Waiter waiter = {.frame = frame, .next = log->waiters};
    sem_init(&waiter.wake, 0, 0);
    log->waiters = &waiter;
    pthread_mutex_unlock(&log->lock);
    while (sem_wait(&waiter.wake) != 0) continue;
    sem_destroy(&waiter.wake);
}

bool log_sync(Context *cx, Log *log, uint64_t frame, bool *has_written) {
    *has_written = false;
    while (frame > log->durable) {
        pthread_mutex_lock(&log->lock);
        bool is_durable = frame <= log->durable;
        if (is_durable || is_broken(cx, log)) {
            pthread_mutex_unlock(&log->lock);
            return is_durable;
        }
        if (log->is_writing) {
            await_writer(log, frame);
        } else {
            commit_open_frame(log);
            *has_written = true;
        }
    }
    return true;
}

uint64_t log_last_appended(Log *log) {
    LOCKED(&log->lock);
    return log->open_number - (log->open.count == 0);
}

uint64_t log_last_durable(const Log *log) {
    return log->durable;
}

uint64_t log_bytes(const Log *log) {
    return log->end;
}
