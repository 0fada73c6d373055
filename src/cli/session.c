#include "cli/session.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/interrupt.h"
#include "cli/records.h"
#include "cli/table.h"
#include "cli/terminal.h"
#include "connect/connect.h"

static void watch_progress(Session *session, bool is_wanted) {
    progress_hide(&session->progress);
    weir_on_progress(session->connection, is_wanted && !session->is_server && can_redraw(stderr) ? progress_draw : NULL,
                     &session->progress);
}

WeirStatus session_open(Session *session, const Options *options, WeirError *error) {
    *session = (Session){.format = options->format, .is_server = options->command == COMMAND_SERVE};
    bool only_checks = options->command == COMMAND_CHECK;
    /* A database that a run would make is as empty as one in memory. */
    bool is_in_memory = !options->database || (only_checks && access(options->database, F_OK) != 0 && errno == ENOENT);
    WeirStatus status = weir_connect(is_in_memory ? NULL : options->database, &session->connection, error);
    if (status) return status;
    interrupt_watch(session->connection);
    status = connect_register(session->connection, error);

    for (size_t i = 0; i < options->setting_count && !status; i++) {
        Pair setting = options->settings[i];
        bool is_rejects = strcasecmp(setting.name, "rejects") == 0;
        if (is_rejects) session->rejects_path = setting.value;
        if (!(is_rejects && only_checks)) status = weir_set(session->connection, setting.name, setting.value, error);
    }
    for (size_t i = 0; i < options->input_count && !status; i++) {
        status = weir_input(session->connection, options->inputs[i].name, options->inputs[i].value, error);
    }
    if (!status && options->output && !only_checks) {
        status = weir_writer_to_path(session->connection, options->output, options->format, &session->file, error);
    }
    return status;
}

void session_close(Session *session) {
    weir_writer_free(session->file);
    interrupt_watch(NULL);
    weir_disconnect(session->connection);
}

static WeirStatus show_table(Session *session, WeirResult *result, bool is_live, WeirError *error) {
    if (session->result_count && !session->is_interactive) putchar('\n');
    uint64_t count;
    WeirStatus status = print_table(result, is_live, &session->progress, &count, error);
    if (!status && session->is_interactive) printf("(%" PRIu64 " row%s)\n", count, count == 1 ? "" : "s");
    return status;
}

static WeirStatus show_result(Session *session, const WeirQuery *query, WeirResult *result, WeirError *error) {
    if (session->file) return weir_writer_write(session->file, result, error);
    bool is_table = session->format ? strcmp(session->format, "table") == 0 : isatty(STDOUT_FILENO);
    if (weir_query_is_text(query) && (is_table || !session->format)) {
        return print_lines(result, &session->progress, error);
    }
    if (is_table) return show_table(session, result, weir_query_is_live(query), error);

    /* Records that end up on the screen, directly or through a pipe, would run into the bar. */
    bool goes_to_file = lseek(STDOUT_FILENO, 0, SEEK_CUR) >= 0;
    watch_progress(session, goes_to_file);
    WeirStatus status = print_records(session->connection, result, session->format, error);
    watch_progress(session, true);
    return status;
}

static WeirStatus run_query(Session *session, WeirQuery *query, WeirError *error) {
    if (session->is_server && weir_query_is_live(query)) {
        return fail(error, WEIR_ERROR_USAGE, "make it a view, and subscribe to that from a client",
                    "the server's script has a query that would never end");
    }
    WeirResult *result;
    WeirStatus status = weir_query_run(query, &result, error);
    if (!status) status = show_result(session, query, result, error);
    weir_result_free(result);
    session->result_count++;
    return status;
}

WeirStatus session_run(Session *session, const char *name, const char *sql, size_t length, unsigned flags,
                       WeirError *error) {
    watch_progress(session, true);
    WeirScript *script;
    if (!session->is_server) flags |= WEIR_SCRIPT_NO_PUSHES;
    WeirStatus status = weir_script_new(session->connection, name, sql, length, flags, &script, error);
    while (!status) {
        WeirQuery *query;
        status = weir_script_next(script, &query, error);
        if (status || !query) break;
        status = run_query(session, query, error);
        weir_query_free(query);
    }
    weir_script_free(script);
    progress_hide(&session->progress);
    return status;
}

WeirStatus read_script(const char *path, char **sql, size_t *length, WeirError *error) {
    *sql = NULL;
    bool is_stdin = strcmp(path, "-") == 0;
    FILE *file = is_stdin ? stdin : fopen(path, "r");
    if (!file) {
        const char *hint = strchr(path, ' ') ? "to run SQL from the command line, put -c before it" : NULL;
        return fail(error, WEIR_ERROR_IO, hint, "cannot open the script \"%s\": %s", path, strerror(errno));
    }
    size_t capacity = 0;
    ssize_t count = getdelim(sql, &capacity, '\0', file);
    WeirStatus status = WEIR_OK;
    if (count > 0 && (*sql)[count - 1] == '\0') {
        status = fail(error, WEIR_ERROR_SYNTAX, "save it as UTF-8 text", "the script \"%s\" holds a NUL byte", path);
    } else if (!feof(file)) {
        status = fail(error, WEIR_ERROR_IO, NULL, "cannot read the script \"%s\": %s", path, strerror(errno));
    }
    if (!is_stdin) fclose(file);
    *length = count > 0 ? (size_t)count : 0;
    if (count > 0) return status;
    free(*sql);
    *sql = NULL;
    return status;
}

WeirStatus session_run_file(Session *session, const char *path, unsigned flags, WeirError *error) {
    char *sql;
    size_t length;
    WeirStatus status = read_script(path, &sql, &length, error);
    if (!status && sql) status = session_run(session, strcmp(path, "-") == 0 ? NULL : path, sql, length, flags, error);
    free(sql);
    return status;
}

static void report_rejects(Session *session) {
    uint64_t count = weir_reject_count(session->connection) - session->reported_rejects;
    if (!count) return;
    session->reported_rejects += count;
    const char *path = session->rejects_path ? session->rejects_path : "the rejects file";
    fprintf(stderr, "%" PRIu64 " row%s rejected: see ", count, count == 1 ? "" : "s");
    print_escaped(stderr, path, strlen(path));
    fputc('\n', stderr);
}

int session_report(Session *session, WeirStatus status, const WeirError *error) {
    bool has_failed = status && status != WEIR_ERROR_CLOSED;
    if (has_failed && !interrupt_pending()) print_error(error);
    report_rejects(session);
    return has_failed ? EXIT_FAILED : EXIT_SUCCESS;
}
