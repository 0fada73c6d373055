#include "engine/input/replay.h"

#include "engine/table/stored.h"

/* The rows are in a spool, ready for the query; or in a stored table or a frame, and those of a stream have yet to be
 * stamped. */
typedef struct InputReplay {
    Replay replay;
    Spool *spool;
    Version *version;
    ScanSpec stored;
    ArrowFrame *frame;
    Columns reads;
    const Intake *intake;
    Layout layout;
    Meter *meter;
} InputReplay;

static Blocks *open_rows(Context *cx, const InputReplay *self, size_t first, size_t end) {
    if (self->spool) return spool_open(cx, self->spool, first, end);
    if (self->frame) return arrow_frame_open_rows(cx, self->frame, self->reads.items, self->reads.count, first, end);
    ScanSpec spec = self->stored;
    spec.first = first;
    spec.end = end;
    return version_scan(cx, self->version, &spec, NULL);
}

static Cursor *open_part(const Replay *replay, Context *cx, size_t first, size_t end) {
    const InputReplay *self = (const InputReplay *)replay;
    Blocks *rows = open_rows(cx, self, first, end);
    return blocks_cursor(cx,
                         self->intake ? relay_stamping(cx, rows, self->meter, self->intake, first)
                                      : relay_counting(cx, rows, self->meter),
                         self->layout);
}

static bool describe_table(Context *cx, const Input *input, const Scan *scan, InputReplay *self) {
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
    InputReplay *self = NEW(cx, InputReplay);
    TRY(self);
    *self = (InputReplay){
        .spool = input->sorted, .reads = input->intake.reads, .layout = input->intake.layout, .meter = meter};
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
