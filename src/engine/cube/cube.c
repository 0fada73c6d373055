#include "engine/cube/cube.h"

#include "engine/cube/upkeep.h"
#include "engine/statement/change.h"

static bool bind_shape(Context *cx, Relation *cube, const Table *table) {
    USE_ARENA(cx, &cube->arena);
    /* The shape names these columns, and may outlive the table. */
    TRY(relation_set_schema(cx, cube, table->layout.schema));
    TRY(cube->shape = cube_shape(cx, cube->declaration->query, table->name, cube->schema));
    cube->schema = cube->shape->schema;
    cube->home = HOME_STORED;
    return true;
}

static Upkept upkept(const Relation *cube, const Relation *table) {
    return (Upkept){cube->name.text, cube->shape, table->table, cube->table};
}

static bool create_cells(Context *cx, Edit *edit, Relation *cube) {
    size_t count = cube->shape->keys.count;
    AUTO_FREE SortKey *keys = mem_zalloc(cx, count * sizeof *keys);
    TRY(keys);
    for (size_t k = 0; k < count; k++) keys[k].column = k;
    TableLayout layout = {.schema = cube->schema, .sort_keys = keys, .sort_key_count = count};
    return (cube->table = transaction_create_table(cx, edit->transaction, cube->name.text, &layout));
}

bool cube_build(Context *cx, Edit *edit, Relation *cube) {
    AstName name = cube->declaration->table;
    Relation *table = relation_get(cx, edit->connection, name);
    TRY(table);
    if (table->object != AST_OBJECT_TABLE) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, name.span, "keep its rows with CREATE TABLE … AS, or CREATE SINK … INTO",
                  "\"%s\" is a %s, and only a table can have a cube", name.text, object_name(table->object));
    }
    TRY(table = writable_relation(cx, edit->connection, cube->document, name));
    if (edit->connection->database->service) TRY(edit_table(cx, edit, table));
    USE_ARENA(cx, &cube->arena);
    const char *read = arena_printf(cx, "%s", table->name.text);
    TRY(read && list_push(cx, &cube->reads, read) && bind_shape(cx, cube, table->table) &&
        create_cells(cx, edit, cube));
    TRY((cube->document->flags & WEIR_SCRIPT_CHECK) || upkeep_fill(cx, edit, upkept(cube, table)));
    if (relation_find(edit->connection, name.text) != table)
        FAIL_AT(cx, WEIR_ERROR_QUERY, name.span, "table \"%s\" has been dropped or replaced meanwhile", name.text);
    return true;
}

bool cube_attach(Context *cx, const Store *store, Relation *cube, Table *cells) {
    const Table *table = cube->reads.count == 1 ? store_table(store, cube->reads.items[0]) : NULL;
    if (!table) FAIL(cx, WEIR_ERROR_IO, "its table is missing");
    TRY(bind_shape(cx, cube, table));
    Schema stored = cells->layout.schema;
    bool matches = stored.count == cube->schema.count;
    for (size_t i = 0; matches && i < stored.count; i++)
        matches = type_equal(stored.fields[i].type, cube->schema.fields[i].type);
    if (!matches) FAIL(cx, WEIR_ERROR_IO, "its columns do not match its definition");
    cube->table = table_retain(cells);
    return true;
}

static bool is_cube_of(const Relation *relation, const Relation *table) {
    return relation->object == AST_OBJECT_CUBE && relation_reads(relation, table->name.text);
}

bool cubes_watch(Context *cx, TableChange *change) {
    FOR_EACH (cube, change->edit->connection->database->relations) {
        if (!is_cube_of(*cube, change->relation)) continue;
        TRY(relation_check_usable(cx, *cube, (Span){0}));
        TRY(vec_push(cx, &change->cubes, *cube) && relation_retain(*cube));
        TRY(table_change_watch(cx, change, upkeep_new(cx, change->edit, upkept(*cube, change->relation))));
    }
    return true;
}

bool cubes_catch_up(Context *cx, TableChange *change) {
    Edit *edit = change->edit;
    if (!change->relation->table->is_listed || !(change->added + change->removed)) return true;
    FOR_EACH (cube, edit->connection->database->relations) {
        if (is_cube_of(*cube, change->relation) && !relations_have(&change->cubes, *cube))
            TRY(upkeep_fill(cx, edit, upkept(*cube, change->relation)));
    }
    return true;
}

/* Takes a segment's values to be spread evenly between its bounds. */
static double rows_between(const Source *table, size_t field, int64_t low, int64_t high) {
    double rows = 0;
    FOR_EACH (segment, ((const Input *)table)->version->segments) {
        SegmentColumn column = segment_column(&(*segment)->head, field);
        if (!column.has_bounds || column.min.integer > high || column.max.integer < low) continue;
        Int128 shared = (Int128)MIN(high, column.max.integer) - MAX(low, column.min.integer) + 1;
        rows += (double)(*segment)->head.rows * (double)shared /
                (double)((Int128)column.max.integer - column.min.integer + 1);
    }
    return rows;
}

Cubes *cubes_offer(Context *cx, Binding *binding, const Relation *table) {
    Cubes *cubes = NEW(cx, Cubes);
    TRY(cubes);
    cubes->rows_between = rows_between;
    FOR_EACH (cube, binding->connection->database->relations) {
        if (!is_cube_of(*cube, table) || (*cube)->unusable) continue;
        Input *cells = binding_add_cube(cx, binding, *cube);
        TRY(cells && list_push(cx, &cubes->list,
                               (Cube){(*cube)->name.text, (*cube)->shape, cells->version->rows,
                                      cells->version->zone_rules, &cells->source}));
    }
    return cubes;
}
