#include "plan/bind/rel.h"

Expr *column_as(Context *cx, const Expr *column, const char *name, Span span) {
    Expr *copy = expr_column(cx, column->column, column->type, name, span);
    if (copy) copy->is_instant = column->is_instant;
    return copy;
}

Shared *shared_new(Builder *b, const Rel *rel) {
    Shared *shared = NEW(b->cx, Shared);
    if (shared) shared->rel = *rel;
    return shared;
}

Expr *rel_translate(Builder *b, const Rel *reader, Expr *expr) {
    const Plan *share = reader->plan;
    Exprs originals = share->inputs[0].operands;
    if (!expr || expr->kind != EXPR_COLUMN) return expr_replace(b->cx, expr, originals, share->created);
    ptrdiff_t at = columns_find(originals, expr);
    return at < 0 ? NULL : share->created.items[at];
}

static bool translate_all(Builder *b, const Rel *reader, Exprs *columns) {
    Exprs originals = *columns;
    *columns = NO_EXPRS;
    FOR_EACH (column, originals) TRY(list_push(b->cx, columns, rel_translate(b, reader, *column)));
    return true;
}

static bool keep_among(Builder *b, Exprs *list, Exprs columns) {
    Exprs all = *list;
    *list = NO_EXPRS;
    FOR_EACH (column, all) {
        if (columns_have(columns, *column)) TRY(columns_add(b->cx, list, *column));
    }
    return true;
}

/* Leaving out what no reader can name keeps the columns from doubling along a chain of self-joined views. */
static bool list_reachable(Builder *b, Rel *rel, Exprs *columns) {
    FOR_EACH (name, rel->names) TRY(columns_add(b->cx, columns, name->column));
    FOR_EACH (key, rel->keys) TRY(columns_add(b->cx, columns, key->column));
    Expr *others[] = {rel->order, rel->duration, rel->bounds.count ? rel->bounds.items[0] : NULL,
                      rel->bounds.count ? rel->bounds.items[1] : NULL};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        if (columns_have(rel->plan->columns, others[i])) TRY(columns_add(b->cx, columns, others[i]));
    }
    return keep_among(b, &rel->clocks, *columns) && keep_among(b, &rel->bounds, *columns);
}

bool shared_read(Builder *b, Shared *shared, Rel *rel) {
    const Rel from = shared->rel;
    *rel = from;
    Plan *share = plan_node(b, PLAN_SHARE, from.plan, from.plan->span);
    TRY(share);
    Exprs *columns = &share->inputs[0].operands;
    TRY(shared->keeps_all ? exprs_append(b->cx, columns, from.plan->columns) : list_reachable(b, rel, columns));
    FOR_EACH (column, *columns) {
        Expr *seen = shared->has_reader ? new_column(b, (*column)->type, (*column)->name, (*column)->span) : *column;
        TRY(seen && list_push(b->cx, &share->created, seen));
    }
    shared->has_reader = true;
    rel->plan = share;
    rel->names = (Names){0};
    rel->keys = (Keys){0};
    FOR_EACH (name, from.names) {
        Name seen = *name;
        const Expr *column = rel_translate(b, rel, name->column);
        /* After GROUP BY some names have no column left, and are kept to tell the user so. */
        if (column) {
            TRY(seen.column = column_as(b->cx, name->column, column->name, column->span));
            seen.column->column = column->column;
        }
        TRY(list_push(b->cx, &rel->names, seen));
    }
    FOR_EACH (key, from.keys) TRY(list_push(b->cx, &rel->keys, (Key){key->role, rel_translate(b, rel, key->column)}));
    rel->order = rel_translate(b, rel, from.order);
    rel->duration = rel_translate(b, rel, from.duration);
    return translate_all(b, rel, &rel->clocks) && translate_all(b, rel, &rel->bounds) && plan_refresh(b, share);
}

bool rel_fork(Builder *b, Rel *rel, Rel *copy) {
    Shared shared = {.rel = *rel, .keeps_all = true};
    return shared_read(b, &shared, rel) && shared_read(b, &shared, copy);
}

bool rel_add_name(Builder *b, Rel *rel, const char *qualifier, const char *text, Expr *column, int rank) {
    return column &&
           list_push(b->cx, &rel->names, (Name){qualifier, text, column, rank, .is_hidden = rank != RANK_PLAIN});
}

bool rel_visible(Builder *b, const Rel *rel, Exprs *columns) {
    FOR_EACH (name, rel->names) {
        if (!name->is_hidden && !name->is_merged) TRY(list_push(b->cx, columns, name->column));
    }
    return true;
}

bool rel_key_columns(Builder *b, const Rel *rel, Exprs *columns) {
    FOR_EACH (key, rel->keys) TRY(columns_add(b->cx, columns, rel_key(rel, key->role)));
    return true;
}

bool rel_identity(Builder *b, const Rel *rel, Exprs *columns) {
    return rel_visible(b, rel, columns) && rel_key_columns(b, rel, columns);
}

Expr *rel_key(const Rel *rel, const KeyRole *role) {
    FOR_EACH (key, rel->keys) {
        if (key->role == role) return key->column;
    }
    return NULL;
}

bool rel_is_correlated(const Rel *rel) {
    FOR_EACH (key, rel->keys) {
        if (key->role->is_correlation && key->role->domain && key->role->domain->rel.plan->kind != KIND_TABLE)
            return true;
    }
    return false;
}

bool rel_require_keys(Builder *b, Rel *rel, Keys keys, Span span) {
    for (size_t i = keys.count; i-- > 0;) {
        const KeyRole *role = keys.items[i].role;
        if (rel_key(rel, role)) continue;
        if (!role->domain || rel->session.gap) {
            FAIL_HINT(b->cx, WEIR_ERROR_QUERY, span,
                      "join the table to the rows of the group, with those on the side that is kept",
                      "every row of a GROUP APPLY branch must stem from the rows of its group");
        }
        Rel domain;
        TRY(shared_read(b, role->domain, &domain));
        /* Pairing each row with every key changes neither its place in time nor which rows come before it. */
        Rel before = *rel;
        TRY(rel_join(b, rel, &domain, JOIN_INNER, NULL, span));
        rel->order = before.order;
        rel->has_window = before.has_window;
    }
    return true;
}

bool rel_forget_lost(Builder *b, Rel *rel) {
    Keys keys = rel->keys;
    rel->keys = (Keys){0};
    FOR_EACH (key, keys) {
        if (columns_have(rel->plan->columns, key->column)) TRY(list_push(b->cx, &rel->keys, *key));
    }
    rel->order = rel->duration = NULL;
    rel->clocks = NO_EXPRS;
    rel->has_window = rel->has_passed_now = false;
    if (rel->plan->kind != KIND_WINDOWS) rel->bounds = NO_EXPRS;
    return exprs_append(b->cx, &rel->clocks, rel->bounds);
}

Expr *rel_number(Builder *b, Rel *rel, Exprs identity, Span span) {
    rel->plan = plan_keyed(b, PLAN_SEQUENCE, rel->plan,
                           rel->plan && rel->plan->kind == KIND_RELATION ? identity : NO_EXPRS, span);
    return plan_create(b, rel->plan, TYPE(BIGINT), "position");
}

bool rel_order(Builder *b, Rel *rel, Span span) {
    if (rel->order) return true;
    Exprs named = {0}, identity = {0};
    TRY(rel_identity(b, rel, &named));
    /* After GROUP BY the names are still those of the input. */
    if (!columns_have_all(rel->plan->columns, named)) named = rel->plan->columns;
    TRY(exprs_append(b->cx, &identity, named));
    if (rel->plan->kind == KIND_RELATION) {
        TRY(rel->plan = plan_keyed(b, PLAN_NET, rel->plan, identity, span));
        rel->plan->orders_rows = true;
    }
    TRY(rel->plan = plan_sort(b, PLAN_SORT, rel->plan, NO_EXPRS, identity, NULL, NO_LIMIT, span));
    rel->plan->orders_rows = true;
    return (rel->order = rel_number(b, rel, identity, span));
}

bool rel_accumulate(Builder *b, Rel *rel, Span span) {
    if (rel->plan->kind != KIND_POINTS || rel->has_passed_now || rel->session.gap) return true;
    if (rel_is_correlated(rel)) {
        FAIL_HINT(b->cx, WEIR_ERROR_QUERY, span,
                  "give the stream a window, such as [UNBOUNDED], where it is first named",
                  "points cannot accumulate after they have been compared with a row of the enclosing query");
    }
    return (rel->plan = plan_fixed(b, rel->plan, KIND_INTERVALS, TICK_MAX, span));
}

bool rel_net(Builder *b, Rel *rel, int64_t diff, Span span) {
    Exprs identity = {0};
    TRY(rel_identity(b, rel, &identity) &&
        (rel->plan = plan_keyed(b, PLAN_NET, plan_changes(b, rel->plan), identity, span)));
    rel->plan->amount = diff;
    return true;
}

bool rel_group(Builder *b, Rel *rel, Exprs columns, Span span) {
    Exprs constants = rel->plan->kind == KIND_WINDOWS ? rel->bounds : NO_EXPRS, keys = {0};
    TRY(rel_key_columns(b, rel, &keys));
    FOR_EACH (column, columns) {
        if (!columns_have(constants, *column)) TRY(columns_add(b->cx, &keys, *column));
    }
    Plan *plan = rel->plan = plan_aggregate(b, rel->plan, keys, span);
    TRY(plan);
    FOR_EACH (column, constants) {
        if (!columns_have(keys, *column)) TRY(list_push(b->cx, &plan->constants, *column));
    }
    return plan_refresh(b, plan) && rel_forget_lost(b, rel);
}

bool rel_distinct(Builder *b, Rel *rel, Span span) {
    Exprs columns = {0};
    TRY(rel_visible(b, rel, &columns) && rel_accumulate(b, rel, span) && rel_group(b, rel, columns, span));
    if (rel->plan->kind == KIND_WINDOWS) TRY(rel->plan = plan_changes(b, rel->plan));
    return rel_forget_lost(b, rel);
}

bool rel_stop_at_horizon(Builder *b, Rel *rel, Span span) {
    Plan *horizon = plan_horizon(b, rel->plan, span);
    return horizon && (rel->plan = plan_filter(b, horizon, EXPR_CALL(b->cx, "not", span, horizon->created.items[0])));
}

bool rel_check_meeting(Builder *b, const Rel *left, const Rel *right, Span span) {
    if (left->plan->kind != KIND_POINTS || right->plan->kind != KIND_POINTS || left->has_window || right->has_window)
        return true;
    FAIL_HINT(b->cx, WEIR_ERROR_QUERY, span,
              "give one of them a window such as [RANGE 1 MINUTE], or [NOW] to match equal instants",
              "two point streams meet here, and neither has a window");
}

/* The events of a SESSION that is still to be aggregated can only be looked up in a table. */
static bool check_session(Builder *b, const Rel *rel, const Rel *other, bool keeps_lifetimes) {
    if (!rel->session.gap || (keeps_lifetimes && other->plan->kind == KIND_TABLE)) return true;
    FAIL_HINT(b->cx, WEIR_ERROR_QUERY, rel->session.span,
              "join the streams or aggregate the sessions in a subquery first",
              "a SESSION window is for aggregates only");
}

bool rel_join(Builder *b, Rel *left, const Rel *right, JoinType type, Expr *condition, Span span) {
    TRY(check_session(b, left, right, true) && check_session(b, right, left, type == JOIN_INNER));
    if (type != JOIN_INNER) TRY(rel_require_keys(b, left, right->keys, span));
    Exprs conjuncts = {0}, bounds = {0};
    Keys keys = {0};
    FOR_EACH (key, left->keys) TRY(list_push(b->cx, &keys, *key));
    FOR_EACH (key, right->keys) {
        Expr *own = rel_key(left, key->role);
        if (own && rel_key(right, key->role) == key->column)
            TRY(exprs_append(b->cx, &conjuncts, EXPRS(expr_same(b->cx, own, key->column, span))));
        if (type == JOIN_INNER) TRY(list_push(b->cx, &keys, *key));
    }
    TRY(expr_split_and(b->cx, condition, &conjuncts) && expr_join_and(b->cx, conjuncts, &condition));
    Plan *plan = plan_join(b, type, left->plan, right->plan, condition, span);
    TRY(plan);
    if (right->is_timeless && !plan->probes && left->plan->kind == KIND_INTERVALS) {
        plan->probes = true;
        plan_set_kind(plan, KIND_INTERVALS, left->plan->duration);
    }
    /* The side that probes lends its lifetimes, and with them all that is known about those. */
    Rel lender = !plan->probes ? (Rel){0} : plan->inputs[0].plan == left->plan ? *left : *right;
    TRY(exprs_append(b->cx, &bounds, lender.bounds));
    if (type == JOIN_INNER && left->plan->kind == KIND_WINDOWS && right->plan->kind == KIND_WINDOWS && plan->probes)
        TRY(exprs_append(b->cx, &bounds, right->bounds));
    bool both_points = type == JOIN_INNER && left->plan->kind == KIND_POINTS && right->plan->kind == KIND_POINTS;
    *left = (Rel){
        .plan = plan,
        .names = left->names,
        .keys = keys,
        .clocks = {lender.clocks.items, lender.clocks.count, lender.clocks.count},
        .bounds = bounds,
        .duration = lender.duration                         ? lender.duration
                    : type == JOIN_MARK || !right->duration ? left->duration
                                                            : right->duration,
        .session = lender.session,
        .has_window = lender.has_window || (both_points && right->has_window),
        .has_passed_now = lender.has_passed_now || (both_points && right->has_passed_now),
        .is_untimed = left->is_untimed || right->is_untimed,
        .is_live = left->is_live || right->is_live,
    };
    return true;
}

bool rel_union(Builder *b, Rel *left, Rel *right, Span span) {
    TRY(rel_require_keys(b, left, right->keys, span) && rel_require_keys(b, right, left->keys, span));
    Exprs lefts = {0}, rights = {0};
    for (size_t i = 0; i < left->names.count; i++) {
        TRY(list_push(b->cx, &lefts, left->names.items[i].column) &&
            list_push(b->cx, &rights, right->names.items[i].column));
    }
    Exprs named_lefts = lefts, named_rights = rights;
    FOR_EACH (key, left->keys)
        TRY(list_push(b->cx, &lefts, key->column) && list_push(b->cx, &rights, rel_key(right, key->role)));
    for (size_t i = 0; i < 2 && left->bounds.count && right->bounds.count; i++) {
        TRY(list_push(b->cx, &lefts, left->bounds.items[i]) && list_push(b->cx, &rights, right->bounds.items[i]));
    }
    Plan *plan = plan_union(b, left->plan, lefts, right->plan, rights, span);
    TRY(plan);
    /* A hidden column that a named one repeats on both sides is that one. */
    Expr **united = NEW_ARRAY(b->cx, Expr *, lefts.count);
    TRY(united);
    for (size_t i = 0; i < lefts.count; i++) {
        ptrdiff_t at = i < named_lefts.count ? -1 : columns_find(named_lefts, lefts.items[i]);
        united[i] =
            plan->created.items[at >= 0 && named_rights.items[at]->column == rights.items[i]->column ? (size_t)at : i];
    }
    Rel both = {.plan = plan,
                .has_window = left->has_window && right->has_window,
                .has_passed_now = left->has_passed_now && right->has_passed_now,
                .is_untimed = left->is_untimed || right->is_untimed,
                .is_live = left->is_live || right->is_live};
    size_t at = 0;
    FOR_EACH (name, left->names) {
        TRY(list_push(b->cx, &both.names, *name));
        if (columns_have(left->clocks, name->column) && columns_have(right->clocks, rights.items[at]))
            TRY(list_push(b->cx, &both.clocks, united[at]));
        both.names.items[at].column = united[at];
        united[at]->is_instant = name->column->is_instant || rights.items[at]->is_instant;
        at++;
    }
    FOR_EACH (key, left->keys) TRY(list_push(b->cx, &both.keys, (Key){key->role, united[at++]}));
    for (; plan->kind == KIND_WINDOWS && at < lefts.count; at++)
        TRY(list_push(b->cx, &both.bounds, united[at]) && list_push(b->cx, &both.clocks, united[at]));
    *left = both;
    return true;
}
