/* New rows only append cells, without reading the cube. The cells of a key are merged when the cube has grown or
 * shrunk by half, which costs a constant for each appended cell.
 * Rows that go are subtracted from the cells of their keys. Only a cell that loses its min or max needs the table.
 * Both the cube and the table are read just in the segments whose bounds admit one of the keys. */
#include "engine/cube/upkeep.h"

#include "engine/cube/cells.h"
#include "io/order_sort.h"

/* Up to so many cells, merging at every change costs about as much as appending. */
enum { SMALL_CUBE = 256 };

typedef struct Upkeep {
    Watcher watcher;
    Edit *edit;
    Upkept cube;
    CubeTerms terms;
    Cells *added, *removed; /* NULL while there are none */
    bool starts_over;       /* it is made anew from the table, whatever the change */
} Upkeep;

static bool append(Context *cx, const Upkeep *upkeep, const Batch *cells) {
    return cells && (!cells->count || transaction_append(cx, upkeep->edit->transaction, upkeep->cube.cells, cells));
}

/* Frees *cells, which may be NULL for none. */
static Batch *take(Context *cx, const Upkeep *upkeep, Cells **cells) {
    AUTO_CELLS Cells *taken = *cells ? MOVE(*cells) : cells_for_rows(cx, upkeep->cube.shape);
    return taken ? cells_finish(cx, taken) : NULL;
}

static bool flush(Context *cx, const Upkeep *upkeep, Cells **cells) {
    AUTO_BATCH Batch *batch = take(cx, upkeep, cells);
    return append(cx, upkeep, batch);
}

/* Writing them takes as much again. */
static bool is_large(const Context *cx, const Cells *cells) {
    return cells_count(cells) >= SEGMENT_ROWS && memory_used(cx->memory) > memory_budget(cx->memory) / 4;
}

/* A key may have several cells, so they need not all fit in memory at once. */
static bool flush_if_large(Context *cx, const Upkeep *upkeep, Cells **cells) {
    return !is_large(cx, *cells) || flush(cx, upkeep, cells);
}

static bool pulse(Context *cx, const Upkeep *upkeep, const Version *version, Segment *const *segment) {
    double fraction = (double)(segment - version->segments.items) / (double)version->segments.count;
    if (segment > version->segments.items) edit_yield(upkeep->edit);
    return connection_progress(cx, upkeep->edit->connection, "updating cubes", fraction,
                               (uint64_t)(fraction * (double)version->rows));
}

static Version *pin(Context *cx, const Upkeep *upkeep, Table *table) {
    return transaction_pin(cx, upkeep->edit->transaction, table);
}

static bool add_rows(Context *cx, Upkeep *upkeep, Cells **cells, const Batch *rows) {
    TRY(rows && (*cells || (*cells = cells_for_rows(cx, upkeep->cube.shape))));
    if (cells_add_rows(cx, *cells, &upkeep->terms, rows)) return true;
    if (cx->error.status != WEIR_ERROR_DATA) return false;
    error_hint(cx, "cube \"%s\" computes this for every row; mend the row, or give the cube a WHERE that leaves it out",
               upkeep->cube.name);
    return false;
}

static Batch *load_rows(Context *cx, const Upkeep *upkeep, const Segment *segment) {
    return segment_load(cx, segment, upkeep->terms.fields.items, upkeep->terms.fields.count);
}

static Batch *load_cells(Context *cx, const Upkeep *upkeep, const Segment *segment) {
    return segment_load(cx, segment, NULL, upkeep->cube.shape->schema.count);
}

/* ---- The whole cube. Its version's note is how many cells it had when they were last merged. ---- */

static bool note_merged(Context *cx, const Upkeep *upkeep) {
    AUTO_VERSION Version *version = pin(cx, upkeep, upkeep->cube.cells);
    return version && transaction_set_notes(cx, upkeep->edit->transaction, upkeep->cube.cells, (int64_t)version->rows,
                                            upkeep->cube.shape->zone_rules);
}

static bool fill(Context *cx, Upkeep *upkeep) {
    AUTO_VERSION Version *version = pin(cx, upkeep, upkeep->cube.table);
    AUTO_CELLS Cells *cells = NULL;
    TRY(version && transaction_truncate(cx, upkeep->edit->transaction, upkeep->cube.cells));
    FOR_EACH (segment, version->segments) {
        AUTO_BATCH Batch *rows = load_rows(cx, upkeep, *segment);
        TRY(add_rows(cx, upkeep, &cells, rows) && flush_if_large(cx, upkeep, &cells) &&
            pulse(cx, upkeep, version, segment));
    }
    return flush(cx, upkeep, &cells) && note_merged(cx, upkeep);
}

static bool add_cells(Context *cx, const Upkeep *upkeep, Cells **cells, const Batch *batch) {
    TRY(batch && (*cells || (*cells = cells_for_cells(cx, upkeep->cube.shape))));
    return cells_add_cells(cx, *cells, batch) && flush_if_large(cx, upkeep, cells);
}

static bool append_or_merge(Context *cx, Upkeep *upkeep, const Batch *added) {
    AUTO_VERSION Version *version = pin(cx, upkeep, upkeep->cube.cells);
    AUTO_CELLS Cells *cells = NULL;
    TRY(version);
    uint64_t total = version->rows + added->count, merged = (uint64_t)version->note;
    if (total > SMALL_CUBE && total >= merged / 2 && total <= merged + merged / 2) return append(cx, upkeep, added);
    TRY(transaction_truncate(cx, upkeep->edit->transaction, upkeep->cube.cells));
    FOR_EACH (segment, version->segments) {
        AUTO_BATCH Batch *stored = load_cells(cx, upkeep, *segment);
        TRY(add_cells(cx, upkeep, &cells, stored) && pulse(cx, upkeep, version, segment));
    }
    TRY(version->rows ? add_cells(cx, upkeep, &cells, added) && flush(cx, upkeep, &cells) : append(cx, upkeep, added));
    return note_merged(cx, upkeep);
}

/* ---- The segments that may hold some keys ---- */

static bool admits(const SegmentColumn *bounds, const Column *key, size_t row) {
    if (!bounds->is_present) return true;
    if (column_is_null(key, row)) return bounds->null_count > 0;
    Value value = column_value(key, row);
    Storage storage = type_storage(key->type);
    return bounds->has_bounds && values_compare(storage, &value, &bounds->min) >= 0 &&
           values_compare(storage, &value, &bounds->max) <= 0;
}

/* The bounds of a key among a segment's rows; not present where they are unknown. */
static bool key_bounds(Context *cx, Expr *key, const Segment *segment, SegmentColumn *bounds) {
    ptrdiff_t field = cube_key_field(cx, key);
    *bounds = field < 0 ? (SegmentColumn){0} : segment_column(&segment->head, (size_t)field);
    return !bounds->has_bounds || cube_key_bounds(cx, key, &bounds->min, &bounds->max, &bounds->is_present);
}

/* The keys of some cells, in the order of the first. */
static Batch *sorted_keys(Context *cx, const Upkeep *upkeep, const Batch *cells) {
    AUTO_BATCH Batch *keys = batch_new(cx, upkeep->cube.shape->keys.count, cells->count);
    TRY(keys);
    for (size_t k = 0; k < keys->width; k++) keys->columns[k] = column_retain(cells->columns[k]);
    return batch_sort(cx, keys, &(SortKey){0}, MIN(keys->width, 1));
}

/* How many values of a sorted key are below the bound, or up to it. With no bound, how many are not NULL. */
static size_t count_below(const Column *key, size_t count, const Value *bound, bool takes_equal) {
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        Value value = column_value(key, middle);
        if (!column_is_null(key, middle) &&
            (!bound || values_compare(type_storage(key->type), &value, bound) < takes_equal)) {
            low = middle + 1;
        } else {
            count = middle;
        }
    }
    return low;
}

static bool admits_any(const SegmentColumn *bounds, const Batch *keys, size_t first, size_t end) {
    for (size_t row = first; row < end; row++) {
        size_t k = 0;
        while (k < keys->width && admits(&bounds[k], keys->columns[k], row)) k++;
        if (k == keys->width) return true;
    }
    return false;
}

static bool admits_some(const SegmentColumn *bounds, const Batch *keys) {
    if (!keys->width || !bounds->is_present || !bounds->has_bounds) return admits_any(bounds, keys, 0, keys->count);
    const Column *key = keys->columns[0];
    return admits_any(bounds, keys, count_below(key, keys->count, &bounds->min, false),
                      count_below(key, keys->count, &bounds->max, true)) ||
           (bounds->null_count && admits_any(bounds, keys, count_below(key, keys->count, NULL, false), keys->count));
}

/* `wanted` comes from sorted_keys. */
static bool may_hold(Context *cx, const Upkeep *upkeep, const Segment *segment, bool has_rows, const Batch *wanted,
                     bool *holds) {
    Exprs keys = upkeep->cube.shape->keys;
    AUTO_FREE SegmentColumn *bounds = mem_alloc(cx, keys.count * sizeof *bounds);
    TRY(bounds);
    for (size_t k = 0; k < keys.count; k++) {
        if (has_rows) {
            TRY(key_bounds(cx, keys.items[k], segment, &bounds[k]));
        } else {
            bounds[k] = segment_column(&segment->head, k);
        }
    }
    *holds = admits_some(bounds, wanted);
    return true;
}

/* ---- Removing ---- */

/* Moves the segment's cells that have the keys of `touched` there. */
static bool withdraw(Context *cx, const Upkeep *upkeep, const Segment *segment, Cells *touched) {
    AUTO_BATCH Batch *stored = load_cells(cx, upkeep, segment);
    const Slot *slots = stored ? cells_add_cells(cx, touched, stored) : NULL;
    AUTO_FREE Row *others = slots ? mem_alloc(cx, stored->count * sizeof *others) : NULL;
    TRY(others);
    size_t count = 0;
    for (size_t row = 0; row < stored->count; row++) {
        if (slots[row] == SLOT_NONE) others[count++] = (Row)row;
    }
    if (count == stored->count) return true;
    AUTO_BATCH Batch *rest = batch_gather(cx, stored, others, count);
    return rest && transaction_replace(cx, upkeep->edit->transaction, upkeep->cube.cells, segment, rest);
}

static bool withdraw_all(Context *cx, const Upkeep *upkeep, const Batch *removed, Cells *touched) {
    AUTO_VERSION Version *version = pin(cx, upkeep, upkeep->cube.cells);
    AUTO_BATCH Batch *keys = version ? sorted_keys(cx, upkeep, removed) : NULL;
    TRY(keys && cells_open(cx, touched, removed));
    cells_seal(touched, true);
    FOR_EACH (segment, version->segments) {
        bool holds;
        TRY(may_hold(cx, upkeep, *segment, false, keys, &holds) && pulse(cx, upkeep, version, segment));
        if (holds) TRY(withdraw(cx, upkeep, *segment, touched));
    }
    cells_seal(touched, false);
    return true;
}

/* Whether a row that went had a min or max of the cell, and none that came has it too. */
static bool loses_extreme(const CubeShape *shape, const Batch *merged, const Batch *removed, size_t slot,
                          const Batch *added, Row added_row) {
    for (size_t m = 0, at = shape->keys.count; m < shape->measures.count; m++, at++) {
        const Column *best = merged->columns[at];
        if (aggregate_subtracts(&shape->measures.items[m].call) || column_is_null(best, slot)) continue;
        if (cell_values_match(best, slot, removed->columns[at], slot) &&
            (added_row == ROW_NONE || !cell_values_match(best, slot, added->columns[at], added_row)))
            return true;
    }
    return false;
}

static bool recompute(Context *cx, Upkeep *upkeep, const Batch *stale) {
    if (!stale->count) return true;
    AUTO_VERSION Version *version = pin(cx, upkeep, upkeep->cube.table);
    AUTO_CELLS Cells *cells = version ? cells_for_rows(cx, upkeep->cube.shape) : NULL;
    AUTO_BATCH Batch *keys = cells ? sorted_keys(cx, upkeep, stale) : NULL;
    TRY(keys && cells_open(cx, cells, stale));
    cells_seal(cells, true);
    FOR_EACH (segment, version->segments) {
        bool holds;
        TRY(may_hold(cx, upkeep, *segment, true, keys, &holds) && pulse(cx, upkeep, version, segment));
        if (!holds) continue;
        AUTO_BATCH Batch *rows = load_rows(cx, upkeep, *segment);
        TRY(add_rows(cx, upkeep, &cells, rows));
    }
    return flush(cx, upkeep, &cells);
}

/* `merged` has a cell for each of `removed`, and then the other keys of `added`, whose row for each is `added_rows`. */
static bool write_back(Context *cx, Upkeep *upkeep, const Batch *merged, const Batch *removed, const Batch *added,
                       const Row *added_rows) {
    const CubeShape *shape = upkeep->cube.shape;
    const int64_t *counts = merged->columns[shape->keys.count]->ints;
    AUTO_FREE Row *sound = mem_alloc(cx, 2 * merged->count * sizeof *sound);
    TRY(sound);
    Row *stale = sound + merged->count;
    size_t sound_count = 0, stale_count = 0;
    for (Row slot = 0; slot < merged->count; slot++) {
        /* The cells were made where a function gave other keys, as another C library's may. */
        if (counts[slot] < 0) return fill(cx, upkeep);
        if (counts[slot] == 0) continue;
        if (slot < removed->count && loses_extreme(shape, merged, removed, slot, added, added_rows[slot])) {
            stale[stale_count++] = slot;
        } else {
            sound[sound_count++] = slot;
        }
    }
    AUTO_BATCH Batch *sound_cells = batch_gather(cx, merged, sound, sound_count);
    AUTO_BATCH Batch *stale_cells = sound_cells ? batch_gather(cx, merged, stale, stale_count) : NULL;
    return stale_cells && recompute(cx, upkeep, stale_cells) && append_or_merge(cx, upkeep, sound_cells);
}

static bool exchange(Context *cx, Upkeep *upkeep, const Batch *removed, const Batch *added) {
    AUTO_CELLS Cells *touched = cells_for_cells(cx, upkeep->cube.shape);
    AUTO_FREE Row *added_rows = touched ? mem_alloc(cx, (removed->count + added->count) * sizeof *added_rows) : NULL;
    TRY(added_rows && withdraw_all(cx, upkeep, removed, touched));
    const Slot *slots = cells_add_cells(cx, touched, added);
    TRY(slots);
    for (size_t slot = 0; slot < removed->count; slot++) added_rows[slot] = ROW_NONE;
    for (Row row = 0; row < added->count; row++) added_rows[slots[row]] = row;
    TRY(cells_subtract(cx, touched, removed));
    AUTO_BATCH Batch *merged = take(cx, upkeep, &touched);
    return merged && write_back(cx, upkeep, merged, removed, added, added_rows);
}

/* ---- The watcher, whose cube may be dropped while the edit waits for rows ---- */

static bool upkeep_see(Watcher *watcher, Context *cx, const Batch *rows, int diff) {
    Upkeep *upkeep = (Upkeep *)watcher;
    if (!upkeep->cube.cells->is_listed || upkeep->starts_over) return true;
    AUTO_BATCH Batch *read = batch_project(cx, rows, upkeep->terms.fields.items, upkeep->terms.fields.count);
    if (diff > 0) return add_rows(cx, upkeep, &upkeep->added, read) && flush_if_large(cx, upkeep, &upkeep->added);
    TRY(add_rows(cx, upkeep, &upkeep->removed, read));
    upkeep->starts_over = is_large(cx, upkeep->removed);
    if (!upkeep->starts_over) return true;
    cells_free(MOVE(upkeep->added));
    cells_free(MOVE(upkeep->removed));
    return true;
}

static bool upkeep_vet(Watcher *watcher, Context *cx, const Batch *rows) {
    Upkeep *upkeep = (Upkeep *)watcher;
    AUTO_CELLS Cells *cells = NULL;
    AUTO_BATCH Batch *read = batch_project(cx, rows, upkeep->terms.fields.items, upkeep->terms.fields.count);
    return add_rows(cx, upkeep, &cells, read);
}

static bool upkeep_prepare(Watcher *watcher, Context *cx, Edit *edit) {
    (void)edit;
    Upkeep *upkeep = (Upkeep *)watcher;
    if (!upkeep->cube.cells->is_listed) return true;
    if (upkeep->starts_over) return fill(cx, upkeep);
    AUTO_BATCH Batch *added = take(cx, upkeep, &upkeep->added);
    TRY(added);
    if (!upkeep->removed || !cells_count(upkeep->removed)) return !added->count || append_or_merge(cx, upkeep, added);
    AUTO_BATCH Batch *removed = take(cx, upkeep, &upkeep->removed);
    return removed && exchange(cx, upkeep, removed, added);
}

static void upkeep_close(Watcher *watcher, bool has_committed) {
    (void)has_committed;
    Upkeep *upkeep = (Upkeep *)watcher;
    cells_free(upkeep->added);
    cells_free(upkeep->removed);
    cube_terms_free(&upkeep->terms);
    mem_free(upkeep);
}

Watcher *upkeep_new(Context *cx, Edit *edit, Upkept cube) {
    Upkeep *upkeep = mem_alloc(cx, sizeof *upkeep);
    TRY(upkeep);
    *upkeep = (Upkeep){.watcher = {upkeep_see, upkeep_vet, upkeep_prepare, upkeep_close}, .edit = edit, .cube = cube};
    AUTO_VERSION Version *cells = table_pin(cube.cells);
    upkeep->starts_over = cells->zone_rules != cube.shape->zone_rules;
    if (cube_terms_init(cx, &upkeep->terms, cube.shape)) return &upkeep->watcher;
    upkeep_close(&upkeep->watcher, false);
    return NULL;
}

bool upkeep_fill(Context *cx, Edit *edit, Upkept cube) {
    Watcher *watcher = upkeep_new(cx, edit, cube);
    TRY(watcher);
    bool ok = fill(cx, (Upkeep *)watcher);
    upkeep_close(watcher, false);
    return ok;
}
