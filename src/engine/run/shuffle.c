#include "engine/run/shuffle.h"

#include "column/segment.h"
#include "io/order.h"

/* Rows are dealt while they are still in the cache, unless that would leave each part too small a block. */
enum { LEAST_DEALT_AT_ONCE = 2 << 20, MOST_DEALT_AT_ONCE = 32 << 20, BYTES_FOR_A_PART = 256 << 10 };
/* Any fixed one will do, so long as no table of keys within a run has it. */
#define DEALING_SEED UINT64_C(0x5745495253504c54)

typedef struct BlockHead {
    uint64_t stage;
    Tick first, last;
} BlockHead;

/* The columns of a segment: those of a node, then the time unless it is among them, then the end or the diff. */
typedef struct Format {
    const Plan *plan;
    size_t width;
    ptrdiff_t time, closing; /* or -1 */
} Format;

typedef struct Inflow {
    size_t stage;
    Format format;
    Sorter *sorter;
    Spool *spool; /* in its place, for a table */
    uint64_t rows;
} Inflow;

struct Shuffle {
    WeirTaskSpec spec;
    const _Atomic bool *cancelled;
    Stages stages;
    Vec(Inflow) inflows;

    Batches waiting;
    size_t waiting_bytes;
    Batch *dealt;
    Vec(Row) order;    /* its rows, part by part */
    size_t *part_ends; /* in `order` */
    size_t next_part;
    BlockHead head;
    bool tells_horizon; /* so every part gets a block */
    Bytes block;
};

static Format format_of(const Plan *plan) {
    Format format = {plan, plan->columns.count, -1, -1};
    if (plan->kind == KIND_TABLE) return format;
    for (size_t c = 0; plan->op == PLAN_SCAN && plan->source->time_column >= 0 && c < plan->columns.count; c++) {
        const Expr *column = plan->columns.items[c];
        if (column->column == plan->amount + plan->source->time_column && column->type.id == TYPE_TIMESTAMP)
            format.time = (ptrdiff_t)c;
    }
    if (format.time < 0) format.time = (ptrdiff_t)format.width++;
    if (plan->kind == KIND_RELATION || !plan->duration) format.closing = (ptrdiff_t)format.width++;
    return format;
}

Shuffle *shuffle_new(Context *cx, const WeirTaskSpec *spec, const _Atomic bool *cancelled) {
    AUTO_FREE Shuffle *self = mem_alloc(cx, sizeof *self);
    TRY(self);
    *self = (Shuffle){.spec = *spec, .cancelled = cancelled, .next_part = spec->parts};
    self->head = (BlockHead){spec->stage, TICK_MAX, TICK_MIN};
    TRY(self->part_ends = mem_alloc(cx, spec->parts * sizeof *self->part_ends));
    return MOVE(self);
}

void shuffle_free(Shuffle *self) {
    if (!self) return;
    FOR_EACH (inflow, self->inflows) {
        sorter_free(inflow->sorter);
        spool_release(inflow->spool);
    }
    vec_free(&self->inflows);
    batches_free(&self->waiting);
    batch_free(self->dealt);
    vec_free(&self->order);
    mem_free(self->part_ends);
    vec_free(&self->block);
    mem_free(self);
}

static bool add_inflow(Context *cx, Shuffle *self, size_t stage) {
    Format format = format_of(self->stages.items[stage].root);
    TRY(vec_push(cx, &self->inflows, (Inflow){.stage = stage, .format = format}));
    Inflow *inflow = &self->inflows.items[self->inflows.count - 1];
    if (format.time < 0) return (inflow->spool = spool_new(cx)) != NULL;
    return (inflow->sorter = sorter_new(cx, (size_t)format.time, self->cancelled)) != NULL;
}

Job *shuffle_plan(Context *cx, Shuffle *self, const Job *job) {
    bool is_first = !self->stages.count;
    TRY(plan_stages(cx, job, &self->stages));
    if (self->spec.stage >= self->stages.count)
        FAIL(cx, WEIR_ERROR_USAGE, "the query has no stage %zu", self->spec.stage);
    for (size_t i = 0; is_first && i < self->stages.count; i++) {
        const Stage *stage = &self->stages.items[i];
        if (stage->gives_rows && stage->reader == self->spec.stage) TRY(add_inflow(cx, self, i));
    }
    return plan_stage_job(cx, job, self->stages, self->spec.stage);
}

const Stage *shuffle_stage(const Shuffle *self) {
    return &self->stages.items[self->spec.stage];
}

/* ---- In ---- */

static bool fits(const Format *format, const Batch *batch) {
    Exprs columns = format->plan->columns;
    if (batch->width != format->width || batch->time) return false;
    for (size_t c = 0; c < batch->width; c++) {
        const Column *column = batch->columns[c];
        if (!column) return false;
        if (c < columns.count ? type_storage(column->type) != type_storage(columns.items[c]->type)
                              : type_storage(column->type) != STORAGE_INT || column->nulls)
            return false;
    }
    return true;
}

static bool refuse_block(Context *cx) {
    FAIL_HINT(cx, WEIR_ERROR_USAGE, (Span){0}, "give every machine the same query, columns and version of Weir",
              "the block is not one that this stage reads");
}

/* The n-th row of a stream with no time is at tick n, and each piece of it has counted from 1. */
static bool renumber(Context *cx, const Inflow *inflow, Batch *batch, Horizon *horizon) {
    Column *times = column_new(cx, TYPE(TIMESTAMP), batch->count);
    TRY(times);
    for (size_t i = 0; i < batch->count; i++) times->ints[i] = (Tick)(inflow->rows + i + 1);
    column_release(batch->columns[inflow->format.time]);
    batch->columns[inflow->format.time] = times;
    horizon_widen(horizon, (Horizon){.first = 1, .last = (Tick)(inflow->rows + batch->count)});
    return true;
}

static bool keep(Context *cx, Inflow *inflow, const char *segment, size_t size, Horizon *horizon) {
    const Plan *plan = inflow->format.plan;
    AUTO_BATCH Batch *batch = segment_decode(cx, segment, size, NULL);
    TRY(batch && (fits(&inflow->format, batch) || refuse_block(cx)));
    bool is_untimed = plan->op == PLAN_SCAN && plan->source->is_untimed;
    if (is_untimed) TRY(renumber(cx, inflow, batch, horizon));
    inflow->rows += batch->count;
    if (!inflow->sorter) return spool_add(cx, inflow->spool, batch);
    return is_untimed ? sorter_add(cx, inflow->sorter, batch)
                      : sorter_add_packed(cx, inflow->sorter, batch, segment, size);
}

bool shuffle_receive(Context *cx, Shuffle *self, const void *block, size_t size, Horizon *horizon) {
    BlockHead head;
    TRY(size >= sizeof head || refuse_block(cx));
    memcpy(&head, block, sizeof head);
    if (!head.stage || head.stage >= self->stages.count || self->stages.items[head.stage].reader != self->spec.stage)
        return refuse_block(cx);
    horizon_widen(horizon, (Horizon){.first = head.first, .last = head.last});
    if (size == sizeof head) return true;
    FOR_EACH (inflow, self->inflows) {
        if (inflow->stage == head.stage)
            return keep(cx, inflow, (const char *)block + sizeof head, size - sizeof head, horizon);
    }
    return refuse_block(cx);
}

/* Gives each batch the shape that the node would. */
typedef struct Arrivals {
    Cursor cursor;
    Cursor *inner;
    const Plan *plan;
} Arrivals;

static bool arrivals_next(Cursor *cursor, Context *cx, size_t most, Batch **batch, Tick *watermark) {
    const Arrivals *self = (Arrivals *)cursor;
    TRY(self->inner->next(self->inner, cx, most, batch, watermark));
    if (*batch && self->plan->kind == KIND_RELATION) (*batch)->diff = MOVE((*batch)->end);
    if (*batch && self->plan->duration) (*batch)->duration = self->plan->duration;
    return true;
}

static void arrivals_close(Cursor *cursor) {
    Cursor *inner = ((Arrivals *)cursor)->inner;
    inner->close(inner);
}

Cursor *shuffle_open(Context *cx, Shuffle *self, size_t scan) {
    Inflow *inflow = &self->inflows.items[scan];
    Format format = inflow->format;
    size_t count = format.plan->columns.count, *columns = NEW_ARRAY(cx, size_t, count);
    Arrivals *arrivals = NEW(cx, Arrivals);
    TRY(columns && arrivals);
    for (size_t c = 0; c < count; c++) columns[c] = c;
    Blocks *blocks =
        inflow->sorter ? sorter_finish(cx, inflow->sorter) : spool_open(cx, inflow->spool, 0, inflow->rows);
    *arrivals = (Arrivals){{arrivals_next, arrivals_close}, .plan = format.plan};
    TRY(arrivals->inner = blocks_cursor(cx, blocks, (Layout){columns, count, format.time, format.closing}));
    return &arrivals->cursor;
}

/* ---- Out ---- */

/* Sorts the rows by part, and keeps their order within each. */
static bool deal_by_key(Context *cx, Shuffle *self) {
    const Stage *stage = shuffle_stage(self);
    size_t count = self->dealt->count, parts = self->spec.parts, *ends = self->part_ends;
    AUTO_FREE Column **keys = mem_alloc(cx, stage->keys.count * sizeof(Column *));
    AUTO_FREE uint64_t *hashes = mem_alloc(cx, count * sizeof *hashes);
    TRY(keys && hashes && vec_reserve(cx, &self->order, count));
    for (size_t k = 0; k < stage->keys.count; k++) keys[k] = self->dealt->columns[stage->keys.items[k]];
    rows_hash(keys, stage->keys.count, count, DEALING_SEED, hashes);
    for (size_t i = 0; i < count; i++) ends[hashes[i] = (hashes[i] >> 32) * parts >> 32]++;
    for (size_t part = 0, start = 0; part < parts; part++) {
        size_t size = ends[part];
        ends[part] = start;
        start += size;
    }
    for (size_t i = 0; i < count; i++) self->order.items[ends[hashes[i]]++] = (Row)i;
    return true;
}

static bool deal(Context *cx, Shuffle *self) {
    size_t parts = self->spec.parts;
    memset(self->part_ends, 0, parts * sizeof *self->part_ends);
    batch_free(MOVE(self->dealt));
    if (self->waiting.count) TRY(self->dealt = batch_concat(cx, self->waiting.items, self->waiting.count));
    batches_free(&self->waiting);
    self->waiting_bytes = 0;
    if (self->dealt && shuffle_stage(self)->keys.count && parts > 1) {
        TRY(deal_by_key(cx, self));
    } else if (self->dealt) {
        /* A row that leaves a relation must go where it went when it came. */
        for (size_t part = self->spec.number % parts; part < parts; part++) self->part_ends[part] = self->dealt->count;
    }
    self->next_part = 0;
    return true;
}

bool shuffle_send(Context *cx, Shuffle *self, const Batch *batch) {
    Format format = format_of(shuffle_stage(self)->root);
    AUTO_BATCH Batch *flat = batch_new(cx, format.width, batch->count);
    TRY(flat && vec_reserve(cx, &self->waiting, 1));
    for (size_t c = 0; c < batch->width; c++) flat->columns[c] = column_retain(batch->columns[c]);
    if (format.time >= (ptrdiff_t)batch->width) flat->columns[format.time] = column_retain(batch->time);
    if (format.closing >= 0)
        TRY(flat->columns[format.closing] = batch->diff ? column_retain(batch->diff) : batch_ends(cx, batch));
    self->waiting_bytes += batch_bytes(flat) + flat->count * (sizeof(uint64_t) + sizeof(Row));
    self->waiting.items[self->waiting.count++] = MOVE(flat);
    size_t enough = MIN(MAX(self->spec.parts * BYTES_FOR_A_PART, LEAST_DEALT_AT_ONCE), MOST_DEALT_AT_ONCE);
    return self->waiting_bytes < MIN(memory_budget(cx->memory) / 16, enough) || deal(cx, self);
}

bool shuffle_finish(Context *cx, Shuffle *self, Horizon horizon) {
    self->tells_horizon = shuffle_stage(self)->gives_horizon;
    if (self->tells_horizon) self->head = (BlockHead){self->spec.stage, horizon.first, horizon.last};
    return deal(cx, self);
}

static bool encode(Context *cx, Shuffle *self, size_t first, size_t count) {
    if (count == self->dealt->count) return segment_encode(cx, self->dealt, SEGMENT_SMALL, &self->block);
    AUTO_BATCH Batch *share = batch_gather(cx, self->dealt, self->order.items + first, count);
    return share && segment_encode(cx, share, SEGMENT_SMALL, &self->block);
}

bool shuffle_take(Context *cx, Shuffle *self, WeirBlock *block) {
    *block = (WeirBlock){0};
    while (!block->bytes && self->next_part < self->spec.parts) {
        size_t part = self->next_part++, first = part ? self->part_ends[part - 1] : 0;
        size_t count = self->part_ends[part] - first;
        if (!count && !self->tells_horizon) continue;
        self->block.count = 0;
        TRY(bytes_append(cx, &self->block, &self->head, sizeof self->head) &&
            (!count || encode(cx, self, first, count)));
        *block = (WeirBlock){part, self->block.items, self->block.count};
    }
    return true;
}
