/* Netting: within an instant, a removal and an insertion of equal rows cancel. */
#include "exec/operator.h"

/* Up to this many changes, comparing each pair is cheaper than hashing. */
enum { FEW_CHANGES = 8 };

typedef struct Net {
    Operator op;
    uint64_t seed;
    uint64_t *hashes; /* of the batch, once an instant has needed them */
    Row *table;       /* of one instant: one more than the first of each set of equal rows, by hash */
    Row *leaders;     /* for each row of the instant, the first that equals it */
    int64_t *balance; /* of each such first row */
    Row *rows;
    uint8_t *cancelled;
    uint8_t *differs; /* from the next row */
} Net;

static bool net_init(Context *cx, Operator *op) {
    (void)cx;
    ((Net *)op)->seed = hash_seed();
    return true;
}

static void net_free(Operator *op) {
    Net *self = (Net *)op;
    mem_free(self->hashes);
    mem_free(self->table);
    mem_free(self->leaders);
    mem_free(self->balance);
    mem_free(self->rows);
    mem_free(self->cancelled);
    mem_free(self->differs);
}

static size_t key_count(const Net *self) {
    return self->op.plan->inputs[0].keys.count;
}

static void cancel_few(Net *self, const Batch *batch, size_t first, size_t end) {
    Column *const *keys = batch->columns + self->op.plan->inputs[0].carried;
    const int64_t *diffs = batch->diff->ints;
    for (size_t a = first; a < end; a++) {
        for (size_t b = a + 1; b < end && !self->cancelled[a]; b++) {
            if (diffs[a] == diffs[b] || self->cancelled[b] || !rows_equal(keys, a, keys, b, key_count(self))) continue;
            self->cancelled[a] = self->cancelled[b] = 1;
        }
    }
}

static bool find_leaders(Context *cx, Net *self, Column *const *keys, size_t first, size_t count) {
    size_t mask = ((size_t)4 << (63 - __builtin_clzll(count))) - 1;
    TRY(mem_grow(cx, &self->table, mask + 1) && mem_grow(cx, &self->leaders, count));
    Row *table = memset(self->table, 0, (mask + 1) * sizeof *table);
    const uint64_t *hashes = self->hashes + first;
    for (size_t i = 0; i < count; i++) {
        size_t at = (hashes[i] ^ hashes[i] >> 32) & mask;
        while (table[at] && (hashes[table[at] - 1] != hashes[i] ||
                             !rows_equal(keys, first + table[at] - 1, keys, first + i, key_count(self))))
            at = (at + 1) & mask;
        if (!table[at]) table[at] = (Row)i + 1;
        self->leaders[i] = table[at] - 1;
    }
    return true;
}

static bool cancel_many(Context *cx, Net *self, const Batch *batch, size_t first, size_t end, bool *is_hashed) {
    const int64_t *diffs = batch->diff->ints + first;
    size_t count = end - first, like_first = 0;
    while (like_first < count && diffs[like_first] == diffs[0]) like_first++;
    if (like_first == count) return true;
    Column *const *keys = batch->columns + self->op.plan->inputs[0].carried;
    TRY(mem_grow(cx, &self->hashes, batch->count) && mem_grow(cx, &self->balance, count));
    if (!*is_hashed) rows_hash(keys, key_count(self), batch->count, self->seed, self->hashes);
    *is_hashed = true;
    TRY(find_leaders(cx, self, keys, first, count));
    const Row *leaders = self->leaders;
    int64_t *balance = memset(self->balance, 0, count * sizeof *balance);
    for (size_t i = 0; i < count; i++) balance[leaders[i]] += diffs[i];
    for (size_t i = 0; i < count; i++) {
        bool stays = balance[leaders[i]] * diffs[i] > 0;
        balance[leaders[i]] -= stays ? diffs[i] : 0;
        self->cancelled[first + i] = !stays;
    }
    return true;
}

static bool net_step(Context *cx, Operator *op) {
    Net *self = (Net *)op;
    AUTO_BATCH Batch *batch = NULL;
    TRY(operator_take_instants(cx, op, &batch, &op->watermark));
    if (!batch) return true;
    TRY(mem_grow(cx, &self->rows, batch->count + 1) && mem_grow(cx, &self->cancelled, batch->count));
    memset(self->cancelled, 0, batch->count);
    const int64_t *diffs = batch->diff->ints;
    int64_t dropped = -op->plan->amount;
    Row *rows = self->rows;
    size_t count = 0;
    TRY(mem_grow(cx, &self->differs, batch->count));
    bool cancels = !op->plan->cancels_nothing;
    memset(self->differs, !cancels, batch->count);
    if (cancels)
        columns_mark_different_from_next(batch->columns + op->plan->inputs[0].carried, key_count(self), batch->count,
                                         self->differs);
    bool is_hashed = false;
    for (size_t first = 0, end; first < batch->count; first = end) {
        end = instant_end(batch->time->ints, first, batch->count);
        /* One row replacing another is by far the commonest instant. */
        if (end - first == 2 && diffs[first] < diffs[first + 1]) {
            rows[count] = (Row)first;
            count += self->differs[first] & (dropped != -1);
            rows[count] = (Row)first + 1;
            count += self->differs[first] & (dropped != 1);
            continue;
        }
        if (cancels && end - first <= FEW_CHANGES) cancel_few(self, batch, first, end);
        if (cancels && end - first > FEW_CHANGES) TRY(cancel_many(cx, self, batch, first, end, &is_hashed));
        for (int64_t diff = -1; diff <= 1; diff += 2) {
            if (diff == dropped) continue;
            for (size_t i = first; i < end; i++) {
                rows[count] = (Row)i;
                count += diffs[i] == diff && !self->cancelled[i];
            }
        }
    }
    return operator_emit(cx, op, operator_carry_rows(cx, op, batch, self->rows, count));
}

const OperatorClass net_class = {.size = sizeof(Net), .step = net_step, .init = net_init, .free = net_free};
