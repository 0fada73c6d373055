#include "engine/service/file_copies.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define PREFIX "(copy) "

/* A copy's note is these flags, and above them one more than the index of its time column. */
enum { HIDES_LAST_COLUMN = 1, TIME_SHIFT = 1 };

CopyScope copy_scope(uint64_t duty, Tick began) {
    CopyScope scope;
    (void)snprintf(scope.text, sizeof scope.text, PREFIX "%016" PRIx64 "%016" PRIx64, duty, (uint64_t)began);
    return scope;
}

bool is_file_copy(const Table *table, const char *scope) {
    const char *start = scope ? scope : PREFIX;
    return strncmp(table->name, start, strlen(start)) == 0;
}

/* A restored definition gives a relative path in full, and one within the database moves with it. */
static const char *steady_path(Context *cx, const Store *store, const char *path) {
    char current[PATH_MAX];
    if (*path != '/') {
        if (!getcwd(current, sizeof current))
            FAIL(cx, WEIR_ERROR_IO, "cannot find the current folder: %s", strerror(errno));
        TRY(path = arena_printf(cx, "%s/%s", current, path));
    }
    size_t length = strlen(store_folder(store));
    return strncmp(path, store_folder(store), length) == 0 && path[length] == '/' ? path + length + 1 : path;
}

static const char *copy_name(Context *cx, const Binding *binding, const Relation *file, bool is_stream) {
    bool is_bare = relation_is_bare(file);
    const char *name =
        is_bare ? steady_path(cx, binding->connection->database->store, file->path.text) : file->name.text;
    TRY(name);
    return arena_printf(cx, "%s %s %s %s", binding->catalog.scope, is_stream ? "stream" : "table",
                        is_bare ? "at" : "named", name);
}

/* ---- Making ---- */

static bool load_files(Context *cx, Run *run, bool *widened) {
    FOR_EACH (input, run->binding.inputs) {
        Columns all;
        if (!(*input)->reader || *widened) continue;
        TRY(columns_first(cx, (*input)->source.schema.count, &all) &&
            input_load(cx, run->binding.connection, *input, all, widened));
    }
    return true;
}

static bool write_rows(Context *cx, TableWriter *writer, Input *input) {
    AUTO_BLOCKS Blocks *blocks =
        input->rows ? spool_open(cx, input->rows, 0, spool_rows(input->rows)) : MOVE(input->ordered);
    TRY(blocks);
    for (;;) {
        AUTO_BATCH Batch *block = NULL;
        TRY(blocks->next(blocks, cx, &block));
        if (!block) return table_writer_finish(cx, writer);
        AUTO_BATCH Batch *rows = batch_project(cx, block, input->intake.layout.columns, input->source.schema.count);
        TRY(rows && table_writer_add(cx, writer, rows));
    }
}

static bool write_copy(Context *cx, Transaction *transaction, const Binding *binding, Input *input) {
    Schema schema = input->source.schema;
    const char *name = copy_name(cx, binding, input->holder, input->source.is_stream);
    AUTO_TABLE Table *table =
        name ? transaction_create_table(cx, transaction, name, &(TableLayout){.schema = schema}) : NULL;
    TableWriter *writer = table ? table_writer_new(cx, transaction, table, 1) : NULL;
    bool is_written = writer && write_rows(cx, writer, input);
    table_writer_free(writer);
    bool hides_last = schema.count && schema.fields[schema.count - 1].is_hidden;
    int64_t note = (input->timing.column + 1) << TIME_SHIFT | (hides_last ? HIDES_LAST_COLUMN : 0);
    return is_written && transaction_set_notes(cx, transaction, table, note, 0);
}

bool file_copies_make(Context *cx, Run *run) {
    USE_ARENA(cx, &run->binding.arena);
    for (bool widened = true; widened;) {
        widened = false;
        TRY(run_plan(cx, run));
        if (!binding_is_live(&run->binding)) return true;
        TRY(load_files(cx, run, &widened));
    }
    AUTO_TRANSACTION Transaction *transaction = transaction_begin(cx, run->binding.connection->database->store);
    TRY(transaction);
    FOR_EACH (input, run->binding.inputs) {
        if ((*input)->reader) TRY(write_copy(cx, transaction, &run->binding, *input));
    }
    return transaction_commit(cx, transaction);
}

/* ---- Reading ---- */

bool file_copy_find(Context *cx, const Binding *binding, const Relation *file, bool is_stream, Relation **copy,
                    const char **time_name) {
    *copy = NULL;
    if (!database_is_stored(binding->connection->database)) return true;
    const char *name = copy_name(cx, binding, file, is_stream);
    TRY(name);
    Table *table = store_table(binding->connection->database->store, name);
    if (!table) return true;
    AUTO_RELATION Relation *relation = relation_new(cx, NULL, file->name, AST_OBJECT_TABLE);
    TRY(relation);
    USE_ARENA(cx, &relation->arena);
    TRY(schema_copy(cx, table->layout.schema, &relation->schema));
    relation->home = HOME_STORED;
    relation->table = table_retain(table);
    Schema schema = relation->schema;
    size_t note = (size_t)table->version->note, time = note >> TIME_SHIFT;
    if (schema.count) schema.fields[schema.count - 1].is_hidden = note & HIDES_LAST_COLUMN;
    *time_name = time && time <= schema.count ? schema.fields[time - 1].name : NULL;
    *copy = MOVE(relation);
    return true;
}
