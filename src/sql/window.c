/* The windows that follow a source in FROM: those in brackets, and CCL's KEEP policies, which mean the same. */
#include "sql/grammar.h"

static bool parse_size(Parser *p, AstWindow *window) {
    return (window->size = parse_duration(p)) != NULL;
}

static bool parse_row_count(Parser *p, AstWindow *window) {
    TRY(parse_count(p, "the number of rows", &window->rows));
    if (!window->rows)
        SYNTAX_ERROR(p, token_span(p, p->next - 1), "keep 1 row or more", "a window of no rows holds nothing");
    return true;
}

static bool parse_rows(Parser *p, AstWindow *window) {
    TRY(parse_row_count(p, window));
    return !take(p, "RANGE") || parse_size(p, window);
}

static bool parse_first(Parser *p, AstWindow *window) {
    return expect_phrase(p, "WITHIN") && parse_size(p, window);
}

static bool parse_until(Parser *p, AstWindow *window) {
    TRY(parser_descend(p) && (window->other = parse_source(p)));
    p->depth--;
    return !take(p, "USING") || parse_name_list(p, "a column", &window->using);
}

static bool parse_alignment(Parser *p, AstWindow *window) {
    for (;;) {
        if (!window->offset && take(p, "OFFSET"))
            TRY(window->offset = parse_duration(p));
        else if (!window->zone.text && take(p, "TIME ZONE"))
            TRY(parse_string(p, "a zone such as 'Europe/Berlin'", &window->zone));
        else
            return true;
    }
}

static bool parse_tumble(Parser *p, AstWindow *window) {
    return parse_size(p, window) && parse_alignment(p, window);
}

static bool parse_hop(Parser *p, AstWindow *window) {
    TRY(parse_size(p, window));
    if (!take(p, "EVERY")) UNEXPECTED(p, "EVERY", "the form is [HOP 10 MINUTES EVERY 1 MINUTE]");
    return (window->every = parse_duration(p)) && parse_alignment(p, window);
}

typedef struct WindowForm {
    const char *phrase;
    AstWindowKind kind;
    bool (*parse_rest)(Parser *p, AstWindow *window);
    const char *example;
} WindowForm;

/* A phrase comes before any that it starts with. */
static const WindowForm FORMS[] = {
    {"NOW", AST_WINDOW_NOW, NULL, "write [NOW]"},
    {"UNBOUNDED", AST_WINDOW_UNBOUNDED, NULL, "write [UNBOUNDED]"},
    {"RANGE UNBOUNDED", AST_WINDOW_UNBOUNDED, NULL, "write [UNBOUNDED]"},
    {"ROWS UNBOUNDED", AST_WINDOW_UNBOUNDED, NULL, "write [UNBOUNDED]"},
    {"RANGE", AST_WINDOW_RANGE, parse_size, "write it as [RANGE 10 MINUTES]"},
    {"ROWS", AST_WINDOW_ROWS, parse_rows, "write it as [PARTITION BY key ROWS 10 RANGE 1 HOUR], or just [ROWS 10]"},
    {"FIRST", AST_WINDOW_FIRST, parse_first, "write it as [PARTITION BY key FIRST WITHIN 1 HOUR]"},
    {"UNTIL", AST_WINDOW_UNTIL, parse_until, "write it as [UNTIL other USING (key)]"},
    {"SHIFT", AST_WINDOW_SHIFT, parse_size, "write it as [SHIFT 10 MINUTES]"},
    {"AFTER", AST_WINDOW_AFTER, parse_size, "write it as [AFTER 10 MINUTES]"},
    {"TUMBLE", AST_WINDOW_TUMBLE, parse_tumble,
     "write it as [TUMBLE 1 DAY OFFSET 6 HOURS TIME ZONE 'Europe/Berlin'], or just [TUMBLE 1 DAY]"},
    {"HOP", AST_WINDOW_HOP, parse_hop, "write it as [HOP 10 MINUTES EVERY 1 MINUTE]"},
    {"SESSION", AST_WINDOW_SESSION, parse_size, "write it as [SESSION 30 MINUTES]"},
};

bool is_window_word(const Parser *p, const Token *token) {
    for (const WindowForm *form = FORMS; form < FORMS + COUNT_OF(FORMS); form++) {
        if (phrase_match(p, token, form->phrase)) return true;
    }
    return false;
}

static bool parse_bracketed(Parser *p, AstWindow *window) {
    const Token *first = p->next;
    if (take(p, "PARTITION BY")) TRY(parse_expr_list(p, &window->partition_by));
    TRY(reject_foreign(p, PLACE_WINDOW));
    const WindowForm *form = FORMS;
    while (!take(p, form->phrase)) {
        if (++form == FORMS + COUNT_OF(FORMS)) {
            UNEXPECTED(p, "a window",
                       "a window starts with NOW, RANGE, UNBOUNDED, ROWS, PARTITION BY, FIRST WITHIN, UNTIL, SHIFT, "
                       "AFTER, TUMBLE, HOP or SESSION");
        }
    }
    window->kind = form->kind;
    if (window->partition_by.count && form->kind != AST_WINDOW_ROWS && form->kind != AST_WINDOW_FIRST) {
        SYNTAX_ERROR(p, span_since(p, first), "leave it out, and put the keys in GROUP BY",
                     "PARTITION BY goes only with ROWS n and FIRST WITHIN");
    }
    if (form->parse_rest) TRY(form->parse_rest(p, window));
    TRY(reject_foreign(p, PLACE_WINDOW));
    if (!take(p, "]")) UNEXPECTED(p, "\"]\"", form->example);
    return true;
}

static bool parse_keep(Parser *p, AstWindow *window) {
    const Token *amount = p->next;
    if (take(p, "ALL ROWS") || take(p, "ALL")) {
        window->kind = AST_WINDOW_UNBOUNDED;
    } else if (amount->kind == TOKEN_NUMBER &&
               (phrase_match(p, amount + 1, "ROWS") || phrase_match(p, amount + 1, "ROW"))) {
        window->kind = AST_WINDOW_ROWS;
        TRY(parse_row_count(p, window));
        p->next++;
        if (take(p, "PER (")) TRY(parse_expr_list(p, &window->partition_by) && expect_phrase(p, ")"));
    } else {
        window->kind = AST_WINDOW_RANGE;
        TRY(parse_size(p, window));
        if (p->next == amount + 1) UNEXPECTED(p, "ROWS or a unit", "write KEEP 10 ROWS, KEEP 30 SECONDS or KEEP ALL");
    }
    if (next_is(p, "PER (")) SYNTAX_ERROR(p, token_span(p, p->next), "leave it out", "PER goes only with KEEP n ROWS");
    return true;
}

bool parse_windows(Parser *p, AstFrom *from) {
    while (next_is(p, "[") || next_is(p, "KEEP")) {
        const Token *first = p->next;
        AstWindow window = {0};
        TRY(reject_foreign(p, PLACE_WINDOW));
        p->next++;
        TRY(first->kind == TOKEN_SYMBOL ? parse_bracketed(p, &window) : parse_keep(p, &window));
        window.span = span_since(p, first);
        TRY(branch_grow(p) && list_push(p->cx, &from->windows, window));
    }
    return true;
}
