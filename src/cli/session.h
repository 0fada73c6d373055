/* A connection set up from the command line, which runs SQL and shows its results. */
#pragma once

#include "cli/options.h"
#include "cli/progress.h"

typedef struct Session {
    WeirConnection *connection;
    WeirWriter *file; /* for --output */
    const char *format, *rejects_path;
    Progress progress;
    uint64_t result_count, reported_rejects;
    bool is_interactive, is_server;
} Session;

/* The session is to be closed either way. */
WeirStatus session_open(Session *session, const Options *options, WeirError *error);
void session_close(Session *session);

/* `flags` are WeirScriptFlags. */
WeirStatus session_run(Session *session, const char *name, const char *sql, size_t length, unsigned flags,
                       WeirError *error);
/* For both, "-" is standard input. The caller frees *sql either way, and it is NULL for an empty script. */
WeirStatus read_script(const char *path, char **sql, size_t *length, WeirError *error);
WeirStatus session_run_file(Session *session, const char *path, unsigned flags, WeirError *error);
/* Tells the user how some work ended, and returns the exit status for it. */
int session_report(Session *session, WeirStatus status, const WeirError *error);
