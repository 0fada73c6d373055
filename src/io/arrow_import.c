#include "io/arrow_import.h"

#include "io/arrow_nested.h"

/* Large enough to spread the cost of a block, and small enough that its columns stay in the cache. */
enum { BLOCK_ROWS = 2 * BATCH_ROWS };

struct ArrowFrame {
    _Atomic size_t references;
    Arena arena;
    const char *name;
    Schema schema;
    ArrowField *fields;
    /* Each holds one record batch as its `owner`, and is a column so that those made from it can share it. */
    Vec(Column *) chunks;
    Vec(size_t) firsts; /* the number of each one's first row */
    size_t rows;
};

void arrow_frame_release(ArrowFrame *frame) {
    if (!frame || --frame->references) return;
    FOR_EACH (chunk, frame->chunks) column_release(*chunk);
    vec_free(&frame->chunks);
    vec_free(&frame->firsts);
    arena_free(&frame->arena);
    mem_free(frame);
}

static bool read_schema(Context *cx, ArrowFrame *frame, const char *name, const struct ArrowSchema *schema) {
    size_t count = (size_t)schema->n_children;
    TRY(frame->name = arena_string(cx, name, strlen(name)));
    TRY(frame->fields = NEW_ARRAY(cx, ArrowField, count));
    TRY(frame->schema.fields = NEW_ARRAY(cx, Field, count));
    for (size_t i = 0; i < count; i++) {
        const char *given = schema->children[i]->name;
        const char *copy =
            given && *given ? arena_string(cx, given, strlen(given)) : arena_printf(cx, "column%zu", i + 1);
        TRY(copy);
        TRY(arrow_describe(cx, schema->children[i], &frame->fields[i]));
        frame->schema.fields[i] = (Field){.name = copy, .type = frame->fields[i].type};
    }
    frame->schema.count = count;
    return true;
}

ArrowFrame *arrow_frame_new(Context *cx, const char *name, const struct ArrowSchema *schema) {
    if (strcmp(schema->format, "+s") != 0) {
        FAIL_HINT(cx, WEIR_ERROR_USAGE, (Span){0}, "give a table or a record batch",
                  "the Arrow data for \"%s\" is a single column", name);
    }
    CLEANUP(arrow_frame_cleanup) ArrowFrame *frame = mem_zalloc(cx, sizeof *frame);
    TRY(frame);
    frame->references = 1;
    Arena *outer = cx->arena;
    cx->arena = &frame->arena;
    bool is_read = read_schema(cx, frame, name, schema);
    cx->arena = outer;
    return is_read ? MOVE(frame) : NULL;
}

static void array_cleanup(struct ArrowArray *array) {
    if (array->release) array->release(array);
}

static void release_chunk(void *array) {
    array_cleanup(array);
    mem_free(array);
}

/* A count of -1 says that the producer has not counted. */
static bool has_null_rows(const struct ArrowArray *array) {
    for (size_t row = 0; array->null_count < 0 && row < (size_t)array->length; row++) {
        if (arrow_is_null(array, row)) return true;
    }
    return array->null_count > 0;
}

bool arrow_frame_add(Context *cx, ArrowFrame *frame, struct ArrowArray *given) {
    CLEANUP(array_cleanup) struct ArrowArray array = *given;
    given->release = NULL;
    if (!array.release || (size_t)array.n_children != frame->schema.count) {
        FAIL(cx, WEIR_ERROR_USAGE, "an Arrow batch for \"%s\" does not match its schema", frame->name);
    }
    if (has_null_rows(&array))
        FAIL(cx, WEIR_ERROR_DATA, "an Arrow batch for \"%s\" has rows that are NULL as a whole", frame->name);
    if (array.length == 0) return true;
    TRY(vec_reserve(cx, &frame->chunks, 1) && vec_reserve(cx, &frame->firsts, 1));
    AUTO_FREE struct ArrowArray *kept = mem_alloc(cx, sizeof *kept);
    TRY(kept);
    Column *chunk = column_wrap(cx, TYPE(NULL), NULL, 0, release_chunk, kept);
    TRY(chunk);
    *MOVE(kept) = array;
    array.release = NULL;
    frame->chunks.items[frame->chunks.count++] = chunk;
    frame->firsts.items[frame->firsts.count++] = frame->rows;
    frame->rows += (size_t)array.length;
    return true;
}

static bool producer_ok(Context *cx, const char *name, struct ArrowArrayStream *stream, int code) {
    if (code == 0) return true;
    const char *reason = stream->get_last_error(stream);
    FAIL(cx, WEIR_ERROR_IO, "cannot read the Arrow data for \"%s\": %s", name, reason ? reason : strerror(code));
}

ArrowFrame *arrow_frame_read(Context *cx, const char *name, struct ArrowArrayStream *stream) {
    struct ArrowSchema schema = {0};
    if (!stream->release) FAIL(cx, WEIR_ERROR_USAGE, "the Arrow stream for \"%s\" was already released", name);
    TRY(producer_ok(cx, name, stream, stream->get_schema(stream, &schema)));
    CLEANUP(arrow_frame_cleanup) ArrowFrame *frame = arrow_frame_new(cx, name, &schema);
    schema.release(&schema);
    TRY(frame);
    for (;;) {
        struct ArrowArray array = {0};
        TRY(producer_ok(cx, name, stream, stream->get_next(stream, &array)));
        if (!array.release) return MOVE(frame);
        TRY(arrow_frame_add(cx, frame, &array));
    }
}

Schema arrow_frame_schema(const ArrowFrame *frame) {
    return frame->schema;
}

size_t arrow_frame_rows(const ArrowFrame *frame) {
    return frame->rows;
}

typedef struct FrameBlocks {
    Blocks blocks;
    ArrowFrame *frame;
    const size_t *columns;
    size_t width;
    size_t chunk, position, left;
} FrameBlocks;

static bool blame_column(Context *cx, const ArrowFrame *frame, size_t column) {
    if (cx->error.status != WEIR_ERROR_DATA) return false;
    FAIL_HINT(cx, WEIR_ERROR_DATA, (Span){0}, cx->error.hint, "cannot read column \"%s\" of \"%s\": %s",
              frame->schema.fields[column].name, frame->name, cx->error.message);
}

static bool blocks_next(Blocks *blocks, Context *cx, Batch **out) {
    FrameBlocks *self = (FrameBlocks *)blocks;
    const ArrowFrame *frame = self->frame;
    *out = NULL;
    if (self->left == 0) return true;
    Column *chunk = frame->chunks.items[self->chunk];
    const struct ArrowArray *array = chunk->owner;
    /* Blocks start at whole bytes of the bitmaps where they can. */
    size_t first = (size_t)array->offset + self->position,
           count = MIN((size_t)array->length - self->position, MIN(self->left, BLOCK_ROWS - first % 8));
    AUTO_BATCH Batch *block = batch_new(cx, self->width, count);
    TRY(block);
    for (size_t i = 0; i < self->width; i++) {
        size_t column = self->columns[i];
        block->columns[i] = arrow_read(cx, &frame->fields[column], array->children[column], first, count, chunk);
        if (!block->columns[i]) return blame_column(cx, frame, column);
    }
    self->position += count;
    self->left -= count;
    if (self->position == (size_t)array->length) {
        self->chunk++;
        self->position = 0;
    }
    *out = MOVE(block);
    return true;
}

static void blocks_close(Blocks *blocks) {
    arrow_frame_release(((FrameBlocks *)blocks)->frame);
    mem_free(blocks);
}

Blocks *arrow_frame_open_rows(Context *cx, ArrowFrame *frame, const size_t *columns, size_t count, size_t first,
                              size_t end) {
    FrameBlocks *self = mem_alloc(cx, sizeof *self);
    TRY(self);
    frame->references++;
    *self = (FrameBlocks){
        .blocks = {blocks_next, blocks_close}, .frame = frame, .columns = columns, .width = count, .left = end - first};
    if (first == end) return &self->blocks;
    self->chunk = count_before((const int64_t *)frame->firsts.items, frame->firsts.count, (int64_t)first + 1) - 1;
    self->position = first - frame->firsts.items[self->chunk];
    return &self->blocks;
}

Blocks *arrow_frame_open(Context *cx, ArrowFrame *frame, const size_t *columns, size_t count) {
    return arrow_frame_open_rows(cx, frame, columns, count, 0, frame->rows);
}
