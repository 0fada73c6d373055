#include "engine/statement/fills.h"

#include "base/name.h"

static const char **find(const FilledNames *filled, const char *name) {
    FOR_EACH (each, *filled) {
        if (name_equal(*each, name)) return each;
    }
    return NULL;
}

/* An empty table is filled, since the earlier run may have failed just there. */
static bool has_been_filled(const Relation *relation) {
    if (!relation->table) return true;
    AUTO_VERSION Version *version = table_pin(relation->table);
    return version->rows != 0;
}

bool fills_note(Context *cx, FilledNames *filled, const WeirConnection *connection, const AstStatement *statement,
                const Relation *before) {
    bool declares = statement->kind == AST_CREATE_TABLE || statement->kind == AST_CREATE_STREAM;
    if (!declares && statement->kind != AST_DELETE) return true;
    const char *name = statement->name.text, **listed = find(filled, name);
    if (listed) *listed = filled->items[--filled->count];
    bool is_left_alone = declares && before && before == relation_find(connection, name);
    return !is_left_alone || !has_been_filled(before) || list_push(cx, filled, name);
}

bool fills_again(const FilledNames *filled, const AstStatement *statement) {
    return (statement->kind == AST_INSERT || statement->kind == AST_COPY_FROM) && find(filled, statement->name.text);
}
