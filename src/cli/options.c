#include "cli/options.h"

#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "cli/terminal.h"

const char OPTIONS_HELP[] =
    "Weir answers SQL over event streams.\n"
    "\n"
    "Usage:\n"
    "  weir run [SCRIPT.sql] [-c SQL] [OPTIONS]     run SQL and print its results\n"
    "  weir check [SCRIPT.sql] [-c SQL] [OPTIONS]   find the errors in SQL without running it\n"
    "  weir shell [DIR] [OPTIONS]                   type SQL at a prompt\n"
    "  weir serve DIR [SCRIPT.sql] [OPTIONS]        keep the database in DIR running, and take clients\n"
    "\n"
    "Options:\n"
    "  -c, --command SQL       SQL to run, after SCRIPT.sql if there is one\n"
    "  -i, --input NAME=PATH   feed the stream or table NAME from a file, a glob, or - for standard input\n"
    "  -f, --format FORMAT     table, csv, tsv or jsonl; by default a table on a terminal, else csv\n"
    "  -o, --output PATH       write the results to a file, which may end in .gz or .zst\n"
    "      --db DIR            keep tables and definitions in the folder DIR, which is made if it is missing\n"
    "      --rejects FILE      keep bad rows in FILE with their reasons, and go on\n"
    "      --threads N         use at most N threads; by default one for each core\n"
    "      --memory SIZE       use at most this much memory, such as 512MB\n"
    "      --set NAME=VALUE    change a setting, as SET does\n"
    "  -h, --help              show this text\n"
    "      --version           show the version\n"
    "\n"
    "Options of serve:\n"
    "      --pg HOST:PORT      where PostgreSQL's clients connect; by default 127.0.0.1:5480\n"
    "      --http HOST:PORT    where Studio and the HTTP API are; by default 127.0.0.1:8480\n"
    "      --tls-cert FILE     with --tls-key FILE, use TLS; any address but loopback needs it\n"
    "      --files DIR         the only folder whose files SQL reaches; by default DIR/files\n"
    "      --allow-env NAME    let clients' SQL read this variable with env('NAME')\n"
    "      --max-body MB       the longest request or message; by default 32\n"
    "      --max-connections N on each port; by default 256\n"
    "      --max-idle SECONDS  close a connection that does nothing for this long; by default 3600\n"
    "  The password is WEIR_PASSWORD, or else one that is made in DIR/password.\n"
    "\n"
    "Example:\n"
    "  weir run -c \"SELECT meter, avg(usage) FROM 'readings.csv' [TUMBLE 1 HOUR] GROUP BY meter\"\n"
    "\n"
    "Exit status: 0 for success, 1 for a bad query or bad data, 2 for bad usage.\n";

static const char SEE_HELP[] = "see weir --help";

enum {
    OPTION_SETTING = 256,
    OPTION_SET,
    OPTION_DATABASE,
    OPTION_VERSION,
    /* From here on they are the server's. */
    OPTION_PG,
    OPTION_HTTP,
    OPTION_CERTIFICATE,
    OPTION_KEY,
    OPTION_FILES,
    OPTION_VARIABLE,
    OPTION_BODY,
    OPTION_CONNECTIONS,
    OPTION_IDLE,
};

static const struct option LONG_OPTIONS[] = {
    {"command", required_argument, NULL, 'c'},
    {"input", required_argument, NULL, 'i'},
    {"format", required_argument, NULL, 'f'},
    {"output", required_argument, NULL, 'o'},
    {"rejects", required_argument, NULL, OPTION_SETTING},
    {"threads", required_argument, NULL, OPTION_SETTING},
    {"memory", required_argument, NULL, OPTION_SETTING},
    {"set", required_argument, NULL, OPTION_SET},
    {"db", required_argument, NULL, OPTION_DATABASE},
    {"pg", required_argument, NULL, OPTION_PG},
    {"http", required_argument, NULL, OPTION_HTTP},
    {"tls-cert", required_argument, NULL, OPTION_CERTIFICATE},
    {"tls-key", required_argument, NULL, OPTION_KEY},
    {"files", required_argument, NULL, OPTION_FILES},
    {"allow-env", required_argument, NULL, OPTION_VARIABLE},
    {"max-body", required_argument, NULL, OPTION_BODY},
    {"max-connections", required_argument, NULL, OPTION_CONNECTIONS},
    {"max-idle", required_argument, NULL, OPTION_IDLE},
    {"help", no_argument, NULL, 'h'},
    {"version", no_argument, NULL, OPTION_VERSION},
    {0},
};

static bool take_pair(char *text, const char *form, Pair *pairs, size_t *count) {
    char *equals = strchr(text, '=');
    if (!equals || equals == text) return complain(SEE_HELP, "expected %s, but got \"%s\"", form, text);
    *equals = '\0';
    pairs[(*count)++] = (Pair){text, equals + 1};
    return true;
}

static bool take_once(const char **place, const char *value, const char *what) {
    if (*place) return complain(SEE_HELP, "more than one %s: \"%s\" and \"%s\"", what, *place, value);
    *place = value;
    return true;
}

static bool take_format(Options *options, const char *format) {
    static const char *const FORMATS[] = {"table", "csv", "tsv", "jsonl", NULL};
    for (const char *const *known = FORMATS; *known; known++) {
        if (strcasecmp(format, *known) == 0) return take_once(&options->format, *known, "--format");
    }
    return complain("use table, csv, tsv or jsonl", "unknown format \"%s\"", format);
}

static bool take_command(Options *options, const char *word) {
    static const struct {
        const char *name;
        Command command;
    } COMMANDS[] = {{"run", COMMAND_RUN},
                    {"check", COMMAND_CHECK},
                    {"shell", COMMAND_SHELL},
                    {"serve", COMMAND_SERVE},
                    {"help", COMMAND_HELP},
                    {"version", COMMAND_VERSION},
                    {0}};
    for (size_t i = 0; COMMANDS[i].name; i++) {
        if (strcmp(word, COMMANDS[i].name) == 0) options->command = COMMANDS[i].command;
    }
    return options->command || complain("the commands are run, check, shell and serve", "unknown command \"%s\"", word);
}

static bool take_operand(Options *options, const char *word) {
    if (!options->command) return take_command(options, word);
    if (options->command == COMMAND_SHELL || (options->command == COMMAND_SERVE && !options->database)) {
        return take_once(&options->database, word, "database");
    }
    return take_once(&options->script, word, "script");
}

static bool take_number(unsigned *place, const char *name, unsigned most) {
    char *end;
    unsigned long number = strtoul(optarg, &end, 10);
    *place = (unsigned)number;
    if (!*end && number >= 1 && number <= most) return true;
    return complain(SEE_HELP, "--%s takes a whole number from 1 to %u, not \"%s\"", name, most, optarg);
}

static bool take_server_option(ServeOptions *serve, int option, const char *name) {
    switch (option) {
    case OPTION_PG: return take_once(&serve->pg, optarg, "--pg");
    case OPTION_HTTP: return take_once(&serve->http, optarg, "--http");
    case OPTION_CERTIFICATE: return take_once(&serve->certificate, optarg, "--tls-cert");
    case OPTION_KEY: return take_once(&serve->key, optarg, "--tls-key");
    case OPTION_FILES: return take_once(&serve->files, optarg, "--files");
    case OPTION_BODY: return take_number(&serve->body_megabytes, name, 1024);
    case OPTION_CONNECTIONS: return take_number(&serve->connections, name, 10000);
    case OPTION_IDLE: return take_number(&serve->idle_seconds, name, 2000000);
    default: serve->variables[serve->variable_count++] = optarg; return true;
    }
}

static bool take_option(Options *options, int option, const char *long_name, const char *written) {
    if (option >= OPTION_PG) return take_server_option(&options->serve, option, options->server_flag = long_name);
    switch (option) {
    case 1: return take_operand(options, optarg);
    case 'c': return take_once(&options->sql, optarg, "-c");
    case 'i': return take_pair(optarg, "--input NAME=PATH", options->inputs, &options->input_count);
    case 'f': return take_format(options, optarg);
    case 'o': return take_once(&options->output, optarg, "--output");
    case OPTION_SETTING: options->settings[options->setting_count++] = (Pair){long_name, optarg}; return true;
    case OPTION_SET: return take_pair(optarg, "--set NAME=VALUE", options->settings, &options->setting_count);
    case OPTION_DATABASE: return take_once(&options->database, optarg, "database");
    case ':': return complain(SEE_HELP, "option %s needs a value", written);
    default: return complain(SEE_HELP, "unknown option %s", written);
    }
}

static bool check_server(const Options *options) {
    if (!options->database || !*options->database) {
        return complain("name its folder, which is made if it is new: weir serve DIR", "no database");
    }
    if (options->sql || options->output || options->input_count) {
        return complain("give it a script, or send SQL to it once it runs", "the server takes no %s",
                        options->sql      ? "-c"
                        : options->output ? "--output"
                                          : "--input");
    }
    return !options->serve.certificate == !options->serve.key ||
           complain(SEE_HELP, "--tls-cert and --tls-key go together");
}

static bool check_combination(const Options *options) {
    if (options->command == COMMAND_SERVE) return check_server(options);
    if (options->server_flag) return complain(SEE_HELP, "--%s is only for weir serve", options->server_flag);
    if (!options->command)
        return complain("use weir run, weir check, weir shell or weir serve; see weir --help", "no command");
    bool takes_sql = options->command == COMMAND_RUN || options->command == COMMAND_CHECK;
    if (takes_sql && !options->script && !options->sql) {
        return complain("name a script (- is standard input), or give SQL with -c", "no SQL");
    }
    if (options->command == COMMAND_SHELL && (options->sql || options->output)) {
        return complain("use weir run", "the shell takes no %s", options->sql ? "-c" : "--output");
    }
    if (options->output && options->format && strcmp(options->format, "table") == 0) {
        return complain("to save a table, redirect standard output: > FILE", "--output writes csv, tsv or jsonl");
    }
    return true;
}

bool options_parse(int argc, char **argv, Options *options) {
    *options = (Options){.inputs = calloc(argc, sizeof(Pair)), .settings = calloc(argc, sizeof(Pair))};
    options->serve.variables = calloc(argc, sizeof(char *));
    if (!options->inputs || !options->settings || !options->serve.variables) return complain(NULL, "out of memory");
    for (;;) {
        int index = 0;
        const char *written = argv[optind];
        int option = getopt_long(argc, argv, "-:c:i:f:o:h", LONG_OPTIONS, &index);
        if (option == -1) break;
        if (option == 'h' || option == OPTION_VERSION) {
            options->command = option == 'h' ? COMMAND_HELP : COMMAND_VERSION;
            return true;
        }
        if (!take_option(options, option, LONG_OPTIONS[index].name, written)) return false;
    }
    for (int i = optind; i < argc; i++) {
        if (!take_operand(options, argv[i])) return false;
    }
    if (options->output && strcmp(options->output, "-") == 0) options->output = NULL;
    return check_combination(options);
}

void options_free(Options *options) {
    free(options->inputs);
    free(options->settings);
    free((void *)options->serve.variables);
}
