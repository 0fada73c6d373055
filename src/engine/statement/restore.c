#include "engine/statement/restore.h"

#include <errno.h>
#include <limits.h>
#include <strings.h>
#include <unistd.h>

#include "base/name.h"
#include "engine/cube/cube.h"
#include "engine/statement/define.h"
#include "engine/table/stored.h"
#include "sql/lexer.h"
#include "sql/parser.h"

static bool texts_equal(const char *a, const char *b) {
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static const char *copy_text(Context *cx, const char *text) {
    return arena_string(cx, text, strlen(text));
}

/* ---- Keeping ---- */

/* Sets *folder to where the statement's relative paths start, in cx->arena, or to NULL if that will not matter again.
 * One inside the database is given from there, so that it moves with it. */
static bool find_folder(Context *cx, const Database *database, const AstStatement *statement, const char **folder) {
    char current[PATH_MAX];
    *folder = NULL;
    if (!statement || !statement->has_relative_path || statement->kind == AST_CREATE_TABLE) return true;
    if (!getcwd(current, sizeof current))
        FAIL(cx, WEIR_ERROR_IO, "cannot find the current folder: %s", strerror(errno));
    const char *root = store_folder(database->store);
    size_t length = strlen(root);
    bool is_inside = strncmp(current, root, length) == 0 && current[length] == '/';
    return (*folder = copy_text(cx, is_inside ? current + length + 1 : current)) != NULL;
}

bool describe_for_keeping(Context *cx, const Database *database, Relation *relation) {
    USE_ARENA(cx, &relation->arena);
    Span span = relation->declaration ? relation->declaration->span : (Span){0};
    relation->kept =
        (Definition){.name = relation->name.text,
                     .sql = span.script ? arena_string(cx, span.script->text + span.offset, span.length) : "",
                     .reads = relation->reads.items,
                     .read_count = relation->reads.count};
    return relation->kept.sql && find_folder(cx, database, relation->declaration, &relation->kept.folder);
}

/* From the name on. */
static bool words_equal(const AstStatement *a, const AstStatement *b) {
    const char *left = a->span.script->text, *right = b->span.script->text;
    for (size_t left_at = a->name.span.offset, right_at = b->name.span.offset;;) {
        Token x = token_from(left, a->span.offset + a->span.length, left_at);
        Token y = token_from(right, b->span.offset + b->span.length, right_at);
        TRY(x.kind == y.kind && x.length == y.length);
        if (x.kind == TOKEN_END) return true;
        TRY((x.kind == TOKEN_WORD ? strncasecmp : strncmp)(left + x.offset, right + y.offset, x.length) == 0);
        left_at = x.offset + x.length;
        right_at = y.offset + y.length;
    }
}

bool compare_to_kept(Context *cx, const Database *database, const Relation *kept, const AstStatement *statement,
                     Likeness *likeness) {
    *likeness = LIKENESS_NONE;
    if (!kept->kept.sql || !kept->declaration || kept->object != statement->object ||
        !words_equal(kept->declaration, statement)) {
        return true;
    }
    CLEANUP(arena_free) Arena scratch = {0};
    USE_ARENA(cx, &scratch);
    const char *folder;
    TRY(find_folder(cx, database, statement, &folder));
    *likeness = texts_equal(folder, kept->kept.folder) ? LIKENESS_WHOLE : LIKENESS_TEXT;
    return true;
}

/* ---- Restoring ---- */

static Document *parse_definition(Context *cx, Database *database, const Definition *definition) {
    AUTO_DOCUMENT Document *document =
        document_new(cx, &database->dead, definition->name, definition->sql, strlen(definition->sql));
    TRY(document);
    USE_ARENA(cx, &document->arena);
    const char *folder = definition->folder;
    if (folder) {
        TRY(document->script.folder = *folder == '/'
                                          ? copy_text(cx, folder)
                                          : arena_printf(cx, "%s/%s", store_folder(database->store), folder));
    }
    return sql_parse(cx, &document->script, &document->statements) ? MOVE(document) : NULL;
}

static bool copy_definition(Context *cx, Relation *relation, const Definition *definition) {
    USE_ARENA(cx, &relation->arena);
    for (size_t i = 0; i < definition->read_count; i++) {
        const char *read = copy_text(cx, definition->reads[i]);
        TRY(read && list_push(cx, &relation->reads, read));
    }
    relation->kept = (Definition){relation->name.text, relation->document->script.text, NULL, relation->reads.items,
                                  relation->reads.count};
    return !definition->folder || (relation->kept.folder = copy_text(cx, definition->folder));
}

/* The text has matched its checksum, so a query error lies with this machine, such as a zone that it lacks. That must
 * not keep anyone from the other names, nor from the table's rows. */
static bool bind_relation(Context *cx, const Store *store, Relation *relation, Table *table) {
    bool is_bound = relation->object == AST_OBJECT_TABLE ? stored_attach(cx, relation, table)
                    : relation->object == AST_OBJECT_CUBE
                        ? cube_attach(cx, store, relation, table)
                        : relation->object != AST_OBJECT_STREAM || declare_source(cx, relation);
    if (is_bound) return true;
    TRY(cx->error.status == WEIR_ERROR_QUERY || cx->error.status == WEIR_ERROR_DATA);
    USE_ARENA(cx, &relation->arena);
    if (table) relation->table = table_retain(table);
    relation->home = table ? HOME_STORED : HOME_NONE;
    return (relation->unusable = copy_text(cx, cx->error.message)) != NULL;
}

/* A table that was made from a frame has no statement. */
static Relation *restore_relation(Context *cx, WeirConnection *connection, const Definition *definition, Table *table) {
    Database *database = connection->database;
    AUTO_DOCUMENT Document *document = parse_definition(cx, database, definition);
    TRY(document);
    const AstStatement *statement = document->statements.count ? document->statements.items[0] : NULL;
    AstObject object = statement ? statement->object : AST_OBJECT_TABLE;
    if ((statement && (statement->kind < AST_CREATE_STREAM || statement->kind > AST_CREATE_CUBE)) ||
        (object == AST_OBJECT_TABLE || object == AST_OBJECT_CUBE) != (table != NULL)) {
        FAIL(cx, WEIR_ERROR_IO, "its definition does not match what is stored");
    }
    AstName name = {definition->name, statement ? statement->name.span : (Span){0}};
    AUTO_RELATION Relation *relation = relation_new(cx, document, name, object);
    TRY(relation && copy_definition(cx, relation, definition));
    relation->declaration = statement;
    relation->is_restored = true;
    return bind_relation(cx, database->store, relation, table) ? MOVE(relation) : NULL;
}

bool restore_copy(Context *cx, WeirConnection *connection, const Relation *original) {
    Definition definition = original->kept;
    definition.folder = original->document ? original->document->script.folder : NULL;
    AUTO_TABLE Table *table = NULL;
    if (original->table) TRY(table = table_freeze(cx, original->table));
    AUTO_RELATION Relation *copy = restore_relation(cx, connection, &definition, table);
    return copy && relation_put(cx, connection, copy);
}

/* What has no table stays as it is while its definition does, so that a stream keeps its rows and its readers. */
static Relation *current_relation(Context *cx, WeirConnection *connection, const Definition *definition) {
    Relation *old = relation_find(connection, definition->name);
    if (old && !old->table && texts_equal(old->kept.sql, definition->sql) &&
        texts_equal(old->kept.folder, definition->folder))
        return relation_retain(old);
    Relation *relation =
        restore_relation(cx, connection, definition, store_table(connection->database->store, definition->name));
    if (!relation && cx->error.status != WEIR_ERROR_MEMORY) {
        Error cause = cx->error;
        FAIL_HINT(cx, WEIR_ERROR_IO, (Span){0}, "restore it from a backup",
                  "the database '%s' is damaged: \"%s\" cannot be restored: %s",
                  store_folder(connection->database->store), definition->name, cause.message);
    }
    if (relation && relation->table && old && old->input) relation->input = relation_retain(old->input);
    return relation;
}

bool restore_names(Context *cx, WeirConnection *connection) {
    Database *database = connection->database;
    bool has_changed;
    TRY(store_refresh(cx, database->store, &has_changed));
    database->has_current_names &= !has_changed;
    if (database->has_current_names) return true;
    Definitions definitions = store_definitions(database->store);
    CLEANUP(relations_free) Relations names = {0};
    TRY(vec_reserve(cx, &names, definitions.count + database->relations.count));
    FOR_EACH (definition, definitions) {
        TRY(names.items[names.count] = current_relation(cx, connection, definition));
        names.count++;
    }
    FOR_EACH (own, database->relations) {
        bool is_taken = (*own)->kept.sql != NULL;
        FOR_EACH (definition, definitions) is_taken |= name_equal(definition->name, (*own)->name.text);
        if (!is_taken) names.items[names.count++] = relation_retain(*own);
    }
    Relations old = database->relations;
    database->relations = names;
    names = old;
    database->has_current_names = true;
    return true;
}
