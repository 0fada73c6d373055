/* After a crash a sink's file is cut back to the checkpoint and written again, which cannot be done to one that has
 * been rotated since. So each such sink leaves a trail: where its present file began, and how far it has come. A trail
 * is never synced and may fail to be written; without it rows are repeated, and none is lost. */
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/disk.h"
#include "engine/service/state.h"

#define PREFIX "sink-"

typedef struct Trail {
    uint64_t before; /* the last position of the earlier files */
    FileMark start;
    uint64_t last;
} Trail;

typedef struct TrailName {
    char text[32];
} TrailName;

static TrailName trail_name(const Duty *duty) {
    TrailName name;
    (void)snprintf(name.text, sizeof name.text, PREFIX "%016" PRIx64, outbox_id(duty->outbox));
    return name;
}

static int open_trail(const Duty *duty, int flags) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", duty->service->folder.items, trail_name(duty).text);
    return open(path, flags | O_CLOEXEC, 0600);
}

static void write_trail(const Duty *duty, const void *bytes, size_t size, off_t offset) {
    AUTO_DESCRIPTOR int file = open_trail(duty, O_WRONLY | O_CREAT);
    (void)!pwrite(file, bytes, size, offset);
}

void trail_begin(const Duty *duty) {
    uint64_t position = outbox_last_delivered(duty->outbox);
    write_trail(duty, &(Trail){position, duty->file, position}, sizeof(Trail), 0);
}

void trail_extend(const Duty *duty) {
    write_trail(duty, &(uint64_t){outbox_last_delivered(duty->outbox)}, sizeof(uint64_t), offsetof(Trail, last));
}

bool trail_follow(Context *cx, Duty *duty) {
    AUTO_DESCRIPTOR int file = open_trail(duty, O_RDONLY);
    Trail trail;
    if (file < 0 || read(file, &trail, sizeof trail) != sizeof trail) return true;
    if (trail.start.inode && trail.before >= outbox_last_delivered(duty->outbox)) duty->file = trail.start;
    struct stat status;
    bool is_there = stat(duty->relation->declaration->path.text, &status) == 0 && status.st_ino == duty->file.inode &&
                    (uint64_t)status.st_size >= duty->file.length;
    return outbox_delivered(cx, duty->outbox, is_there ? trail.before : trail.last);
}

void trails_sweep(const Service *service) {
    AUTO_FOLDER DIR *folder = opendir(service->folder.items);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        bool is_kept = strncmp(entry->d_name, PREFIX, strlen(PREFIX)) != 0;
        FOR_EACH (duty, service->duties)
            is_kept |= (*duty)->outbox && strcmp(trail_name(*duty).text, entry->d_name) == 0;
        if (!is_kept) unlinkat(dirfd(folder), entry->d_name, 0);
    }
}
