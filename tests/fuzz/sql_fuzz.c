/* Any bytes either parse, or give a syntax error with a place in the text. Each statement's span parses again alone. */
#include <stdlib.h>

#include "sql/parser.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition) {
    if (!condition) abort();
}

static void check_span(Span span, const Script *script) {
    require(span.script == script && span.offset + span.length <= script->length);
}

static void check_statement(Context *cx, const Script *script, const AstStatement *statement) {
    check_span(statement->span, script);
    Script alone = {
        .name = "statement", .text = script->text + statement->span.offset, .length = statement->span.length};
    AstStatements again = {0};
    require(sql_parse(cx, &alone, &again) && again.count == 1 && again.items[0]->kind == statement->kind);
    require(!sql_is_complete(alone.text, alone.length));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    Arena arena = {0};
    Context cx = {.memory = memory_new(SIZE_MAX), .arena = &arena};
    Script script = {.name = "input", .text = (const char *)data, .length = size};
    AstStatements statements = {0};
    (void)sql_is_complete(script.text, size);
    if (sql_parse(&cx, &script, &statements)) {
        FOR_EACH (statement, statements) check_statement(&cx, &script, *statement);
    } else {
        require(cx.error.status == WEIR_ERROR_SYNTAX && cx.error.message[0]);
        check_span(cx.error.span, &script);
    }
    arena_free(&arena);
    memory_release(cx.memory);
    return 0;
}
