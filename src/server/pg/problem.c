/* Errors and notices, as clients get them. */
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#include "server/pg/session.h"

enum { COMPARED_BYTES = 24 };

void problem_set(Session *session, const char *sqlstate, const char *hint, const char *format, ...) {
    WeirError *error = &session->problem.error;
    va_list arguments;
    va_start(arguments, format);
    vfail(error, WEIR_ERROR_USAGE, hint, format, arguments);
    va_end(arguments);
    (void)snprintf(error->sqlstate, sizeof error->sqlstate, "%s", sqlstate);
}

void problem_locate(Session *session, const char *sql, size_t length) {
    const WeirError *error = &session->problem.error;
    if (error->line == 0) return;
    size_t at = 0, shown = 0;
    for (uint32_t line = 1; at < length && line < error->line; at++) line += sql[at] == '\n';
    for (uint32_t column = 1; at < length && column < error->column;)
        column += ++at == length || starts_character(sql[at]);
    while (shown < COMPARED_BYTES && at + shown < length && (unsigned char)sql[at + shown] >= ' ') shown++;
    if (memmem(error->text, strlen(error->text), sql + at, shown))
        session->problem.position = count_characters(sql, at) + 1;
}

/* A message may repeat the client's bytes, and a driver fails on text that is not UTF-8. */
static void put_field(Buffer *out, char code, const char *text) {
    if (!text || !*text) return;
    put_int(out, code, 1);
    while (*text) {
        utf8proc_int32_t character;
        utf8proc_ssize_t size =
            utf8proc_iterate((const utf8proc_uint8_t *)text, (utf8proc_ssize_t)strnlen(text, 4), &character);
        bool is_shown = size > 0 && (character == '\n' || utf8proc_category(character) != UTF8PROC_CATEGORY_CC);
        put_bytes(out, is_shown ? text : "?", is_shown ? (size_t)size : 1);
        text += size > 0 ? size : 1;
    }
    put_int(out, 0, 1);
}

void problem_send(Session *session, const char *severity) {
    Problem *problem = &session->problem;
    Buffer *out = &session->wire.out;
    bool is_error = strcmp(severity, "ERROR") == 0 || strcmp(severity, "FATAL") == 0;
    size_t start = begin_message(out, is_error ? 'E' : 'N');
    put_field(out, 'S', severity);
    put_field(out, 'V', severity);
    put_field(out, 'C', problem->error.sqlstate);
    put_field(out, 'M', problem->error.message);
    put_field(out, 'H', problem->error.hint);
    put_field(out, 'R', problem->routine);
    if (problem->position) put_format(out, "P%zu%c", problem->position, 0);
    put_int(out, 0, 1);
    end_message(out, start);
    memset(problem, 0, sizeof *problem);
}
