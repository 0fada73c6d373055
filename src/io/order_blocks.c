#include "io/order_blocks.h"

Batch *layout_slice(Context *cx, const Layout *layout, const Batch *block, size_t first, size_t count) {
    AUTO_BATCH Batch *batch = batch_new(cx, layout->count, count);
    TRY(batch);
    if (layout->time >= 0) TRY(batch->time = column_slice(cx, block->columns[layout->time], first, count));
    if (layout->end >= 0) TRY(batch->end = column_slice(cx, block->columns[layout->end], first, count));
    for (size_t i = 0; i < layout->count; i++) {
        size_t column = layout->columns[i];
        bool is_time = (ptrdiff_t)column == layout->time;
        batch->columns[i] =
            is_time ? column_retain(batch->time) : column_slice(cx, block->columns[column], first, count);
        TRY(batch->columns[i]);
    }
    return MOVE(batch);
}

size_t layout_batch_rows(const Layout *layout, const Batch *block, size_t first, size_t most) {
    size_t left = block->count - first;
    if (left <= most) return left;
    if (layout->time < 0) return most;
    const Tick *times = block->columns[layout->time]->ints + first;
    size_t whole = count_before(times, most, times[most]);
    return whole ? whole : most;
}

typedef struct BlocksCursor {
    Cursor cursor;
    Blocks *blocks;
    Layout layout;
    Batch *block;
    size_t position;
    bool has_ended;
} BlocksCursor;

static bool refill(Context *cx, BlocksCursor *self) {
    if (self->has_ended || (self->block && self->position < self->block->count)) return true;
    batch_free(MOVE(self->block));
    self->position = 0;
    TRY(self->blocks->next(self->blocks, cx, &self->block));
    self->has_ended = !self->block;
    return true;
}

static bool cursor_next(Cursor *cursor, Context *cx, size_t most, Batch **out, Tick *watermark) {
    BlocksCursor *self = (BlocksCursor *)cursor;
    AUTO_BATCH Batch *batch = NULL;
    *out = NULL;
    TRY(refill(cx, self));
    if (self->block) {
        size_t count = layout_batch_rows(&self->layout, self->block, self->position, most);
        TRY(batch = layout_slice(cx, &self->layout, self->block, self->position, count));
        self->position += count;
        TRY(refill(cx, self));
    }
    if (!self->block) {
        *watermark = TICK_MAX;
    } else {
        *watermark = self->layout.time < 0 ? TICK_MIN : self->block->columns[self->layout.time]->ints[self->position];
    }
    *out = MOVE(batch);
    return true;
}

static void cursor_close(Cursor *cursor) {
    BlocksCursor *self = (BlocksCursor *)cursor;
    batch_free(self->block);
    self->blocks->close(self->blocks);
    mem_free(self);
}

Cursor *blocks_cursor(Context *cx, Blocks *blocks, Layout layout) {
    AUTO_BLOCKS Blocks *owned = blocks;
    TRY(owned);
    BlocksCursor *self = mem_alloc(cx, sizeof *self);
    TRY(self);
    *self = (BlocksCursor){.cursor = {cursor_next, cursor_close}, .blocks = MOVE(owned), .layout = layout};
    return &self->cursor;
}
