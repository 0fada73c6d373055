#include "cli/terminal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

void print_escaped_lines(FILE *out, const char *text, size_t length) {
    size_t start = 0;
    for (size_t i = 0; i < length; i++) {
        if (text[i] != '\n' && text[i] != '\t') continue;
        print_escaped(out, text + start, i - start);
        fputc(text[i], out);
        start = i + 1;
    }
    print_escaped(out, text + start, length - start);
}

bool can_redraw(FILE *out) {
    const char *kind = getenv("TERM");
    return isatty(fileno(out)) && kind && strcmp(kind, "dumb") != 0;
}

bool wants_color(FILE *out) {
    const char *refusal = getenv("NO_COLOR");
    return can_redraw(out) && !(refusal && *refusal);
}

size_t terminal_width(FILE *out) {
    struct winsize size;
    return ioctl(fileno(out), TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
}

void print_error(const WeirError *error) {
    size_t label = strcspn(error->text, " ");
    fprintf(stderr, wants_color(stderr) ? "\033[1;31m%.*s\033[0m" : "%.*s", (int)label, error->text);
    print_escaped_lines(stderr, error->text + label, strlen(error->text + label));
}

bool complain(const char *hint, const char *format, ...) {
    WeirError error;
    va_list arguments;
    va_start(arguments, format);
    vfail(&error, WEIR_ERROR_USAGE, hint, format, arguments);
    va_end(arguments);
    print_error(&error);
    return false;
}

WeirStatus flush_output(WeirError *error) {
    if (fflush(stdout) == 0 && !ferror(stdout)) return WEIR_OK;
    int cause = errno;
    clearerr(stdout);
    WeirStatus status = cause == EPIPE ? WEIR_ERROR_CLOSED : cause == EINTR ? WEIR_ERROR_CANCELLED : WEIR_ERROR_IO;
    return fail(error, status, NULL, "cannot write to standard output: %s", strerror(cause));
}
