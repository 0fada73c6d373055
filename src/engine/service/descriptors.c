#include "engine/service/descriptors.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "store/folder.h"

bool make_folder(Context *cx, const char *folder) {
    if ((mkdir(folder, 0700) == 0 || errno == EEXIST) && sync_parent(folder)) return true;
    FAIL(cx, WEIR_ERROR_IO, "cannot make the folder '%s': %s", folder, strerror(errno));
}
