/* A result as an Arrow stream. */
#include <errno.h>

#include "engine/result/result.h"
#include "io/arrow_export.h"

/* A consumer pays for each record batch, so several batches go into one: as many as stay in the cache together. */
enum { RECORD_BYTES = 1 << 20, LONE_BYTES = 256 << 10 };

typedef struct ResultStream {
    WeirResult *result;
    bool has_failed;
    WeirError error;
} ResultStream;

static int error_number(ResultStream *self, WeirStatus status) {
    static const int numbers[] = {
        [WEIR_ERROR_SYNTAX] = EINVAL, [WEIR_ERROR_QUERY] = EINVAL,  [WEIR_ERROR_DATA] = EINVAL,
        [WEIR_ERROR_IO] = EIO,        [WEIR_ERROR_MEMORY] = ENOMEM, [WEIR_ERROR_CANCELLED] = ECANCELED,
        [WEIR_ERROR_USAGE] = EINVAL,  [WEIR_ERROR_INTERNAL] = EIO,  [WEIR_ERROR_CLOSED] = EPIPE,
    };
    self->has_failed |= status != WEIR_OK;
    return numbers[status];
}

static int get_schema(struct ArrowArrayStream *stream, struct ArrowSchema *out) {
    ResultStream *self = stream->private_data;
    Context cx = {.memory = self->result->rows.exports};
    return arrow_export_schema(&cx, self->result->schema, out) ? 0
                                                               : error_number(self, error_publish(&cx, &self->error));
}

/* Waits for the first rows only. A live run that fails after some rows gives those, and its error at the next call. */
static bool next_record(Context *cx, WeirResult *result, struct ArrowArray *out) {
    CLEANUP(batches_free) Batches batches = {0};
    size_t room = MIN(RECORD_BYTES, memory_budget(cx->memory) / 16);
    for (size_t bytes = 0; bytes < room;) {
        Batch *batch;
        TRY(vec_reserve(cx, &batches, 1));
        TRY(result_next(cx, result, batches.count ? TICK_MIN : TICK_MAX, &batch) || (batches.count && result->is_live));
        if (!batch) break;
        batches.items[batches.count++] = batch;
        bytes += batch_bytes(batch) + sizeof(Column) * (batch->width + 1);
        /* A batch that is large enough goes alone, which takes no copy. */
        if (batches.count == 1 && bytes >= LONE_BYTES && batch->count > BATCH_ROWS) break;
    }
    if (batches.count == 0) return true;
    Memory *memory = cx->memory;
    cx->memory = result->rows.exports;
    bool succeeded = arrow_export_rows(cx, result->schema, batches.items, batches.count, out);
    cx->memory = memory;
    return succeeded;
}

static int get_next(struct ArrowArrayStream *stream, struct ArrowArray *out) {
    ResultStream *self = stream->private_data;
    *out = (struct ArrowArray){0};
    if (self->has_failed) return error_number(self, self->error.status);
    return error_number(self, CALL(self->result->handle.connection, &self->error, next_record(cx, self->result, out)));
}

static const char *get_last_error(struct ArrowArrayStream *stream) {
    const ResultStream *self = stream->private_data;
    return self->has_failed ? self->error.text + strlen("error: ") : NULL;
}

/* It does not wait for the connection, because the consumer may hold a lock that the running call needs. */
static void release(struct ArrowArrayStream *stream) {
    ResultStream *self = stream->private_data;
    handle_dispose(&self->result->handle, false);
    mem_free(self);
    stream->release = NULL;
}

WeirStatus weir_result_to_arrow(WeirResult *result, struct ArrowArrayStream *stream, WeirError *error) {
    Context cx = {.memory = result->rows.exports};
    *stream = (struct ArrowArrayStream){0};
    ResultStream *self = mem_zalloc(&cx, sizeof *self);
    if (!self) {
        weir_result_free(result);
        return error_publish(&cx, error);
    }
    self->result = result;
    *stream = (struct ArrowArrayStream){get_schema, get_next, get_last_error, release, self};
    return WEIR_OK;
}

const WeirError *weir_arrow_error(const struct ArrowArrayStream *stream) {
    const ResultStream *self = stream->private_data;
    return stream->release == release && self->has_failed ? &self->error : NULL;
}
