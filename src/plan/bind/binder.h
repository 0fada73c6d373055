/* Binding: syntax trees to plans, with names resolved and kinds checked. */
#pragma once

#include "plan/bind/rel.h"

/* A WITH query, or the input of a branch. */
typedef struct Local {
    const char *name;
    Shared *shared;
    const struct Branch *branch; /* in which it was defined */
    const struct Local *previous;
} Local;

typedef struct Branch {
    const char *input;
    Keys keys; /* its own, as its source has them */
    const struct Branch *enclosing;
} Branch;

typedef struct Correlation Correlation;

/* Where in a statement the binder is. */
typedef struct Place {
    const Local *locals;
    const Branch *branch;
    Correlation *correlation;
} Place;

typedef struct Remembered {
    const void *origin; /* a Source or a view's AstQuery */
    const char *scope;  /* that a view was bound in */
    Shared *shared;     /* NULL while a view is being bound */
} Remembered;

typedef struct Binder {
    Builder *b;
    Context *cx;
    Catalog *catalog;
    Place place;
    List(Remembered) remembered;
    size_t depth, expressions;
    size_t running_depth; /* definitions in hand that run elsewhere */
    bool uses_time;       /* the statement has a window or a stream */
    Span timed_file;      /* a bare file in it that could be a stream */
} Binder;

typedef struct BoundExpr {
    const AstExpr *ast;
    Expr *result;
} BoundExpr;

typedef List(BoundExpr) BoundExprs;

/* A call that only evaluates an argument on the rows that those before it leave open, such as CASE or OR. */
typedef struct Guard {
    const char *name;
    Expr *const *args;
    size_t at; /* the argument in hand */
    const struct Guard *enclosing;
} Guard;

/* What an expression can see. Subqueries and OVER add to rel->plan as they are bound. */
typedef struct Scope {
    Rel *rel;
    const char *clause;      /* for errors: "WHERE" */
    const AstItems *aliases; /* select items, for names that no column has */
    bool hides_aliases;      /* they only serve to tell the user that they are out of reach */
    bool allows_over, forbids_subqueries;
    BoundExprs known; /* expressions with a subquery or OVER, which would be other columns if bound again */
    const Guard *guard;
    Exprs *reads; /* if set, receives each column that is found among the names */
    /* After GROUP BY. */
    bool is_grouped;
    Exprs group_exprs, group_columns;
    BoundExprs aggregates;
} Scope;

/* How a subquery depends on the row of the query around it. A first attempt tries to pull the conjuncts that do out
 * of its WHERE; if that is not enough, it is bound again over the domain of the outer values that it reads. */
struct Correlation {
    Scope *outer;
    Place outer_place;
    Exprs reads; /* outer columns */
    size_t hits; /* references so far that nothing has accounted for */
    bool has_domain;
    Keys roles;   /* each with the outer expression that its key must equal */
    Exprs pulled; /* conjuncts over both queries' columns */
    bool has_pulled;
    List(const AstExpr *) early; /* conjuncts that can be decided before any outer row is at hand */
    size_t risks; /* expressions that can fail, and that pulling exposes to rows which the conjuncts would stop */
};

/* What the place of a query asks of it. */
typedef struct Usage {
    bool is_statement;
    Correlation *correlation; /* it is the whole of a subquery in an expression */
    bool is_scalar, only_exists;
    bool pulls_any; /* its caller can use any pulled conjunct, and not only equal keys */

    /* Set instead of names, for an aggregate that has a row even for no input: the caller computes them. */
    bool is_deferred;
    Exprs items, counts;
    Expr *having;
    /* Set as well if those have subqueries, which must be joined to the caller's rows: it binds them again. */
    const AstSelect *unbound;
    const Local *locals;
    BoundExprs aggregates;

    /* What is left to do on a statement's rows as written. An item is NULL if it names a column that EMIT adds. */
    Exprs order;
    bool leaves_limit;
} Usage;

#define BIND_FAIL(binder, span, hint, ...) FAIL_HINT((binder)->cx, WEIR_ERROR_QUERY, span, hint, __VA_ARGS__)

/* syntax.c */
typedef enum Visit { VISIT_STOP, VISIT_SKIP, VISIT_ENTER } Visit;
typedef Visit AstVisitor(void *visitor, const AstExpr *ast);
/* Visits an expression, which may be NULL, from the top down. False if a visit stops it. */
bool ast_visit(const AstExpr *ast, AstVisitor *visit, void *visitor);
bool ast_has(const AstExpr *ast, bool (*test)(const AstExpr *ast));
bool items_have(AstItems items, bool (*test)(const AstExpr *ast));
/* Whether OVER or QUALIFY sets each of its rows beside the others. */
bool select_has_over(const AstSelect *select);
bool is_column(const AstExpr *ast);
bool is_conjunction(const AstExpr *ast);
bool is_subquery(const AstExpr *ast);
bool is_predicate_subquery(const AstExpr *ast);
bool is_negated_subquery(const AstExpr *ast);
bool is_over_call(const AstExpr *ast);
bool is_window_bound(const AstExpr *ast);
/* Whether they are spelt alike. */
bool ast_same(const AstExpr *a, const AstExpr *b);
/* The item that a bare name is the alias of, or NULL. */
const AstItem *find_alias(const AstItems *items, const AstExpr *ast);

/* statement.c */
bool bind_request(Binder *binder, Request request, Output *output);
/* Puts valid_from and valid_to before the names. The rows then only serve as a table or an output. */
bool bind_intervals(Binder *binder, Rel *rel, Span span);

/* Makes a relation the table of its rows at the horizon. The columns of `order` stay too. */
bool bind_final(Binder *binder, Exprs order, Rel *rel, Span span);

/* running.c */
bool bind_running_output(Binder *binder, AstName name, Output *output);
/* Puts a scan of `running` in the place of the plan that it was bound from. */
bool bind_running_scan(Binder *binder, Source *running, Rel *rel);
/* Makes a table of the rows that such a scan gives. */
bool bind_present_rows(Binder *binder, Rel *rel, Span span);

/* query.c: `usage` may be NULL */
bool bind_query(Binder *binder, const AstQuery *query, Usage *usage, Rel *rel);
/* select.c */
bool bind_select(Binder *binder, const AstQuery *query, Usage *usage, Rel *rel);
const char *bind_item_name(const AstItem *item);
/* Appends the columns that `*` or `name.*` stands for. */
bool bind_star(Binder *binder, Scope *scope, const AstExpr *star, Names *outputs);

/* order.c: `scope` sees the input of a SELECT, or else the outputs */
bool bind_order_columns(Binder *binder, const AstQuery *query, Usage *usage, Scope *scope, Names outputs, Exprs *order);
/* `sessions` are the bounds of a SESSION window, each of which then has its own top; or none. */
bool bind_top(Binder *binder, const AstQuery *query, Usage *usage, Exprs order, Exprs sessions, Rel *rel);
bool bind_distinct_keys(Binder *binder, const AstSelect *select, Scope *scope, Names outputs, Exprs *keys);
/* DISTINCT ON: keeps the first row of each key. Clears `order` where it can serve for nothing else. */
bool bind_firsts(Binder *binder, const AstQuery *query, Exprs keys, Exprs *order, Rel *rel);
SortKey *bind_sort_keys(Binder *binder, AstOrders order, size_t count);

/* from.c, join.c, row_functions.c, window.c */
bool bind_from(Binder *binder, const AstFrom *from, Rel *rel);
/* The rows of a source or a view, anew. */
bool bind_entry(Binder *binder, CatalogEntry entry, AstName name, Rel *rel);
bool bind_column_aliases(Binder *binder, AstNames aliases, Rel *rel);
/* Names valid_from and valid_to, if it is a stream. */
bool bind_stamps(Binder *binder, const char *qualifier, Rel *rel, Span span);
bool bind_join(Binder *binder, const AstFrom *from, Rel *rel);
/* A function in FROM, which adds its rows to each row of `rel`. `keeps_rows` makes that a left join. */
bool bind_function(Binder *binder, const AstFrom *from, bool keeps_rows, Rel *rel);
bool bind_window(Binder *binder, const AstWindow *window, Rel *rel);
bool bind_rows(Binder *binder, Rel *rel, Exprs partition, RowsRule rule, Expr *clears, Span span);
/* A length of time that is the same for every row, and has no months. */
bool bind_ticks(Binder *binder, const AstExpr *ast, const char *what, int64_t *ticks);

/* expr.c */
Expr *bind_expr(Binder *binder, Scope *scope, const AstExpr *ast);
/* The same, checked against GROUP BY. */
Expr *bind_value(Binder *binder, Scope *scope, const AstExpr *ast);
Expr *bind_grouped(Binder *binder, const Scope *scope, Expr *expr);
Expr *bind_condition(Binder *binder, Scope *scope, const AstExpr *ast);
/* Each as a column of scope->rel. */
bool bind_columns(Binder *binder, Scope *scope, AstExprs asts, Exprs *columns);
/* Filters by each conjunct in turn. Those that read the outer query of `correlation`, if any, are pulled out. */
bool bind_filter(Binder *binder, Scope *scope, const AstExpr *ast, Correlation *correlation);
/* Sets *found to NULL if no name matches. Several are an error. */
bool bind_find_name(Binder *binder, Names names, const char *qualifier, const char *text, Span span, Name **found);
/* The same for a bare name that must be there. */
const Name *bind_name_among(Binder *binder, Names names, AstName wanted);
bool bind_unknown_column(Binder *binder, Names names, const char *qualifier, const char *text, Span span);
/* Sets *condition to what a row must meet to reach the expression in hand, or to NULL if every row does. */
bool bind_guard(Binder *binder, const Scope *scope, Span span, Expr **condition);
/* The value where the condition holds, without evaluating it elsewhere. A NULL pointer always holds. */
Expr *only_when(Context *cx, Expr *condition, Expr *value);
/* Notes what a whole key or select item was bound to, if binding it again would not give the same. */
bool bind_remember(Binder *binder, Scope *scope, const AstExpr *ast, Expr *column);

/* aggregate.c */
bool is_aggregate_call(const AstExpr *ast);
/* `order` is the column that first and last go by; NULL asks for that of the rows. */
bool bind_aggregate(Binder *binder, Scope *scope, const AstExpr *ast, Expr *order, PlanAggregate *aggregate);
bool make_aggregate(Binder *binder, Rel *rel, const char *name, Exprs args, Span span, PlanAggregate *aggregate);
/* Groups scope->rel, and makes the scope that of the groups. */
bool bind_groups(Binder *binder, const AstQuery *query, Scope *scope);

/* over.c */
Expr *bind_over(Binder *binder, Scope *scope, const AstExpr *ast);
bool is_over_function(const char *name);

/* subquery.c: `is_conjunct` says that NULL and false are alike where it stands */
Expr *bind_subquery(Binder *binder, Scope *scope, const AstExpr *ast, bool is_negated, bool is_conjunct);
/* A column of the enclosing query as `rel` can read it. */
Expr *bind_correlated(Binder *binder, Correlation *correlation, Rel *rel, Expr *outer_column);
/* WHERE over a domain, for points that then accumulate: each must have its full lifetime when it is paired with the
 * outer values, and yet be tested at its own instant by the conjuncts that do not read those. */
bool bind_accumulating_filter(Binder *binder, Scope *scope, const AstExpr *where, Span span);
/* Turns the pulled conjuncts into keys of `rel` if all are equalities; else counts them as unaccounted for. */
bool bind_pulled_keys(Binder *binder, Correlation *correlation, Rel *rel);
