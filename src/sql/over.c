/* ORDER BY lists, OVER (…) and the WINDOW clause. */
#include "base/name.h"
#include "sql/grammar.h"

bool parse_order_list(Parser *p, AstOrders *orders) {
    do {
        AstOrder order = {.expr = parse_expr(p)};
        TRY(order.expr);
        order.descending = !take(p, "ASC") && take(p, "DESC");
        order.nulls_first = take(p, "NULLS FIRST") || (!take(p, "NULLS LAST") && order.descending);
        TRY(list_push(p->cx, orders, order));
    } while (take(p, ","));
    return true;
}

static bool parse_frame_start(Parser *p, AstOver *over) {
    const Token *first = p->next;
    if (take(p, "UNBOUNDED PRECEDING")) return true;
    if (take(p, "CURRENT ROW"))
        return (over->preceding = ast_text_node(p, AST_NUMBER, "0", span_since(p, first))) != NULL;
    TRY(over->preceding = parse_term(p));
    if (!take(p, "PRECEDING")) UNEXPECTED(p, "PRECEDING", "a frame starts at the current row or before it");
    return true;
}

static bool parse_frame(Parser *p, AstOver *over) {
    bool has_end = take(p, "BETWEEN");
    TRY(parse_frame_start(p, over));
    if (!has_end) return true;
    TRY(expect_phrase(p, "AND"));
    over->to_end = (!over->preceding || over->unit == AST_FRAME_ROWS) && take(p, "UNBOUNDED FOLLOWING");
    if (over->to_end || take(p, "CURRENT ROW")) return true;
    if (over->unit != AST_FRAME_ROWS)
        SYNTAX_ERROR(p, token_span(p, p->next), "use ROWS, or reverse the ORDER BY",
                     "a RANGE frame must end at the current row");
    AstExpr *rows = parse_term(p);
    TRY(rows);
    if (take(p, "PRECEDING"))
        over->ends_before = rows;
    else if (take(p, "FOLLOWING"))
        over->ends_after = rows;
    else
        UNEXPECTED(p, "PRECEDING or FOLLOWING", NULL);
    return true;
}

static bool next_is_frame(const Parser *p) {
    return next_is(p, "ROWS") || next_is(p, "RANGE") || next_is(p, "GROUPS");
}

static bool parse_specification(Parser *p, NamedOver *named) {
    AstOver *over = named->over;
    TRY(expect_phrase(p, "("));
    if (token_is_name(p->next) && !phrase_match(p, p->next + 1, "BY") && !next_is_frame(p))
        TRY(take_value(p, &named->base));
    if (take(p, "PARTITION BY")) TRY(parse_expr_list(p, &over->partition_by));
    if (take(p, "ORDER BY")) TRY(parse_order_list(p, &over->order_by));
    if (next_is(p, "GROUPS")) SYNTAX_ERROR(p, token_span(p, p->next), "use ROWS or RANGE", "Weir has no GROUPS frames");
    named->has_frame = next_is_frame(p);
    if (take(p, "ROWS"))
        over->unit = AST_FRAME_ROWS;
    else
        take(p, "RANGE");
    if (named->has_frame) TRY(parse_frame(p, over));
    if (!take(p, ")")) UNEXPECTED(p, "\")\"", "the form is OVER (PARTITION BY … ORDER BY … ROWS n PRECEDING)");
    return true;
}

AstOver *parse_over(Parser *p) {
    const Token *first = p->next - 1;
    NamedOver use = {.over = NEW(p->cx, AstOver)};
    TRY(use.over);
    TRY(token_is_name(p->next) ? take_value(p, &use.base) : parse_specification(p, &use));
    use.over->span = span_since(p, first);
    if (use.base.text) TRY(list_push(p->cx, &p->overs.unresolved, use));
    return use.over;
}

static const NamedOver *find_definition(Parser *p, const char *name) {
    FOR_EACH (definition, p->overs.definitions) {
        if (name_equal(definition->name.text, name)) return definition;
    }
    return NULL;
}

static bool inherit(Parser *p, NamedOver *heir) {
    AstName name = heir->base;
    const NamedOver *base = find_definition(p, name.text);
    if (!base)
        SYNTAX_ERROR(p, name.span, "define it after HAVING: WINDOW name AS (PARTITION BY …)",
                     "there is no window \"%s\"", name.text);
    AstOver *over = heir->over;
    if (over->partition_by.count || (over->order_by.count && base->over->order_by.count) ||
        (heir->has_frame && base->has_frame)) {
        SYNTAX_ERROR(p, name.span, "add only an ORDER BY or a frame that it lacks",
                     "the clauses of window \"%s\" cannot be overridden", name.text);
    }
    TRY(ast_share(p, base->weight, name.span));
    heir->weight += base->weight;
    over->partition_by = base->over->partition_by;
    if (!over->order_by.count) over->order_by = base->over->order_by;
    if (base->has_frame) {
        heir->has_frame = true;
        over->unit = base->over->unit;
        over->preceding = base->over->preceding;
        over->ends_before = base->over->ends_before;
        over->ends_after = base->over->ends_after;
        over->to_end = base->over->to_end;
    }
    return true;
}

static bool parse_definition(Parser *p) {
    const Token *first = p->next;
    size_t nodes_before = p->nodes;
    NamedOver definition = {.over = NEW(p->cx, AstOver)};
    TRY(definition.over && parse_name(p, "a name for the window", &definition.name));
    if (find_definition(p, definition.name.text)) {
        SYNTAX_ERROR(p, definition.name.span, "give this one another name", "window \"%s\" is defined twice",
                     definition.name.text);
    }
    TRY(expect_phrase(p, "AS") && parse_specification(p, &definition));
    definition.over->span = span_since(p, first);
    /* Each use shares these expressions, so nesting could make the tree a cycle, or deeper than its text. */
    for (const Token *token = first + 1; token < p->next; token++) {
        bool is_over = phrase_match(p, token - 1, ") OVER");
        if (is_over || phrase_match(p, token, "SELECT") || phrase_match(p, token, "VALUES (")) {
            SYNTAX_ERROR(p, token_span(p, token), "compute that value in FROM",
                         "a WINDOW clause cannot hold OVER or a subquery");
        }
    }
    definition.weight = p->nodes - nodes_before;
    if (definition.base.text) TRY(inherit(p, &definition));
    return list_push(p->cx, &p->overs.definitions, definition);
}

bool parse_window_clause(Parser *p) {
    do TRY(parse_definition(p));
    while (take(p, ","));
    return true;
}

bool resolve_overs(Parser *p) {
    FOR_EACH (use, p->overs.unresolved) TRY(inherit(p, use));
    p->overs.unresolved.count = 0;
    return true;
}
