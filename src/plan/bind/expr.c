/* Names and scalar expressions. */
#include "base/name.h"
#include "plan/bind/binder.h"

enum { MAX_EXPRESSIONS = 2000000 };

bool bind_find_name(Binder *binder, Names names, const char *qualifier, const char *text, Span span, Name **found) {
    const Name *rival = NULL;
    *found = NULL;
    FOR_EACH (name, names) {
        bool reaches = qualifier ? name->qualifier && name_equal(name->qualifier, qualifier) : !name->is_merged;
        if (!reaches || !name_equal(name->text, text)) continue;
        if (!*found || name->rank > (*found)->rank) {
            *found = name;
            rival = NULL;
        } else if (name->rank == (*found)->rank && name->column->column != (*found)->column->column) {
            rival = name;
        }
    }
    if (!rival) return true;
    error_set(binder->cx, WEIR_ERROR_QUERY, span, "give the columns different names with AS",
              "the column \"%s\" is ambiguous", text);
    if ((*found)->qualifier && rival->qualifier && !name_equal((*found)->qualifier, rival->qualifier)) {
        error_hint(binder->cx, "write %s.%s or %s.%s", (*found)->qualifier, text, rival->qualifier, text);
    }
    return false;
}

bool bind_unknown_column(Binder *binder, Names names, const char *qualifier, const char *text, Span span) {
    Suggestion column = {.wanted = text}, table = {.wanted = qualifier};
    const char *owner = NULL;
    bool has_one_owner = true;
    FOR_EACH (name, names) {
        if (qualifier && name->qualifier) suggestion_offer(&table, name->qualifier);
        if (qualifier && !(name->qualifier && name_equal(name->qualifier, qualifier))) continue;
        suggestion_offer(&column, name->text);
        has_one_owner &= !owner || !name->qualifier || name_equal(owner, name->qualifier);
        if (name->qualifier) owner = name->qualifier;
    }
    if (qualifier && !owner) {
        error_set(binder->cx, WEIR_ERROR_QUERY, span,
                  "an item of FROM goes by its alias if it has one; AS gives one to a file or a subquery",
                  "nothing in FROM is named \"%s\"", qualifier);
        suggestion_hint(binder->cx, &table);
        return false;
    }
    if (owner && has_one_owner) {
        error_set(binder->cx, WEIR_ERROR_QUERY, span, NULL, "\"%s\" has no column \"%s\"", owner, text);
    } else {
        error_set(binder->cx, WEIR_ERROR_QUERY, span, NULL, "there is no column \"%s\"", text);
    }
    if (name_equal(text, "valid_from") || name_equal(text, "valid_to")) {
        error_hint(binder->cx, "only the rows of a stream have it; HISTORY (…) gives it to those of a relation");
    } else if (name_equal(text, "window_start") || name_equal(text, "window_end")) {
        error_hint(binder->cx, "it comes with a TUMBLE, HOP or SESSION window");
    } else if (name_equal(text, "default")) {
        error_hint(binder->cx, "no column has a default value; write NULL");
    } else if (!column.best && !qualifier && span.script && span.script->text[span.offset] == '"') {
        error_hint(binder->cx, "double quotes make a name; for text, write single quotes");
    } else {
        suggestion_hint(binder->cx, &column);
    }
    return false;
}

const Name *bind_name_among(Binder *binder, Names names, AstName wanted) {
    Name *name;
    TRY(bind_find_name(binder, names, NULL, wanted.text, wanted.span, &name));
    if (!name) bind_unknown_column(binder, names, NULL, wanted.text, wanted.span);
    return name;
}

static bool find_branch_key(Binder *binder, const Place *place, Rel *rel, const AstExpr *ast, Expr **found) {
    for (const Branch *branch = place->branch; branch && !ast->qualifier; branch = branch->enclosing) {
        FOR_EACH (key, branch->keys) {
            if (!name_equal(key->role->name, ast->text)) continue;
            if (!rel_key(rel, key->role) && place->correlation) return true;
            if (!rel_key(rel, key->role) && !key->role->domain) {
                BIND_FAIL(binder, ast->span, "use it where the table is joined to the group's rows, in ON or WHERE",
                          "the key \"%s\" is only known beside the rows of %s", ast->text, branch->input);
            }
            TRY(rel_require_keys(binder->b, rel, (Keys){key, 1, 1}, ast->span));
            return (*found = rel_key(rel, key->role));
        }
    }
    return true;
}

/* Looks among the scope's own names, then the keys of its branches, then in the queries around it. */
static bool find_column(Binder *binder, const Place *place, Scope *scope, const AstExpr *ast, Expr **found) {
    Name *name;
    TRY(bind_find_name(binder, scope->rel->names, ast->qualifier, ast->text, ast->span, &name));
    *found = name ? name->column : NULL;
    if (*found && scope->reads) TRY(columns_add(binder->cx, scope->reads, *found));
    if (!*found) TRY(find_branch_key(binder, place, scope->rel, ast, found));
    Correlation *correlation = place->correlation;
    if (*found || !correlation) return true;
    TRY(find_column(binder, &correlation->outer_place, correlation->outer, ast, found));
    if (!*found) return true;
    Expr *outer = bind_grouped(binder, correlation->outer, column_as(binder->cx, *found, (*found)->name, ast->span));
    TRY(outer);
    const Expr *inner = bind_correlated(binder, correlation, scope->rel, outer);
    TRY(inner && (*found = column_as(binder->cx, inner, inner->name, ast->span)));
    (*found)->is_instant = outer->is_instant;
    return true;
}

static bool unknown_column(Binder *binder, const Scope *scope, const AstExpr *ast) {
    if (scope->rel->session.gap && is_window_bound(ast)) {
        BIND_FAIL(binder, ast->span, "use it in the select list or in HAVING, outside any aggregate",
                  "%s is not known until the session has ended", ast->text);
    }
    bool is_alias = find_alias(scope->aliases, ast);
    for (const Correlation *around = binder->place.correlation; around && ast->qualifier;
         around = around->outer_place.correlation) {
        FOR_EACH (name, around->outer->rel->names) {
            if (name->qualifier && name_equal(name->qualifier, ast->qualifier)) scope = around->outer;
        }
    }
    bind_unknown_column(binder, scope->rel->names, ast->qualifier, ast->text, ast->span);
    if (is_alias)
        error_hint(
            binder->cx,
            "only GROUP BY, HAVING, QUALIFY and ORDER BY see an alias; repeat its expression, or use a subquery");
    return false;
}

static Expr *bind_column(Binder *binder, Scope *scope, const AstExpr *ast) {
    Expr *column;
    TRY(find_column(binder, &binder->place, scope, ast, &column));
    if (column) return column_as(binder->cx, column, ast->text, ast->span);
    const AstItem *item = scope->hides_aliases ? NULL : find_alias(scope->aliases, ast);
    TRY(item || unknown_column(binder, scope, ast));
    scope->hides_aliases = true;
    column = bind_expr(binder, scope, item->expr);
    scope->hides_aliases = false;
    return column;
}

static Expr *bind_function_call(Binder *binder, Scope *scope, const AstExpr *ast) {
    Expr **args = NEW_ARRAY(binder->cx, Expr *, ast->args.count);
    TRY(args);
    Guard guard = {ast->text, args, 0, scope->guard};
    size_t count = ast->args.count;
    scope->guard = &guard;
    while (guard.at < count && (args[guard.at] = bind_expr(binder, scope, ast->args.items[guard.at]))) guard.at++;
    scope->guard = guard.enclosing;
    return guard.at == count ? expr_call(binder->cx, ast->text, args, count, ast->span) : NULL;
}

static Expr *bind_call(Binder *binder, Scope *scope, const AstExpr *ast) {
    if (ast->over) return bind_over(binder, scope, ast);
    if (is_aggregate_call(ast)) {
        FOR_EACH (bound, scope->aggregates) {
            if (bound->ast == ast) return bound->result;
        }
        BIND_FAIL(binder, ast->span,
                  name_equal(scope->clause, "WHERE") ? "filter on an aggregate with HAVING"
                                                     : "aggregate in a subquery first",
                  "an aggregate is not allowed in %s", scope->clause);
    }
    if (is_over_function(ast->text))
        BIND_FAIL(binder, ast->span, "add OVER (PARTITION BY … ORDER BY …)", "%s needs an OVER clause", ast->text);
    if (ast->distinct || ast->filter)
        BIND_FAIL(binder, ast->span, NULL, "DISTINCT and FILTER are for aggregates, and %s is not one", ast->text);
    if (name_equal(ast->text, "duration") && ast->args.count == 0) {
        if (scope->rel->duration) return scope->rel->duration;
        BIND_FAIL(binder, ast->span, "use it on the rows of a window, as in sum(kw * duration())",
                  "duration() is only known for the rows under TUMBLE or HOP");
    }
    if (is_negated_subquery(ast)) return bind_subquery(binder, scope, ast->args.items[0], true, false);
    return bind_function_call(binder, scope, ast);
}

static Expr *bind_null(Context *cx, const AstExpr *ast) {
    Expr *null = expr_constant(cx, TYPE(NULL), NULL, ast->span);
    if (null) null->inferred_type = ast->inferred_type;
    return null;
}

static Expr *bind_cast(Binder *binder, Scope *scope, const AstExpr *ast) {
    enum { BIGINT_DIGITS = 19 };
    Expr *value = bind_expr(binder, scope, ast->args.items[0]);
    TRY(value);
    Type type = ast->type;
    if (ast->keeps_digits && value->type.id == TYPE_DECIMAL) type = value->type;
    if (ast->keeps_digits && type_is_integer(value->type))
        type = (Type){.id = TYPE_DECIMAL, .precision = BIGINT_DIGITS};
    return expr_cast(binder->cx, value, type, ast->or_null, ast->span);
}

static Expr *bind_node(Binder *binder, Scope *scope, const AstExpr *ast) {
    Context *cx = binder->cx;
    switch (ast->kind) {
    case AST_NULL: return bind_null(cx, ast);
    case AST_BOOLEAN: return expr_boolean(cx, ast->boolean, ast->span);
    case AST_NUMBER: return expr_number(cx, ast->text, ast->span);
    case AST_STRING: return expr_string(cx, ast->text, strlen(ast->text), ast->span);
    case AST_DURATION: return expr_constant(cx, TYPE(INTERVAL), &(Value){.interval = ast->interval}, ast->span);
    case AST_COLUMN: return bind_column(binder, scope, ast);
    case AST_CALL: return bind_call(binder, scope, ast);
    case AST_CAST: return bind_cast(binder, scope, ast);
    case AST_STAR: BIND_FAIL(binder, ast->span, NULL, "* is not allowed in %s", scope->clause);
    default: return bind_subquery(binder, scope, ast, false, false);
    }
}

Expr *bind_expr(Binder *binder, Scope *scope, const AstExpr *ast) {
    if (++binder->expressions > MAX_EXPRESSIONS)
        BIND_FAIL(binder, ast->span, NULL, "the statement has more than %d parts once it is written out",
                  MAX_EXPRESSIONS);
    FOR_EACH (known, scope->known) {
        if (ast_same(known->ast, ast)) return known->result;
    }
    Expr *expr = bind_node(binder, scope, ast);
    Correlation *correlation = binder->place.correlation;
    if (expr && correlation && correlation->has_pulled) correlation->risks += expr_can_fail(expr);
    return expr;
}

bool bind_remember(Binder *binder, Scope *scope, const AstExpr *ast, Expr *column) {
    return (!ast_has(ast, is_subquery) && !ast_has(ast, is_over_call)) ||
           list_push(binder->cx, &scope->known, (BoundExpr){ast, column});
}

/* What the argument at `earlier` must give for the one in hand to be evaluated. NULL in *test if anything will do. */
static bool leaves_open(Context *cx, const Guard *guard, size_t earlier, Span span, Expr **test) {
    Expr *arg = guard->args[earlier];
    bool is_when = name_equal(guard->name, "case") && earlier % 2 == 0;
    *test = NULL;
    if (is_when && earlier + 1 == guard->at) return (*test = EXPR_CALL(cx, "is true", span, arg));
    if (name_equal(guard->name, "coalesce")) return (*test = EXPR_CALL(cx, "is null", span, arg));
    const char *decides = is_when || name_equal(guard->name, "or") ? "is true"
                          : name_equal(guard->name, "and")         ? "is false"
                                                                   : NULL;
    return !decides || (*test = EXPR_CALL(cx, "not", span, EXPR_CALL(cx, decides, span, arg)));
}

static bool list_guards(Context *cx, const Guard *guard, Span span, Exprs *conjuncts) {
    if (!guard) return true;
    TRY(list_guards(cx, guard->enclosing, span, conjuncts));
    for (size_t earlier = 0; earlier < guard->at; earlier++) {
        Expr *test;
        TRY(leaves_open(cx, guard, earlier, span, &test) && expr_split_and(cx, test, conjuncts));
    }
    return true;
}

bool bind_guard(Binder *binder, const Scope *scope, Span span, Expr **condition) {
    Exprs conjuncts = {0};
    TRY(list_guards(binder->cx, scope->guard, span, &conjuncts) && expr_join_and(binder->cx, conjuncts, condition));
    return !*condition || (*condition = bind_grouped(binder, scope, *condition));
}

Expr *only_when(Context *cx, Expr *condition, Expr *value) {
    if (!value || !condition) return value;
    return EXPR_CALL(cx, "case", value->span, condition, value, expr_constant(cx, value->type, NULL, value->span));
}

static const Expr *ungrouped_column(const Binder *binder, const Scope *scope, const Expr *expr) {
    if (expr->kind == EXPR_COLUMN) {
        bool is_known = columns_have(scope->rel->plan->columns, expr);
        for (const Correlation *around = binder->place.correlation; around; around = around->outer_place.correlation) {
            is_known |= around->outer != scope && columns_have(around->reads, expr);
        }
        return is_known ? NULL : expr;
    }
    const Expr *found = NULL;
    for (size_t i = 0; !found && i < expr->arg_count; i++) found = ungrouped_column(binder, scope, expr->args[i]);
    return found;
}

Expr *bind_grouped(Binder *binder, const Scope *scope, Expr *expr) {
    if (!expr || !scope->is_grouped) return expr;
    TRY(expr = expr_replace(binder->cx, expr, scope->group_exprs, scope->group_columns));
    const Expr *stray = ungrouped_column(binder, scope, expr);
    if (!stray) return expr;
    error_set(binder->cx, WEIR_ERROR_QUERY, stray->span, NULL,
              "the column \"%s\" is neither in GROUP BY nor inside an aggregate", stray->name);
    error_hint(binder->cx, "add it to GROUP BY, or aggregate it, as in last(%s)", stray->name);
    return NULL;
}

Expr *bind_value(Binder *binder, Scope *scope, const AstExpr *ast) {
    return bind_grouped(binder, scope, bind_expr(binder, scope, ast));
}

static Expr *as_condition(Binder *binder, const Scope *scope, Expr *expr, Span span) {
    TRY(expr);
    if (expr->type.id == TYPE_BOOLEAN || expr->type.id == TYPE_NULL ||
        (expr->kind == EXPR_CONSTANT && expr->is_untyped)) {
        return expr_cast(binder->cx, expr, TYPE(BOOLEAN), false, span);
    }
    BIND_FAIL(binder, span, "compare it with something", "%s needs a BOOLEAN, and this is %s", scope->clause,
              type_name(expr->type).text);
}

Expr *bind_condition(Binder *binder, Scope *scope, const AstExpr *ast) {
    return as_condition(binder, scope, bind_value(binder, scope, ast), ast->span);
}

bool bind_columns(Binder *binder, Scope *scope, AstExprs asts, Exprs *columns) {
    FOR_EACH (ast, asts) {
        Expr *expr = bind_value(binder, scope, *ast);
        TRY(exprs_append(binder->cx, columns, EXPRS(plan_column(binder->b, &scope->rel->plan, expr))));
    }
    return true;
}

static bool apply_filter(Binder *binder, Rel *rel, Exprs *conjuncts) {
    rel->plan = plan_filter_all(binder->b, rel->plan, *conjuncts);
    *conjuncts = NO_EXPRS;
    return rel->plan;
}

static bool add_conjuncts(Binder *binder, Scope *scope, const AstExpr *ast, Correlation *correlation, Exprs *waiting) {
    if (is_conjunction(ast)) {
        FOR_EACH (arg, ast->args) TRY(add_conjuncts(binder, scope, *arg, correlation, waiting));
        return true;
    }
    /* A subquery is joined to the rows that have passed the conjuncts on its left. */
    bool joins = ast_has(ast, is_subquery);
    Correlation *around = binder->place.correlation;
    size_t hits = around ? around->hits : 0, risks = around ? around->risks : 0;
    if (joins) TRY(apply_filter(binder, scope->rel, waiting));
    bool is_join = is_predicate_subquery(ast) && !scope->known.count;
    Expr *conjunct = is_join ? bind_subquery(binder, scope, ast, false, true) : bind_condition(binder, scope, ast);
    TRY(conjunct);
    if (around && !around->has_domain && around->hits == hits &&
        (joins || !expr_can_fail(conjunct) || around->reads.count == 0))
        TRY(list_push(binder->cx, &around->early, ast));
    /* Behind a pulled conjunct, one that can fail must not run first. */
    bool is_pulled =
        correlation && !joins && (correlation->hits > hits || (correlation->pulled.count && expr_can_fail(conjunct)));
    if (is_pulled) {
        correlation->hits = hits;
        correlation->risks = risks;
        correlation->has_pulled = true;
    }
    return expr_split_and(binder->cx, conjunct, is_pulled ? &correlation->pulled : waiting);
}

bool bind_filter(Binder *binder, Scope *scope, const AstExpr *ast, Correlation *correlation) {
    Exprs waiting = {0};
    return !ast ||
           (add_conjuncts(binder, scope, ast, correlation, &waiting) && apply_filter(binder, scope->rel, &waiting));
}
