/* Queries other than SELECT: WITH, VALUES, set operations, and the conversions between kinds. */
#include "base/name.h"
#include "plan/bind/binder.h"

static bool bind_with(Binder *binder, const AstQuery *query) {
    FOR_EACH (with, query->with) {
        for (const AstWith *earlier = query->with.items; earlier < with; earlier++) {
            if (name_equal(earlier->name.text, with->name.text))
                BIND_FAIL(binder, with->name.span, "give each query its own name", "WITH names \"%s\" twice",
                          with->name.text);
        }
        Rel rel;
        Local *local = NEW(binder->cx, Local);
        TRY(local && bind_query(binder, with->query, NULL, &rel) && bind_column_aliases(binder, with->columns, &rel));
        *local = (Local){with->name.text, shared_new(binder->b, &rel), binder->place.branch, binder->place.locals};
        TRY(local->shared);
        binder->place.locals = local;
    }
    return true;
}

static bool common_type(Binder *binder, Type *type, const Expr *other, Span span) {
    Type before = *type;
    if (type_common(before, other->type, type)) return true;
    BIND_FAIL(binder, span, "cast one of them", "one column cannot hold both %s and %s", type_name(before).text,
              type_name(other->type).text);
}

/* A balanced tree of unions keeps a long list shallow. */
static bool unite_rows(Binder *binder, Expr *const *values, size_t width, size_t rows, Span span, Rel *rel) {
    if (rows > 1) {
        Rel rest;
        TRY(unite_rows(binder, values, width, rows / 2, span, rel) &&
            unite_rows(binder, values + rows / 2 * width, width, rows - rows / 2, span, &rest));
        return rel_union(binder->b, rel, &rest, span);
    }
    *rel = (Rel){.plan = plan_one_row(binder->b, span)};
    for (size_t c = 0; c < width; c++) {
        const char *name = arena_printf(binder->cx, "column%zu", c + 1);
        Expr *column = name ? new_column(binder->b, values[c]->type, name, span) : NULL;
        TRY(plan_compute(binder->b, &rel->plan, column, values[c]) &&
            rel_add_name(binder->b, rel, NULL, name, column, RANK_PLAIN));
    }
    return true;
}

static bool bind_values(Binder *binder, const AstQuery *query, Rel *rel) {
    size_t rows = query->rows.count, width = query->rows.items[0].count;
    Expr **values = NEW_ARRAY(binder->cx, Expr *, rows * width);
    Scope scope = {.rel = &(Rel){0}, .clause = "VALUES", .forbids_subqueries = true};
    Correlation *correlation = MOVE(binder->place.correlation);
    const Branch *branch = MOVE(binder->place.branch);
    TRY(values);
    for (size_t c = 0; c < width; c++) {
        Type type = TYPE(NULL);
        bool has_literal = false;
        for (size_t r = 0; r < rows; r++) {
            Expr *value = values[r * width + c] = bind_expr(binder, &scope, query->rows.items[r].items[c]);
            TRY(value);
            bool is_untyped = value->kind == EXPR_CONSTANT && value->is_untyped;
            has_literal |= is_untyped;
            if (!is_untyped) TRY(common_type(binder, &type, value, value->span));
        }
        if (type.id == TYPE_NULL && has_literal) type = TYPE(TEXT);
        for (Expr **value = values + c; value < values + rows * width; value += width)
            TRY(*value = expr_cast(binder->cx, *value, type, false, (*value)->span));
    }
    binder->place.correlation = correlation;
    binder->place.branch = branch;
    return unite_rows(binder, values, width, rows, query->span, rel) &&
           (rel->order = rel_number(binder->b, rel, NO_EXPRS, query->span));
}

static bool cast_name(Binder *binder, Rel *rel, Name *name, Type type) {
    name->is_literal = false;
    return (name->column = plan_column(binder->b, &rel->plan,
                                       expr_cast(binder->cx, name->column, type, false, name->column->span)));
}

static bool match_columns(Binder *binder, Rel *left, Rel *right, Span span) {
    if (left->names.count != right->names.count) {
        BIND_FAIL(binder, span, NULL, "the two queries have %zu and %zu columns, and must have as many",
                  left->names.count, right->names.count);
    }
    for (size_t i = 0; i < left->names.count; i++) {
        Name *own = &left->names.items[i], *other = &right->names.items[i];
        Type type = own->column->type;
        if (own->is_literal && other->column->type.id != TYPE_NULL) {
            type = other->column->type;
        } else if (!other->is_literal || type.id == TYPE_NULL) {
            TRY(common_type(binder, &type, other->column, span));
        }
        TRY(cast_name(binder, left, own, type) && cast_name(binder, right, other, type));
    }
    return true;
}

static bool add_tag(Binder *binder, Rel *rel, bool is_left, Span span) {
    return rel_accumulate(binder->b, rel, span) &&
           rel_add_name(binder->b, rel, NULL, "is_left",
                        plan_column(binder->b, &rel->plan, expr_boolean(binder->cx, is_left, span)), RANK_PSEUDO);
}

/* Numbering the copies of each row makes a bag a set. */
static bool number_copies(Binder *binder, Rel *rel, Span span) {
    if (rel->plan->kind != KIND_TABLE) {
        BIND_FAIL(binder, span, "leave out ALL, or compare the counts of each row",
                  "EXCEPT ALL and INTERSECT ALL are only for tables");
    }
    Exprs identity = {0};
    PlanAggregate count;
    TRY(rel_identity(binder->b, rel, &identity) && make_aggregate(binder, rel, "count", NO_EXPRS, span, &count) &&
        (rel->plan = plan_keyed(binder->b, PLAN_OVER, rel->plan, identity, span)));
    rel->plan->frame = (Frame){.unit = FRAME_BY_ROWS, .extent = TICK_MAX, .within_instant = true};
    return list_push(binder->cx, &rel->plan->aggregates, count) && plan_refresh(binder->b, rel->plan) &&
           rel_add_name(binder->b, rel, NULL, "copy", count.result, RANK_PLAIN);
}

/* Groups the rows of both, and keeps those groups whose rows come from the left alone, or from both. */
static bool compare_sets(Binder *binder, const AstQuery *query, Rel *rel, Rel *right) {
    Span span = query->span;
    size_t width = rel->names.count;
    if (query->all) TRY(number_copies(binder, rel, span) && number_copies(binder, right, span));
    TRY(add_tag(binder, rel, true, span) && add_tag(binder, right, false, span) &&
        rel_union(binder->b, rel, right, span));
    Expr *is_left = rel->names.items[--rel->names.count].column;
    PlanAggregate any_left, all_left;
    Exprs columns = {0};
    TRY(make_aggregate(binder, rel, "bool_or", EXPRS(is_left), span, &any_left) &&
        make_aggregate(binder, rel, "bool_and", EXPRS(is_left), span, &all_left));
    TRY(rel_visible(binder->b, rel, &columns) && rel_group(binder->b, rel, columns, span));
    TRY(list_push(binder->cx, &rel->plan->aggregates, any_left) &&
        list_push(binder->cx, &rel->plan->aggregates, all_left));
    rel->names.count = width;
    Expr *from_both = EXPR_CALL(binder->cx, "<>", span, any_left.result, all_left.result);
    TRY(from_both && (rel->plan = plan_filter(binder->b, plan_refresh(binder->b, rel->plan),
                                              query->kind == AST_EXCEPT ? all_left.result : from_both)));
    if (rel->plan->kind == KIND_WINDOWS) TRY(rel->plan = plan_changes(binder->b, rel->plan));
    return rel_forget_lost(binder->b, rel);
}

static bool bind_set_operation(Binder *binder, const AstQuery *query, Rel *rel) {
    Rel right;
    TRY(bind_query(binder, query->left, NULL, rel) && bind_query(binder, query->right, NULL, &right) &&
        match_columns(binder, rel, &right, query->span));
    if (query->kind != AST_UNION) return compare_sets(binder, query, rel, &right);
    if (query->all) return rel_union(binder->b, rel, &right, query->span);
    TRY(rel_accumulate(binder->b, rel, query->span) && rel_accumulate(binder->b, &right, query->span));
    return rel_union(binder->b, rel, &right, query->span) && rel_distinct(binder->b, rel, query->span);
}

static bool take_differences(Binder *binder, const AstQuery *query, Rel *rel) {
    Builder *b = binder->b;
    Span span = query->span;
    bool is_relation = rel->plan->kind == KIND_RELATION, has_open_start = rel->plan->has_open_start;
    TRY(rel_net(b, rel, query->kind == AST_ISTREAM ? 1 : -1, span));
    if (has_open_start) {
        /* A row that was always there is gained at no instant. */
        Plan *stamps = plan_stamps(b, rel->plan, span);
        TRY(stamps &&
            (rel->plan = plan_filter(b, stamps,
                                     EXPR_CALL(binder->cx, "not", span,
                                               EXPR_CALL(binder->cx, "is null", span, stamps->created.items[0])))));
    }
    TRY(rel->plan = plan_fixed(b, rel->plan, KIND_POINTS, 1, span));
    return !is_relation || rel_stop_at_horizon(b, rel, span);
}

static bool take_samples(Binder *binder, const AstQuery *query, Rel *rel) {
    Grid grid = {.size = 1};
    Exprs identity = {0}, number = {0};
    TRY(bind_ticks(binder, query->period, "the period of RSTREAM", &grid.hop));
    if (grid.hop <= 0) BIND_FAIL(binder, query->period->span, NULL, "the period of RSTREAM must be longer than zero");
    if (rel->plan->kind == KIND_RELATION) {
        TRY(rel_identity(binder->b, rel, &identity) &&
            exprs_append(binder->cx, &number, EXPRS(rel_number(binder->b, rel, identity, query->span))));
    }
    TRY(rel->plan = plan_expand(binder->b, rel->plan, number, grid, query->span));
    rel->plan->samples = true;
    plan_set_kind(rel->plan, KIND_POINTS, 1);
    return true;
}

static bool bind_conversion(Binder *binder, const AstQuery *query, Rel *rel) {
    TRY(bind_query(binder, query->left, NULL, rel));
    if (rel_is_correlated(rel))
        BIND_FAIL(binder, query->span, "compare with the outer row outside the parentheses",
                  "this query cannot read the columns of the query around it");
    if (query->kind == AST_HISTORY) {
        if (rel->is_live)
            BIND_FAIL(binder, query->span, "a live input never ends; read the query's changes instead",
                      "HISTORY needs a finite input");
        TRY(bind_intervals(binder, rel, query->span) && (rel->plan = plan_always(binder->b, rel->plan, query->span)));
    } else if (rel->plan->kind == KIND_TABLE) {
        BIND_FAIL(binder, query->span, "declare the input with CREATE STREAM, or give it a window",
                  "a table never changes, so it cannot be made a stream");
    } else {
        TRY(query->kind == AST_RSTREAM ? take_samples(binder, query, rel) : take_differences(binder, query, rel));
    }
    return rel_forget_lost(binder->b, rel);
}

static bool bind_body(Binder *binder, const AstQuery *query, Usage *usage, Rel *rel) {
    switch (query->kind) {
    case AST_SELECT: return bind_select(binder, query, usage, rel);
    case AST_VALUES: TRY(bind_values(binder, query, rel)); break;
    case AST_UNION:
    case AST_EXCEPT:
    case AST_INTERSECT: TRY(bind_set_operation(binder, query, rel)); break;
    default: TRY(bind_conversion(binder, query, rel));
    }
    Exprs order = {0};
    TRY(bind_order_columns(binder, query, usage, &(Scope){.rel = rel, .clause = "ORDER BY"}, rel->names, &order));
    return bind_top(binder, query, usage, order, NO_EXPRS, rel);
}

bool bind_query(Binder *binder, const AstQuery *query, Usage *usage, Rel *rel) {
    if (binder->depth == 2 * SQL_MAX_DEPTH)
        BIND_FAIL(binder, query->span, NULL, "views and subqueries are nested more than %d deep", 2 * SQL_MAX_DEPTH);
    const Local *locals = binder->place.locals;
    binder->depth++;
    bool ok = bind_with(binder, query) && bind_body(binder, query, usage ? usage : &(Usage){0}, rel);
    binder->depth--;
    binder->place.locals = locals;
    return ok;
}
