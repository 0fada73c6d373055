#include "engine/input/replay.h"

#include "engine/table/stored.h"

/* The rows are in a spool, ready for the query; or in a stored table or a frame, and those of a stream have yet to be
 * stamped. */
typedef struct Reread {
    Replay replay;
    Spool *spool;
    Version *version;
    ScanSpec stored;
    ArrowFrame *frame;
    Columns reads;
    const Intake *intake;
    Layout layout;
    Meter *meter;
} Reread;

typedef struct Part {
    Blocks blocks;
    const Reread *whole;
    Blocks *inner;
    Intake intake;
} Part;

static bool part_next(Blocks *blocks, Context *cx, Batch **out) {
    Part *part = (Part *)blocks;
    for (*out = NULL;; batch_free(MOVE(*out))) {
        AUTO_BATCH Batch *block = NULL;
        TRY(part->inner->next(part->inner, cx, &block));
        if (!block) return true;
        part->whole->meter->done += block->count;
        TRY(*out = part->whole->intake ? intake_again(cx, &part->intake, block) : MOVE(block));
        if ((*out)->count) return true;
    }
}

static void part_close(Blocks *blocks) {
    Part *part = (Part *)blocks;
    blocks_cleanup(&part->inner);
    intake_free(&part->intake);
    mem_free(part);
}

static Blocks *open_rows(Context *cx, const Reread *self, size_t first, size_t end) {
    if (self->spool) return spool_open(cx, self->spool, first, end);
    if (self->frame) return arrow_frame_open_rows(cx, self->frame, self->reads.items, self->reads.count, first, end);
    ScanSpec spec = self->stored;
    spec.first = first;
    spec.end = end;
    return version_scan(cx, self->version, &spec, NULL);
}

static Cursor *open_part(const Replay *replay, Context *cx, size_t first, size_t end) {
    const Reread *self = (const Reread *)replay;
    Part *part = mem_alloc(cx, sizeof *part);
    TRY(part);
    *part = (Part){.blocks = {part_next, part_close}, .whole = self};
    AUTO_BLOCKS Blocks *blocks = &part->blocks;
    TRY(part->inner = open_rows(cx, self, first, end));
    if (self->intake) TRY(intake_copy(cx, &part->intake, self->intake, first));
    return blocks_cursor(cx, MOVE(blocks), self->layout);
}

static bool describe_table(Context *cx, const Input *input, const Scan *scan, Reread *self) {
    Columns positions;
    TRY(columns_first(cx, scan->column_count, &positions));
    for (size_t i = 0; input->rows && i < positions.count; i++)
        positions.items[i] = columns_position(input->intake.spec.needed, scan->columns[i]);
    self->spool = input->rows;
    self->reads = (Columns){scan->columns, scan->column_count};
    self->layout = (Layout){positions.items, positions.count, -1, -1};
    return true;
}

bool input_replay(Context *cx, const Input *input, const Scan *scan, Meter *meter, Replay **replay) {
    *replay = NULL;
    if (input->source.is_live) return true;
    Reread *self = NEW(cx, Reread);
    TRY(self);
    *self =
        (Reread){.spool = input->sorted, .reads = input->intake.reads, .layout = input->intake.layout, .meter = meter};
    bool is_in_place = !input->source.is_stream || input->is_in_place;
    if (is_in_place && input->holder->home == HOME_ARROW) self->frame = input->holder->frame;
    if (!input->source.is_stream) TRY(describe_table(cx, input, scan, self));
    if (is_in_place && input->source.is_stream) self->intake = &input->intake;
    if (is_in_place && (self->version = input->version)) {
        TRY(stored_plan_parts(cx, input->rejects.connection, input->holder, self->version, self->reads,
                              input->source.is_stream ? NULL : scan, &self->stored));
    }
    if (!self->spool && !self->frame && !self->version) return true;
    size_t rows = self->spool   ? spool_rows(self->spool)
                  : self->frame ? arrow_frame_rows(self->frame)
                                : self->stored.end;
    self->replay = (Replay){rows, open_part};
    *replay = &self->replay;
    return true;
}
