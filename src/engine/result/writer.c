/* Results to a file or a descriptor. The file is opened with the first result, which tells whether it is live. */
#include "engine/output_file.h"
#include "engine/result/result.h"

struct WeirWriter {
    Handle handle;
    char *path; /* or NULL */
    int descriptor;
    FileOptions options;
    OpenWriter output;
    bool has_failed;
};

static void writer_destroy(Handle *handle) {
    WeirWriter *writer = (WeirWriter *)handle;
    close_writer(&writer->output);
    mem_free(writer->path);
}

static bool writer_new(Context *cx, WeirConnection *connection, const char *path, int descriptor, const char *format,
                       WeirWriter **out) {
    FileOptions options = {0};
    if (format) TRY(file_options_set(cx, &options, "format", format, (Span){0}));
    AUTO_FREE char *copy = NULL;
    if (path) {
        TRY(copy = mem_alloc(cx, strlen(path) + 1));
        memcpy(copy, path, strlen(path) + 1);
    }
    TRY(*out = handle_new(cx, connection, sizeof **out, writer_destroy));
    (*out)->path = MOVE(copy);
    (*out)->descriptor = descriptor;
    (*out)->options = options;
    return true;
}

WeirStatus weir_writer_to_path(WeirConnection *connection, const char *path, const char *format, WeirWriter **writer,
                               WeirError *error) {
    *writer = NULL;
    return CALL(connection, error, writer_new(cx, connection, path, -1, format, writer));
}

WeirStatus weir_writer_to_descriptor(WeirConnection *connection, int descriptor, const char *format,
                                     WeirWriter **writer, WeirError *error) {
    *writer = NULL;
    return CALL(connection, error, writer_new(cx, connection, NULL, descriptor, format, writer));
}

static bool begin(Context *cx, WeirWriter *writer, const WeirResult *result) {
    if (writer->output.writer) return writer_restart(cx, writer->output.writer, result->schema);
    WriterSpec spec = {.path = writer->path,
                       .descriptor = writer->descriptor,
                       .is_live = result->is_live,
                       .options = writer->options,
                       .schema = result->schema};
    return open_writer(cx, writer->handle.connection, spec, &writer->output);
}

/* What a live run has found final stays true when the run fails. */
static bool fail_run(Context *cx, const OpenWriter *output, const WeirResult *result) {
    Error error = cx->error;
    if (result->is_live) (void)writer_flush(cx, output->writer);
    cx->error = error;
    return false;
}

static bool write_rows(Context *cx, const OpenWriter *output, WeirResult *result) {
    for (Tick deadline = TICK_MIN; !result->is_done || result->has_failed;) {
        AUTO_BATCH Batch *batch = NULL;
        if (!result_next(cx, result, deadline, &batch)) return fail_run(cx, output, result);
        TRY(batch ? writer_write(cx, output->writer, batch) : writer_flush(cx, output->writer));
        deadline = batch ? TICK_MIN : TICK_MAX;
    }
    return true;
}

static bool usable(Context *cx, const WeirWriter *writer) {
    if (writer->has_failed) FAIL(cx, WEIR_ERROR_USAGE, "the output is incomplete, since an earlier write failed");
    return true;
}

static bool write_result(Context *cx, WeirWriter *writer, WeirResult *result) {
    if (result->handle.connection != writer->handle.connection) {
        FAIL(cx, WEIR_ERROR_USAGE, "the writer and the result belong to different connections");
    }
    TRY(usable(cx, writer));
    writer->has_failed = !begin(cx, writer, result) || !write_rows(cx, &writer->output, result);
    return !writer->has_failed;
}

WeirStatus weir_writer_write(WeirWriter *writer, WeirResult *result, WeirError *error) {
    return CALL(writer->handle.connection, error, write_result(cx, writer, result));
}

static bool commit(Context *cx, WeirWriter *writer) {
    const OpenWriter *output = &writer->output;
    TRY(usable(cx, writer));
    writer->has_failed = output->writer && !writer_finish(cx, output->writer);
    close_writer(&writer->output);
    return !writer->has_failed;
}

WeirStatus weir_writer_commit(WeirWriter *writer, WeirError *error) {
    return CALL(writer->handle.connection, error, commit(cx, writer));
}

void weir_writer_free(WeirWriter *writer) {
    handle_dispose((Handle *)writer, true);
}
