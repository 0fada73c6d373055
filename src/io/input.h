/* The bytes of a descriptor as UTF-8: unpacked if they are gzip or zstd, and converted if an encoding is named. */
#pragma once

#include "base/context.h"

typedef enum Flow { FLOW_FAILED, FLOW_DATA, FLOW_WAIT, FLOW_END } Flow;

typedef struct Input Input;

/* Reads a file from `offset` on, or a pipe where that is -1. Borrows the descriptor and the name. */
Input *input_new(Context *cx, int descriptor, int64_t offset, const char *name, const char *encoding);
void input_free(Input *input);
/* Reads these bytes, which it borrows, in place of the descriptor. */
void input_use_memory(Input *input, const char *bytes, size_t length);

/* Never blocks. FLOW_DATA adds to *count. `room` is at least 16. */
Flow input_read(Context *cx, Input *input, char *out, size_t room, size_t *count);
uint64_t input_stored_bytes(const Input *input);

/* Whether a file that began with this text would be taken for a compressed or binary one. */
bool starts_with_signature(const char *text);

bool check_cancelled(Context *cx, const _Atomic bool *cancelled);
/* Whether the descriptor becomes ready for the poll `events` within that time. */
bool descriptor_is_ready(int descriptor, short events, int milliseconds);
/* Waits until it is. */
bool descriptor_wait(Context *cx, int descriptor, short events, const _Atomic bool *cancelled);
