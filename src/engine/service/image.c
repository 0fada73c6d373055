#include "engine/service/image.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/disk.h"
#include "column/segment.h"

enum { WRITE_BYTES = 1 << 20, SPILL_FILE_BYTES = 64 << 20 };

void spill_release(Spill *spill) {
    if (!spill || atomic_fetch_sub(&spill->references, 1) > 1) return;
    close(spill->descriptor);
    mem_free(spill);
}

void image_free(Image *image) {
    FOR_EACH (part, image->parts) {
        batch_free(part->batch);
        spill_release(part->extent.spill);
    }
    vec_free(&image->parts);
    image->count = 0;
}

/* ---- Putting ---- */

bool image_put(Context *cx, Image *image, const Batch *batch) {
    TRY(vec_reserve(cx, &image->parts, 1));
    Batch *shared = batch_extend(cx, batch, 0);
    TRY(shared);
    image->parts.items[image->parts.count++] = (ImagePart){.batch = shared};
    image->count++;
    return true;
}

bool image_put_numbers(Context *cx, Image *image, const int64_t *numbers, size_t count) {
    AUTO_BATCH Batch *batch = batch_new(cx, 1, count);
    TRY(batch && (batch->columns[0] = column_new(cx, TYPE(BIGINT), count)));
    if (count) memcpy(batch->columns[0]->ints, numbers, count * sizeof *numbers);
    return image_put(cx, image, batch);
}

bool image_put_text(Context *cx, Image *image, const char *text) {
    AUTO_BATCH Batch *batch = batch_new(cx, 1, 1);
    TRY(batch);
    TRY(batch->columns[0] = column_repeat(cx, TYPE(TEXT), &(Value){.text = text_view(text, strlen(text))}, 1));
    return image_put(cx, image, batch);
}

bool image_put_all(Context *cx, Image *image, Batch *const *batches, size_t count) {
    TRY(IMAGE_PUT(cx, image, (int64_t)count));
    for (size_t i = 0; i < count; i++) TRY(image_put(cx, image, batches[i]));
    return true;
}

bool image_put_extent(Context *cx, Image *image, Extent extent, size_t batch_count) {
    TRY(vec_push(cx, &image->parts, (ImagePart){.extent = extent}));
    extent.spill->references++;
    image->count += batch_count;
    return true;
}

bool image_put_section(Context *cx, Image *image, Image *inner) {
    TRY(IMAGE_PUT(cx, image, (int64_t)inner->count) && vec_reserve(cx, &image->parts, inner->parts.count));
    FOR_EACH (part, inner->parts) image->parts.items[image->parts.count++] = *part;
    image->count += inner->count;
    inner->parts.count = inner->count = 0;
    return true;
}

/* ---- Writing ---- */

static bool read_extent(Context *cx, const Extent *extent, void *bytes, size_t size) {
    ssize_t got = pread(extent->spill->descriptor, bytes, size, (off_t)extent->offset);
    if (got == (ssize_t)size) return true;
    FAIL(cx, WEIR_ERROR_IO, "cannot read rows that wait on the disk: %s",
         got < 0 ? strerror(errno) : "it is cut short");
}

static bool append_part(Context *cx, const ImagePart *part, Bytes *bytes) {
    if (!part->batch) {
        TRY(vec_reserve(cx, bytes, part->extent.size));
        TRY(read_extent(cx, &part->extent, bytes->items + bytes->count, part->extent.size));
        bytes->count += part->extent.size;
        return true;
    }
    uint64_t size = 0;
    size_t at = bytes->count;
    TRY(bytes_append(cx, bytes, &size, sizeof size) && segment_encode(cx, part->batch, SEGMENT_FAST, bytes));
    size = bytes->count - at - sizeof size;
    memcpy(bytes->items + at, &size, sizeof size);
    return true;
}

bool image_write(Context *cx, const Image *image, AppendBytes *append, void *file) {
    AUTO_VEC Bytes bytes = {0};
    for (size_t i = 0; i < image->parts.count; i++) {
        TRY(append_part(cx, &image->parts.items[i], &bytes));
        if (bytes.count < WRITE_BYTES && i + 1 < image->parts.count) continue;
        TRY(append(file, cx, bytes.items, bytes.count));
        bytes.count = 0;
    }
    return true;
}

static Spill *spill_new(Context *cx, const char *folder) {
    AUTO_VEC Bytes path = {0};
    AUTO_FREE Spill *spill = mem_alloc(cx, sizeof *spill);
    TRY(spill && bytes_printf(cx, &path, "%s/waiting-XXXXXX", folder));
    *spill = (Spill){.references = 1, .descriptor = mkostemp(path.items, O_CLOEXEC)};
    if (spill->descriptor < 0) FAIL(cx, WEIR_ERROR_IO, "cannot make a file in '%s': %s", folder, strerror(errno));
    unlink(path.items);
    return MOVE(spill);
}

bool image_spill(Context *cx, const Image *image, const char *folder, Spill **spill, Extent *extent) {
    if (*spill && (*spill)->size > SPILL_FILE_BYTES) spill_release(MOVE(*spill));
    if (!*spill) TRY(*spill = spill_new(cx, folder));
    AUTO_VEC Bytes bytes = {0};
    FOR_EACH (part, image->parts) TRY(append_part(cx, part, &bytes));
    if (!write_all((*spill)->descriptor, bytes.items, bytes.count, (*spill)->size))
        FAIL(cx, WEIR_ERROR_IO, "cannot write in '%s': %s", folder, strerror(errno));
    *extent = (Extent){*spill, (*spill)->size, bytes.count};
    (*spill)->size += bytes.count;
    (*spill)->references++;
    return true;
}

/* ---- Taking ---- */

static bool misfit(Context *cx) {
    FAIL(cx, WEIR_ERROR_IO, "the server's saved state is damaged");
}

static void pass_over(ImageReader *reader, size_t size) {
    reader->extent.offset += size;
    reader->extent.size -= size;
}

static bool read_bytes(Context *cx, ImageReader *reader, void *bytes, size_t size) {
    if (size > reader->extent.size) return misfit(cx);
    TRY(reader->file ? store_file_read(cx, reader->file, reader->extent.offset, bytes, size)
                     : read_extent(cx, &reader->extent, bytes, size));
    pass_over(reader, size);
    return true;
}

static bool read_size(Context *cx, ImageReader *reader, uint64_t *size) {
    reader->taken++;
    return read_bytes(cx, reader, size, sizeof *size) && (*size <= reader->extent.size || misfit(cx));
}

Batch *image_take(Context *cx, ImageReader *reader) {
    uint64_t size;
    TRY(read_size(cx, reader, &size));
    AUTO_FREE char *bytes = mem_alloc(cx, size);
    TRY(bytes && read_bytes(cx, reader, bytes, size));
    return segment_decode(cx, bytes, size, NULL);
}

static Column *take_column(Context *cx, ImageReader *reader, TypeId type) {
    AUTO_BATCH Batch *batch = image_take(cx, reader);
    TRY(batch && ((batch->width == 1 && batch->columns[0] && batch->columns[0]->type.id == type) || misfit(cx)));
    return MOVE(batch->columns[0]);
}

Column *image_take_column(Context *cx, ImageReader *reader) {
    return take_column(cx, reader, TYPE_BIGINT);
}

bool image_take_numbers(Context *cx, ImageReader *reader, int64_t *numbers, size_t count) {
    AUTO_COLUMN Column *column = image_take_column(cx, reader);
    TRY(column && (column->length == count || misfit(cx)));
    memcpy(numbers, column->ints, count * sizeof *numbers);
    return true;
}

const char *image_take_text(Context *cx, ImageReader *reader) {
    AUTO_COLUMN Column *column = take_column(cx, reader, TYPE_TEXT);
    TRY(column && (column->length == 1 || misfit(cx)));
    return arena_string(cx, text_bytes(column->texts), column->texts->length);
}

bool image_take_all(Context *cx, ImageReader *reader, Batches *batches) {
    int64_t count;
    TRY(image_take_numbers(cx, reader, &count, 1));
    for (; count > 0; count--, batches->count++) {
        TRY(vec_reserve(cx, batches, 1) && (batches->items[batches->count] = image_take(cx, reader)));
    }
    return true;
}

bool image_enter_section(Context *cx, ImageReader *reader, size_t *end) {
    int64_t count;
    TRY(image_take_numbers(cx, reader, &count, 1));
    *end = reader->taken + (size_t)count;
    return true;
}

bool image_leave_section(Context *cx, ImageReader *reader, size_t end) {
    for (uint64_t size; reader->taken < end; pass_over(reader, size)) TRY(read_size(cx, reader, &size));
    return reader->taken == end || misfit(cx);
}
