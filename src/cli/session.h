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
    bool is_interactive;
} Session;

/* The session is to be closed either way. */
WeirStatus session_open(Session *session, const Options *options, WeirError *error);
void session_close(Session *session);

/* `flags` are WeirScriptFlags. */
WeirStatus session_run(Session *session, const char *name, const char *sql, size_t length, unsigned flags,
                       WeirError *error);
/* "-" is standard input. */
WeirStatus session_run_file(Session *session, const char *path, unsigned flags, WeirError *error);
/* Tells the user how some work ended, and returns the exit status for it. */
int session_report(Session *session, WeirStatus status, const WeirError *error);
