#include "engine/run/outlet.h"

#include "engine/input/conform.h"
#include "engine/input/file.h"
#include "engine/output_file.h"
#include "engine/push/push.h"
#include "engine/statement/insert_values.h"
#include "engine/table/stored.h"

/* ---- Files ---- */

typedef struct FileOutlet {
    Outlet outlet;
    WeirConnection *connection;
    WriterSpec spec;
    OpenWriter output;
    uint64_t *rows;
} FileOutlet;

static bool file_open(Outlet *outlet, Context *cx, Schema schema, bool is_live) {
    FileOutlet *self = (FileOutlet *)outlet;
    self->spec.schema = schema;
    self->spec.is_live = is_live;
    return open_writer(cx, self->connection, self->spec, &self->output);
}

static bool file_write(Outlet *outlet, Context *cx, const Batch *batch) {
    FileOutlet *self = (FileOutlet *)outlet;
    if (self->rows) *self->rows += batch->count;
    return writer_write(cx, self->output.writer, batch);
}

static bool file_reach(Outlet *outlet, Context *cx, OutletStage stage) {
    static bool (*const steps[])(Context *, Writer *) = {
        [OUTLET_FLUSH] = writer_flush, [OUTLET_COMPLETE] = writer_complete, [OUTLET_PUBLISH] = writer_finish};
    return steps[stage](cx, ((FileOutlet *)outlet)->output.writer);
}

static void file_close(Outlet *outlet) {
    close_writer(&((FileOutlet *)outlet)->output);
    mem_free(outlet);
}

Outlet *outlet_to_file(Context *cx, WeirConnection *connection, const AstStatement *statement, uint64_t *rows) {
    WriterSpec spec = {.path = statement->path.text, .span = statement->path.span};
    TRY(path_check(cx, statement->path));
    FOR_EACH (option, statement->options) {
        TRY(file_options_set(cx, &spec.options, option->name.text, option->value.text, option->name.span));
    }
    FileOutlet *self = mem_alloc(cx, sizeof *self);
    TRY(self);
    *self = (FileOutlet){.outlet = {file_open, file_write, file_reach, file_close, NULL},
                         .connection = connection,
                         .spec = spec,
                         .rows = rows};
    return &self->outlet;
}

/* ---- Streams and tables ---- */

/* A finite run's rows go to a table as they come, in one edit. A live run lets go of the lock, so it holds its rows
 * and appends them whenever it waits. A stream takes its rows in one push. */
typedef struct RelationOutlet {
    Outlet outlet;
    WeirConnection *connection;
    Insertion insertion;
    Conformer conformer;
    Edit *own_edit;
    bool holds_rows;
    Batches held;
    size_t held_bytes;
} RelationOutlet;

enum { MOST_HELD_BYTES = 16 << 20 };

/* For each column of the target, the query's column that fills it, or -1. */
static ptrdiff_t *match_columns(Context *cx, const Insertion *insertion, size_t given) {
    const Relation *target = insertion->target;
    size_t wanted;
    const size_t *filled = filled_columns(cx, target, insertion->columns, &wanted);
    ptrdiff_t *sources = NEW_ARRAY(cx, ptrdiff_t, target->schema.count);
    TRY(filled && sources);
    if (given != wanted) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, insertion->span, "list the columns that are filled, as in INSERT INTO t (a, b)",
                  "this gives %zu column%s, and \"%s\" takes %zu", given, given == 1 ? "" : "s", target->name.text,
                  wanted);
    }
    for (size_t i = 0; i < target->schema.count; i++) sources[i] = -1;
    for (size_t i = 0; i < given; i++) sources[filled[i]] = (ptrdiff_t)i;
    return sources;
}

static bool relation_outlet_open(Outlet *outlet, Context *cx, Schema schema, bool is_live) {
    RelationOutlet *self = (RelationOutlet *)outlet;
    Relation *target = self->insertion.target;
    if (target->home == HOME_NONE) {
        TRY(target->schema.count || relation_set_schema(cx, target, schema));
        TRY(stored_create(cx, self->insertion.edit, target));
    }
    self->holds_rows = !target->table || (is_live && !self->insertion.edit);
    const ptrdiff_t *sources = match_columns(cx, &self->insertion, schema.count);
    return sources && conformer_init(cx, &self->conformer, schema, target->schema, sources, self->insertion.span);
}

static bool pass_held(Context *cx, RelationOutlet *self) {
    CLEANUP(batches_free) Batches held = self->held;
    self->held = (Batches){0};
    self->held_bytes = 0;
    Relation *target = self->insertion.target;
    if (held.count == 0) return true;
    if (target->table) return edit_append(cx, self->connection, target, held.items, held.count);
    AUTO_BATCH Batch *rows = batch_concat(cx, held.items, held.count);
    batches_free(&held);
    return rows && push_batch(cx, self->connection, target, rows, self->insertion.keep);
}

static bool relation_outlet_write(Outlet *outlet, Context *cx, const Batch *batch) {
    RelationOutlet *self = (RelationOutlet *)outlet;
    Insertion *insertion = &self->insertion;
    AUTO_BATCH Batch *rows = conformer_run(cx, &self->conformer, batch);
    TRY(rows);
    if (insertion->rows) *insertion->rows += rows->count;
    if (self->holds_rows) {
        TRY(vec_reserve(cx, &self->held, 1));
        self->held_bytes += batch_bytes(rows) + rows->width * sizeof(Column);
        self->held.items[self->held.count++] = MOVE(rows);
        bool is_full = self->held_bytes > MIN(MOST_HELD_BYTES, memory_budget(cx->memory) / 16);
        return !insertion->target->table || !is_full || pass_held(cx, self);
    }
    if (!insertion->edit) TRY(insertion->edit = self->own_edit = edit_begin(cx, self->connection, NULL));
    TableChange *change = edit_table(cx, insertion->edit, insertion->target);
    return change && table_change_add(cx, change, rows);
}

static bool relation_outlet_reach(Outlet *outlet, Context *cx, OutletStage stage) {
    RelationOutlet *self = (RelationOutlet *)outlet;
    if (stage == OUTLET_PUBLISH && self->own_edit) return edit_commit(cx, self->own_edit);
    bool is_due = stage == OUTLET_PUBLISH || (stage == OUTLET_FLUSH && self->insertion.target->table);
    return !is_due || pass_held(cx, self);
}

static void relation_outlet_close(Outlet *outlet) {
    RelationOutlet *self = (RelationOutlet *)outlet;
    edit_free(self->own_edit);
    conformer_free(&self->conformer);
    batches_free(&self->held);
    relation_release(self->insertion.target);
    mem_free(self);
}

Outlet *outlet_to_relation(Context *cx, WeirConnection *connection, Insertion insertion) {
    RelationOutlet *self = mem_zalloc(cx, sizeof *self);
    TRY(self);
    self->outlet =
        (Outlet){relation_outlet_open, relation_outlet_write, relation_outlet_reach, relation_outlet_close, NULL};
    self->connection = connection;
    self->insertion = insertion;
    relation_retain(insertion.target);
    return &self->outlet;
}
