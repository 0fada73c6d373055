/* Batches to CSV, TSV or JSON Lines. One thread uses a writer. */
#pragma once

#include "base/thread_pool.h"
#include "column/cursor.h"
#include "io/options.h"

typedef struct Writer Writer;

typedef struct WriterSpec {
    /* Its ending picks the format, unless the options do, and the compression; the default is plain CSV. A regular
     * file appears at writer_finish, whole. NULL means `descriptor`, which is left open, and "-" standard output. */
    const char *path;
    int descriptor;
    bool uses_descriptor;    /* though there is a path, which then only picks the form */
    bool has_header_already; /* the rows go on from earlier ones */
    bool is_live;            /* write a file in place, so that others see each flush */
    Span span;               /* where the query names it, for errors while opening */
    FileOptions options;
    Schema schema;
    ThreadPool *pool;              /* or NULL */
    const _Atomic bool *cancelled; /* or NULL; ends a write that waits on a full pipe */
} WriterSpec;

/* Copies what it needs of `spec`. Writes nothing yet, not even the header. */
Writer *writer_open(Context *cx, const WriterSpec *spec);
/* Queues the rows, retaining the columns. Stamps are ignored. */
bool writer_write(Context *cx, Writer *writer, const Batch *batch);
/* Sends the header and every queued row to the system. */
bool writer_flush(Context *cx, Writer *writer);
/* Later rows have this schema, and a header of their own, in the same output. */
bool writer_restart(Context *cx, Writer *writer, Schema schema);
/* Writes all that is left but publishes nothing, so that several files can be completed before any appears. */
bool writer_complete(Context *cx, Writer *writer);
/* Completes the output, if that is still to do, and gives the file its name. */
bool writer_finish(Context *cx, Writer *writer);
/* Without writer_finish, queued rows and an unpublished file are discarded. Accepts NULL. */
void writer_close(Writer *writer);

/* A write fails with WEIR_ERROR_CLOSED when nobody reads the pipe any more. No SIGPIPE is raised. */
