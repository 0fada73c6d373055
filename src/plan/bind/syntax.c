/* Questions about an expression as it was written. None looks inside a subquery. */
#include "base/name.h"
#include "plan/bind/binder.h"

bool ast_visit(const AstExpr *ast, AstVisitor *visit, void *visitor) {
    Visit verdict = ast ? visit(visitor, ast) : VISIT_SKIP;
    if (verdict != VISIT_ENTER) return verdict == VISIT_SKIP;
    FOR_EACH (arg, ast->args) TRY(ast_visit(*arg, visit, visitor));
    if (ast->over) {
        FOR_EACH (key, ast->over->partition_by) TRY(ast_visit(*key, visit, visitor));
        FOR_EACH (key, ast->over->order_by) TRY(ast_visit(key->expr, visit, visitor));
    }
    return ast_visit(ast->filter, visit, visitor);
}

typedef struct Search {
    bool (*test)(const AstExpr *ast);
} Search;

static Visit stop_if_found(void *search, const AstExpr *ast) {
    return ((Search *)search)->test(ast) ? VISIT_STOP : VISIT_ENTER;
}

bool ast_has(const AstExpr *ast, bool (*test)(const AstExpr *ast)) {
    return !ast_visit(ast, stop_if_found, &(Search){test});
}

bool items_have(AstItems items, bool (*test)(const AstExpr *ast)) {
    FOR_EACH (item, items) {
        if (ast_has(item->expr, test)) return true;
    }
    return false;
}

bool select_has_over(const AstSelect *select) {
    return select->qualify || items_have(select->items, is_over_call);
}

bool is_column(const AstExpr *ast) {
    return ast->kind == AST_COLUMN || ast->kind == AST_STAR;
}

bool is_conjunction(const AstExpr *ast) {
    return ast->kind == AST_CALL && name_equal(ast->text, "and");
}

bool is_subquery(const AstExpr *ast) {
    return ast->query;
}

bool is_over_call(const AstExpr *ast) {
    return ast->over;
}

bool is_window_bound(const AstExpr *ast) {
    return ast->kind == AST_COLUMN && (name_equal(ast->text, "window_start") || name_equal(ast->text, "window_end"));
}

bool is_negated_subquery(const AstExpr *ast) {
    return ast->kind == AST_CALL && name_equal(ast->text, "not") && ast->args.count == 1 &&
           is_predicate_subquery(ast->args.items[0]);
}

bool is_predicate_subquery(const AstExpr *ast) {
    return ast->kind == AST_EXISTS || ast->kind == AST_IN_SUBQUERY;
}

static bool same_text(Span a, Span b) {
    return a.script && b.script && a.length == b.length &&
           memcmp(a.script->text + a.offset, b.script->text + b.offset, a.length) == 0;
}

bool ast_same(const AstExpr *a, const AstExpr *b) {
    if (a == b || !a || !b) return a == b;
    /* The parts that a shorthand is lowered to share its text. */
    if (a->kind != b->kind || a->args.count != b->args.count || !same_text(a->span, b->span) ||
        (a->kind == AST_CALL && !name_equal(a->text, b->text)))
        return false;
    for (size_t i = 0; i < a->args.count; i++) TRY(ast_same(a->args.items[i], b->args.items[i]));
    return (!a->query || same_text(a->query->span, b->query->span)) && ast_same(a->filter, b->filter) &&
           (a->over && b->over ? same_text(a->over->span, b->over->span) : a->over == b->over);
}

const AstItem *find_alias(const AstItems *items, const AstExpr *ast) {
    if (!items || ast->kind != AST_COLUMN || ast->qualifier) return NULL;
    FOR_EACH (item, *items) {
        if (item->alias.text && name_equal(item->alias.text, ast->text)) return item;
    }
    return NULL;
}
