/* Any bytes, as CSV or JSON, are either refused with a message or give rows. Those rows, written as CSV and as JSON
 * Lines and read again, are the same. The first byte picks the options. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "column/compare.h"
#include "io/reader.h"
#include "io/writer.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition) {
    if (!condition) abort();
}

static bool check_reject(void *state, Context *cx, const RowPlace *place, const char *reason) {
    (void)state, (void)cx;
    require(place->line >= 1 && *reason);
    return true;
}

static Reader *open_descriptor(Context *cx, int descriptor, ReaderSpec spec) {
    char path[32];
    (void)snprintf(path, sizeof path, "/proc/self/fd/%d", descriptor);
    spec.path = path;
    return reader_open(cx, &spec);
}

static Schema visible(const Reader *reader) {
    Schema schema = reader_schema(reader);
    schema.count -= schema.fields[schema.count - 1].is_hidden;
    return schema;
}

/* An input this small is one chunk, so it gives at most one batch and never widens. */
static bool read_rows(Context *cx, Reader *reader, RejectRow *reject, Batch **batch) {
    size_t count = visible(reader).count;
    AUTO_FREE size_t *columns = mem_alloc(cx, count * sizeof *columns);
    require(columns);
    for (size_t i = 0; i < count; i++) columns[i] = i;
    require(reader_start(cx, reader, columns, count, reject, NULL));
    ReadResult result = reader_next(cx, reader, batch);
    require(result != READ_WIDENED && result != READ_WAIT);
    return result != READ_FAILED;
}

static bool has_empty_row(const Batch *batch) {
    for (size_t row = 0; row < batch->count; row++) {
        size_t nulls = 0;
        for (size_t i = 0; i < batch->width; i++) nulls += column_is_null(batch->columns[i], row);
        if (nulls == batch->width) return true;
    }
    return false;
}

static void check_round_trip(Context *cx, Schema schema, const Batch *batch, FileFormat format) {
    int file = memfd_create("written", 0);
    FileOptions options = {.format = format};
    if (format == FILE_FORMAT_CSV) options = (FileOptions){.format = format, .header = CHOICE_YES, .delimiter = ','};
    Writer *writer = writer_open(cx, &(WriterSpec){.descriptor = file, .options = options, .schema = schema});
    require(writer && writer_write(cx, writer, batch) && writer_finish(cx, writer));
    writer_close(writer);

    options.has_skip = true;
    options.decimal = '.';
    Reader *reader = open_descriptor(cx, file, (ReaderSpec){.options = options, .declared = schema});
    AUTO_BATCH Batch *again = NULL;
    /* A name with unusual space or control characters at its ends need not come back. */
    if (reader) {
        require(read_rows(cx, reader, NULL, &again) && again && again->count == batch->count);
        for (size_t row = 0; row < batch->count; row++)
            require(rows_equal(batch->columns, row, again->columns, row, batch->width));
    } else {
        require(format == FILE_FORMAT_CSV && strstr(cx->error.message, "header"));
    }
    reader_close(reader);
    close(file);
}

static ReaderSpec pick_spec(uint8_t choice) {
    static Field fields[] = {
        {"a", {TYPE_TIMESTAMP, 0, 0}, false}, {"b", {TYPE_DECIMAL, 9, 2}, false}, {"c", {TYPE_TEXT, 0, 0}, false}};
    ReaderSpec spec = {0};
    if (choice & 1) spec.declared = (Schema){fields, COUNT_OF(fields)};
    if (choice & 2) spec.options.header = CHOICE_NO;
    if (choice & 4) spec.options.decimal = ',';
    if (choice & 8) spec.options.format = FILE_FORMAT_JSONL;
    spec.options.has_skip = choice & 16;
    spec.options.skip = spec.options.has_skip;
    if (choice & 32) spec.options.delimiter = ' ';
    return spec;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    enum { LARGEST = 4096 };
    if (!size || size > LARGEST) return 0;
    Context cx = {.memory = memory_new(SIZE_MAX)};
    int file = memfd_create("input", 0);
    require(write(file, data + 1, size - 1) == (ssize_t)size - 1);
    Reader *reader = open_descriptor(&cx, file, pick_spec(*data));
    Batch *batch = NULL;
    if (!reader || !read_rows(&cx, reader, check_reject, &batch)) {
        require(cx.error.status == WEIR_ERROR_DATA && *cx.error.message);
    } else if (batch && batch->count * batch->width <= LARGEST && reader_progress(reader).total < LARGEST) {
        check_round_trip(&cx, visible(reader), batch, FILE_FORMAT_JSONL);
        if (!has_empty_row(batch)) check_round_trip(&cx, visible(reader), batch, FILE_FORMAT_CSV);
    }
    batch_free(batch);
    reader_close(reader);
    close(file);
    memory_release(cx.memory);
    return 0;
}
