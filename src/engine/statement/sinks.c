#include "engine/statement/sinks.h"

#include "base/name.h"
#include "engine/connector/connector.h"
#include "engine/run/standing.h"
#include "engine/statement/change.h"
#include "engine/statement/define.h"

static Outlet *sink_outlet(Context *cx, WeirConnection *connection, Document *document, const AstStatement *sink) {
    if (path_is_url(sink->path.text)) return outlet_to_url(cx, connection, sink);
    if (sink->path.text) return outlet_to_file(cx, connection, sink, NULL);
    Relation *table = writable_relation(cx, connection, document, sink->table);
    TRY(table);
    if (table->object != AST_OBJECT_TABLE) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, sink->table.span, "to give a query a name, use CREATE VIEW",
                  "a sink writes into a table, and \"%s\" is a stream", sink->table.text);
    }
    return outlet_to_relation(cx, connection, (Insertion){.target = table, .span = sink->table.span});
}

static bool is_same_file(const char *written, const char *path) {
    return written && !path_is_url(written) && (strcmp(written, path) == 0 || paths_meet(written, path));
}

bool sinks_write_to(const Document *document, const char *path) {
    FOR_EACH (sink, document->waiting_sinks) {
        if (is_same_file((*sink)->path.text, path)) return true;
    }
    return false;
}

const char *served_sink_at(const Database *database, const char *path) {
    if (!database->service || !path) return NULL;
    FOR_EACH (sink, database->relations) {
        if ((*sink)->object == AST_OBJECT_SINK && is_same_file((*sink)->declaration->path.text, path))
            return (*sink)->name.text;
    }
    return NULL;
}

bool sink_check(Context *cx, Binding *binding, const AstStatement *sink) {
    const char *path = sink->path.text, *other = served_sink_at(binding->connection->database, path);
    if (other ? !name_equal(other, sink->name.text) : path && sinks_write_to(binding->document, path)) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, sink->path.span, "give each its own file, or join their queries with UNION ALL",
                  "two sinks write to '%s'", sink->path.text);
    }
    const Job *job = binding_plan(cx, binding, &(Request){.query = sink->query, .is_sink = true}, 1);
    TRY(job);
    if (path_is_url(sink->path.text))
        return connector_check_sink(cx, binding->connection, sink, job->outputs.items[0].schema);
    USE_ARENA(cx, &binding->arena);
    AUTO_OUTLET Outlet *outlet = sink_outlet(cx, binding->connection, binding->document, sink);
    return outlet && (sink->path.text || outlet->open(outlet, cx, job->outputs.items[0].schema, false));
}

bool sinks_join(Context *cx, Run *run) {
    Document *document = run->binding.document;
    FOR_EACH (sink, document->waiting_sinks) {
        Outlet *outlet = sink_outlet(cx, run->binding.connection, document, *sink);
        TRY(outlet &&
            run_add(
                cx, run,
                (Target){{.query = (*sink)->query, .is_sink = true}, (*sink)->name.text, (*sink)->path.text, outlet}));
    }
    document->waiting_sinks.count = 0;
    return true;
}

/* Sinks that have failed give up their names, so that they can be made again. */
static void forget_names(const Run *run) {
    FOR_EACH (target, run->targets) {
        const Relation *sink = target->sink ? relation_find(run->binding.connection, target->sink) : NULL;
        if (sink && sink->document == run->binding.document) define_forget(run->binding.connection, target->sink);
    }
}

static bool serve(Standing *standing, Context *cx, bool *is_over) {
    Batch *none;
    TRY(run_next(cx, standing->run, &none));
    *is_over = standing->run->is_done;
    return true;
}

static void retire(Standing *standing, const Error *failure) {
    if (failure) forget_names(standing->run);
    run_free(standing->run);
    mem_free(standing);
}

bool sinks_start(Context *cx, WeirConnection *connection, Document *document) {
    if (document->waiting_sinks.count == 0) return true;
    AUTO_RUN Run *run = run_new(cx, connection, document);
    TRY(run);
    if (!sinks_join(cx, run) || !run_start(cx, run) || (!run_takes_pushes(run) && !run_finish(cx, run))) {
        forget_names(run);
        return false;
    }
    if (run->is_done) return true;
    Standing *standing = mem_alloc(cx, sizeof *standing);
    TRY(standing);
    *standing = (Standing){MOVE(run), serve, retire, true};
    return standing_add(cx, connection, standing);
}

/* Removes the next run of the document's sinks from the connection, and returns it, or NULL. */
static Standing *take_standing(WeirConnection *connection, const Document *document) {
    FOR_EACH (each, connection->database->standing) {
        Standing *standing = *each;
        if (!standing->is_sinks || standing->run->binding.document != document) continue;
        standing_remove(connection, standing);
        return standing;
    }
    return NULL;
}

bool sinks_end(Context *cx, WeirConnection *connection, const Document *document) {
    for (Standing *standing; (standing = take_standing(connection, document));) {
        bool succeeded = run_end_pushes(cx, standing->run) && run_finish(cx, standing->run);
        retire(standing, succeeded ? NULL : &cx->error);
        TRY(succeeded);
    }
    return true;
}

void sinks_abandon(WeirConnection *connection, Document *document) {
    FOR_EACH (sink, document->waiting_sinks) define_forget(connection, (*sink)->name.text);
    document->waiting_sinks.count = 0;
    if (!(document->flags & WEIR_SCRIPT_NO_PUSHES)) return;
    for (Standing *standing; (standing = take_standing(connection, document));) {
        forget_names(standing->run);
        retire(standing, NULL);
    }
}

bool sinks_check_published(Context *cx, const WeirConnection *connection, AstName path) {
    FOR_EACH (standing, connection->database->standing) {
        if (!run_is_fed_by_script((*standing)->run)) continue;
        FOR_EACH (target, (*standing)->run->targets) {
            if (!target->outlet || !is_same_file(target->path, path.text)) continue;
            FAIL_HINT(cx, WEIR_ERROR_QUERY, path.span, "end the sink first, with DROP SINK",
                      "sink \"%s\" is still writing '%s'", target->sink, path.text);
        }
    }
    return true;
}

static Target *find_target(const Standing *standing, const char *name, size_t *open_count) {
    Target *found = NULL;
    *open_count = 0;
    FOR_EACH (target, standing->run->targets) {
        if (!target->outlet) continue;
        ++*open_count;
        if (name_equal(target->sink, name)) found = target;
    }
    return found;
}

bool sink_drop(Context *cx, WeirConnection *connection, const char *name) {
    FOR_EACH (each, connection->database->standing) {
        Standing *standing = *each;
        size_t open_count;
        Target *target = find_target(standing, name, &open_count);
        if (!target) continue;
        bool succeeded = run_close_target(cx, target);
        if (standing->is_sinks && open_count == 1) {
            standing_remove(connection, standing);
            retire(standing, NULL);
        }
        return succeeded;
    }
    return true;
}
