/* Joins in FROM. */
#include "base/name.h"
#include "plan/bind/binder.h"

bool bind_function(Binder *binder, const AstFrom *from, Rel *rel) {
    if (!name_equal(from->name.text, "json_array_elements") || from->args.count != 1) {
        BIND_FAIL(binder, from->name.span, "the one function that FROM takes is json_array_elements(array)",
                  "%s with %zu arguments is not a function that gives rows", from->name.text, from->args.count);
    }
    if (from->windows.count)
        BIND_FAIL(binder, from->windows.items[0].span, "put the join in a subquery, and the window after that",
                  "a function's rows cannot have a window");
    Expr *array = bind_expr(binder, &(Scope){.rel = rel, .clause = "FROM"}, from->args.items[0]);
    TRY(array = plan_column(binder->b, &rel->plan, expr_cast(binder->cx, array, TYPE(JSON), false, from->span)));
    TRY((rel->plan = plan_node(binder->b, PLAN_UNNEST, rel->plan, from->span)) &&
        list_push(binder->cx, &rel->plan->inputs[0].operands, array));
    const char *alias = from->alias.text, *name = from->column_aliases.count ? from->column_aliases.items[0].text
                                                  : alias                    ? alias
                                                                             : "value";
    Expr *element = plan_create(binder->b, rel->plan, TYPE(JSON), name);
    TRY(rel_add_name(binder->b, rel, alias, name, element, RANK_PLAIN) &&
        rel_add_name(binder->b, rel, alias, "value", element, RANK_PSEUDO));
    /* Elements come in their array's order, right where their row was. */
    bool keeps_order = rel->order && rel->plan->kind != KIND_RELATION;
    rel->order = NULL;
    return !keeps_order || (rel->order = rel_number(binder->b, rel, NO_EXPRS, from->span));
}

static bool check_qualifiers(Binder *binder, const Rel *left, const Rel *right, const AstFrom *item) {
    const char *checked = NULL;
    FOR_EACH (added, right->names) {
        if (!added->qualifier || added->qualifier == checked) continue;
        checked = added->qualifier;
        FOR_EACH (name, left->names) {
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

static bool find_merged(Binder *binder, const Rel *side, AstName wanted, size_t *at) {
    Name *name;
    TRY(bind_find_name(binder, side->names, NULL, wanted.text, wanted.span, &name));
    if (!name) return bind_unknown_column(binder, side->names, NULL, wanted.text, wanted.span);
    *at += (size_t)(name - side->names.items);
    return true;
}

static bool bind_using(Binder *binder, const AstFrom *from, const Rel *left, const Rel *right, Names names,
                       Merges *merges, Expr **condition) {
    AstNames using;
    Exprs conjuncts = {0};
    TRY(list_using(binder, from, left, right, &using));
    FOR_EACH (wanted, using) {
        Merge merge = {0, left->names.count};
        TRY(find_merged(binder, left, *wanted, &merge.left) && find_merged(binder, right, *wanted, &merge.right) &&
            list_push(binder->cx, merges, merge));
        TRY(exprs_append(binder->cx, &conjuncts,
                         EXPRS(EXPR_CALL(binder->cx, "=", wanted->span, names.items[merge.left].column,
                                         names.items[merge.right].column))));
    }
    return expr_join_and(binder->cx, conjuncts, condition);
}

/* Each column of USING comes first and once, from the side that is always there. */
static bool merge_names(Binder *binder, const AstFrom *from, Merges merges, Rel *rel) {
    Names names = rel->names;
    rel->names = (Names){0};
    FOR_EACH (merge, merges) {
        Name *left = &names.items[merge->left], *right = &names.items[merge->right];
        Expr *column = from->join == AST_JOIN_RIGHT ? right->column : left->column;
        if (from->join == AST_JOIN_FULL)
            column = plan_column(binder->b, &rel->plan,
                                 EXPR_CALL(binder->cx, "coalesce", from->span, left->column, right->column));
        TRY(rel_add_name(binder->b, rel, NULL, left->text, column, RANK_PLAIN));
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

/* The condition of an outer join sees both sides, and whatever it adds to the plan goes under the side that is kept. */
static Expr *bind_outer_condition(Binder *binder, const AstFrom *from, Rel *kept, Names names) {
    Names own = kept->names;
    kept->names = names;
    Expr *condition = bind_condition(
        binder, &(Scope){.rel = kept, .clause = "the ON of an outer join", .forbids_subqueries = true}, from->on);
    kept->names = own;
    return condition;
}

bool bind_join(Binder *binder, const AstFrom *from, Rel *rel) {
    TRY(bind_from(binder, from->left, rel));
    Scope scope = {.rel = rel, .clause = "ON"};
    if (from->right->kind == AST_FROM_FUNCTION && from->join == AST_JOIN_INNER)
        return bind_function(binder, from->right, rel) && bind_filter(binder, &scope, from->on, NULL);
    Rel right;
    TRY(bind_from(binder, from->right, &right) && check_qualifiers(binder, rel, &right, from->right) &&
        rel_check_meeting(binder->b, rel, &right, from->right->span));
    Names names = {0};
    Merges merges = {0};
    Expr *condition;
    FOR_EACH (name, rel->names) TRY(list_push(binder->cx, &names, *name));
    FOR_EACH (name, right.names) TRY(list_push(binder->cx, &names, *name));
    TRY(bind_using(binder, from, rel, &right, names, &merges, &condition));
    if (from->join == AST_JOIN_INNER) {
        TRY(rel_join(binder->b, rel, &right, JOIN_INNER, condition, from->span));
        rel->names = names;
        TRY(bind_filter(binder, &scope, from->on, NULL));
    } else {
        if (from->on)
            TRY(condition = bind_outer_condition(binder, from, from->join == AST_JOIN_RIGHT ? &right : rel, names));
        TRY(join_outer(binder, from, rel, &right, names, condition));
    }
    return merge_names(binder, from, merges, rel);
}
