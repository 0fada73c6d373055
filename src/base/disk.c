#include "base/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum { STAT_BLOCK = 512, LEAST_HELD = 4 << 10, LEAST_SPENT = 32 << 10 };

bool write_all(int descriptor, const void *bytes, size_t size, uint64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(descriptor, (const char *)bytes + done, size - done, (off_t)(offset + done));
        TRY(written >= 0 || errno == EINTR);
        if (written > 0) done += (size_t)written;
    }
    return true;
}

bool visit_names(int descriptor, bool (*visit)(void *visitor, const char *name), void *visitor) {
    int own = openat(descriptor, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *listing = own < 0 ? NULL : fdopendir(own);
    if (!listing && own >= 0) close(own);
    TRY(listing);
    const struct dirent *entry;
    while ((errno = 0, entry = readdir(listing))) {
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 && !visit(visitor, entry->d_name))
            break;
    }
    int code = entry ? 0 : errno;
    closedir(listing);
    errno = code;
    return code == 0;
}

/* Where the file system cannot, the C library reads and writes each block. */
int take_room(int descriptor, uint64_t offset, uint64_t size) {
    int failure;
    while ((failure = posix_fallocate(descriptor, (off_t)offset, (off_t)size)) == EINTR) continue;
    return failure;
}

bool sync_folder(int descriptor) {
    return fsync(descriptor) == 0 || errno == EINVAL;
}

bool sync_parent(const char *path) {
    char copy[PATH_MAX];
    (void)snprintf(copy, sizeof copy, "%s", path);
    AUTO_DESCRIPTOR int parent = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return parent >= 0 ? sync_folder(parent) : errno == EACCES;
}

bool make_folder(Context *cx, const char *folder) {
    if ((mkdir(folder, 0700) == 0 || errno == EEXIST) && sync_parent(folder)) return true;
    FAIL(cx, WEIR_ERROR_IO, "cannot make the folder '%s': %s", folder, strerror(errno));
}

/* ---- Reserves ---- */

/* A copy of the file may be all holes. */
static uint64_t room_taken(int file) {
    struct stat status;
    return fstat(file, &status) == 0 ? (uint64_t)MIN(status.st_size, status.st_blocks * STAT_BLOCK) : 0;
}

/* Some file systems give nothing of what they cannot give whole, so it asks for less and less. */
void reserve_hold(int descriptor, uint64_t size) {
    AUTO_DESCRIPTOR int file = openat(descriptor, RESERVE_FILE, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) return;
    uint64_t held = room_taken(file);
    if (held > size) (void)!ftruncate(file, (off_t)size);
    for (uint64_t step = size; held < size && step >= LEAST_HELD; step /= 2) {
        uint64_t end = MIN(held + step, size);
        if (take_room(file, 0, end) == 0) held = end;
    }
}

bool reserve_spend(int descriptor) {
    AUTO_DESCRIPTOR int file = openat(descriptor, RESERVE_FILE, O_WRONLY | O_CLOEXEC);
    uint64_t held = room_taken(file), spent = MAX(held / 4, LEAST_SPENT);
    return held && ftruncate(file, (off_t)(held - MIN(held, spent))) == 0;
}
