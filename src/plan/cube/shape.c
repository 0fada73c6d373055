/* What the query of CREATE CUBE means. The columns of a cell follow from it, so they are part of the stored format. */
#include "expr/zone_rules.h"
#include "plan/bind/binder.h"
#include "plan/cube/rollup.h"
#include "plan/cube/slope.h"
#include "plan/rewrite/rewrite.h"

#define FORM "the form is CREATE CUBE name ON table AS SELECT key, sum(x) [WHERE condition] GROUP BY key"

static bool refuse(Context *cx, Span span, const char *what) {
    FAIL_HINT(cx, WEIR_ERROR_QUERY, span, "write that in the queries; they can still use the cube",
              "a cube cannot have %s", what);
}

static Visit check_expr(void *cx, const AstExpr *ast) {
    if (is_subquery(ast)) return refuse(cx, ast->span, "a subquery") ? VISIT_SKIP : VISIT_STOP;
    return !ast->over || refuse(cx, ast->span, "OVER") ? VISIT_ENTER : VISIT_STOP;
}

static bool check_clauses(Context *cx, const AstQuery *query) {
    const AstSelect *select = &query->select;
    if (select->having) return refuse(cx, select->having->span, "HAVING");
    if (select->qualify) return refuse(cx, select->qualify->span, "QUALIFY");
    if (query->order_by.count) return refuse(cx, query->order_by.items[0].expr->span, "ORDER BY");
    if (query->has_limit || query->offset) return refuse(cx, query->span, "LIMIT or OFFSET");
    if (query->with.count) return refuse(cx, query->with.items[0].name.span, "WITH");
    if (query->emit) return refuse(cx, query->emit_span, "EMIT");
    if (select->distinct) return refuse(cx, query->span, "SELECT DISTINCT");
    FOR_EACH (item, select->items) TRY(ast_visit(item->expr, check_expr, cx));
    FOR_EACH (key, select->group_by) TRY(ast_visit(*key, check_expr, cx));
    return ast_visit(select->where, check_expr, cx);
}

typedef struct OneTable {
    Catalog catalog;
    Source source;
} OneTable;

static bool find_table(Catalog *catalog, Context *cx, const char *name, bool windowed, Span span, CatalogEntry *entry) {
    (void)cx, (void)name, (void)windowed, (void)span;
    *entry = (CatalogEntry){.source = &((OneTable *)catalog)->source};
    return true;
}

static bool read_definition(Context *cx, const AstQuery *query, OneTable *table, Rollup *rollup) {
    Builder builder = {.cx = cx};
    Binder binder = {.b = &builder, .cx = cx, .catalog = &table->catalog};
    Output output = {0};
    Job job = {0};
    Tick now = cx->now;
    cx->now = 0;
    bool is_bound = bind_request(&binder, (Request){.query = query}, &output), reads_clock = cx->now != 0;
    cx->now = now;
    TRY(is_bound && list_push(cx, &job.outputs, output) && lay_out(&builder, &job));
    if (reads_clock) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, query->span, "group by the time, and compare that with now() in the queries",
                  "a cube cannot read the clock, as its cells would go out of date");
    }
    FOR_EACH (plan, job.plans) {
        if (rollup_scan(*plan)) return rollup_read(cx, *plan, rollup);
    }
    FAIL_HINT(cx, WEIR_ERROR_QUERY, query->span, FORM, "a cube needs GROUP BY or an aggregate");
}

ptrdiff_t shape_find_measure(const CubeShape *shape, const CubeMeasure *measure) {
    const AggregateCall *call = &measure->call;
    FOR_EACH (own, shape->measures) {
        bool is_same = own->call.function == aggregate_partial_of(call->function) &&
                       own->call.arg_count == call->arg_count && aggregate_merges(call);
        for (size_t i = 0; is_same && i < call->arg_count; i++) is_same = expr_equal(own->args[i], measure->args[i]);
        if (is_same) return own - shape->measures.items;
    }
    return -1;
}

/* With a variance goes its sum, and with a sum its count, so that those roll up too. */
static bool add_measure(Context *cx, CubeShape *shape, CubeMeasure measure) {
    AggregateCall *call = &measure.call;
    if (!aggregate_merges(call)) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, call->span,
                  call->distinct ? "group by that value; count(DISTINCT key) can then use the cube"
                                 : "leave it out; a query that needs it scans the table",
                  "a cube cannot hold %s%s, because its results do not merge", aggregate_name(call->function),
                  call->distinct ? " with DISTINCT" : "");
    }
    call->function = aggregate_partial_of(call->function);
    TRY(aggregate_resolve(cx, call));
    if (shape_find_measure(shape, &measure) < 0) TRY(list_push(cx, &shape->measures, measure));
    if (aggregate_counts(call) || !aggregate_subtracts(call)) return true;
    call->function = aggregate_find(call->function == aggregate_find("sum") ? "count" : "sum");
    return add_measure(cx, shape, measure);
}

/* Cells are stored in the order of their keys, and most queries and changes touch one stretch of time. */
static bool add_keys(Context *cx, CubeShape *shape, Exprs keys) {
    for (int wants_time = 1; wants_time >= 0; wants_time--) {
        FOR_EACH (key, keys) {
            Slope slope;
            bool is_time = slope_of(cx, *key, &slope) && slope.column->type.id >= TYPE_DATE;
            if (is_time == wants_time) TRY(list_push(cx, &shape->keys, *key));
        }
    }
    return true;
}

static bool note_inputs(Context *cx, CubeShape *shape, Expr *expr) {
    const Expr *zone = expr_varying_zone(expr);
    if (zone) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, zone->span, "name the zone, or keep the local time in a column of the table",
                  "a cube cannot take a time zone from its rows, as it could not tell when that zone's rules change");
    }
    shape->zone_rules += expr_zone_rules(expr);
    return expr_list_columns(cx, expr, &shape->columns);
}

static bool list_inputs(Context *cx, CubeShape *shape) {
    if (shape->condition) TRY(note_inputs(cx, shape, shape->condition));
    FOR_EACH (key, shape->keys) TRY(note_inputs(cx, shape, *key));
    FOR_EACH (measure, shape->measures) {
        for (size_t i = 0; i < measure->call.arg_count; i++) TRY(note_inputs(cx, shape, measure->args[i]));
    }
    return true;
}

static bool add_field(Context *cx, Schema *schema, Type type, const char *function, Expr *const *args, size_t count) {
    AUTO_VEC Bytes name = {0};
    TRY(bytes_printf(cx, &name, "%s%s", function ? function : "", !function ? "" : count ? "(" : "(*"));
    while (count-- > 0) TRY(expr_print(cx, args[count], &name) && bytes_printf(cx, &name, "%s", count ? ", " : ""));
    Field *field = &schema->fields[schema->count++];
    field->type = type;
    return (field->name = arena_printf(cx, "%.*s%s", (int)name.count, name.items, function ? ")" : ""));
}

static bool list_fields(Context *cx, CubeShape *shape) {
    Schema *schema = &shape->schema;
    TRY(schema->fields = NEW_ARRAY(cx, Field, shape->keys.count + shape->measures.count));
    FOR_EACH (key, shape->keys) TRY(add_field(cx, schema, (*key)->type, NULL, key, 1));
    FOR_EACH (measure, shape->measures) {
        const AggregateCall *call = &measure->call;
        TRY(add_field(cx, schema, aggregate_partial_type(call), aggregate_name(call->function), measure->args,
                      call->arg_count));
    }
    return true;
}

CubeShape *cube_shape(Context *cx, const AstQuery *query, const char *table, Schema schema) {
    OneTable catalog = {.catalog.find = find_table, .source = {.name = table, .schema = schema, .time_column = -1}};
    CubeShape *shape = NEW(cx, CubeShape);
    Rollup rollup;
    TRY(shape && check_clauses(cx, query) && read_definition(cx, query, &catalog, &rollup));
    FOR_EACH (step, rollup.steps) {
        if (step->filters) TRY(list_push(cx, &shape->where, step->expr));
    }
    FOR_EACH (key, rollup.keys) {
        if ((*key)->type.id == TYPE_NULL) FAIL_AT(cx, WEIR_ERROR_QUERY, (*key)->span, "a bare NULL cannot be a key");
    }
    TRY(add_keys(cx, shape, rollup.keys));
    TRY(add_measure(cx, shape, (CubeMeasure){.call = {.function = aggregate_find("count"), .span = query->span}}));
    FOR_EACH (measure, rollup.measures) TRY(add_measure(cx, shape, *measure));
    TRY(expr_join_and(cx, shape->where, &shape->condition));
    return list_inputs(cx, shape) && list_fields(cx, shape) ? shape : NULL;
}
