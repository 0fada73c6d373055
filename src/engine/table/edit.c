#include "engine/table/edit.h"

#include "engine/cube/cube.h"
#include "engine/service/service.h"
#include "engine/statement/restore.h"
#include "engine/table/stored.h"

static bool leaves_folder_alone(const WeirConnection *connection, const Document *document) {
    return document && (document->flags & WEIR_SCRIPT_CHECK) && database_is_stored(connection->database);
}

bool edit_claim(Context *cx, WeirConnection *connection, const Document *document) {
    return (leaves_folder_alone(connection, document) || store_claim(cx, connection->database->store)) &&
           restore_names(cx, connection);
}

static bool stop_writing(Context *cx, const Database *database) {
    return database->service || store_unclaim(cx, database->store);
}

WeirStatus weir_stop_writing(WeirConnection *connection, WeirError *error) {
    return CALL(connection, error, stop_writing(cx, connection->database));
}

Edit *edit_begin(Context *cx, WeirConnection *connection, const Document *document) {
    AUTO_EDIT Edit *edit = mem_zalloc(cx, sizeof *edit);
    TRY(edit);
    edit->connection = connection;
    edit->only_checks = leaves_folder_alone(connection, document);
    TRY(edit->transaction = transaction_begin(cx, connection->database->store));
    return MOVE(edit);
}

/* ---- Taking turns ---- */

bool table_is_taken(const Database *database, const Relation *table) {
    const TableChange *change = database->changes;
    while (change && change->relation != table) change = change->next;
    return change != NULL;
}

static bool take_table(Context *cx, TableChange *change) {
    WeirConnection *connection = change->edit->connection;
    Database *database = connection->database;
    if (!database->service) return true;
    while (table_is_taken(database, change->relation)) TRY(connection_await_change(cx, connection));
    change->next = database->changes;
    database->changes = change;
    return true;
}

static void give_table_back(const TableChange *change) {
    TableChange **place = &change->edit->connection->database->changes;
    while (*place && *place != change) place = &(*place)->next;
    if (!*place) return;
    *place = change->next;
    connection_wake(change->edit->connection);
}

void edit_yield(const Edit *edit) {
    if (!service_owns(edit->connection)) connection_yield(edit->connection);
}

/* ---- Ending ---- */

static void close_changes(Edit *edit, bool has_committed) {
    FOR_EACH (each, edit->changes) {
        TableChange *change = *each;
        FOR_EACH (watcher, change->watchers) (*watcher)->close(*watcher, has_committed);
        vec_free(&change->watchers);
        relations_free(&change->cubes);
        table_writer_free(change->writer);
        give_table_back(change);
        relation_release(change->relation);
        mem_free(change);
    }
    vec_free(&edit->changes);
}

void edit_free(Edit *edit) {
    if (!edit) return;
    close_changes(edit, false);
    transaction_free(edit->transaction);
    relations_free(&edit->dropped);
    relations_free(&edit->created);
    mem_free(edit);
}

static bool prepare_change(Context *cx, TableChange *change) {
    if (change->writer) TRY(table_writer_finish(cx, change->writer));
    FOR_EACH (watcher, change->watchers) TRY((*watcher)->prepare(*watcher, cx, change->edit));
    return cubes_catch_up(cx, change);
}

bool edit_commit(Context *cx, Edit *edit) {
    WeirConnection *connection = edit->connection;
    Relations *relations = &connection->database->relations;
    for (size_t i = 0; i < edit->changes.count; i++) TRY(prepare_change(cx, edit->changes.items[i]));
    TRY(vec_reserve(cx, relations, edit->created.count));
    if (!edit->only_checks) TRY(transaction_commit(cx, edit->transaction));
    FOR_EACH (relation, edit->dropped) relation_remove(connection, (*relation)->name.text);
    FOR_EACH (relation, edit->created) relations->items[relations->count++] = relation_retain(*relation);
    close_changes(edit, true);
    return true;
}

/* ---- Names ---- */

static bool add_relation(Context *cx, Relations *relations, Relation *relation) {
    TRY(vec_push(cx, relations, relation));
    relation_retain(relation);
    return true;
}

bool edit_drop(Context *cx, Edit *edit, Relation *relation) {
    if (relations_have(&edit->dropped, relation)) return true;
    TRY(add_relation(cx, &edit->dropped, relation));
    if (relation->kept.sql) TRY(transaction_drop_definition(cx, edit->transaction, relation->name.text));
    if (relation->table) TRY(transaction_drop_table(cx, edit->transaction, relation->table));
    FOR_EACH (other, edit->connection->database->relations) {
        if ((*other)->object == AST_OBJECT_CUBE && relation_reads(*other, relation->name.text))
            TRY(edit_drop(cx, edit, *other));
    }
    return true;
}

bool edit_create(Context *cx, Edit *edit, Relation *relation) {
    Database *database = edit->connection->database;
    Relation *old = relation_find(edit->connection, relation->name.text);
    TRY((!old || edit_drop(cx, edit, old)) && add_relation(cx, &edit->created, relation));
    if (!database_is_stored(database) || edit->only_checks || relation->frame) return true;
    return describe_for_keeping(cx, database, relation) &&
           transaction_put_definition(cx, edit->transaction, &relation->kept);
}

/* ---- Rows ---- */

/* Whoever must see every change to a table joins here. */
static bool attach_watchers(Context *cx, TableChange *change) {
    return cubes_watch(cx, change);
}

TableChange *edit_table(Context *cx, Edit *edit, Relation *table) {
    FOR_EACH (change, edit->changes) {
        if ((*change)->relation == table) return *change;
    }
    TRY(relation_check_usable(cx, table, (Span){0}));
    TRY(vec_reserve(cx, &edit->changes, 1));
    TableChange *change = mem_alloc(cx, sizeof *change);
    TRY(change);
    *change = (TableChange){.edit = edit, .relation = relation_retain(table)};
    edit->changes.items[edit->changes.count++] = change;
    TRY(take_table(cx, change));
    /* A table that is being made has no watchers, though the one that it replaces may. */
    return !table->table->is_listed || attach_watchers(cx, change) ? change : NULL;
}

bool table_change_watch(Context *cx, TableChange *change, Watcher *watcher) {
    TRY(watcher);
    if (vec_push(cx, &change->watchers, watcher)) return true;
    watcher->close(watcher, false);
    return false;
}

static bool show(Context *cx, TableChange *change, const Batch *rows, int diff) {
    if (!rows || rows->count == 0) return true;
    FOR_EACH (watcher, change->watchers) TRY((*watcher)->see(*watcher, cx, rows, diff));
    return true;
}

Batch *table_change_check(Context *cx, TableChange *change, const Batch *rows) {
    CLEANUP(rejects_forget) Rejects rejects = {.connection = change->edit->connection};
    Intake intake = change->relation->intake;
    intake.rows = change->offered;
    change->offered += rows->count;
    AUTO_BATCH Batch *good =
        intake_finite(cx, &intake, rows, (Origin){.rejects = &rejects, .is_update = change->is_update});
    return good && (!rejects.rows || rejects_write(cx, &rejects)) ? MOVE(good) : NULL;
}

bool table_change_vet(Context *cx, const TableChange *change, const Batch *rows) {
    FOR_EACH (watcher, change->watchers) TRY((*watcher)->vet(*watcher, cx, rows));
    AUTO_BATCH Batch *stored = stored_rows(cx, change->relation, rows);
    return stored != NULL;
}

bool table_change_add(Context *cx, TableChange *change, const Batch *rows) {
    Edit *edit = change->edit;
    AUTO_BATCH Batch *good = table_change_check(cx, change, rows);
    TRY(good);
    if (good->count == 0 || edit->only_checks) return true;
    AUTO_BATCH Batch *stored = stored_rows(cx, change->relation, good);
    TRY(stored);
    if (!change->writer) {
        TRY(change->writer =
                table_writer_new(cx, edit->transaction, change->relation->table, edit->connection->settings.threads));
    }
    change->added += good->count;
    return table_writer_add(cx, change->writer, stored) && show(cx, change, good, 1);
}

bool table_change_replace(Context *cx, TableChange *change, const Segment *segment, const Batch *rows,
                          const Batch *removed, const Batch *added) {
    size_t added_count = added ? added->count : 0;
    edit_yield(change->edit);
    change->added += added_count;
    change->removed += segment->head.rows + added_count - (rows ? rows->count : 0);
    return show(cx, change, removed, -1) && show(cx, change, added, 1) &&
           transaction_replace(cx, change->edit->transaction, change->relation->table, segment, rows);
}

bool edit_append(Context *cx, WeirConnection *connection, Relation *table, Batch *const *batches, size_t count) {
    TRY(edit_claim(cx, connection, NULL));
    AUTO_EDIT Edit *edit = edit_begin(cx, connection, NULL);
    TableChange *change = edit ? edit_table(cx, edit, table) : NULL;
    TRY(change);
    for (size_t i = 0; i < count; i++) {
        for (size_t first = 0, rows = batches[i]->count; first < rows; first += SEGMENT_ROWS) {
            if (first) edit_yield(edit);
            AUTO_BATCH Batch *part = batch_slice(cx, batches[i], first, MIN(rows - first, (size_t)SEGMENT_ROWS));
            TRY(part && table_change_add(cx, change, part));
        }
    }
    return edit_commit(cx, edit);
}
