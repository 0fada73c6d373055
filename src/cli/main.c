/* The weir command. It reaches the engine through weir.h alone. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/interrupt.h"
#include "cli/serve.h"
#include "cli/shell.h"
#include "cli/terminal.h"

static int run_scripts(Session *session, const Options *options) {
    unsigned last_flags = options->command == COMMAND_CHECK ? WEIR_SCRIPT_CHECK : WEIR_SCRIPT_LAST_VIEW;
    unsigned script_flags = options->sql ? last_flags & ~WEIR_SCRIPT_LAST_VIEW : last_flags;
    WeirError error;
    WeirStatus status = options->script ? session_run_file(session, options->script, script_flags, &error) : WEIR_OK;
    if (!status && options->sql) {
        status = session_run(session, NULL, options->sql, strlen(options->sql), last_flags, &error);
    }
    if (!status && session->file) {
        status = session->result_count ? weir_writer_commit(session->file, &error)
                                       : fail(&error, WEIR_ERROR_USAGE, "end the SQL with a query, or drop --output",
                                              "there is no result to write to \"%s\"", options->output);
    }
    return session_report(session, status, &error);
}

static int run_command(const Options *options) {
    WeirError error;
    if (options->command == COMMAND_HELP || options->command == COMMAND_VERSION) {
        options->command == COMMAND_HELP ? fputs(OPTIONS_HELP, stdout) : printf("weir %s\n", weir_version());
        if (!flush_output(&error)) return EXIT_SUCCESS;
        print_error(&error);
        return EXIT_FAILED;
    }
    if (options->command == COMMAND_SERVE) return serve(options);
    Session session;
    int exit_status;
    if (session_open(&session, options, &error)) {
        print_error(&error);
        exit_status = error.status == WEIR_ERROR_USAGE ? EXIT_USAGE : EXIT_FAILED;
    } else {
        exit_status = options->command == COMMAND_SHELL ? shell_run(&session) : run_scripts(&session, options);
    }
    session_close(&session);
    return exit_status;
}

/* Otherwise a file or socket would get the number, and results or the log would be written into it. */
static void occupy_closed_descriptors(void) {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; descriptor++) {
        /* Opened the wrong way round, so that to use it still fails. */
        if (fcntl(descriptor, F_GETFD) < 0) (void)open("/dev/null", descriptor == STDIN_FILENO ? O_WRONLY : O_RDONLY);
    }
}

int main(int argc, char **argv) {
    occupy_closed_descriptors();
    setvbuf(stderr, NULL, _IOLBF, 0);
    Options options;
    int exit_status = options_parse(argc, argv, &options) ? run_command(&options) : EXIT_USAGE;
    options_free(&options);
    interrupt_obey();
    return exit_status;
}
