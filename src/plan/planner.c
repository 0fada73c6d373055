#include "plan/planner.h"

#include "plan/bind/binder.h"
#include "plan/recall.h"
#include "plan/rewrite/rewrite.h"
#include "plan/strays.h"

static bool finish(Builder *b, Job *job, bool optimize) {
    TRY((!optimize || fuse_operators(b, job)) && lay_out(b, job));
    plan_measure_growth(job);
    plan_measure_lifetimes(job);
    return find_regions(b, job);
}

Job *plan_job(Context *cx, Catalog *catalog, const Request *requests, size_t count, bool optimize) {
    Builder builder = {.cx = cx};
    Binder binder = {.b = &builder, .cx = cx, .catalog = catalog};
    Job *job = NEW(cx, Job);
    TRY(job);
    for (size_t i = 0; i < count; i++) {
        Output output = {0};
        TRY(bind_request(&binder, requests[i], &output) && list_push(cx, &job->outputs, output));
    }
    /* The rewrites match on what is left once the unread parts are gone. */
    TRY(lay_out(&builder, job) && refuse_order_of_strays(&builder, job) && settle_keys(&builder, job));
    if (optimize) TRY(push_filters(&builder, job));
    bool follows = catalog->tables_change && job_is_live(job);
    if (follows) TRY(follow_tables(&builder, job));
    if (optimize && !follows) TRY(use_cubes(&builder, job));
    TRY(finish(&builder, job, optimize));
    if (follows) TRY(split_followed(&builder, job) && finish(&builder, job->tables, optimize));
    return job;
}

Expr *plan_row_expr(Context *cx, const AstExpr *ast, const Schema *schema, const char *source_name) {
    Builder builder = {.cx = cx};
    Binder binder = {.b = &builder, .cx = cx};
    Rel row = {0};
    for (size_t i = 0; schema && i < schema->count; i++) {
        const Field *field = &schema->fields[i];
        Expr *column = new_column(&builder, field->type, field->name, ast->span);
        TRY(rel_add_name(&builder, &row, source_name, field->name, column,
                         field->is_hidden ? RANK_PSEUDO : RANK_PLAIN));
    }
    return bind_expr(&binder, &(Scope){.rel = &row, .clause = "an expression over one row", .forbids_subqueries = true},
                     ast);
}
