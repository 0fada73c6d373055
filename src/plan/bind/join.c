/* Joins in FROM. */
#include "base/name.h"
#include "plan/bind/binder.h"

static bool check_qualifiers(Binder *binder, Names left, Names right, const AstFrom *item) {
    const char *checked = NULL;
    FOR_EACH (added, right) {
        if (!added->qualifier || added->qualifier == checked) continue;
        checked = added->qualifier;
        FOR_EACH (name, left) {
            if (name->qualifier && name_equal(name->qualifier, checked))
                BIND_FAIL(binder, item->span, "give each its own name with AS", "FROM names \"%s\" twice", checked);
        }
    }
    return true;
}

static bool list_using(Binder *binder, const AstFrom *from, const Rel *left, const Rel *right, AstNames *using) {
    *using = from->using;
    for (size_t i = 0; from->natural && i < left->names.count; i++) {
        const Name *name = &left->names.items[i];
        Name *other;
        if (name->is_hidden || name->is_merged) continue;
        TRY(bind_find_name(binder, right->names, NULL, name->text, from->span, &other));
        if (other && !other->is_hidden) TRY(list_push(binder->cx, using, (AstName){name->text, from->span}));
    }
    return true;
}

/* One column of USING: where each side has it among the names of the join. */
typedef struct Merge {
    size_t left, right;
} Merge;

typedef List(Merge) Merges;

static bool bind_using(Binder *binder, const AstFrom *from, const Rel *left, const Rel *right, Merges *merges,
                       Expr **condition) {
    AstNames using;
    Exprs conjuncts = {0};
    TRY(list_using(binder, from, left, right, &using));
    FOR_EACH (wanted, using) {
        const Name *own = bind_name_among(binder, left->names, *wanted),
                   *other = own ? bind_name_among(binder, right->names, *wanted) : NULL;
        TRY(other);
        Merge merge = {(size_t)(own - left->names.items), left->names.count + (size_t)(other - right->names.items)};
        FOR_EACH (earlier, *merges) {
            if (earlier->left == merge.left)
                BIND_FAIL(binder, wanted->span, NULL, "USING names \"%s\" twice", wanted->text);
        }
        TRY(list_push(binder->cx, merges, merge));
        TRY(exprs_append(binder->cx, &conjuncts,
                         EXPRS(EXPR_CALL(binder->cx, "=", wanted->span, own->column, other->column))));
    }
    return expr_join_and(binder->cx, conjuncts, condition);
}

/* Each column of USING comes first and once, from the side that is always there, in the type that both share. */
static bool merge_names(Binder *binder, const AstFrom *from, Merges merges, Rel *rel) {
    Names names = rel->names;
    rel->names = (Names){0};
    FOR_EACH (merge, merges) {
        Name *left = &names.items[merge->left], *right = &names.items[merge->right];
        Expr *column = from->join == AST_JOIN_RIGHT ? right->column : left->column;
        Type type;
        if (from->join == AST_JOIN_FULL) {
            column = EXPR_CALL(binder->cx, "coalesce", from->span, left->column, right->column);
        } else if (type_common(left->column->type, right->column->type, &type)) {
            column = expr_cast(binder->cx, column, type, false, from->span);
        }
        TRY(rel_add_name(binder->b, rel, NULL, left->text, plan_column(binder->b, &rel->plan, column), RANK_PLAIN));
        left->is_merged = right->is_merged = true;
    }
    FOR_EACH (name, names) TRY(list_push(binder->cx, &rel->names, *name));
    /* The rows of one window have one window_start, whichever side it is read from. */
    for (size_t i = 0; i < 2 && rel->bounds.count && rel->plan->kind == KIND_WINDOWS; i++) {
        TRY(rel_add_name(binder->b, rel, NULL, i ? "window_end" : "window_start", rel->bounds.items[i], RANK_JOINED));
    }
    return true;
}

/* The left join, and beside it the right rows that have no partner. */
static bool join_full(Binder *binder, Rel *left, Rel *right, Names names, Expr *condition, Span span) {
    Builder *b = binder->b;
    Rel partners, unmatched;
    size_t left_count = left->names.count;
    TRY(rel_require_keys(b, left, right->keys, span) && rel_require_keys(b, right, left->keys, span));
    TRY(rel_fork(b, left, &partners) && rel_fork(b, right, &unmatched));
    Expr *mirrored =
        condition ? expr_replace(binder->cx, condition, partners.plan->inputs[0].operands, partners.plan->created)
                  : NULL;
    if (condition)
        TRY(mirrored = expr_replace(binder->cx, mirrored, unmatched.plan->inputs[0].operands, unmatched.plan->created));
    TRY(rel_join(b, left, right, JOIN_LEFT, condition, span) &&
        rel_join(b, &unmatched, &partners, JOIN_MARK, mirrored, span));
    TRY(unmatched.plan =
            plan_filter(b, unmatched.plan, EXPR_CALL(binder->cx, "not", span, unmatched.plan->created.items[0])));
    left->names = names;
    Names right_names = unmatched.names;
    unmatched.names = (Names){0};
    for (size_t i = 0; i < names.count; i++) {
        Expr *column = i < left_count ? plan_column(b, &unmatched.plan,
                                                    expr_constant(binder->cx, names.items[i].column->type, NULL, span))
                                      : right_names.items[i - left_count].column;
        TRY(rel_add_name(b, &unmatched, NULL, names.items[i].text, column, RANK_PLAIN));
    }
    TRY(rel_union(b, left, &unmatched, span));
    bool keeps_kind = left->plan->kind == KIND_TABLE || left->plan->kind == KIND_WINDOWS;
    return keeps_kind || ((left->plan = plan_changes(b, left->plan)) && rel_forget_lost(b, left));
}

static bool join_outer(Binder *binder, const AstFrom *from, Rel *left, Rel *right, Names names, Expr *condition) {
    if (from->join == AST_JOIN_FULL) return join_full(binder, left, right, names, condition, from->span);
    TRY(from->join == AST_JOIN_LEFT ? rel_join(binder->b, left, right, JOIN_LEFT, condition, from->span)
                                    : rel_join(binder->b, right, left, JOIN_LEFT, condition, from->span));
    if (from->join == AST_JOIN_RIGHT) *left = *right;
    left->names = names;
    return true;
}

typedef struct OuterJoin {
    Binder *binder;
    Rel *kept, *other;
    Names names;
    BoundExprs subqueries;
} OuterJoin;

/* Finds the columns that a subquery reads by binding it, in vain, over the pairs of both sides. */
static Rel *side_read_by(OuterJoin *join, const AstExpr *ast) {
    Binder *binder = join->binder;
    Rel pairs = *join->kept;
    Exprs reads = {0};
    TRY(rel_join(binder->b, &pairs, join->other, JOIN_INNER, NULL, ast->span));
    pairs.names = join->names;
    TRY(bind_expr(binder, &(Scope){.rel = &pairs, .clause = "ON", .reads = &reads}, ast));
    if (columns_have_all(join->kept->plan->columns, reads)) return join->kept;
    if (columns_have_all(join->other->plan->columns, reads)) return join->other;
    BIND_FAIL(binder, ast->span, "compare its result with the other side outside the parentheses",
              "a subquery in the ON of an outer join can read only one side of the join");
}

static Visit place_subquery(void *visitor, const AstExpr *ast) {
    OuterJoin *join = visitor;
    if (!is_subquery(ast) && !is_negated_subquery(ast)) return VISIT_ENTER;
    Rel *side = side_read_by(join, ast);
    Expr *result = side ? bind_expr(join->binder, &(Scope){.rel = side, .clause = "ON"}, ast) : NULL;
    return result && list_push(join->binder->cx, &join->subqueries, (BoundExpr){ast, result}) ? VISIT_SKIP : VISIT_STOP;
}

/* Each subquery goes under the side that it reads, and whatever else the condition adds under the one that is kept. */
static Expr *bind_outer_condition(Binder *binder, const AstExpr *on, Rel *kept, Rel *other, Names names) {
    OuterJoin join = {binder, kept, other, .names = names};
    TRY(ast_visit(on, place_subquery, &join));
    Names own = kept->names;
    kept->names = names;
    Expr *condition = bind_condition(binder, &(Scope){.rel = kept, .clause = "ON", .known = join.subqueries}, on);
    kept->names = own;
    return condition;
}

/* Whether the function's rows can be added to each row on its left, as they must if it reads those. */
static bool joins_in_place(const AstFrom *from) {
    bool on_true = from->on && from->on->kind == AST_BOOLEAN && from->on->boolean;
    return !from->using.count && !from->natural &&
           (from->join == AST_JOIN_INNER || (from->join == AST_JOIN_LEFT && on_true));
}

static bool reads_columns(const AstFrom *function) {
    FOR_EACH (arg, function->args) {
        if (ast_has(*arg, is_column)) return true;
    }
    return false;
}

static bool join_function(Binder *binder, const AstFrom *from, Rel *rel) {
    if (!joins_in_place(from)) {
        BIND_FAIL(binder, from->right->span, "write CROSS JOIN, JOIN … ON, or LEFT JOIN … ON true",
                  "a function's rows cannot be joined in this way");
    }
    Name added = {.qualifier = from->right->alias.text};
    return check_qualifiers(binder, rel->names, (Names){&added, 1, 1}, from->right) &&
           bind_function(binder, from->right, from->join == AST_JOIN_LEFT, rel) &&
           bind_filter(binder, &(Scope){.rel = rel, .clause = "ON"}, from->on, NULL);
}

bool bind_join(Binder *binder, const AstFrom *from, Rel *rel) {
    TRY(bind_from(binder, from->left, rel));
    if (from->right->kind == AST_FROM_FUNCTION && (joins_in_place(from) || reads_columns(from->right)))
        return join_function(binder, from, rel);
    Rel right;
    TRY(bind_from(binder, from->right, &right) && check_qualifiers(binder, rel->names, right.names, from->right) &&
        rel_check_meeting(binder->b, rel, &right, from->right->span));
    Names names = {0};
    Merges merges = {0};
    Expr *condition;
    FOR_EACH (name, rel->names) TRY(list_push(binder->cx, &names, *name));
    FOR_EACH (name, right.names) TRY(list_push(binder->cx, &names, *name));
    TRY(bind_using(binder, from, rel, &right, &merges, &condition));
    if (from->join == AST_JOIN_INNER) {
        TRY(rel_join(binder->b, rel, &right, JOIN_INNER, condition, from->span));
        rel->names = names;
        TRY(bind_filter(binder, &(Scope){.rel = rel, .clause = "ON"}, from->on, NULL));
    } else {
        Rel *kept = from->join == AST_JOIN_RIGHT ? &right : rel;
        if (from->on) TRY(condition = bind_outer_condition(binder, from->on, kept, kept == rel ? &right : rel, names));
        TRY(join_outer(binder, from, rel, &right, names, condition));
    }
    return merge_names(binder, from, merges, rel);
}
