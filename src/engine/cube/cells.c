#include "engine/cube/cells.h"

#include "column/compare.h"

/* ---- Terms ---- */

bool cube_terms_init(Context *cx, CubeTerms *terms, const CubeShape *shape) {
    size_t width = shape->columns.count;
    AUTO_FREE ColumnId *layout = mem_alloc(cx, width * sizeof *layout);
    TRY(layout && vec_reserve(cx, &terms->fields, width + 1));
    for (size_t i = 0; i < width; i++) {
        layout[i] = shape->columns.items[i]->column;
        terms->fields.items[terms->fields.count++] = layout[i] - 1;
    }
    if (shape->condition) TRY(terms->where = program_new(cx, shape->condition, layout, width));
    TRY(vec_reserve(cx, &terms->keys, shape->keys.count) && vec_reserve(cx, &terms->args, 2 * shape->measures.count));
    FOR_EACH (key, shape->keys) TRY(terms->keys.items[terms->keys.count++] = program_new(cx, *key, layout, width));
    FOR_EACH (measure, shape->measures) {
        for (size_t i = 0; i < measure->call.arg_count; i++)
            TRY(terms->args.items[terms->args.count++] = program_new(cx, measure->args[i], layout, width));
    }
    return true;
}

void cube_terms_free(CubeTerms *terms) {
    program_free(terms->where);
    FOR_EACH (program, terms->keys) program_free(*program);
    FOR_EACH (program, terms->args) program_free(*program);
    vec_free(&terms->fields);
    vec_free(&terms->keys);
    vec_free(&terms->args);
}

/* ---- Cells ---- */

struct Cells {
    const CubeShape *shape;
    KeyTable keys;
    Vec(Aggregate *) aggregates;
    bool is_sealed;
    /* For the batch in hand. */
    Slot *slots, *kept_slots;
    Row *kept;
};

/* A type of the same width whose values are equal only where their bits are. */
static Type as_bits(Type type) {
    Storage storage = type_storage(type);
    return storage == STORAGE_DOUBLE     ? TYPE(BIGINT)
           : storage == STORAGE_INTERVAL ? (Type){TYPE_DECIMAL, DECIMAL_DIGITS, 0}
                                         : type;
}

bool cell_values_match(const Column *a, size_t a_row, const Column *b, size_t b_row) {
    bool a_is_null = column_is_null(a, a_row), b_is_null = column_is_null(b, b_row);
    if (a_is_null || b_is_null) return a_is_null == b_is_null;
    Value left = column_value(a, a_row), right = column_value(b, b_row);
    return values_compare(type_storage(as_bits(a->type)), &left, &right) == 0;
}

static bool cells_init(Context *cx, Cells *cells, bool takes_cells) {
    const CubeShape *shape = cells->shape;
    AUTO_FREE Type *types = mem_alloc(cx, shape->keys.count * sizeof *types);
    TRY(types);
    for (size_t k = 0; k < shape->keys.count; k++) types[k] = as_bits(shape->keys.items[k]->type);
    TRY(key_table_init(cx, &cells->keys, types, shape->keys.count));
    TRY(vec_reserve(cx, &cells->aggregates, shape->measures.count));
    FOR_EACH (measure, shape->measures) {
        AggregateCall call = measure->call;
        call.gives_partial = true;
        call.takes_partials = takes_cells;
        TRY(cells->aggregates.items[cells->aggregates.count++] = aggregate_new(cx, &call, REMOVAL_NEVER));
    }
    return true;
}

static Cells *cells_new(Context *cx, const CubeShape *shape, bool takes_cells) {
    AUTO_CELLS Cells *cells = mem_zalloc(cx, sizeof *cells);
    TRY(cells);
    cells->shape = shape;
    return cells_init(cx, cells, takes_cells) ? MOVE(cells) : NULL;
}

Cells *cells_for_rows(Context *cx, const CubeShape *shape) {
    return cells_new(cx, shape, false);
}

Cells *cells_for_cells(Context *cx, const CubeShape *shape) {
    return cells_new(cx, shape, true);
}

void cells_free(Cells *cells) {
    if (!cells) return;
    key_table_free(&cells->keys);
    FOR_EACH (aggregate, cells->aggregates) aggregate_free(*aggregate);
    vec_free(&cells->aggregates);
    mem_free(cells->slots);
    mem_free(cells->kept_slots);
    mem_free(cells->kept);
    mem_free(cells);
}

size_t cells_count(const Cells *cells) {
    return cells->keys.keys.limit;
}

void cells_seal(Cells *cells, bool is_sealed) {
    cells->is_sealed = is_sealed;
}

static bool make_room(Context *cx, Cells *cells, size_t count) {
    return mem_grow(cx, &cells->slots, count + 1) && mem_grow(cx, &cells->kept_slots, count + 1) &&
           mem_grow(cx, &cells->kept, count + 1);
}

bool cells_open(Context *cx, Cells *cells, const Batch *batch) {
    size_t width = cells->shape->keys.count;
    AUTO_BATCH Batch *bits = batch_new(cx, width, batch->count);
    TRY(bits && make_room(cx, cells, batch->count));
    for (size_t k = 0; k < width; k++) {
        const Column *key = batch->columns[k];
        TRY(bits->columns[k] = column_wrap(cx, as_bits(key->type), key->values, batch->count, NULL, NULL));
        bits->columns[k]->nulls = key->nulls;
    }
    TRY((cells->is_sealed ? key_table_find : key_table_intern)(cx, &cells->keys, bits->columns, batch->count,
                                                               cells->slots));
    FOR_EACH (aggregate, cells->aggregates) TRY(aggregate_reserve(cx, *aggregate, cells_count(cells)));
    return true;
}

/* The rows of `batch` that have a slot. Sets cells->kept_slots to those. */
static Batch *keep_slotted(Context *cx, Cells *cells, const Batch *batch) {
    size_t count = 0;
    for (size_t row = 0; row < batch->count; row++) {
        cells->kept[count] = (Row)row;
        cells->kept_slots[count] = cells->slots[row];
        count += cells->slots[row] != SLOT_NONE;
    }
    return count == batch->count ? batch_extend(cx, batch, 0) : batch_gather(cx, batch, cells->kept, count);
}

static Batch *run_all(Context *cx, Program *const *programs, size_t count, const Batch *rows) {
    AUTO_BATCH Batch *values = batch_new(cx, count, rows->count);
    TRY(values);
    for (size_t i = 0; i < count; i++) TRY(values->columns[i] = program_run(cx, programs[i], rows, NULL));
    return MOVE(values);
}

static Batch *meeting_where(Context *cx, Cells *cells, const CubeTerms *terms, const Batch *rows) {
    size_t count = rows->count;
    if (terms->where)
        TRY(make_room(cx, cells, count) && program_select(cx, terms->where, rows, NULL, cells->kept, &count));
    return count == rows->count ? batch_extend(cx, rows, 0) : batch_gather(cx, rows, cells->kept, count);
}

static bool add_few_rows(Context *cx, Cells *cells, const CubeTerms *terms, const Batch *all) {
    AUTO_BATCH Batch *rows = meeting_where(cx, cells, terms, all);
    if (!rows || !rows->count) return rows;
    AUTO_BATCH Batch *keys = run_all(cx, terms->keys.items, terms->keys.count, rows);
    TRY(keys && cells_open(cx, cells, keys));
    AUTO_BATCH Batch *kept = keep_slotted(cx, cells, rows);
    if (!kept || !kept->count) return kept;
    AUTO_BATCH Batch *values = run_all(cx, terms->args.items, terms->args.count, kept);
    TRY(values);
    Column *const *args = values->columns;
    for (size_t m = 0; m < cells->aggregates.count; m++) {
        TRY(aggregate_add(cx, cells->aggregates.items[m], args, cells->kept_slots, kept->count));
        args += cells->shape->measures.items[m].call.arg_count;
    }
    return true;
}

bool cells_add_rows(Context *cx, Cells *cells, const CubeTerms *terms, const Batch *rows) {
    for (size_t first = 0; first < rows->count; first += BATCH_ROWS) {
        AUTO_BATCH Batch *part = batch_slice(cx, rows, first, MIN(rows->count - first, (size_t)BATCH_ROWS));
        TRY(part && add_few_rows(cx, cells, terms, part));
    }
    return true;
}

const Slot *cells_add_cells(Context *cx, Cells *cells, const Batch *batch) {
    TRY(cells_open(cx, cells, batch));
    AUTO_BATCH Batch *kept = keep_slotted(cx, cells, batch);
    TRY(kept);
    Column *const *partials = kept->columns + cells->shape->keys.count;
    FOR_EACH (aggregate, cells->aggregates)
        TRY(aggregate_add(cx, *aggregate, partials++, cells->kept_slots, kept->count));
    return cells->slots;
}

static Step *steps_over(Context *cx, size_t count, uint32_t actions) {
    Step *steps = mem_alloc(cx, count * sizeof *steps);
    for (size_t i = 0; steps && i < count; i++) steps[i] = (Step){(Slot)i, (Row)i, actions};
    return steps;
}

bool cells_subtract(Context *cx, Cells *cells, const Batch *batch) {
    AUTO_FREE Step *steps = steps_over(cx, batch->count, STEP_REMOVE);
    TRY(steps);
    for (size_t m = 0; m < cells->aggregates.count; m++) {
        if (!aggregate_subtracts(&cells->shape->measures.items[m].call)) continue;
        Column *const *partials = batch->columns + cells->shape->keys.count + m;
        AUTO_COLUMN Column *none = aggregate_run(cx, cells->aggregates.items[m], partials, steps, batch->count, 0);
        TRY(none);
    }
    return true;
}

Batch *cells_finish(Context *cx, Cells *cells) {
    const CubeShape *shape = cells->shape;
    size_t count = cells_count(cells);
    AUTO_BATCH Batch *batch = batch_new(cx, shape->schema.count, count);
    AUTO_FREE Step *steps = batch ? steps_over(cx, count, STEP_FINISH) : NULL;
    TRY(steps && make_room(cx, cells, count));
    for (size_t slot = 0; slot < count; slot++) cells->kept[slot] = (Row)slot;
    TRY(row_store_gather(cx, &cells->keys.keys, cells->kept, count, batch->columns));
    for (size_t k = 0; k < shape->keys.count; k++) batch->columns[k]->type = shape->keys.items[k]->type;
    Column **partials = batch->columns + shape->keys.count;
    FOR_EACH (aggregate, cells->aggregates) {
        TRY(*partials++ = aggregate_run(cx, *aggregate, NULL, steps, count, count));
        aggregate_free(MOVE(*aggregate));
    }
    return MOVE(batch);
}
