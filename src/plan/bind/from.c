/* The items of FROM: names, files, subqueries and GROUP APPLY, with their aliases and windows. */
#include "base/name.h"
#include "plan/bind/binder.h"
#include "plan/cube.h"

static Remembered *recall(Binder *binder, const void *origin, const char *scope) {
    FOR_EACH (entry, binder->remembered) {
        if (entry->origin == origin && entry->scope == scope) return entry;
    }
    return NULL;
}

static bool apply_primary_key(Binder *binder, const Source *source, Rel *rel, Span span) {
    Exprs key = {0};
    for (size_t i = 0; i < source->primary_key_count; i++) {
        const Name *name = bind_name_among(binder, rel->names, (AstName){source->primary_key[i], span});
        TRY(name && list_push(binder->cx, &key, name->column));
    }
    Expr *deletes = NULL;
    Scope scope = {.rel = rel, .clause = "DELETE WHEN", .forbids_subqueries = true};
    if (source->delete_when) TRY(deletes = bind_condition(binder, &scope, source->delete_when));
    return bind_rows(binder, rel, key, (RowsRule){.count = 1, .keeps_ends = source->has_ends}, deletes, span);
}

static bool scan(Binder *binder, Source *source, Span span, Rel *rel) {
    *rel =
        (Rel){.plan = plan_scan(binder->b, source, span), .is_untimed = source->is_untimed, .is_live = source->is_live};
    TRY(rel->plan);
    for (size_t i = 0; i < source->schema.count; i++) {
        const Field *field = &source->schema.fields[i];
        TRY(rel_add_name(binder->b, rel, source->name, field->name, rel->plan->created.items[i],
                         field->is_hidden ? RANK_PSEUDO : RANK_PLAIN));
    }
    if (source->is_stream && source->time_column >= 0)
        TRY(list_push(binder->cx, &rel->clocks, rel->plan->created.items[source->time_column]));
    TRY(rel->order = rel_number(binder->b, rel, NO_EXPRS, span));
    return !source->primary_key_count || apply_primary_key(binder, source, rel, span);
}

bool bind_entry(Binder *binder, CatalogEntry entry, AstName name, Rel *rel) {
    Place place = binder->place;
    const char *scope = binder->catalog->scope;
    if (entry.scope) binder->catalog->scope = entry.scope;
    binder->place = (Place){0};
    binder->running_depth += entry.running || entry.is_as_of_now;
    TRY(entry.source ? scan(binder, entry.source, name.span, rel) : bind_query(binder, entry.view, NULL, rel));
    binder->running_depth -= entry.running || entry.is_as_of_now;
    binder->catalog->scope = scope;
    binder->place = place;
    return !entry.running || bind_running_scan(binder, entry.running, rel);
}

/* A stream or a view is computed once for all its readers, outside any branch or subquery that names it.
 * A table is read again instead, as its readers do not keep pace with each other. */
static bool read_entry(Binder *binder, CatalogEntry entry, AstName name, Rel *rel) {
    if (entry.source && !entry.source->is_stream) return scan(binder, entry.source, name.span, rel);
    const void *origin = entry.source ? (const void *)entry.source : entry.view;
    const char *scope = entry.source || entry.scope ? entry.scope : binder->catalog->scope;
    if (!recall(binder, origin, scope)) {
        TRY(list_push(binder->cx, &binder->remembered, (Remembered){origin, scope, NULL}));
        TRY(bind_entry(binder, entry, name, rel));
        TRY(recall(binder, origin, scope)->shared = shared_new(binder->b, rel));
    }
    Shared *shared = recall(binder, origin, scope)->shared;
    if (!shared) BIND_FAIL(binder, name.span, NULL, "the view \"%s\" reads itself", name.text);
    return shared_read(binder->b, shared, rel);
}

static bool check_closed(Binder *binder, const Rel *rel, const Branch *home, AstName name) {
    const Branch *branch = binder->place.branch;
    binder->uses_time |= rel->plan->kind != KIND_TABLE;
    if (branch == home || !branch || rel->plan->kind == KIND_TABLE) return true;
    error_set(binder->cx, WEIR_ERROR_QUERY, name.span, NULL,
              "the branch of GROUP APPLY is closed, so it cannot read the stream \"%s\"", name.text);
    error_hint(binder->cx, "a branch reads only %s and tables; join other streams before or after the GROUP APPLY",
               branch->input);
    return false;
}

static bool unknown_name(Binder *binder, AstName name) {
    Suggestion suggestion = {.wanted = name.text};
    for (const Local *local = binder->place.locals; local; local = local->previous)
        suggestion_offer(&suggestion, local->name);
    const char *known;
    for (size_t i = 0; (known = binder->catalog->name_at(binder->catalog, i)); i++)
        suggestion_offer(&suggestion, known);
    error_set(binder->cx, WEIR_ERROR_QUERY, name.span,
              "declare it with CREATE STREAM or --input, or put a file's path in single quotes",
              "there is no stream, table or view \"%s\"", name.text);
    suggestion_hint(binder->cx, &suggestion);
    return false;
}

/* Where a name stands for the rows that it has now. */
static bool take_present(Binder *binder, CatalogEntry entry, const AstFrom *from, Rel *rel) {
    if (binder->running_depth) return true;
    if (entry.running && !entry.running->is_live) {
        rel->is_live = false;
        return from->windows.count || bind_present_rows(binder, rel, from->name.span);
    }
    if (!entry.is_as_of_now || from->windows.count || rel->plan->kind != KIND_RELATION) return true;
    TRY(bind_final(binder, NO_EXPRS, rel, from->name.span));
    *rel = (Rel){.plan = rel->plan, .names = rel->names};
    return true;
}

static bool check_cube(Binder *binder, const Cubes *cubes, AstName table, AstName name) {
    Suggestion suggestion = {.wanted = name.text};
    for (size_t i = 0; cubes && i < cubes->list.count; i++) {
        if (name_equal(cubes->list.items[i].name, name.text)) return true;
        suggestion_offer(&suggestion, cubes->list.items[i].name);
    }
    error_set(binder->cx, WEIR_ERROR_QUERY, name.span, "SHOW CUBES lists them; none serves a table under a window",
              "\"%s\" has no cube \"%s\"", table.text, name.text);
    suggestion_hint(binder->cx, &suggestion);
    return false;
}

static bool check_cubes(Binder *binder, const AstFrom *from, CatalogEntry entry) {
    if (!from->names_cubes) return true;
    if (!entry.source) {
        BIND_FAIL(binder, from->name.span, "put the USING clause after the name of the table that it reads",
                  "\"%s\" is a query, and only a stored table has cubes", from->name.text);
    }
    FOR_EACH (name, from->cubes) TRY(check_cube(binder, entry.source->cubes, from->name, *name));
    return true;
}

static bool bind_name(Binder *binder, const AstFrom *from, Rel *rel) {
    for (const Local *local = binder->place.locals; local; local = local->previous) {
        if (name_equal(local->name, from->name.text))
            return check_cubes(binder, from, (CatalogEntry){0}) && shared_read(binder->b, local->shared, rel) &&
                   check_closed(binder, rel, local->branch, from->name);
    }
    CatalogEntry entry = {0};
    TRY(binder->catalog->find(binder->catalog, binder->cx, from->name.text, from->windows.count, from->name.span,
                              &entry));
    if (!entry.source && !entry.view) return unknown_name(binder, from->name);
    TRY(check_cubes(binder, from, entry) && read_entry(binder, entry, from->name, rel));
    if (entry.source && entry.source->cubes) rel->plan->inputs[0].plan->from = from;
    return take_present(binder, entry, from, rel) && check_closed(binder, rel, NULL, from->name);
}

static bool bind_file(Binder *binder, const AstFrom *from, Rel *rel) {
    Source *source =
        binder->catalog->open_file(binder->catalog, binder->cx, from->name.text, from->windows.count, from->name.span);
    TRY(source);
    if (source->looks_timed && !binder->timed_file.script) binder->timed_file = from->name.span;
    return read_entry(binder, (CatalogEntry){.source = source}, from->name, rel) &&
           check_closed(binder, rel, NULL, from->name);
}

/* Over a table, each key has a branch whether or not its rows last until the end of it. */
static bool give_domain(Binder *binder, Rel *source, Branch *branch, Span span) {
    Rel keys;
    TRY(rel_fork(binder->b, source, &keys) && rel_group(binder->b, &keys, NO_EXPRS, span));
    keys.names = (Names){0};
    Shared *domain = shared_new(binder->b, &keys);
    TRY(domain);
    FOR_EACH (key, branch->keys) ((KeyRole *)key->role)->domain = domain;
    return true;
}

static bool open_branch(Binder *binder, const AstFrom *from, Rel *source, Branch *branch) {
    Scope scope = {.rel = source, .clause = "the keys of GROUP APPLY"};
    FOR_EACH (item, from->keys) {
        KeyRole *role = NEW(binder->cx, KeyRole);
        Expr *expr = role ? bind_expr(binder, &scope, item->expr) : NULL,
             *column = plan_column(binder->b, &source->plan, expr);
        TRY(column);
        role->name = bind_item_name(item);
        FOR_EACH (name, source->names) {
            if (!item->alias.text && name->column->column == column->column && name_equal(name->text, role->name))
                role->name = name->text;
        }
        TRY(list_push(binder->cx, &branch->keys, (Key){role, column}));
    }
    Names names = source->names;
    source->names = (Names){0};
    FOR_EACH (name, names) {
        bool is_replaced = false;
        FOR_EACH (key, branch->keys)
            is_replaced |= name_equal(key->role->name, name->text) && key->column->column != name->column->column;
        if (!is_replaced && !name->is_merged && (!name->is_hidden || name_equal(name->text, "filename")))
            TRY(list_push(binder->cx, &source->names, *name));
    }
    for (size_t i = 0; i < branch->keys.count; i++) {
        Key key = branch->keys.items[i];
        bool is_named = false;
        FOR_EACH (name, source->names) is_named |= name_equal(name->text, key.role->name);
        if (!is_named && from->keys.items[i].alias.text)
            TRY(rel_add_name(binder->b, source, NULL, key.role->name, key.column, RANK_PLAIN));
        TRY(list_push(binder->cx, &source->keys, key));
    }
    return source->plan->kind != KIND_TABLE || give_domain(binder, source, branch, from->span);
}

/* The keys become the first columns, and are keys no longer. */
static bool close_branch(Binder *binder, const Branch *branch, Rel *rel, Span span) {
    TRY(rel_require_keys(binder->b, rel, branch->keys, span));
    Names names = rel->names;
    Keys keys = rel->keys;
    Exprs repeats = {0};
    rel->names = (Names){0};
    FOR_EACH (key, branch->keys)
        TRY(rel_add_name(binder->b, rel, NULL, key->role->name, rel_key(rel, key->role), RANK_PLAIN));
    rel->keys = (Keys){0};
    FOR_EACH (key, keys) {
        bool is_own = rel_key(&(Rel){.keys = branch->keys}, key->role);
        TRY(is_own ? list_push(binder->cx, &repeats, key->column) : list_push(binder->cx, &rel->keys, *key));
    }
    FOR_EACH (name, names)
        TRY(rel_add_name(binder->b, rel, NULL, name->text, name->column,
                         columns_have(repeats, name->column) ? RANK_PSEUDO : RANK_PLAIN));
    return true;
}

static bool bind_apply(Binder *binder, const AstFrom *from, Rel *rel) {
    Rel source;
    Branch branch = {.input = from->name.text, .enclosing = binder->place.branch};
    TRY(bind_from(binder, from->left, &source) && open_branch(binder, from, &source, &branch));
    Place place = binder->place;
    Local input = {from->name.text, shared_new(binder->b, &source), &branch, place.locals};
    TRY(input.shared);
    binder->place = (Place){&input, &branch, place.correlation};
    bool ok = bind_query(binder, from->query, NULL, rel);
    binder->place = place;
    return ok && close_branch(binder, &branch, rel, from->query->span);
}

bool bind_column_aliases(Binder *binder, AstNames aliases, Rel *rel) {
    size_t used = 0;
    FOR_EACH (name, rel->names) {
        if (used < aliases.count && !name->is_hidden) name->text = aliases.items[used++].text;
    }
    if (used < aliases.count)
        BIND_FAIL(binder, aliases.items[used].span, NULL, "there are %zu names for %zu columns", aliases.count, used);
    return true;
}

bool bind_stamps(Binder *binder, const char *qualifier, Rel *rel, Span span) {
    /* Unqualified, they mean the lifetime of the whole of FROM. */
    FOR_EACH (name, rel->names) {
        name->is_merged |= name->is_hidden && name->rank == RANK_PSEUDO &&
                           (name_equal(name->text, "valid_from") || name_equal(name->text, "valid_to"));
    }
    if (!kind_is_stream(rel->plan->kind)) return true;
    TRY(rel->plan = plan_stamps(binder->b, rel->plan, span));
    Expr **stamps = rel->plan->created.items;
    TRY(list_push(binder->cx, &rel->clocks, stamps[0]));
    return rel_add_name(binder->b, rel, qualifier, "valid_from", stamps[0], RANK_PSEUDO) &&
           rel_add_name(binder->b, rel, qualifier, "valid_to", stamps[1], RANK_PSEUDO);
}

static bool bind_item(Binder *binder, const AstFrom *from, Rel *rel) {
    switch (from->kind) {
    case AST_FROM_NAME: return bind_name(binder, from, rel);
    case AST_FROM_FILE: return bind_file(binder, from, rel);
    case AST_FROM_QUERY: return bind_query(binder, from->query, NULL, rel);
    case AST_FROM_APPLY: return bind_apply(binder, from, rel);
    default:
        *rel = (Rel){.plan = plan_one_row(binder->b, from->span)};
        return (rel->order = rel_number(binder->b, rel, NO_EXPRS, from->span)) &&
               bind_function(binder, from, false, rel);
    }
}

bool bind_from(Binder *binder, const AstFrom *from, Rel *rel) {
    if (from->kind == AST_FROM_JOIN) return bind_join(binder, from, rel);
    TRY(bind_item(binder, from, rel));
    if (from->kind == AST_FROM_FUNCTION) return true;
    TRY(bind_column_aliases(binder, from->column_aliases, rel));
    const char *qualifier = from->alias.text                                             ? from->alias.text
                            : from->kind == AST_FROM_NAME || from->kind == AST_FROM_FILE ? from->name.text
                                                                                         : NULL;
    FOR_EACH (name, rel->names) name->qualifier = qualifier;
    rel->session.qualifier = qualifier;
    Expr *earlier_start = rel->bounds.count ? rel->bounds.items[0] : NULL;
    FOR_EACH (window, from->windows) TRY(bind_window(binder, window, rel));
    for (size_t i = 0; i < 2 && rel->bounds.count; i++) {
        int rank = rel->bounds.items[0] == earlier_start ? RANK_PSEUDO : RANK_SHADOWING;
        TRY(rel_add_name(binder->b, rel, qualifier, i ? "window_end" : "window_start", rel->bounds.items[i], rank));
    }
    return bind_stamps(binder, qualifier, rel, from->span);
}
