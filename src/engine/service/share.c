#include "engine/service/share.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/disk.h"
#include "engine/service/service.h"

#define UNPUBLISHED "unpublished-"
#define DELIVERED "delivered-"
#define CHECKPOINT_PATH "%s/%020" PRIu64

static bool cannot(Context *cx, const char *action, const char *folder) {
    FAIL(cx, WEIR_ERROR_IO, "cannot %s in '%s': %s", action, folder, strerror(errno));
}

const char *share_folder(Context *cx, const char *group_folder, size_t partition) {
    const char *folder = arena_printf(cx, "%s/%zu", group_folder, partition);
    return folder && make_folder(cx, folder) ? folder : NULL;
}

/* A symbolic link is made whole or not at all, and only once. */
const char *share_folder_id(Context *cx, const char *group_folder, size_t partition_count) {
    const char *path = arena_printf(cx, "%s/id", group_folder);
    const char *own = arena_printf(cx, "%zu-partitions-%016" PRIx64, partition_count, random_id());
    TRY(path && own && make_folder(cx, group_folder));
    char id[64];
    ssize_t length = symlink(own, path) == 0 || errno == EEXIST ? readlink(path, id, sizeof id - 1) : -1;
    TRY(length >= 0 || cannot(cx, "write", group_folder));
    id[length] = '\0';
    if (strtoull(id, NULL, 10) == partition_count) return arena_string(cx, id, (size_t)length);
    FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, "keys have moved, so start a new group on a new topic",
              "the topic has %zu partitions, and had %llu when its group began", partition_count,
              strtoull(id, NULL, 10));
}

typedef struct Latest {
    uint64_t number, delivered;
} Latest;

static bool has_prefix(const char *name, const char *prefix) {
    return strncmp(name, prefix, strlen(prefix)) == 0;
}

/* With `known`, deletes what that makes useless: drafts, older notes, and all but the last two checkpoints. */
static bool find_latest(Context *cx, const Share *share, const Latest *known, Latest *latest) {
    AUTO_FOLDER DIR *folder = opendir(share->folder);
    TRY(folder || cannot(cx, "read", share->folder));
    *latest = (Latest){0};
    for (const struct dirent *entry; errno = 0, (entry = readdir(folder));) {
        const char *name = entry->d_name;
        uint64_t number = strtoull(name, NULL, 10);
        uint64_t delivered = has_prefix(name, DELIVERED) ? strtoull(name + strlen(DELIVERED), NULL, 10) : 0;
        *latest = (Latest){MAX(latest->number, number), MAX(latest->delivered, delivered)};
        if (known && ((number && number + 1 < known->number) || (delivered && delivered < known->delivered) ||
                      has_prefix(name, UNPUBLISHED)))
            unlinkat(dirfd(folder), name, 0);
    }
    return errno == 0 || cannot(cx, "read", share->folder);
}

static bool fence(Context *cx, Share *share) {
    share->is_fenced = true;
    FAIL(cx, WEIR_ERROR_IO, "another server has taken over partition %zu", share->partition);
}

bool share_open_latest(Context *cx, Share *share, Extent *extent) {
    Latest latest;
    *extent = (Extent){0};
    TRY(find_latest(cx, share, NULL, &latest));
    share->number = latest.number;
    share->delivered = latest.delivered;
    if (share->number == 0) return true;
    AUTO_VEC Bytes path = {0};
    TRY(bytes_printf(cx, &path, CHECKPOINT_PATH, share->folder, share->number));
    TRY(extent->spill = mem_alloc(cx, sizeof(Spill)));
    *extent->spill = (Spill){.references = 1, .descriptor = open(path.items, O_RDONLY | O_CLOEXEC)};
    struct stat status;
    if (extent->spill->descriptor < 0 || fstat(extent->spill->descriptor, &status) != 0)
        return errno == ENOENT ? fence(cx, share) : cannot(cx, "read a checkpoint", share->folder);
    extent->size = (uint64_t)status.st_size;
    return true;
}

typedef struct Draft {
    int descriptor;
    uint64_t size;
} Draft;

static bool append(void *state, Context *cx, const void *bytes, size_t size) {
    Draft *draft = state;
    if (!write_all(draft->descriptor, bytes, size, draft->size))
        FAIL(cx, WEIR_ERROR_IO, "cannot write a checkpoint of the group: %s", strerror(errno));
    draft->size += size;
    return true;
}

/* A number is free again once it has been swept, but by then later ones are there. Whatever fails after the link leaves
 * it open who has the number, so the partition is started anew. */
bool share_publish(Context *cx, Share *share, const Image *image) {
    AUTO_VEC Bytes draft = {0};
    AUTO_VEC Bytes path = {0};
    TRY(bytes_printf(cx, &draft, "%s/" UNPUBLISHED "XXXXXX", share->folder));
    TRY(bytes_printf(cx, &path, CHECKPOINT_PATH, share->folder, share->number + 1));
    AUTO_DESCRIPTOR int file = mkostemp(draft.items, O_CLOEXEC);
    if (file < 0) return cannot(cx, "write a checkpoint", share->folder);
    bool is_written =
        image_write(cx, image, append, &(Draft){file, 0}) && (fsync(file) == 0 || cannot(cx, "sync", share->folder));
    bool is_linked = is_written && link(draft.items, path.items) == 0;
    if (is_written && !is_linked && errno != EEXIST && errno != ENOENT) is_written = cannot(cx, "link", share->folder);
    unlink(draft.items);
    TRY(is_written);
    Latest latest;
    if (!is_linked || !sync_parent(path.items) || !find_latest(cx, share, NULL, &latest) ||
        latest.number != share->number + 1)
        return fence(cx, share);
    share->number++;
    (void)find_latest(cx, share, &latest, &(Latest){0});
    return true;
}

void share_note_delivered(Share *share, uint64_t position) {
    if (position <= share->delivered) return;
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/" DELIVERED "%" PRIu64, share->folder, position) >= (int)sizeof path) return;
    AUTO_DESCRIPTOR int note = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    if (note >= 0) share->delivered = position;
}
