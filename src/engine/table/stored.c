#include "engine/table/stored.h"

#include "engine/input/conform.h"
#include "expr/zone_rules.h"

/* The names of hidden columns. */
static const char PARTITION[] = "(partition)", ROW_ID[] = "(row of the table)";

static bool bind_partition(Context *cx, Relation *relation) {
    const AstExpr *ast = relation->declaration ? relation->declaration->partition_by : NULL;
    if (!ast) return true;
    USE_ARENA(cx, &relation->arena);
    int64_t now = cx->now;
    cx->now = 0;
    relation->partition = plan_row_expr(cx, ast, &relation->schema, relation->name.text);
    bool reads_clock = cx->now != 0;
    cx->now = now;
    TRY(relation->partition);
    if (!reads_clock && relation->partition->kind != EXPR_CONSTANT) return true;
    FAIL_HINT(cx, WEIR_ERROR_QUERY, ast->span, "name a column, or an expression such as date_trunc('month', ts)",
              "PARTITION BY must depend on a row's columns, and on nothing else");
}

static bool has_partition_column(const Relation *relation) {
    return relation->partition && relation->partition->kind != EXPR_COLUMN;
}

static bool take_table(Context *cx, Relation *relation, Table *table) {
    relation->table = table_retain(table);
    return relation_take_pushes(cx, relation);
}

bool stored_create(Context *cx, Edit *edit, Relation *relation) {
    TRY(bind_partition(cx, relation));
    AstNames order = relation->declaration ? relation->declaration->order_by : (AstNames){0};
    size_t width = relation->schema.count;
    AUTO_FREE Field *fields = mem_alloc(cx, (width + 1) * sizeof *fields);
    AUTO_FREE SortKey *keys = mem_zalloc(cx, (order.count + 1) * sizeof *keys);
    TRY(fields && keys);
    memcpy(fields, relation->schema.fields, width * sizeof *fields);
    TableLayout layout = {{fields, width}, keys, 0, relation->partition != NULL};
    if (has_partition_column(relation)) {
        fields[layout.schema.count++] = (Field){.name = PARTITION, .type = relation->partition->type};
        keys[layout.sort_key_count++].column = width;
    } else if (relation->partition) {
        keys[layout.sort_key_count++].column = relation->partition->column - 1;
    }
    FOR_EACH (name, order) {
        ptrdiff_t column;
        TRY(find_column(cx, relation, *name, &column));
        keys[layout.sort_key_count++].column = (size_t)column;
    }
    AUTO_TABLE Table *table = transaction_create_table(cx, edit->transaction, relation->name.text, &layout);
    return table && take_table(cx, relation, table);
}

bool stored_attach(Context *cx, Relation *relation, Table *table) {
    const TableLayout *layout = &table->layout;
    const AstExpr *partition = relation->declaration ? relation->declaration->partition_by : NULL;
    Schema schema = layout->schema;
    if (partition && partition->kind != AST_COLUMN && schema.count > 1)
        schema.count -= strcmp(schema.fields[schema.count - 1].name, PARTITION) == 0;
    TRY(relation_set_schema(cx, relation, schema) && bind_partition(cx, relation));
    bool has_column = schema.count < layout->schema.count;
    if (has_column != has_partition_column(relation) ||
        (has_column && !type_equal(relation->partition->type, schema.fields[schema.count].type))) {
        FAIL(cx, WEIR_ERROR_IO, "its columns do not match its definition");
    }
    return take_table(cx, relation, table);
}

Batch *stored_rows(Context *cx, const Relation *relation, const Batch *rows) {
    AUTO_BATCH Batch *stored = batch_extend(cx, rows, has_partition_column(relation));
    TRY(stored);
    if (stored->width == rows->width) return MOVE(stored);
    AUTO_FREE ColumnId *ids = mem_alloc(cx, rows->width * sizeof *ids);
    TRY(ids);
    for (size_t i = 0; i < rows->width; i++) ids[i] = (ColumnId)i + 1;
    Program *program = program_new(cx, relation->partition, ids, rows->width);
    TRY(program);
    stored->columns[rows->width] = program_run(cx, program, rows, NULL);
    program_free(program);
    return stored->columns[rows->width] ? MOVE(stored) : NULL;
}

Relation *stored_with_row_ids(Context *cx, const Relation *relation) {
    AUTO_RELATION Relation *numbered = relation_new(cx, relation->document, relation->name, AST_OBJECT_TABLE);
    TRY(numbered);
    numbered->declaration = relation->declaration;
    TRY(stored_attach(cx, numbered, relation->table));
    USE_ARENA(cx, &numbered->arena);
    size_t width = relation->schema.count;
    Field *fields = NEW_ARRAY(cx, Field, width + 1);
    TRY(fields);
    memcpy(fields, numbered->schema.fields, width * sizeof *fields);
    const char *name = ROW_ID;
    while (schema_find(numbered->schema, name) >= 0) TRY(name = arena_printf(cx, "%s'", name));
    fields[width] = (Field){.name = name, .type = TYPE(BIGINT), .is_hidden = true};
    numbered->schema = (Schema){fields, width + 1};
    numbered->has_row_ids = true;
    return MOVE(numbered);
}

static ScanFilter filter_of(const WeirConnection *connection, const Relation *relation, const Scan *scan) {
    if (!scan || !connection->settings.optimizer) return (ScanFilter){0};
    const Expr *partition = relation->partition;
    /* A zone may have had other rules when the column was computed. */
    bool is_current = has_partition_column(relation) && !expr_zone_rules(partition) && !expr_varying_zone(partition);
    return (ScanFilter){scan->conjuncts, scan->first_column, is_current ? partition : NULL};
}

static void name_stored_columns(const Relation *relation, Columns columns, size_t *stored) {
    for (size_t i = 0; i < columns.count; i++)
        stored[i] =
            relation->has_row_ids && columns.items[i] == relation->schema.count - 1 ? SCAN_ROW_ID : columns.items[i];
}

Blocks *stored_open(Context *cx, const WeirConnection *connection, const Relation *relation, Version *version,
                    Columns columns, const Scan *scan, uint64_t *rows) {
    AUTO_FREE size_t *stored = mem_alloc(cx, columns.count * sizeof *stored);
    TRY(stored);
    name_stored_columns(relation, columns, stored);
    ScanSpec spec = {.columns = stored,
                     .column_count = columns.count,
                     .filter = filter_of(connection, relation, scan),
                     .threads = connection->settings.threads};
    return version_scan(cx, version, &spec, rows);
}

bool stored_plan_parts(Context *cx, const WeirConnection *connection, const Relation *relation, const Version *version,
                       Columns columns, const Scan *scan, ScanSpec *spec) {
    ScanFilter filter = filter_of(connection, relation, scan);
    AUTO_FREE uint8_t *selected = version_select(cx, version, &filter);
    size_t *stored = NEW_ARRAY(cx, size_t, columns.count);
    uint8_t *kept = NEW_ARRAY(cx, uint8_t, version->segments.count);
    TRY(selected && stored && kept);
    name_stored_columns(relation, columns, stored);
    *spec = (ScanSpec){.columns = stored,
                       .column_count = columns.count,
                       .selected = memcpy(kept, selected, version->segments.count),
                       .end = version_selected_rows(version, selected)};
    return true;
}
