/* The places in a statement that name a stream, table or view, so that an editor can draw and rename them. */
#include <stdlib.h>

#include "base/name.h"
#include "engine/outline/outline.h"

/* A name that WITH or GROUP APPLY gives, which hides any outer one. */
typedef struct Local {
    const char *name;
    const struct Local *outer;
} Local;

typedef struct Search {
    Context *cx;
    Part *part;
    AstNames qualifiers, labels; /* the labels are the aliases and the local names */
} Search;

static bool search_query(Search *search, const AstQuery *query, const Local *locals);

static bool add(Search *search, AstName name, Role role) {
    return !name.text || list_push(search->cx, &search->part->references, (Reference){.name = name, .role = role});
}

static bool search_expr(Search *search, const AstExpr *expr, const Local *locals);

static bool search_exprs(Search *search, AstExprs exprs, const Local *locals) {
    FOR_EACH (expr, exprs) TRY(search_expr(search, *expr, locals));
    return true;
}

static bool search_orders(Search *search, AstOrders orders, const Local *locals) {
    FOR_EACH (order, orders) TRY(search_expr(search, order->expr, locals));
    return true;
}

static bool search_items(Search *search, AstItems items, const Local *locals) {
    FOR_EACH (item, items) TRY(search_expr(search, item->expr, locals));
    return true;
}

static bool search_expr(Search *search, const AstExpr *expr, const Local *locals) {
    if (!expr) return true;
    if (expr->qualifier) {
        const Script *script = expr->span.script;
        Token token = token_at(script, expr->span.offset);
        while (token_spells(script, token, "(")) token = token_at(script, token_end(token));
        TRY(list_push(search->cx, &search->qualifiers,
                      (AstName){expr->qualifier, {script, token.offset, token.length}}));
    }
    if (expr->over) {
        TRY(search_exprs(search, expr->over->partition_by, locals));
        TRY(search_orders(search, expr->over->order_by, locals));
    }
    return search_exprs(search, expr->args, locals) && search_expr(search, expr->filter, locals) &&
           search_query(search, expr->query, locals);
}

static bool is_local(const Local *locals, const char *name) {
    while (locals && !name_equal(locals->name, name)) locals = locals->outer;
    return locals != NULL;
}

static bool search_from(Search *search, const AstFrom *from, const Local *locals) {
    if (!from) return true;
    if (from->kind == AST_FROM_NAME && !is_local(locals, from->name.text))
        TRY(list_push(search->cx, &search->part->references, (Reference){from->name, ROLE_READ, from}));
    FOR_EACH (cube, from->cubes) TRY(add(search, *cube, ROLE_MENTION));
    if (from->alias.text) TRY(list_push(search->cx, &search->labels, from->alias));
    FOR_EACH (window, from->windows) {
        TRY(search_expr(search, window->size, locals) && search_exprs(search, window->partition_by, locals));
        TRY(search_from(search, window->other, locals));
    }
    TRY(search_from(search, from->left, locals) && search_from(search, from->right, locals));
    TRY(search_exprs(search, from->args, locals) && search_expr(search, from->on, locals));
    TRY(search_items(search, from->keys, locals));
    if (from->kind != AST_FROM_APPLY) return search_query(search, from->query, locals);
    return list_push(search->cx, &search->labels, from->name) &&
           search_query(search, from->query, &(Local){from->name.text, locals});
}

static bool search_query(Search *search, const AstQuery *query, const Local *locals) {
    if (!query) return true;
    FOR_EACH (with, query->with) {
        Local *local = NEW(search->cx, Local);
        TRY(local && search_query(search, with->query, locals) && list_push(search->cx, &search->labels, with->name));
        *local = (Local){with->name.text, locals};
        locals = local;
    }
    FOR_EACH (row, query->rows) TRY(search_exprs(search, *row, locals));
    const AstSelect *select = &query->select;
    return search_items(search, select->items, locals) && search_from(search, select->from, locals) &&
           search_expr(search, select->where, locals) && search_exprs(search, select->group_by, locals) &&
           search_expr(search, select->having, locals) && search_expr(search, select->qualify, locals) &&
           search_exprs(search, select->distinct_on, locals) && search_orders(search, query->order_by, locals) &&
           search_query(search, query->left, locals) && search_query(search, query->right, locals);
}

static int compare_names(const void *a, const void *b) {
    return name_compare(((const AstName *)a)->text, ((const AstName *)b)->text);
}

static bool add_qualifiers(Search *search) {
    AstNames *labels = &search->labels;
    if (labels->count) qsort(labels->items, labels->count, sizeof(AstName), compare_names);
    FOR_EACH (name, search->qualifiers) {
        if (labels->count && bsearch(name, labels->items, labels->count, sizeof(AstName), compare_names)) continue;
        TRY(add(search, *name, ROLE_MENTION));
    }
    return true;
}

static int compare_places(const void *left, const void *right) {
    uint32_t a = ((const Reference *)left)->name.span.offset, b = ((const Reference *)right)->name.span.offset;
    return (a > b) - (a < b);
}

/* A tree may share a node between parents, so a place can be found twice. */
static void keep_each_once(Part *part) {
    Reference *references = part->references.items;
    if (!references) return;
    qsort(references, part->references.count, sizeof *references, compare_places);
    size_t kept = 1;
    FOR_EACH (reference, part->references) {
        if (compare_places(reference, &references[kept - 1]) != 0) references[kept++] = *reference;
    }
    part->references.count = kept;
}

bool find_references(Context *cx, Part *part) {
    Search search = {.cx = cx, .part = part};
    const AstStatement *ast = part->ast;
    bool changes_rows = ast->kind == AST_INSERT || ast->kind == AST_UPDATE || ast->kind == AST_DELETE ||
                        ast->kind == AST_COPY_FROM || ast->kind == AST_ADVANCE;
    if (changes_rows) TRY(add(&search, ast->name, ROLE_WRITE));
    TRY(add(&search, ast->table, ast->kind == AST_CREATE_SINK ? ROLE_WRITE : ROLE_READ));
    if (ast->from && ast->from->kind == AST_FROM_JOIN) TRY(search_from(&search, ast->from->right, NULL));
    if (ast->alias.text != ast->name.text && ast->from) TRY(list_push(cx, &search.labels, ast->alias));
    TRY(search_query(&search, ast->query, NULL) && search_expr(&search, ast->where, NULL));
    TRY(search_items(&search, ast->assignments, NULL) && add_qualifiers(&search));
    keep_each_once(part);
    return true;
}
