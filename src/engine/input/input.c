#include "engine/input/input.h"

#include "engine/connector/connector.h"
#include "engine/push/push.h"
#include "engine/table/stored.h"
#include "io/order.h"
#include "io/order_sort.h"

static bool prepare(Context *cx, Input *input, Columns needed) {
    input_unload(input);
    IntakeSpec spec = {.name = input->source.name,
                       .schema = input->source.schema,
                       .timing = input->timing,
                       .needed = needed,
                       .declaration = input->reader ? input->holder->declaration : NULL,
                       .is_live = input->source.is_live};
    return intake_init(cx, &input->intake, &spec);
}

static bool start_reader(Context *cx, Input *input) {
    Columns reads = input->intake.reads;
    RejectRow *reject = rejects_wanted(&input->rejects) ? rejects_add : NULL;
    return reader_start(cx, input->reader, reads.items, reads.count, reject, &input->rejects);
}

/* ---- Rows that are in memory ---- */

static size_t held_rows(const Input *input) {
    return input->version ? input->version->rows : arrow_frame_rows(input->holder->frame);
}

/* `scan` may be NULL. Sets *rows, unless that is NULL, to how many it will give. */
static Blocks *open_held(Context *cx, const Input *input, const Columns *columns, const Scan *scan, uint64_t *rows) {
    if (input->version)
        return stored_open(cx, input->rejects.connection, input->holder, input->version, *columns, scan, rows);
    if (rows) *rows = held_rows(input);
    return arrow_frame_open(cx, input->holder->frame, columns->items, columns->count);
}

/* Whether it has no bad row and needs no sorting. Then its intake has the first and the last time. */
static bool probe_order(Context *cx, WeirConnection *connection, Input *input, bool *is_in_order) {
    Intake *intake = &input->intake;
    TRY(prepare(cx, input, (Columns){0}));
    AUTO_BLOCKS Blocks *blocks = open_held(cx, input, &intake->reads, NULL, NULL);
    TRY(blocks);
    Tick previous = TICK_MIN;
    for (bool is_clean = true; is_clean;) {
        AUTO_BATCH Batch *batch = NULL;
        TRY(blocks->next(blocks, cx, &batch));
        if ((*is_in_order = !batch)) break;
        AUTO_BATCH Batch *block = intake_probe(cx, intake, batch, &is_clean);
        TRY(block);
        TRY(connection_progress(cx, connection, "reading", (double)intake->rows / (double)held_rows(input),
                                intake->rows));
        if (block->count == 0) continue;
        const Tick *times = block->columns[intake->layout.time]->ints;
        is_clean &= times[0] >= previous && times_ascend(times, block->count);
        previous = times[block->count - 1];
    }
    return true;
}

bool input_probe_order(Context *cx, WeirConnection *connection, Input *input) {
    Relation *relation = input->relation;
    TRY(probe_order(cx, connection, input, &relation->is_in_order));
    relation->first = input->intake.first;
    relation->last = input->intake.last;
    return true;
}

/* ---- Finite inputs ---- */

typedef struct Load {
    WeirConnection *connection;
    Input *input;
    Blocks *held;   /* NULL for a file */
    Sorter *sorter; /* NULL for a table */
} Load;

static void load_free(Load *load) {
    blocks_cleanup(&load->held);
    sorter_free(load->sorter);
}

static ReadResult load_read(Context *cx, const Load *load, Batch **batch) {
    if (!load->held) return reader_next(cx, load->input->reader, batch);
    TRY(load->held->next(load->held, cx, batch));
    return *batch ? READ_ROWS : READ_END;
}

static bool load_keep(Context *cx, const Load *load, const Batch *batch) {
    Input *input = load->input;
    AUTO_BATCH Batch *block =
        intake_finite(cx, &input->intake, batch, (Origin){.reader = input->reader, .rejects = &input->rejects});
    TRY(block);
    TRY(load->sorter ? sorter_add(cx, load->sorter, block) : spool_add(cx, input->rows, block));
    ReadProgress progress =
        load->held ? (ReadProgress){input->intake.rows, held_rows(input)} : reader_progress(input->reader);
    double fraction = progress.total ? (double)progress.done / (double)progress.total : -1;
    return connection_progress(cx, load->connection, "reading", fraction, input->intake.rows);
}

static bool decode(Context *cx, WeirConnection *connection, Input *input, bool *widened) {
    CLEANUP(load_free) Load load = {.connection = connection, .input = input};
    if (input->reader) {
        TRY(start_reader(cx, input));
    } else {
        TRY(load.held = open_held(cx, input, &input->intake.reads, NULL, NULL));
    }
    if (input->source.is_stream) {
        TRY(load.sorter = sorter_new(cx, (size_t)input->intake.layout.time, &connection->cancelled));
    } else {
        TRY(input->rows = spool_new(cx));
    }
    for (ReadResult result = READ_ROWS; result != READ_END;) {
        AUTO_BATCH Batch *batch = NULL;
        TRY(result = load_read(cx, &load, &batch));
        *widened = result == READ_WIDENED;
        if (*widened) return true;
        if (result == READ_ROWS) TRY(load_keep(cx, &load, batch));
    }
    if (!load.sorter) return true;
    TRY(input->ordered = sorter_finish(cx, load.sorter));
    input->sorted = sorter_spool(load.sorter);
    return true;
}

bool input_load(Context *cx, WeirConnection *connection, Input *input, Columns needed, bool *widened) {
    const Relation *relation = input->relation;
    Tick first = relation->first, last = relation->last;
    *widened = false;
    input->is_in_place = relation->is_in_order;
    if (input->version && input->source.is_stream) {
        TRY(probe_order(cx, connection, input, &input->is_in_place));
        first = input->intake.first;
        last = input->intake.last;
    }
    TRY(prepare(cx, input, needed));
    if (!input->reader && !input->source.is_stream) return true;
    if (!input->is_in_place) return decode(cx, connection, input, widened);
    input->intake.first = first;
    input->intake.last = last;
    input->ordered =
        relay_stamping(cx, open_held(cx, input, &input->intake.reads, NULL, NULL), NULL, &input->intake, 0);
    return input->ordered != NULL;
}

/* ---- Cursors ---- */

static Cursor *open_stream(Context *cx, Input *input, Meter *meter) {
    meter->total += input->is_in_place ? held_rows(input) : input->intake.rows;
    return blocks_cursor(cx, relay_counting(cx, MOVE(input->ordered), meter), input->intake.layout);
}

static Cursor *open_table(Context *cx, Input *input, const Scan *scan, Meter *meter) {
    Columns *wanted = NEW(cx, Columns), positions;
    TRY(wanted && columns_first(cx, scan->column_count, &positions));
    *wanted = (Columns){scan->columns, scan->column_count};
    Blocks *blocks;
    uint64_t rows = input->rows ? spool_rows(input->rows) : 0;
    if (input->rows) {
        for (size_t i = 0; i < wanted->count; i++)
            positions.items[i] = columns_position(input->intake.spec.needed, wanted->items[i]);
        blocks = spool_open(cx, input->rows, 0, spool_rows(input->rows));
    } else {
        blocks = open_held(cx, input, wanted, scan, &rows);
    }
    meter->total += rows;
    return blocks_cursor(cx, relay_counting(cx, blocks, meter), (Layout){positions.items, positions.count, -1, -1});
}

static Cursor *open_live(Context *cx, Input *input, const Scan *scan) {
    Layout layout = input->reader ? input->intake.layout : input->relation->intake.layout;
    if (!input->reader) {
        layout.columns = scan->columns;
        layout.count = scan->column_count;
    }
    return input->tap = live_tap(cx, input->live, layout);
}

Cursor *input_open(Context *cx, Input *input, const Scan *scan, Meter *meter) {
    if (input->source.is_live) return open_live(cx, input, scan);
    return input->source.is_stream ? open_stream(cx, input, meter) : open_table(cx, input, scan, meter);
}

/* ---- Live inputs ---- */

bool input_attach(Context *cx, Input *input, Columns needed) {
    Relation *relation = input->relation;
    if (input->reader) {
        if (relation->is_consumed) {
            FAIL_HINT(cx, WEIR_ERROR_QUERY, relation->path.span,
                      "write the other results with CREATE SINK: sinks run together",
                      "\"%s\" is a pipe, and an earlier query has read it", relation->name.text);
        }
        TRY(prepare(cx, input, needed) && start_reader(cx, input) && relation_go_live(cx, relation, &input->intake));
        relation->is_consumed = true;
    }
    if (relation->is_brokered && !input->rejects.connection->database->service)
        TRY(input->link = link_start_reading(cx, input->rejects.connection, relation));
    input->live = live_retain(relation->live);
    return true;
}

/* A pipe that is far ahead of another input is left unread, so that its sender waits and memory does not grow. */
static bool is_paused(Context *cx, const Input *input) {
    return live_tap_backlog(input->tap) > MIN(memory_budget(cx->memory) / 16, (size_t)64 << 20);
}

bool input_plan_wait(Context *cx, const Input *input, Wait *wait) {
    if (!input->tap || input->has_ended || (input->reader && is_paused(cx, input))) return true;
    int64_t patience = input->reader && !input->is_drained ? 0 : live_patience(input->live, clock_now());
    wait->deadline = MIN(wait->deadline, tick_add(clock_steady(), patience));
    /* Another thread may ADVANCE a pipe too. */
    wait->wants_pushes = true;
    if (!input->reader && !input->link) return true;
    int descriptor = input->reader ? reader_descriptor(input->reader) : link_descriptor(input->link);
    return vec_push(cx, &wait->descriptors, (struct pollfd){.fd = descriptor, .events = POLLIN});
}

static bool pump_pipe(Context *cx, WeirConnection *connection, Input *input) {
    AUTO_BATCH Batch *batch = NULL;
    ReadResult result = reader_next(cx, input->reader, &batch);
    TRY(result);
    input->is_drained = result == READ_WAIT;
    input->has_ended = result == READ_END;
    if (result == READ_WAIT) return push_tick(cx, connection, input->relation);
    if (result == READ_END) return live_end(cx, input->live);
    Delivery delivery = {.rows = batch, .origin = {.reader = input->reader, .rejects = &input->rejects}};
    TRY(push_from_pipe(cx, connection, input->relation, &input->intake, &delivery));
    return connection_progress(cx, connection, "reading", -1, input->intake.rows);
}

bool input_pump(Context *cx, WeirConnection *connection, Input *input) {
    if (!input->tap || input->has_ended) return true;
    if (input->link) TRY(link_is_sound(cx, input->link));
    if (!input->reader) return push_tick(cx, connection, input->relation);
    return is_paused(cx, input) || (pump_pipe(cx, connection, input) && rejects_write(cx, &input->rejects));
}
