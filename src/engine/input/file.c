#include "engine/input/file.h"

#include <string.h>
#include <sys/stat.h>

#include "engine/confinement.h"
#include "engine/connector/connector.h"
#include "engine/statement/sinks.h"

bool path_is_pipe(const char *path) {
    struct stat status;
    return strcmp(path, "-") == 0 || (stat(path, &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode));
}

bool paths_meet(const char *a, const char *b) {
    struct stat first, second;
    return stat(a, &first) == 0 && stat(b, &second) == 0 && S_ISREG(first.st_mode) && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool path_check(Context *cx, AstName path) {
    if (!path_is_url(path.text)) return true;
    FAIL_HINT(cx, WEIR_ERROR_QUERY, path.span, "use a file, or pipe the rows through another program with '-'",
              "only CREATE STREAM … FROM and CREATE SINK … TO take a URL");
}

static bool takes_time_from_column(const Relation *relation) {
    const AstExpr *time = relation->clauses.event_time;
    return relation->object == AST_OBJECT_STREAM && !relation->clauses.arrival && (!time || time->kind == AST_COLUMN);
}

Reader *relation_open(Context *cx, WeirConnection *connection, Relation *relation, OpenReader *own) {
    if (relation->pipe.reader) return relation->pipe.reader;
    AstName path = relation->path;
    TRY(confine_path(cx, connection->database, path));
    TRY(path_check(cx, path) && sinks_check_published(cx, connection, path));
    if (connection->settings.rejects && paths_meet(connection->settings.rejects, path.text)) {
        FAIL_HINT(cx, WEIR_ERROR_USAGE, path.span, "give the rejects another path",
                  "'%s' is both an input and the rejects file", path.text);
    }
    bool is_stdin = strcmp(path.text, "-") == 0;
    if (is_stdin && connection->database->has_read_stdin) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, path.span, "declare it once, and make views of it",
                  "standard input is already read under another name");
    }
    OpenReader *input = path_is_pipe(path.text) ? &relation->pipe : own;
    if (!input->pool) TRY(input->pool = thread_pool_new(cx, connection->settings.threads));
    connection->database->has_read_stdin |= is_stdin;
    ReaderSpec spec = {.path = path.text,
                       .span = path.span,
                       .options = relation->options,
                       .declared = relation->schema,
                       .is_finite = relation->object == AST_OBJECT_TABLE,
                       .wants_time = takes_time_from_column(relation),
                       .pool = input->pool,
                       /* A pipe's reader may outlive any connection but the first. */
                       .cancelled = input == own ? &connection->cancelled : &connection->database->first->cancelled};
    return input->reader = reader_open(cx, &spec);
}

void close_reader(OpenReader *input) {
    reader_close(MOVE(input->reader));
    thread_pool_free(MOVE(input->pool));
}
