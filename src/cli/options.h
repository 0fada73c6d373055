/* The command line. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { EXIT_FAILED = 1, EXIT_USAGE = 2 };

typedef enum Command { COMMAND_RUN = 1, COMMAND_CHECK, COMMAND_SHELL, COMMAND_HELP, COMMAND_VERSION } Command;

typedef struct Pair {
    const char *name, *value;
} Pair;

typedef struct Options {
    Command command;
    const char *script, *sql, *database, *format, *output; /* NULL when not given */
    Pair *inputs, *settings;
    size_t input_count, setting_count;
} Options;

extern const char OPTIONS_HELP[];

/* Says what is wrong if it returns false. The options point into `argv`, and are to be freed either way. */
bool options_parse(int argc, char **argv, Options *options);
void options_free(Options *options);
