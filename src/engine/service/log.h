/* The server's log: numbered frames, each of which is there whole or not at all. A frame holds all that was appended
 * while the one before was being written, so many callers share one fsync. A file holds the frames since one
 * checkpoint, and is named after the first. docs/storage.md has the layout.
 *
 * Appending and rotating take turns; any thread may do the rest at any time. */
#pragma once

#include "base/vec.h"

typedef struct Log Log;

/* It goes on at frame `first`. `salt` is mixed into the checksums, so that no row can pass for a frame.
 * With no folder it keeps nothing, and is never begun, replayed or trimmed. */
Log *log_new(Context *cx, const char *folder, uint64_t first, uint64_t salt);
void log_free(Log *log); /* accepts NULL */

/* Whether the folder has a file of a log; with `has_frames`, one that is not empty. */
bool log_exists(const char *folder, bool has_frames);

/* Passes on each frame from `first` on. One that a crash has torn is the end; any other fault is an error. */
typedef bool FrameReader(void *state, Context *cx, uint64_t frame, const char *bytes, size_t size);
bool log_replay(Context *cx, Log *log, FrameReader *read, void *state);
/* Starts a file at the next frame. Nothing is appended before this. */
bool log_begin(Context *cx, Log *log);
/* The same if it has begun, once all that was appended is on the disk. Tells the number of that frame. */
bool log_rotate(Context *cx, Log *log, uint64_t *first);
/* Deletes the files before the one that starts at `first`. */
void log_trim(Log *log, uint64_t first);

/* Takes room on the disk, so that a full one refuses the bytes here. Tells which frame they are in. */
bool log_append(Context *cx, Log *log, const void *bytes, size_t size, uint64_t *frame);
/* Waits until that frame is on the disk, and tells whether this call wrote it. After one failure, it and log_append
 * always fail. */
bool log_sync(Context *cx, Log *log, uint64_t frame, bool *has_written);
uint64_t log_last_appended(Log *log);
uint64_t log_last_durable(const Log *log);
/* In the present file. */
uint64_t log_bytes(const Log *log);

/* Holds as much of that room on the disk as it can, or with 0 lets it go. */
void log_hold_room(const Log *log, uint64_t size);
