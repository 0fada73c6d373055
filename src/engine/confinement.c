#include "engine/confinement.h"

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "store/folder.h"

#define OPEN_PREFIX "WEIR_SECRET_"

typedef List(const char *) Names;

struct Confinement {
    Arena arena;
    const char *folder; /* this and `hidden` have their links resolved */
    Names hidden, variables;
    size_t memory, threads;
};

void confinement_free(Confinement *confinement) {
    if (confinement) arena_free(&confinement->arena);
    mem_free(confinement);
}

static void confinement_cleanup(Confinement **confinement) {
    confinement_free(*confinement);
}

/* ---- Paths ---- */

static bool is_within(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || !path[length] || length == 1);
}

/* Resolves as much of the path as exists. That fails at a link to nothing, and at a ".." in the rest. */
static bool resolve(const char *path, char resolved[PATH_MAX]) {
    char part[PATH_MAX];
    TRY(strlen(path) < sizeof part);
    memcpy(part, path, strlen(path) + 1);
    while (!realpath(*part ? part : *path == '/' ? "/" : ".", resolved)) {
        TRY(*part && (errno == ENOENT || errno == ENOTDIR) && lstat(part, &(struct stat){0}) != 0);
        char *slash = strrchr(part, '/');
        TRY(strcmp(slash ? slash + 1 : part, "..") != 0);
        *(slash ? slash : part) = '\0';
    }
    return true;
}

static bool is_open_to_sql(const Confinement *confinement, const char *path) {
    char resolved[PATH_MAX];
    TRY(resolve(path, resolved) && is_within(resolved, confinement->folder));
    FOR_EACH (hidden, confinement->hidden) TRY(!is_within(resolved, *hidden));
    /* The catalog of a backup holds the definitions as they were written, secrets and all. */
    TRY(!strstr(strrchr(resolved, '/'), "/" CATALOG_FILE));
    struct stat status;
    return stat(resolved, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode));
}

/* Level by level, so that no folder outside is even listed. */
static bool are_matches_open(const Confinement *confinement, const char *pattern) {
    char part[PATH_MAX];
    for (size_t end = strcspn(pattern, "*?[\\"); pattern[end];) {
        end += 1 + strcspn(pattern + end + 1, "/");
        memcpy(part, pattern, end);
        part[end] = '\0';
        CLEANUP(globfree) glob_t matches = {0};
        TRY(glob(part, GLOB_NOSORT, NULL, &matches) != GLOB_NOSPACE);
        for (size_t i = 0; i < matches.gl_pathc; i++) TRY(is_open_to_sql(confinement, matches.gl_pathv[i]));
    }
    return true;
}

bool confine_path(Context *cx, const Database *database, AstName path) {
    const Confinement *confinement = database->confinement;
    if (!confinement) return true;
    if (strcmp(path.text, "-") == 0) {
        FAIL_HINT(cx, WEIR_ERROR_QUERY, path.span, "push rows over HTTP, or use psql's \\copy",
                  "permission denied for the server's standard input and output");
    }
    if (is_open_to_sql(confinement, path.text) && are_matches_open(confinement, path.text)) return true;
    error_set(cx, WEIR_ERROR_QUERY, path.span, NULL, "permission denied for '%s'", path.text);
    error_hint(cx, "SQL reaches only regular files under %s, which --files names, and none of the server's own",
               confinement->folder);
    return false;
}

/* ---- Variables and limits ---- */

bool confine_variable(Context *cx, const Database *database, AstName variable) {
    const Confinement *confinement = database->confinement;
    if (!confinement || strncmp(variable.text, OPEN_PREFIX, strlen(OPEN_PREFIX)) == 0) return true;
    FOR_EACH (name, confinement->variables) {
        if (strcmp(*name, variable.text) == 0) return true;
    }
    FAIL_HINT(cx, WEIR_ERROR_QUERY, variable.span,
              "give it a name that starts with " OPEN_PREFIX ", or start the server with --allow-env NAME",
              "permission denied for the environment variable %s", variable.text);
}

bool confine_memory(Context *cx, const Database *database, size_t memory, Span span) {
    if (!database->confinement || memory <= database->confinement->memory) return true;
    FAIL_HINT(cx, WEIR_ERROR_USAGE, span, "the server's --memory sets the limit",
              "permission denied to raise memory above %zuMB", database->confinement->memory >> 20);
}

bool confine_threads(Context *cx, const Database *database, size_t threads, Span span) {
    if (!database->confinement || threads <= database->confinement->threads) return true;
    FAIL_HINT(cx, WEIR_ERROR_USAGE, span, "the server's --threads sets the limit",
              "permission denied to raise threads above %zu", database->confinement->threads);
}

/* ---- Setting it up ---- */

static const char *resolved_copy(Context *cx, const char *path) {
    char resolved[PATH_MAX];
    if (!realpath(path, resolved)) FAIL(cx, WEIR_ERROR_IO, "cannot find %s: %s", path, strerror(errno));
    return arena_string(cx, resolved, strlen(resolved));
}

static bool install(Context *cx, Database *database, const WeirConfinement *given, size_t memory, size_t threads) {
    if (database->confinement) FAIL(cx, WEIR_ERROR_USAGE, "the database is confined already");
    CLEANUP(confinement_cleanup) Confinement *confinement = mem_alloc(cx, sizeof *confinement);
    TRY(confinement);
    *confinement = (Confinement){.memory = memory, .threads = threads};
    USE_ARENA(cx, &confinement->arena);
    TRY(confinement->folder = resolved_copy(cx, given->folder));
    for (size_t i = 0; i < given->hidden_count; i++) {
        const char *path = resolved_copy(cx, given->hidden[i]);
        TRY(path);
        if (strcmp(path, confinement->folder) == 0) {
            FAIL_HINT(cx, WEIR_ERROR_USAGE, (Span){0}, "name another folder, which may be inside it",
                      "SQL cannot be given %s, which holds the server's own files", path);
        }
        if (is_within(path, confinement->folder)) TRY(list_push(cx, &confinement->hidden, path));
    }
    for (size_t i = 0; i < given->variable_count; i++) {
        const char *name = arena_string(cx, given->variables[i], strlen(given->variables[i]));
        TRY(name && list_push(cx, &confinement->variables, name));
    }
    database->confinement = MOVE(confinement);
    return true;
}

bool confinement_copy(Context *cx, Database *database, const Database *model) {
    const Confinement *from = model->confinement;
    if (!from) return true;
    WeirConfinement same = {from->folder, from->hidden.items, from->hidden.count, from->variables.items,
                            from->variables.count};
    return install(cx, database, &same, from->memory, from->threads);
}

WeirStatus weir_confine(WeirConnection *connection, const WeirConfinement *confinement, WeirError *error) {
    const Settings *settings = &connection->settings;
    return CALL(connection, error, install(cx, connection->database, confinement, settings->memory, settings->threads));
}
