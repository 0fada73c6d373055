/* Cuts the files of an input, one after another, into chunks of whole records. */
#pragma once

#include "io/chunk.h"
#include "io/file_set.h"
#include "io/input.h"

typedef struct Feed {
    const FileSet *files;
    const FileOptions *options;
    Schema declared;
    const _Atomic bool *cancelled;
    Part *parts; /* one for each file */

    size_t current;
    uint64_t done_bytes;   /* of the files before it */
    bool is_line_at_fault; /* the failure concerns the current part's next line, and its message lacks the place */

    struct FileState {
        Input *input;
        int descriptor;
        bool has_ended, has_layout, has_chunks, is_after_cr;
        size_t skipped;
        char stated_delimiter;
        char last_byte; /* other than space */
    } file;

    Bytes pending; /* begins at a record */
    struct Search {
        size_t scanned, boundary;
        QuoteState quotes;
        JsonState json;
    } search;
} Feed;

/* The first four members are set, and the rest is zero. */
bool feed_init(Context *cx, Feed *feed);
void feed_free(Feed *feed);
void feed_rewind(Feed *feed);

/* Sets the chunk's part and text, reusing its buffer. Every file gives a last chunk, perhaps empty. Never blocks. */
Flow feed_next(Context *cx, Feed *feed, Chunk *chunk);
/* Waits for a pipe's next bytes, and then briefly for more, so that a burst is seen whole. */
bool feed_await(Context *cx, Feed *feed);
uint64_t feed_done_bytes(const Feed *feed);
