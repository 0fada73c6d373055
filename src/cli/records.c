/* A file or pipe gets the library's bytes as they are. On their way to a terminal they pass through a thread that
 * escapes control characters. */
#include "cli/records.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/terminal.h"

static WeirStatus write_records(WeirConnection *connection, WeirResult *result, const char *format, int descriptor,
                                WeirError *error) {
    WeirWriter *writer;
    WeirStatus status = weir_writer_to_descriptor(connection, descriptor, format, &writer, error);
    if (!status) status = weir_writer_write(writer, result, error);
    if (!status) status = weir_writer_commit(writer, error);
    weir_writer_free(writer);
    return status;
}

static void *relay_to_terminal(void *pipe_end) {
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);

    char *line = NULL;
    size_t capacity = 0;
    for (ssize_t length; (length = getline(&line, &capacity, pipe_end)) > 0;) print_escaped_lines(stdout, line, length);
    free(line);
    fclose(pipe_end);
    return NULL;
}

static WeirStatus cannot_relay(int cause, WeirError *error) {
    return fail(error, WEIR_ERROR_IO, NULL, "cannot write to the terminal: %s", strerror(cause));
}

WeirStatus print_records(WeirConnection *connection, WeirResult *result, const char *format, WeirError *error) {
    if (!isatty(STDOUT_FILENO)) return write_records(connection, result, format, STDOUT_FILENO, error);

    int ends[2];
    if (pipe(ends) != 0) return cannot_relay(errno, error);
    FILE *reading_end = fdopen(ends[0], "r");
    pthread_t relay;
    int cause = reading_end ? pthread_create(&relay, NULL, relay_to_terminal, reading_end) : errno;
    if (cause || !reading_end) {
        reading_end ? fclose(reading_end) : close(ends[0]);
        close(ends[1]);
        return cannot_relay(cause, error);
    }
    WeirStatus status = write_records(connection, result, format, ends[1], error);
    close(ends[1]);
    pthread_join(relay, NULL);
    return status ? status : flush_output(error);
}
