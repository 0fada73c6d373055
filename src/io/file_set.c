#include "io/file_set.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/input.h"
#include "io/order_spill.h"

enum { PIPE_BYTES = 1 << 20, COPY_BYTES = 256 << 10 };

/* Without O_NONBLOCK, opening a named pipe would wait for its writer. */
#define READ_FLAGS (O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)

static bool fail_to_open(Context *cx, const char *path) {
    FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0},
              errno == ENOENT && *path != '/' ? "a path counts from the current folder" : NULL, "cannot open %s: %s",
              path, strerror(errno));
}

static bool add_path(Context *cx, FileSet *files, const char *path) {
    char *copy = arena_bytes(cx, &files->arena, strlen(path) + 1);
    TRY(copy);
    memcpy(copy, path, strlen(path) + 1);
    return vec_push(cx, &files->paths, copy);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool open_glob(Context *cx, FileSet *files, const char *pattern) {
    if (strstr(pattern, "**")) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, (Span){0}, "write one * for each level of folders, as in logs/*/*.csv",
                  "** is not supported in %s", pattern);
    }
    CLEANUP(globfree) glob_t matches = {0};
    int status = glob(pattern, GLOB_ERR | GLOB_NOSORT, NULL, &matches);
    if (status && status != GLOB_NOMATCH) return fail_to_open(cx, pattern);
    for (size_t i = 0; i < matches.gl_pathc; i++) {
        struct stat info;
        if (stat(matches.gl_pathv[i], &info) != 0) return fail_to_open(cx, matches.gl_pathv[i]);
        if (S_ISDIR(info.st_mode)) continue;
        files->total_bytes += (uint64_t)info.st_size;
        TRY(add_path(cx, files, matches.gl_pathv[i]));
    }
    if (!files->paths.count) FAIL(cx, WEIR_ERROR_IO, "no file matches %s", pattern);
    qsort(files->paths.items, files->paths.count, sizeof(char *), compare_paths);
    return true;
}

bool file_set_open(Context *cx, FileSet *files, const char *path) {
    bool is_standard = strcmp(path, "-") == 0;
    if (is_standard) path = "standard input";
    files->descriptor = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, READ_FLAGS);
    if (files->descriptor < 0) {
        return errno == ENOENT && strpbrk(path, "*?[") ? open_glob(cx, files, path) : fail_to_open(cx, path);
    }
    files->is_open = true;
    struct stat info;
    if (fstat(files->descriptor, &info) != 0) return fail_to_open(cx, path);
    if (S_ISDIR(info.st_mode)) {
        error_set(cx, WEIR_ERROR_IO, (Span){0}, NULL, "%s is a folder", path);
        error_hint(cx, "name its files with a pattern, such as '%s%s*.csv'", path,
                   path[strlen(path) - 1] == '/' ? "" : "/");
        return false;
    }
    files->offset = S_ISREG(info.st_mode) ? lseek(files->descriptor, 0, SEEK_CUR) : -1;
    if (files->offset >= 0) files->total_bytes = (uint64_t)MAX(info.st_size - files->offset, 0);
#ifdef F_SETPIPE_SZ
    if (S_ISFIFO(info.st_mode)) (void)fcntl(files->descriptor, F_SETPIPE_SZ, PIPE_BYTES);
#endif
    return add_path(cx, files, path);
}

bool file_set_in_memory(Context *cx, FileSet *files, const char *name, const char *bytes, size_t length) {
    files->bytes = bytes;
    files->total_bytes = length;
    return add_path(cx, files, name);
}

void file_set_close(FileSet *files) {
    if (files->is_open) close(files->descriptor);
    vec_free(&files->paths);
    arena_free(&files->arena);
}

bool file_set_spool(Context *cx, FileSet *files, const _Atomic bool *cancelled) {
    CLEANUP(spill_close) SpillFile copy = {0};
    AUTO_FREE char *buffer = mem_alloc(cx, COPY_BYTES);
    TRY(buffer && spill_create(cx, &copy));
    for (ssize_t got = -1; got;) {
        TRY(check_cancelled(cx, cancelled) && descriptor_wait(cx, files->descriptor, POLLIN, cancelled));
        got = read(files->descriptor, buffer, COPY_BYTES);
        if (got < 0 && errno != EINTR && errno != EAGAIN) {
            FAIL(cx, WEIR_ERROR_IO, "cannot read %s: %s", files->paths.items[0], strerror(errno));
        }
        if (got > 0) TRY(spill_append(cx, &copy, buffer, (size_t)got));
    }
    close(files->descriptor);
    files->descriptor = copy.descriptor;
    files->offset = 0;
    files->total_bytes = copy.size;
    copy.is_open = false;
    return true;
}

int file_set_descriptor(Context *cx, const FileSet *files, size_t index) {
    const char *path = files->paths.items[index];
    int descriptor = files->is_open ? fcntl(files->descriptor, F_DUPFD_CLOEXEC, 0) : open(path, READ_FLAGS);
    if (descriptor < 0) fail_to_open(cx, path);
    return descriptor;
}
