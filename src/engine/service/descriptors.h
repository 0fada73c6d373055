/* Files and folders that are closed at the end of a block, and folders that outlast a crash. */
#pragma once

#include <dirent.h>
#include <unistd.h>

#include "base/context.h"

static inline void descriptor_cleanup(const int *descriptor) {
    if (*descriptor >= 0) close(*descriptor);
}
#define AUTO_DESCRIPTOR CLEANUP(descriptor_cleanup)

static inline void folder_cleanup(DIR **folder) {
    if (*folder) closedir(*folder);
}
#define AUTO_FOLDER CLEANUP(folder_cleanup)

/* Unless it is there. */
bool make_folder(Context *cx, const char *folder);
