#include "engine/outlet.h"

#include "engine/conform.h"
#include "engine/push.h"

/* ---- Files ---- */

typedef struct FileOutlet {
    Outlet outlet;
    WeirConnection *connection;
    WriterSpec spec;
    OpenWriter output;
} FileOutlet;

static bool file_open(Outlet *outlet, Context *cx, Schema schema, bool is_live) {
    FileOutlet *self = (FileOutlet *)outlet;
    self->spec.schema = schema;
    self->spec.is_live = is_live;
    return open_writer(cx, self->connection, self->spec, &self->output);
}

static bool file_write(Outlet *outlet, Context *cx, const Batch *batch) {
    return writer_write(cx, ((FileOutlet *)outlet)->output.writer, batch);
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

Outlet *outlet_to_file(Context *cx, WeirConnection *connection, const AstStatement *statement) {
    WriterSpec spec = {.path = statement->path.text, .span = statement->path.span};
    TRY(path_check(cx, statement->path));
    FOR_EACH (option, statement->options) {
        TRY(file_options_set(cx, &spec.options, option->name.text, option->value.text, option->name.span));
    }
    FileOutlet *self = mem_alloc(cx, sizeof *self);
    TRY(self);
    *self = (FileOutlet){
        .outlet = {file_open, file_write, file_reach, file_close, NULL}, .connection = connection, .spec = spec};
    return &self->outlet;
}

/* ---- Streams and tables ---- */

typedef struct RelationOutlet {
    Outlet outlet;
    WeirConnection *connection;
    Insertion insertion;
    Conformer conformer;
    Batches held; /* for a stream, which takes its rows in one push */
    bool may_undo;
    size_t rows_before;
} RelationOutlet;

/* Sets sources[i] to the query's column that fills the target's column i, or leaves it -1. */
static bool match_columns(Context *cx, const Insertion *insertion, size_t given, ptrdiff_t *sources) {
    const Relation *target = insertion->target;
    size_t wanted = insertion->columns.count ? insertion->columns.count : target->schema.count;
    if (given != wanted) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, insertion->span, "list the columns that are filled, as in INSERT INTO t (a, b)",
                  "this gives %zu column%s, and \"%s\" takes %zu", given, given == 1 ? "" : "s", target->name.text,
                  wanted);
    }
    for (size_t i = 0; i < target->schema.count; i++) sources[i] = -1;
    for (size_t i = 0; i < given; i++) {
        ptrdiff_t column = (ptrdiff_t)i;
        if (insertion->columns.count) {
            AstName name = insertion->columns.items[i];
            TRY(find_column(cx, target, name, &column));
            if (sources[column] >= 0)
                FAIL_AT(cx, WEIR_ERROR_QUERY, name.span, "column \"%s\" is listed twice", name.text);
        }
        sources[column] = (ptrdiff_t)i;
    }
    return true;
}

static bool relation_outlet_open(Outlet *outlet, Context *cx, Schema schema, bool is_live) {
    RelationOutlet *self = (RelationOutlet *)outlet;
    Relation *target = self->insertion.target;
    if (target->home == HOME_NONE) TRY(relation_set_schema(cx, target, schema) && relation_take_pushes(cx, target));
    ptrdiff_t *sources = NEW_ARRAY(cx, ptrdiff_t, target->schema.count);
    TRY(sources && match_columns(cx, &self->insertion, schema.count, sources));
    /* A live run lets go of the lock, so the rows after its own may be anyone's. */
    self->may_undo = target->rows && !is_live;
    self->rows_before = target->rows ? spool_rows(target->rows) : 0;
    return conformer_init(cx, &self->conformer, schema, target->schema, sources, self->insertion.span);
}

static bool relation_outlet_write(Outlet *outlet, Context *cx, const Batch *batch) {
    RelationOutlet *self = (RelationOutlet *)outlet;
    AUTO_BATCH Batch *rows = conformer_run(cx, &self->conformer, batch);
    TRY(rows);
    if (self->insertion.target->rows) return push_batch(cx, self->connection, self->insertion.target, rows, false);
    TRY(vec_reserve(cx, &self->held, 1));
    self->held.items[self->held.count++] = MOVE(rows);
    return true;
}

static bool relation_outlet_reach(Outlet *outlet, Context *cx, OutletStage stage) {
    RelationOutlet *self = (RelationOutlet *)outlet;
    if (stage != OUTLET_PUBLISH) return true;
    self->may_undo = false;
    if (self->held.count == 0) return true;
    AUTO_BATCH Batch *rows = batch_concat(cx, self->held.items, self->held.count);
    batches_free(&self->held);
    return rows && push_batch(cx, self->connection, self->insertion.target, rows, self->insertion.keep);
}

static void relation_outlet_close(Outlet *outlet) {
    RelationOutlet *self = (RelationOutlet *)outlet;
    Relation *target = self->insertion.target;
    if (self->may_undo && spool_rows(target->rows) > self->rows_before) spool_truncate(target->rows, self->rows_before);
    conformer_free(&self->conformer);
    batches_free(&self->held);
    relation_release(target);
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
