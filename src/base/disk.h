/* Files and folders as POSIX has them. Those that take no Context set errno on failure. */
#pragma once

#include <dirent.h>
#include <unistd.h>

#include "base/context.h"

/* Goes on after a short write or a signal. */
bool write_all(int descriptor, const void *bytes, size_t size, uint64_t offset);
/* Calls `visit` with each name in the folder at `descriptor` until it returns false. */
bool visit_names(int descriptor, bool (*visit)(void *visitor, const char *name), void *visitor);
/* Takes room for those bytes of a file that is open for reading too. Gives an errno, or 0. */
int take_room(int descriptor, uint64_t offset, uint64_t size);
/* Makes the names in it outlast a crash, where the file system needs and allows that. */
bool sync_folder(int descriptor);
/* The same for the folder that holds `path`, if that may be opened. */
bool sync_parent(const char *path);
/* Unless it is there. It outlasts a crash. */
bool make_folder(Context *cx, const char *folder);

/* A file in the folder at `descriptor` that only takes up room, to be given back when the disk is full. */
#define RESERVE_FILE "reserve"
/* Makes it that large, or as large as the disk allows. */
void reserve_hold(int descriptor, uint64_t size);
/* Gives some of it back. False if none is left. */
bool reserve_spend(int descriptor);

static inline void descriptor_cleanup(const int *descriptor) {
    if (*descriptor >= 0) close(*descriptor);
}
#define AUTO_DESCRIPTOR CLEANUP(descriptor_cleanup)

static inline void folder_cleanup(DIR **folder) {
    if (*folder) closedir(*folder);
}
#define AUTO_FOLDER CLEANUP(folder_cleanup)
