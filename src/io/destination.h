/* Where written bytes go: a descriptor, a pipe or device, or a file that appears whole or not at all. */
#pragma once

#include "base/context.h"

typedef struct Destination Destination;

/* A NULL path means `descriptor`, which stays open. `in_place` writes a file under its own name from the start. */
Destination *destination_open(Context *cx, const char *path, int descriptor, bool in_place,
                              const _Atomic bool *cancelled);
/* Discards a file that was not published. Accepts NULL. */
void destination_close(Destination *destination);

/* A pipe that nobody reads gives WEIR_ERROR_CLOSED, and no signal. */
bool destination_write(Context *cx, Destination *destination, const char *bytes, size_t size);
/* Waits until a file that is to be published is on the disk. */
bool destination_sync(Context *cx, Destination *destination);
bool destination_publish(Context *cx, Destination *destination);
