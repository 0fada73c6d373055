/* The command line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { EXIT_FAILED = 1, EXIT_USAGE = 2 };

typedef enum Command {
    COMMAND_RUN = 1,
    COMMAND_CHECK,
    COMMAND_SHELL,
    COMMAND_SERVE,
    COMMAND_HELP,
    COMMAND_VERSION
} Command;

typedef struct Pair {
    const char *name, *value;
} Pair;

/* Each is NULL or 0 when not given. */
typedef struct ServeOptions {
    const char *pg, *http, *certificate, *key, *files;
    const char **variables;
    size_t variable_count;
    unsigned body_megabytes, connections, idle_seconds;
} ServeOptions;

typedef struct Options {
    Command command;
    const char *script, *sql, *database, *format, *output; /* NULL when not given */
    Pair *inputs, *settings;
    size_t input_count, setting_count;
    ServeOptions serve;
    const char *server_flag; /* the name of one that was given, or NULL */
} Options;

extern const char OPTIONS_HELP[];

/* Says what is wrong if it returns false. The options point into `argv`, and are to be freed either way. */
bool options_parse(int argc, char **argv, Options *options);
void options_free(Options *options);
