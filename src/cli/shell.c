#include "cli/shell.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/editor.h"
#include "cli/interrupt.h"
#include "cli/terminal.h"
#include "client/common.h"

typedef struct Shell {
    Session *session;
    Editor *editor; /* NULL when the input is no terminal */
    char *statement;
    size_t length;
    bool is_timing, has_failed, is_done;
} Shell;

static const char HELP[] = "End a statement with a semicolon. Tab completes, and Ctrl-C stops a query.\n"
                           "  SHOW STREAMS;  SHOW TABLES;  SHOW VIEWS;  DESCRIBE name;  EXPLAIN query;\n"
                           "  \\i FILE    run a script\n"
                           "  \\timing    show how long each statement takes, or stop showing it\n"
                           "  \\?         show this text\n"
                           "  \\q         leave; so does Ctrl-D\n";

static void finish(Shell *shell, WeirStatus status, const WeirError *error) {
    if (status && interrupt_pending()) fputs("\nCancelled.\n", stderr);
    shell->has_failed |= session_report(shell->session, status, error) != EXIT_SUCCESS;
    shell->is_done |= status == WEIR_ERROR_CLOSED;
}

static void run_statement(Shell *shell) {
    WeirError error;
    int64_t start = steady_ms();
    WeirStatus status = session_run(shell->session, NULL, shell->statement, shell->length, 0, &error);
    finish(shell, status, &error);
    if (shell->is_timing && !status) fprintf(stderr, "Time: %.3f s\n", (double)(steady_ms() - start) / 1000);
}

/* The path may be in quotes, where Tab completes it, and may have a semicolon after it. */
static void run_script(Shell *shell, char *argument) {
    size_t length = strlen(argument);
    length -= length && argument[length - 1] == ';';
    bool is_quoted = length >= 2 && argument[0] == '\'' && argument[length - 1] == '\'';
    argument[length - is_quoted] = '\0';
    WeirError error;
    WeirStatus status = length ? session_run_file(shell->session, argument + is_quoted, 0, &error)
                               : fail(&error, WEIR_ERROR_USAGE, "write \\i FILE", "no script is named");
    finish(shell, status, &error);
}

static void toggle_timing(Shell *shell, char *unused) {
    (void)unused;
    shell->is_timing = !shell->is_timing;
    fprintf(stderr, "Timing is %s.\n", shell->is_timing ? "on" : "off");
}

static void show_help(Shell *shell, char *unused) {
    (void)shell, (void)unused;
    fputs(HELP, stdout);
}

static void leave(Shell *shell, char *unused) {
    (void)unused;
    shell->is_done = true;
}

static void refuse(Shell *shell, char *unused) {
    (void)unused;
    complain("\\? lists the commands", "unknown command %s", shell->statement);
    shell->has_failed = true;
}

typedef void Action(Shell *shell, char *argument);

/* NULL if a line that starts with this word is SQL. */
static Action *find_action(const char *word, size_t length) {
    static const struct {
        const char *name;
        Action *action;
    } COMMANDS[] = {
        {"\\i", run_script}, {"\\timing", toggle_timing},
        {"\\?", show_help},  {"help", show_help},
        {"\\q", leave},      {"quit", leave},
        {"exit", leave},     {0},
    };
    for (size_t i = 0; COMMANDS[i].name; i++) {
        const char *name = COMMANDS[i].name;
        if (strlen(name) == length && strncasecmp(word, name, length) == 0) return COMMANDS[i].action;
    }
    return *word == '\\' ? refuse : NULL;
}

static bool append_line(Shell *shell, const char *line) {
    size_t length = strlen(line);
    char *grown = realloc(shell->statement, shell->length + length + 1);
    if (!grown) return false;
    memcpy(grown + shell->length, line, length + 1);
    shell->statement = grown;
    shell->length += length;
    return true;
}

static void trim_statement(Shell *shell) {
    while (shell->length && isspace((unsigned char)shell->statement[shell->length - 1])) shell->length--;
    shell->statement[shell->length] = '\0';
}

static void take_line(Shell *shell, const char *line) {
    const char *start = line + strspn(line, " \t\r\n");
    bool is_first = shell->length == 0;
    if (!append_line(shell, line)) {
        complain(NULL, "out of memory");
        shell->has_failed = shell->is_done = true;
        return;
    }
    /* Comments alone begin no statement. */
    if ((is_first || strstr(line, "*/")) && weir_sql_token(shell->statement, shell->length, 0).kind == WEIR_TOKEN_END) {
        shell->length = 0;
        return;
    }
    size_t name_length = strcspn(start, " \t\r\n;");
    Action *action = is_first ? find_action(start, name_length) : NULL;
    /* Looking only after a semicolon keeps a statement of many lines from being scanned once for each. */
    if (!action && !(strchr(line, ';') && weir_sql_is_complete(shell->statement, shell->length))) return;

    trim_statement(shell);
    if (shell->editor) editor_remember(shell->editor, shell->statement);
    if (action) {
        char *argument = shell->statement + (start - line) + name_length;
        action(shell, argument + strspn(argument, " \t"));
    } else {
        run_statement(shell);
    }
    shell->length = 0;
    fflush(stdout);
}

static void read_terminal(Shell *shell) {
    fprintf(editor_screen(), "Weir %s. Type \\? for help and \\q to leave.\n", weir_version());
    while (!shell->is_done && !interrupt_pending()) {
        const char *line = editor_read(shell->editor, shell->length ? "  ..> " : "weir> ");
        if (line) {
            take_line(shell, line);
        } else {
            fputc('\n', editor_screen());
            shell->length = 0;
            shell->is_done = !interrupt_pending();
        }
        interrupt_dismiss();
    }
}

static void read_pipe(Shell *shell) {
    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; !shell->is_done && !interrupt_pending() && (length = getline(&line, &capacity, stdin)) > 0;) {
        if (memchr(line, '\0', (size_t)length)) {
            complain("save it as UTF-8 text", "the input holds a NUL byte");
            shell->has_failed = shell->is_done = true;
        } else {
            take_line(shell, shell->length ? line : past_byte_order_mark(line));
        }
    }
    if (shell->length && !shell->is_done && !interrupt_pending()) run_statement(shell);
    free(line);
}

int shell_run(Session *session) {
    Shell shell = {.session = session};
    session->is_interactive = isatty(STDIN_FILENO);
    if (!session->is_interactive) {
        read_pipe(&shell);
    } else if ((shell.editor = editor_new(session->connection))) {
        read_terminal(&shell);
        shell.has_failed = false;
        editor_free(shell.editor);
    } else {
        shell.has_failed = !complain(NULL, "out of memory");
    }
    free(shell.statement);
    return shell.has_failed ? EXIT_FAILED : EXIT_SUCCESS;
}
