/* A batch is stored as it lies in memory: a header, then for each column a header, its values, its null flags and
 * its long text, each padded so that columns can be read in place. */
#include "io/order_spill.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/disk.h"

typedef struct BatchHeader {
    uint64_t count, width;
} BatchHeader;

typedef struct ColumnHeader {
    Type type;
    bool has_nulls;
    uint32_t unused;
    uint64_t text_bytes;
} ColumnHeader;

static size_t padded(size_t size) {
    return (size + 15) & ~(size_t)15;
}

static const char *spill_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static bool fail(Context *cx, const char *action, int code) {
    FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0}, "set TMPDIR to a folder with room, or raise the budget with --memory",
              "cannot %s a temporary file in '%s': %s", action, spill_folder(), strerror(code));
}

bool spill_create(Context *cx, SpillFile *file) {
    char path[PATH_MAX];
    if (snprintf(path, sizeof path, "%s/weir-XXXXXX", spill_folder()) >= PATH_MAX)
        return fail(cx, "create", ENAMETOOLONG);
    int descriptor = mkostemp(path, O_CLOEXEC);
    if (descriptor < 0) return fail(cx, "create", errno);
    unlink(path);
    *file = (SpillFile){.is_open = true, .descriptor = descriptor};
    return true;
}

bool spill_append(Context *cx, SpillFile *file, const char *bytes, size_t size) {
    if (!write_all(file->descriptor, bytes, size, file->size)) return fail(cx, "write", errno);
    file->size += size;
    return true;
}

static bool pad(Context *cx, Bytes *out) {
    static const char zeros[16];
    return bytes_append(cx, out, zeros, padded(out->count) - out->count);
}

static bool encode_column(Context *cx, const Column *column, size_t count, Bytes *out) {
    ColumnHeader header = {.type = column->type, .has_nulls = column->nulls != NULL};
    bool is_text = type_storage(column->type) == STORAGE_TEXT;
    for (size_t row = 0; is_text && row < count; row++) {
        if (column->texts[row].length > TEXT_INLINE) header.text_bytes += column->texts[row].length;
    }
    TRY(bytes_append(cx, out, &header, sizeof header));
    TRY(bytes_append(cx, out, column->values, count * type_width(column->type)));
    if (column->nulls) TRY(bytes_append(cx, out, column->nulls, count));
    for (size_t row = 0; header.text_bytes && row < count; row++) {
        const Text *text = &column->texts[row];
        if (text->length > TEXT_INLINE) TRY(bytes_append(cx, out, text->pointer, text->length));
    }
    return pad(cx, out);
}

bool spill_write(Context *cx, SpillFile *file, const Batch *batch, Extent *extent) {
    if (!file->is_open) TRY(spill_create(cx, file));
    AUTO_VEC Bytes bytes = {0};
    size_t size = sizeof(BatchHeader);
    for (size_t i = 0; i < batch->width; i++) size += sizeof(ColumnHeader) + padded(column_bytes(batch->columns[i]));
    TRY(vec_reserve(cx, &bytes, size));
    TRY(bytes_append(cx, &bytes, &(BatchHeader){batch->count, batch->width}, sizeof(BatchHeader)));
    for (size_t i = 0; i < batch->width; i++) TRY(encode_column(cx, batch->columns[i], batch->count, &bytes));
    *extent = (Extent){file->size, bytes.count};
    return spill_append(cx, file, bytes.items, bytes.count);
}

static void release_holder(void *holder) {
    column_release(holder);
}

/* Reads the column at *at, which lies in the memory of `holder`, and steps past it. */
static Column *decode_column(Context *cx, Column *holder, size_t *at, size_t count) {
    char *start = (char *)holder->values + *at;
    ColumnHeader header;
    memcpy(&header, start, sizeof header);
    char *next = start + sizeof header;
    Column *column = column_wrap(cx, header.type, next, count, release_holder, holder);
    TRY(column);
    column_retain(holder);
    next += count * type_width(header.type);
    if (header.has_nulls) {
        column->nulls = (uint8_t *)next;
        next += count;
    }
    for (size_t row = 0; header.text_bytes && row < count; row++) {
        Text *text = &column->texts[row];
        if (text->length <= TEXT_INLINE) continue;
        text->pointer = next;
        next += text->length;
    }
    *at += padded((size_t)(next - start));
    return column;
}

Batch *spill_read(Context *cx, const SpillFile *file, Extent extent) {
    AUTO_FREE char *bytes = mem_alloc(cx, extent.size);
    TRY(bytes);
    for (size_t done = 0; done < extent.size;) {
        ssize_t got = pread(file->descriptor, bytes + done, extent.size - done, (off_t)(extent.offset + done));
        if (got <= 0 && (got == 0 || errno != EINTR)) TRY(fail(cx, "read", got ? errno : EIO));
        if (got > 0) done += (size_t)got;
    }
    AUTO_COLUMN Column *holder = column_wrap(cx, TYPE(BIGINT), bytes, 0, mem_free, bytes);
    TRY(holder);
    BatchHeader header;
    memcpy(&header, MOVE(bytes), sizeof header);
    AUTO_BATCH Batch *batch = batch_new(cx, header.width, header.count);
    TRY(batch);
    size_t at = sizeof header;
    for (size_t i = 0; i < batch->width; i++) TRY(batch->columns[i] = decode_column(cx, holder, &at, batch->count));
    return MOVE(batch);
}

void spill_close(SpillFile *file) {
    if (file->is_open) close(file->descriptor);
    *file = (SpillFile){0};
}
