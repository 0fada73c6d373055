/* Streams and views that run elsewhere. The reader binds the same definition as the one who runs it, and so knows
 * its kind and its hidden columns, but takes the rows from a scan. */
#include "base/name.h"
#include "plan/bind/binder.h"

/* The same rows, with only the columns that a reader can reach, under new and consecutive numbers. */
static bool renumber(Binder *binder, Rel *rel) {
    Shared shared = {.rel = *rel, .has_reader = true};
    return shared_read(binder->b, &shared, rel);
}

static bool describe_columns(Binder *binder, Exprs columns, Schema *schema) {
    *schema = (Schema){NEW_ARRAY(binder->cx, Field, columns.count), columns.count};
    TRY(schema->fields);
    for (size_t i = 0; i < columns.count; i++)
        schema->fields[i] = (Field){.name = columns.items[i]->name, .type = columns.items[i]->type};
    return true;
}

bool bind_running_output(Binder *binder, AstName name, Output *output) {
    CatalogEntry entry;
    Rel rel;
    TRY(binder->catalog->find(binder->catalog, binder->cx, name.text, false, name.span, &entry));
    TRY(bind_entry(binder, entry, name, &rel) && renumber(binder, &rel));
    *output = (Output){.plan = rel.plan, .kind = rel.plan->kind};
    return exprs_append(binder->cx, &output->columns, rel.plan->created) &&
           describe_columns(binder, output->columns, &output->schema);
}

bool bind_running_scan(Binder *binder, Source *running, Rel *rel) {
    TRY(renumber(binder, rel));
    Plan *scan = rel->plan;
    scan->op = PLAN_SCAN;
    scan->inputs[0] = (PlanInput){0};
    scan->input_count = scan->depth = 0;
    scan->source = running;
    scan->amount = scan->created.count ? scan->created.items[0]->column : 0;
    return describe_columns(binder, scan->created, &running->schema);
}

static bool has_visible(const Rel *rel, const char *text) {
    FOR_EACH (name, rel->names) {
        if (!name->is_hidden && name_equal(name->text, text)) return true;
    }
    return false;
}

/* Intervals show their lifetimes, as they do when they are written. */
static bool name_lifetimes(Binder *binder, Rel *rel, Span span) {
    Names names = rel->names;
    TRY(rel->plan = plan_stamps(binder->b, rel->plan, span));
    Rel named = {0};
    for (size_t i = 0; i < 2; i++) {
        Expr *stamp = rel->plan->created.items[i];
        if (has_visible(rel, stamp->name)) continue;
        int rank = rel->plan->kind == KIND_INTERVALS ? RANK_PLAIN : RANK_SHADOWING;
        TRY(rel_add_name(binder->b, &named, NULL, stamp->name, stamp, rank));
    }
    FOR_EACH (name, names) TRY(list_push(binder->cx, &named.names, *name));
    rel->names = named.names;
    return true;
}

bool bind_present_rows(Binder *binder, Rel *rel, Span span) {
    if (kind_is_stream(rel->plan->kind)) TRY(name_lifetimes(binder, rel, span));
    *rel = (Rel){.plan = plan_always(binder->b, rel->plan, span), .names = rel->names, .order = rel->order};
    return rel->plan != NULL;
}
