/* Opening a file that a statement writes. */
#pragma once

#include "engine/connection.h"

/* Fills in the pool and the cancel flag of `spec`. */
bool open_writer(Context *cx, WeirConnection *connection, WriterSpec spec, OpenWriter *output);
void close_writer(OpenWriter *output);
