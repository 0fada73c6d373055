/* UPDATE and DELETE. A query gives the id of each row that is hit, with its new values; those are put in order, and
 * each segment that they name is written anew. */
#include "engine/input/conform.h"
#include "engine/run/run.h"
#include "engine/statement/change.h"
#include "engine/table/stored.h"
#include "io/order.h"
#include "plan/exprs.h"

typedef struct Rewrite {
    Outlet outlet;
    Sorter *sorter;
    const AstStatement *statement;
    TableChange *change;
    Version *version;
    size_t *assigned; /* the table's column for each assignment */
    bool moves_rows;  /* an assignment may change a row's partition or its place in the order */
} Rewrite;

/* ---- Finding the rows ---- */

static bool select_value(Context *cx, Rewrite *rewrite, size_t index, AstItems *items) {
    const Relation *table = rewrite->change->relation;
    const AstItem *assignment = &rewrite->statement->assignments.items[index];
    ptrdiff_t found;
    TRY(find_column(cx, table, assignment->alias, &found));
    size_t column = rewrite->assigned[index] = (size_t)found;
    for (size_t earlier = 0; earlier < index; earlier++) {
        if (rewrite->assigned[earlier] == column)
            FAIL_AT(cx, WEIR_ERROR_QUERY, assignment->alias.span, "column \"%s\" is set twice", assignment->alias.text);
    }
    const TableLayout *layout = &table->table->layout;
    for (size_t i = 0; i < layout->sort_key_count; i++) rewrite->moves_rows |= layout->sort_keys[i].column == column;
    Type type = table->schema.fields[column].type;
    Expr *read = expr_column(cx, (ColumnId)column + 1, type, "", assignment->alias.span);
    AstExpr *cast = NEW(cx, AstExpr);
    TRY(read && cast);
    rewrite->moves_rows |= table->partition && expr_reads_any(table->partition, EXPRS(read));
    *cast = (AstExpr){.kind = AST_CAST, .span = assignment->expr->span, .type = type};
    return list_push(cx, &cast->args, assignment->expr) && list_push(cx, items, (AstItem){.expr = cast});
}

static const AstQuery *select_hits(Context *cx, Rewrite *rewrite, const Relation *numbered) {
    const AstStatement *statement = rewrite->statement;
    AstQuery *query = select_all(cx, statement->name);
    TRY(query && (rewrite->assigned = NEW_ARRAY(cx, size_t, statement->assignments.count)));
    const char *row_id = numbered->schema.fields[numbered->schema.count - 1].name;
    *query->select.items.items[0].expr =
        (AstExpr){.kind = AST_COLUMN, .span = statement->name.span, .text = row_id, .qualifier = statement->alias.text};
    query->select.from = statement->from;
    query->select.distinct = statement->from->kind == AST_FROM_JOIN;
    query->select.where = statement->where;
    for (size_t i = 0; i < statement->assignments.count; i++) TRY(select_value(cx, rewrite, i, &query->select.items));
    return query;
}

static bool hits_open(Outlet *outlet, Context *cx, Schema schema, bool is_live) {
    (void)outlet, (void)cx, (void)schema, (void)is_live;
    return true;
}

static bool hits_write(Outlet *outlet, Context *cx, const Batch *batch) {
    AUTO_BATCH Batch *hits = batch_new(cx, batch->width, batch->count);
    TRY(hits);
    for (size_t i = 0; i < batch->width; i++) hits->columns[i] = column_retain(batch->columns[i]);
    return sorter_add(cx, ((Rewrite *)outlet)->sorter, hits);
}

static bool hits_reach(Outlet *outlet, Context *cx, OutletStage stage) {
    (void)outlet, (void)cx, (void)stage;
    return true;
}

static void hits_close(Outlet *outlet) {
    (void)outlet;
}

static bool find_hits(Context *cx, Rewrite *rewrite, Document *document) {
    AUTO_RELATION Relation *numbered = stored_with_row_ids(cx, rewrite->change->relation);
    TRY(numbered);
    const AstQuery *query = select_hits(cx, rewrite, numbered);
    TRY(query);
    AUTO_RUN Run *run = run_new(cx, rewrite->change->edit->connection, document);
    TRY(run);
    run->binding.draft = numbered;
    TRY(run_add(cx, run, (Target){.request.query = query, .outlet = &rewrite->outlet}));
    if (!run_plan(cx, run)) {
        /* The id is only ever at fault for not being grouped. */
        TRY(strstr(cx->error.message, query->select.items.items[0].expr->text));
        FAIL_HINT(cx, WEIR_ERROR_QUERY, rewrite->statement->span, "put it in a subquery, as in (SELECT sum(x) FROM t)",
                  "SET cannot use an aggregate");
    }
    if (run->job->outputs.items[0].kind != KIND_TABLE || binding_reads_pipe(&run->binding)) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, rewrite->statement->span,
                  "read a finite stream as a table, with HISTORY (query)", "UPDATE and DELETE can read only tables");
    }
    return (document->flags & WEIR_SCRIPT_CHECK) || run_whole(cx, run);
}

/* ---- Changing a segment ---- */

static Batch *first_columns(Context *cx, const Batch *batch, size_t width) {
    Batch *out = batch_new(cx, width, batch->count);
    for (size_t i = 0; out && i < width; i++) out->columns[i] = column_retain(batch->columns[i]);
    return out;
}

/* The rows that were hit, as they are to be. */
static Batch *updated_rows(Context *cx, const Rewrite *rewrite, const Batch *removed, const Batch *hits) {
    Batch *updated = batch_extend(cx, removed, 0);
    for (size_t i = 1; updated && i < hits->width; i++) {
        Column **column = &updated->columns[rewrite->assigned[i - 1]];
        column_release(*column);
        *column = column_retain(hits->columns[i]);
    }
    return updated;
}

/* The segment's rows, with the new values at `rows`. */
static Batch *patched_rows(Context *cx, const Rewrite *rewrite, const Batch *old, const Batch *hits, const Row *rows) {
    AUTO_BATCH Batch *patched = batch_extend(cx, old, 0);
    AUTO_FREE Row *sources = mem_alloc(cx, old->count * sizeof *sources);
    TRY(patched && sources);
    for (size_t row = 0; row < old->count; row++) sources[row] = (Row)row;
    for (size_t i = 0; i < hits->count; i++) sources[rows[i]] = (Row)(old->count + i);
    for (size_t i = 1; i < hits->width; i++) {
        Column **column = &patched->columns[rewrite->assigned[i - 1]];
        AUTO_COLUMN Column *before = MOVE(*column);
        AUTO_COLUMN Column *both = column_new(cx, before->type, old->count + hits->count);
        TRY(both && column_copy(cx, both, 0, before, old->count) &&
            column_copy(cx, both, old->count, hits->columns[i], hits->count));
        TRY(*column = column_gather(cx, both, sources, old->count));
    }
    return MOVE(patched);
}

static Batch *other_rows(Context *cx, const Batch *old, const Row *rows, size_t count) {
    AUTO_FREE Row *others = mem_alloc(cx, old->count * sizeof *others);
    TRY(others);
    size_t kept = 0;
    for (size_t row = 0, hit = 0; row < old->count; row++) {
        if (hit < count && rows[hit] == row) {
            hit++;
        } else {
            others[kept++] = (Row)row;
        }
    }
    return batch_gather(cx, old, others, kept);
}

static bool remove_segment(Context *cx, TableChange *change, const Segment *segment) {
    AUTO_BATCH Batch *removed = NULL;
    if (change->watchers.count) TRY(removed = segment_load(cx, segment, NULL, change->relation->schema.count));
    return table_change_replace(cx, change, segment, NULL, removed, NULL);
}

static bool rewrite_segment(Context *cx, const Rewrite *rewrite, const Segment *segment, const Batch *hits) {
    TableChange *change = rewrite->change;
    bool is_update = hits->width > 1;
    if (!is_update && hits->count == segment->head.rows) return remove_segment(cx, change, segment);
    AUTO_FREE Row *rows = mem_alloc(cx, hits->count * sizeof *rows);
    TRY(rows);
    for (size_t i = 0; i < hits->count; i++) rows[i] = (Row)hits->columns[0]->ints[i];
    AUTO_BATCH Batch *old = segment_load(cx, segment, NULL, segment->head.width);
    AUTO_BATCH Batch *own = old ? first_columns(cx, old, change->relation->schema.count) : NULL;
    AUTO_BATCH Batch *removed = own ? batch_gather(cx, own, rows, hits->count) : NULL;
    TRY(removed);
    AUTO_BATCH Batch *updated = NULL;
    if (is_update) TRY(updated = updated_rows(cx, rewrite, removed, hits));
    if (!is_update || rewrite->moves_rows) {
        AUTO_BATCH Batch *rest = other_rows(cx, old, rows, hits->count);
        return rest && table_change_replace(cx, change, segment, rest, removed, NULL) &&
               (!is_update || table_change_add(cx, change, updated));
    }
    AUTO_BATCH Batch *added = table_change_check(cx, change, updated);
    AUTO_BATCH Batch *patched = added ? patched_rows(cx, rewrite, old, hits, rows) : NULL;
    return patched && table_change_replace(cx, change, segment, patched, removed, added);
}

/* ---- All of them ---- */

static bool report_progress(Context *cx, const Rewrite *rewrite, size_t done) {
    return connection_progress(cx, rewrite->change->edit->connection, "running",
                               (double)done / (double)rewrite->version->segments.count, rewrite->change->removed);
}

static bool check_hit_once(Context *cx, const Rewrite *rewrite, const Batch *hits) {
    for (size_t i = 1; i < hits->count; i++) {
        if (hits->columns[0]->ints[i] != hits->columns[0]->ints[i - 1]) continue;
        FAIL_HINT(cx, WEIR_ERROR_DATA, rewrite->statement->from->span,
                  "aggregate those rows in a subquery, or add to the WHERE",
                  "a row of \"%s\" meets several rows of FROM, which give it different values",
                  rewrite->statement->name.text);
    }
    return true;
}

static bool rewrite_gathered(Context *cx, const Rewrite *rewrite, size_t index, Batches *parts) {
    if (parts->count == 0) return true;
    AUTO_BATCH Batch *hits = batch_concat(cx, parts->items, parts->count);
    batches_free(parts);
    return hits && check_hit_once(cx, rewrite, hits) &&
           rewrite_segment(cx, rewrite, rewrite->version->segments.items[index], hits) &&
           report_progress(cx, rewrite, index);
}

static bool rewrite_segments(Context *cx, const Rewrite *rewrite) {
    AUTO_BLOCKS Blocks *blocks = sorter_finish(cx, rewrite->sorter);
    CLEANUP(batches_free) Batches parts = {0};
    TRY(blocks);
    for (size_t index = 0;;) {
        AUTO_BATCH Batch *block = NULL;
        TRY(blocks->next(blocks, cx, &block));
        if (!block) return rewrite_gathered(cx, rewrite, index, &parts);
        const int64_t *ids = block->columns[0]->ints;
        for (size_t first = 0, count; first < block->count; first += count) {
            if (row_id_segment(ids[first]) != index) TRY(rewrite_gathered(cx, rewrite, index, &parts));
            index = row_id_segment(ids[first]);
            count = count_before(ids + first, block->count - first, row_id_of(index + 1, 0));
            TRY(vec_reserve(cx, &parts, 1) && (parts.items[parts.count] = batch_slice(cx, block, first, count)));
            parts.count++;
        }
    }
}

static bool apply(Context *cx, Rewrite *rewrite, Document *document) {
    const AstStatement *statement = rewrite->statement;
    if (statement->kind == AST_UPDATE || statement->where ||
        (statement->from && statement->from->kind == AST_FROM_JOIN))
        return find_hits(cx, rewrite, document) && rewrite_segments(cx, rewrite);
    size_t count = document->flags & WEIR_SCRIPT_CHECK ? 0 : rewrite->version->segments.count;
    for (size_t done = 0; done < count; done++) {
        TRY(remove_segment(cx, rewrite->change, rewrite->version->segments.items[count - 1 - done]) &&
            report_progress(cx, rewrite, done));
    }
    return true;
}

static void rewrite_free(Rewrite *rewrite) {
    sorter_free(rewrite->sorter);
    version_release(rewrite->version);
}

bool change_update_or_delete(Context *cx, WeirConnection *connection, Document *document,
                             const AstStatement *statement) {
    Relation *table = writable_relation(cx, connection, document, statement->name);
    TRY(table);
    if (table->object != AST_OBJECT_TABLE) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, statement->name.span, "with a PRIMARY KEY, a later row replaces an earlier one",
                  "\"%s\" is a stream, whose rows never change", statement->name.text);
    }
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    AUTO_EDIT Edit *edit = edit_begin(cx, connection, document);
    CLEANUP(rewrite_free)
    Rewrite rewrite = {.outlet = {.open = hits_open, .write = hits_write, .reach = hits_reach, .close = hits_close},
                       .statement = statement};
    TRY(edit && (rewrite.change = edit_table(cx, edit, table)));
    rewrite.change->is_update = statement->kind == AST_UPDATE;
    TRY(rewrite.version = transaction_pin(cx, edit->transaction, table->table));
    TRY(rewrite.sorter = sorter_new(cx, 0, &connection->cancelled));
    /* Rejecting a row here would take it out of the table, or leave it unchanged in silence. */
    char *rejects = MOVE(connection->settings.rejects);
    bool is_applied = apply(cx, &rewrite, document);
    connection->settings.rejects = rejects;
    document->changed_rows = rewrite.change->removed;
    return is_applied && edit_commit(cx, edit);
}
