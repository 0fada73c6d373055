/* Runs a region of the plan on several threads. Each lane is a pipeline of its own, and is dealt the rows whose keys
 * hash to it. The lanes' outputs are merged by time, lower lanes first within an instant, so the order of rows does
 * not depend on the threads' timing. */
#include "exec/threads/census.h"
#include "exec/threads/crew.h"
#include "exec/threads/split.h"

enum {
    MOST_LANES = 8, /* one thread deals and merges all rows, so more do not pay */
    BATCHES_A_TURN = 4,
    BATCHES_QUEUED = 16, /* how far the input may run ahead of a lane, and a lane ahead of the merge */
};

typedef struct Lanes Lanes;
typedef struct Lane Lane;

typedef struct Feed {
    Cursor cursor;
    Lane *lane;
    Inlet queue; /* locked */
} Feed;

struct Lane {
    Lanes *all;
    Pipeline *pipeline;
    Feed feeds[2];
    Cursor *cursors[2];
    size_t reads_left; /* in this turn */
    Inlet output;      /* locked, as are the next three */
    bool is_running;
    bool is_starved;   /* it has used all the input that it can */
    uint64_t supplies; /* how often input has come */
};

struct Lanes {
    Operator op;
    Crew crew;
    Lane lanes[MOST_LANES];
    size_t count;
    Tick supplied[2]; /* the watermarks that the lanes know */
    Error failure;    /* the first of any lane */
};

static bool feed_next(Cursor *cursor, Context *cx, size_t most, Batch **out, Tick *watermark) {
    Feed *feed = (Feed *)cursor;
    Lane *lane = feed->lane;
    *out = NULL;
    pthread_mutex_lock(&lane->all->crew.lock);
    /* Shares differ a little in size, and cutting them would leave crumbs. */
    bool ok = !lane->reads_left || inlet_take(cx, &feed->queue, 2 * most, out);
    *watermark = inlet_frontier(&feed->queue);
    pthread_mutex_unlock(&lane->all->crew.lock);
    lane->reads_left -= *out != NULL;
    return ok;
}

static bool run_turn(Context *cx, Lane *lane, Batches *given, bool *is_starved) {
    lane->reads_left = BATCHES_A_TURN;
    Progress progress = PROGRESS_BATCH;
    for (size_t rows = 0; progress == PROGRESS_BATCH && rows < 2 * BATCHES_A_TURN * lane->all->op.batch_rows;) {
        size_t output;
        Batch *batch;
        TRY(vec_reserve(cx, given, 1) && pipeline_next(cx, lane->pipeline, &progress, &output, &batch));
        if (batch) rows += (given->items[given->count++] = batch)->count;
    }
    *is_starved = progress == PROGRESS_STARVED && lane->reads_left;
    return true;
}

/* Called with the lock held, which it gives up meanwhile. */
static void advance(Context *cx, Lanes *self, Lane *lane) {
    CLEANUP(batches_free) Batches given = {0};
    uint64_t supplies = lane->supplies;
    bool is_starved = false;
    lane->is_running = true;
    pthread_mutex_unlock(&self->crew.lock);
    bool ok = run_turn(cx, lane, &given, &is_starved);
    pthread_mutex_lock(&self->crew.lock);
    FOR_EACH (batch, given) ok = ok && inlet_push(cx, &lane->output, MOVE(*batch));
    if (ok) lane->output.watermark = MAX(lane->output.watermark, pipeline_frontier(lane->pipeline));
    if (!ok && !self->failure.status) self->failure = cx->error;
    lane->is_starved = is_starved && supplies == lane->supplies;
    lane->is_running = false;
}

/* The lane that lags most among those that can run. */
static Lane *runnable_lane(Lanes *self) {
    Lane *best = NULL;
    for (Lane *lane = self->lanes; !self->failure.status && lane < self->lanes + self->count; lane++) {
        bool is_full = lane->output.rows > 2 * BATCHES_QUEUED * self->op.batch_rows;
        if (lane->is_running || lane->is_starved || is_full || lane->output.watermark == TICK_MAX) continue;
        if (!best || lane->output.watermark < best->output.watermark) best = lane;
    }
    return best;
}

static bool take_turn(Operator *op, Context *cx, size_t worker) {
    (void)worker;
    Lane *lane = runnable_lane((Lanes *)op);
    if (lane) advance(cx, (Lanes *)op, lane);
    return lane;
}

static bool lanes_init(Context *cx, Operator *op) {
    (void)cx;
    Lanes *self = (Lanes *)op;
    self->supplied[0] = self->supplied[1] = TICK_MIN;
    crew_init(&self->crew, op, take_turn);
    return true;
}

static void lanes_free(Operator *op) {
    Lanes *self = (Lanes *)op;
    crew_free(&self->crew);
    for (Lane *lane = self->lanes; lane < self->lanes + self->count; lane++) {
        pipeline_free(lane->pipeline);
        inlet_free(&lane->feeds[0].queue);
        inlet_free(&lane->feeds[1].queue);
        inlet_free(&lane->output);
    }
}

static bool open_lanes(Context *cx, Lanes *self, size_t count, size_t workers) {
    self->count = count;
    for (Lane *lane = self->lanes; lane < self->lanes + count; lane++) {
        *lane = (Lane){.all = self, .output.watermark = TICK_MIN};
        for (size_t s = 0; s < 2; s++) {
            lane->feeds[s] = (Feed){.cursor.next = feed_next, .lane = lane, .queue.watermark = TICK_MIN};
            lane->cursors[s] = &lane->feeds[s].cursor;
        }
        TRY(lane->pipeline = pipeline_new_part(cx, &self->op, lane->cursors, crew_options(&self->crew)));
    }
    /* Without a worker, the caller runs that lane too. */
    return crew_start(cx, &self->crew, workers);
}

/* Lists each lane's rows, `batch->count` apart. A fixed seed keeps the order of rows the same from run to run. */
static void choose_lanes(const Batch *batch, size_t key_at, uint64_t lanes, uint64_t *hashes, Row *restrict rows,
                         size_t *counts) {
    const Column *key = batch->columns[key_at];
    size_t count = batch->count;
    const uint64_t *words = (const uint64_t *)key->ints;
    if (type_storage(key->type) != STORAGE_INT || key->nulls) {
        bool is_int = type_storage(key->type) == STORAGE_INT;
        if (!is_int) rows_hash(batch->columns + key_at, 1, count, 0, hashes);
        for (size_t i = 0; is_int && i < count; i++) hashes[i] = key->nulls[i] ? 0 : words[i];
        words = hashes;
    }
    const uint64_t spread = UINT64_C(0x9e3779b97f4a7c15);
    if (lanes > 2) {
        for (size_t i = 0; i < count; i++) {
            size_t lane = (((words[i] * spread) >> 32) * lanes) >> 32;
            rows[lane * count + counts[lane]++] = (Row)i;
        }
        return;
    }
    size_t seconds = 0;
    for (size_t i = 0; i < count; i++) {
        rows[i - seconds] = rows[count + seconds] = (Row)i;
        seconds += (words[i] * spread) >> 63;
    }
    counts[0] = count - seconds;
    counts[1] = seconds;
}

static bool deal(Context *cx, Lanes *self, size_t side, const Batch *batch, Batches *shares) {
    TRY(vec_reserve(cx, shares, self->count));
    if (self->count == 1) return (shares->items[shares->count++] = batch_extend(cx, batch, 0));
    AUTO_FREE uint64_t *hashes = mem_alloc(cx, batch->count * (sizeof *hashes + self->count * sizeof(Row)));
    TRY(hashes);
    Row *rows = (Row *)(hashes + batch->count);
    size_t counts[MOST_LANES] = {0};
    choose_lanes(batch, self->op.plan->region->key_at[side], self->count, hashes, rows, counts);
    for (size_t i = 0; i < self->count; i++)
        TRY(shares->items[shares->count++] = batch_gather(cx, batch, rows + i * batch->count, counts[i]));
    return true;
}

static bool supply_lanes(Context *cx, Lanes *self, size_t side) {
    Inlet *inlet = &self->op.inlets[side];
    if (!inlet->rows && inlet->watermark == self->supplied[side]) return true;
    CLEANUP(batches_free) Batches shares = {0};
    while (inlet->rows) {
        AUTO_BATCH Batch *batch = NULL;
        TRY(inlet_take(cx, inlet, self->op.batch_rows * self->count, &batch) && deal(cx, self, side, batch, &shares));
    }
    self->supplied[side] = inlet->watermark;
    bool ok = true;
    pthread_mutex_lock(&self->crew.lock);
    for (size_t i = 0; ok && i < shares.count; i++) {
        Lane *lane = &self->lanes[i % self->count];
        if (shares.items[i]->count && lane->output.watermark != TICK_MAX)
            ok = inlet_push(cx, &lane->feeds[side].queue, MOVE(shares.items[i]));
    }
    for (Lane *lane = self->lanes; lane < self->lanes + self->count; lane++) {
        lane->feeds[side].queue.watermark = inlet->watermark;
        lane->is_starved = false;
        lane->supplies++;
    }
    pthread_mutex_unlock(&self->crew.lock);
    return ok;
}

/* The lane whose next rows come first, after those at hand or before them. */
static Lane *first_lane(Lanes *self, size_t at_hand, Tick *frontier) {
    Lane *first = self->lanes;
    *frontier = TICK_MAX;
    for (Lane *lane = self->lanes; lane < self->lanes + self->count; lane++) {
        Tick next = inlet_frontier_after(&lane->output, at_hand);
        if (next < *frontier) first = lane;
        *frontier = MIN(*frontier, next);
    }
    return first;
}

static bool wants_input(Lanes *self) {
    const Operator *op = &self->op;
    size_t side = operator_lagging_input(op), queued = 0;
    if (op->inlets[side].watermark == TICK_MAX) return false;
    for (size_t i = 0; i < self->count; i++) queued = MAX(queued, self->lanes[i].feeds[side].queue.rows);
    Tick frontier;
    const Lane *awaited = first_lane(self, 0, &frontier);
    return queued < BATCHES_QUEUED * op->batch_rows || (awaited->is_starved && !awaited->output.rows);
}

static bool take_mergeable(Context *cx, Lanes *self, Batches *parts) {
    Tick limit;
    const Lane *last_to_tie = first_lane(self, SIZE_MAX, &limit);
    TRY(vec_reserve(cx, parts, self->count));
    for (Lane *lane = self->lanes; lane < self->lanes + self->count; lane++) {
        Batch **part = &parts->items[parts->count];
        TRY(inlet_take_some_before(cx, &lane->output, SIZE_MAX, lane <= last_to_tie ? tick_after(limit) : limit, part));
        parts->count += *part != NULL;
    }
    first_lane(self, 0, &self->op.watermark);
    return true;
}

static bool emit_merged(Context *cx, Operator *op, Batches *parts) {
    bool interleaves = false;
    for (size_t i = 1; i < parts->count; i++)
        interleaves |= parts->items[i - 1]->time->ints[parts->items[i - 1]->count - 1] > parts->items[i]->time->ints[0];
    for (size_t stride = 1; interleaves && stride < parts->count; stride *= 2) {
        for (size_t i = 0; i + stride < parts->count; i += 2 * stride) {
            AUTO_BATCH Batch *a = MOVE(parts->items[i]);
            AUTO_BATCH Batch *b = MOVE(parts->items[i + stride]);
            TRY(parts->items[i] = batch_merge(cx, a, b));
        }
    }
    FOR_EACH (part, *parts) TRY(!*part || operator_emit(cx, op, MOVE(*part)));
    return true;
}

/* Feeding comes first, since it keeps the workers busy; then merging; and then the caller helps. */
static bool coordinate(Context *cx, Lanes *self, Batches *parts) {
    if (self->failure.status) {
        cx->error = self->failure;
        return false;
    }
    bool is_hungry = wants_input(self);
    if (!is_hungry) TRY(take_mergeable(cx, self, parts));
    Lane *lane = runnable_lane(self);
    /* A lone lane stays on its worker, and its state in that core's cache. */
    bool helps = lane && !is_hungry && !parts->count && self->crew.count < self->count;
    if (lane) pthread_cond_signal(&self->crew.has_work);
    self->op.has_worked = !is_hungry;
    if (helps) {
        advance(cx, self, lane);
        pthread_cond_signal(&self->crew.has_work);
    }
    return helps || is_hungry || parts->count || self->op.watermark == TICK_MAX || crew_await(cx, &self->crew);
}

/* Judges by the rows that wait. */
static bool has_many_keys(Context *cx, const Operator *op, bool *has_many) {
    AUTO_FREE Census *census = mem_zalloc(cx, sizeof *census);
    TRY(census);
    for (size_t side = 0; side < op->input_count; side++) {
        FOR_EACH (batch, op->inlets[side].queue)
            TRY(census_add(cx, census, (*batch)->columns + op->plan->region->key_at[side], 1, (*batch)->count));
    }
    *has_many = census_has_many(census);
    return true;
}

static bool lanes_step(Context *cx, Operator *op) {
    Lanes *self = (Lanes *)op;
    if (!self->count) {
        /* A small input is not worth a thread. The bound falls steeply with the batch size, so that tests reach it. */
        bool is_large = op->inlets[0].rows + op->inlets[1].rows > op->batch_rows * op->batch_rows / 256;
        if (!is_large && op->inlets[operator_lagging_input(op)].watermark != TICK_MAX) return true;
        size_t count = is_large ? MIN(op->options->threads, MOST_LANES) : 1;
        bool is_dealt = count > 1;
        if (is_dealt && op->plan->region->is_light && op->batch_rows >= BATCH_ROWS)
            TRY(has_many_keys(cx, op, &is_dealt));
        /* Looking a row up in a small table costs less than handing it to another core. */
        const Region *region = op->plan->region;
        bool looks_up = region->leaf_count == 2 && region->leaves[1]->kind == KIND_TABLE;
        TRY(is_dealt ? open_lanes(cx, self, count, count - 1) : open_lanes(cx, self, 1, is_large && !looks_up));
    }
    for (size_t side = 0; side < op->input_count; side++) TRY(supply_lanes(cx, self, side));
    CLEANUP(batches_free) Batches parts = {0};
    pthread_mutex_lock(&self->crew.lock);
    bool ok = coordinate(cx, self, &parts);
    pthread_mutex_unlock(&self->crew.lock);
    return ok && emit_merged(cx, op, &parts);
}

const OperatorClass lanes_class = {.size = sizeof(Lanes), .step = lanes_step, .init = lanes_init, .free = lanes_free};
