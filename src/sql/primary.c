/* What operators apply to: columns, calls, parentheses, CASE, and the functions that have a syntax of their own. */
#include "sql/grammar.h"

static AstExpr *parse_query_node(Parser *p, AstExprKind kind, const Token *first) {
    AstQuery *query = parse_subquery(p);
    AstExpr *node = query ? ast_node(p, kind, span_since(p, first)) : NULL;
    TRY(node);
    node->query = query;
    return node;
}

static AstExpr *parse_parentheses(Parser *p, const Token *first) {
    size_t nodes_before = p->nodes;
    AstExprs row = {0};
    TRY(parse_expr_list(p, &row) && expect_phrase(p, ")"));
    return row.count == 1 ? row.items[0] : parse_row_test(p, row, p->nodes - nodes_before, first);
}

static AstExpr *parse_case(Parser *p, const Token *first) {
    size_t nodes_before = p->nodes;
    AstExpr *subject = NULL;
    if (!next_is(p, "WHEN")) TRY(subject = parse_expr(p));
    size_t weight = p->nodes - nodes_before;
    AstExprs args = {0};
    TRY(expect_phrase(p, "WHEN"));
    do {
        AstExpr *when = parse_expr(p);
        TRY(when && ast_share(p, weight, span_since(p, first)));
        TRY(ast_append(p, &args, subject ? AST_CALL_OF(p, "=", when->span, subject, when) : when));
        TRY(expect_phrase(p, "THEN") && ast_append(p, &args, parse_expr(p)));
    } while (take(p, "WHEN"));
    TRY(ast_append(p, &args, take(p, "ELSE") ? parse_expr(p) : ast_node(p, AST_NULL, span_since(p, first))));
    if (!take(p, "END")) UNEXPECTED(p, "END", "the form is CASE WHEN … THEN … [ELSE …] END");
    return ast_call(p, "case", span_since(p, first), args.items, args.count);
}

static AstExpr *parse_cast(Parser *p, const Token *first) {
    AstExpr *operand = parse_expr(p);
    TRY(operand);
    if (!take(p, "AS")) UNEXPECTED(p, "AS", "the form is CAST(value AS type)");
    AstExpr *cast = parse_cast_type(p, operand, phrase_match(p, first, "TRY_CAST") != 0, first);
    TRY(cast && expect_phrase(p, ")"));
    cast->span = span_since(p, first);
    return cast;
}

static AstExpr *close_call(Parser *p, const char *name, AstExprs args, const Token *first) {
    TRY(expect_phrase(p, ")"));
    return ast_call(p, name, span_since(p, first), args.items, args.count);
}

static AstExpr *parse_extract(Parser *p, const Token *first) {
    AstName field;
    AstExprs args = {0};
    TRY(p->next->kind == TOKEN_STRING ? take_value(p, &field) : parse_name(p, "a field such as HOUR", &field));
    if (!take(p, "FROM")) UNEXPECTED(p, "FROM", "the form is EXTRACT(HOUR FROM ts)");
    TRY(ast_append(p, &args, ast_text_node(p, AST_STRING, field.text, field.span)) &&
        ast_append(p, &args, parse_expr(p)));
    return close_call(p, "date_part", args, first);
}

static AstExpr *parse_substring(Parser *p, const Token *first) {
    AstExprs args = {0};
    TRY(parse_expr_list(p, &args));
    if (args.count == 1 && (next_is(p, "FROM") || next_is(p, "FOR"))) {
        TRY(ast_append(p, &args,
                       take(p, "FROM") ? parse_expr(p) : ast_text_node(p, AST_NUMBER, "1", span_since(p, first))));
        if (take(p, "FOR")) TRY(ast_append(p, &args, parse_expr(p)));
    }
    return close_call(p, "substring", args, first);
}

static AstExpr *parse_position(Parser *p, const Token *first) {
    AstExprs args = {0};
    AstExpr *part = parse_term(p);
    TRY(part);
    if (!take(p, "IN")) UNEXPECTED(p, "IN", "the form is POSITION(part IN text), or strpos(text, part)");
    TRY(ast_append(p, &args, parse_term(p)) && ast_append(p, &args, part));
    return close_call(p, "strpos", args, first);
}

static AstExpr *parse_overlay(Parser *p, const Token *first) {
    AstExprs args = {0};
    TRY(parse_expr_list(p, &args));
    if (args.count == 1 && take(p, "PLACING")) {
        TRY(ast_append(p, &args, parse_expr(p)) && expect_phrase(p, "FROM") && ast_append(p, &args, parse_expr(p)));
        if (take(p, "FOR")) TRY(ast_append(p, &args, parse_expr(p)));
    }
    return close_call(p, "overlay", args, first);
}

static AstExpr *parse_trim(Parser *p, const Token *first) {
    const char *name = take(p, "LEADING") ? "ltrim" : take(p, "TRAILING") ? "rtrim" : NULL;
    if (!name) take(p, "BOTH");
    AstExprs args = {0};
    if (!next_is(p, "FROM")) TRY(parse_expr_list(p, &args));
    if (args.count <= 1 && take(p, "FROM")) {
        AstExpr *characters = args.count ? args.items[--args.count] : NULL;
        TRY(ast_append(p, &args, parse_expr(p)));
        if (characters) TRY(ast_append(p, &args, characters));
    }
    return close_call(p, name ? name : "btrim", args, first);
}

static bool parse_arguments(Parser *p, AstExpr *call) {
    if (take(p, ")") || (phrase_match(p, p->next - 2, "COUNT") && take(p, "* )"))) return true;
    call->distinct = take(p, "DISTINCT");
    if (!call->distinct && !next_is(p, "ALL )")) take(p, "ALL");
    TRY(parse_expr_list(p, &call->args));
    if (next_is(p, "ORDER BY")) {
        SYNTAX_ERROR(p, token_span(p, p->next),
                     "first and last go by time; for another order use arg_min(value, key) or arg_max(value, key)",
                     "Weir has no ORDER BY inside a call");
    }
    return expect_phrase(p, ")");
}

static AstExpr *parse_call_clauses(Parser *p, AstExpr *call, const Token *first) {
    TRY(call);
    if (take(p, "FILTER (")) {
        TRY(expect_phrase(p, "WHERE"));
        TRY((call->filter = parse_expr(p)) && expect_phrase(p, ")"));
    }
    if (take(p, "OVER")) TRY(call->over = parse_over(p));
    call->span = span_since(p, first);
    return call;
}

/* percentile_cont(fraction) WITHIN GROUP (ORDER BY x) is quantile_cont(x, fraction). */
static AstExpr *parse_percentile(Parser *p, const Token *first) {
    const char *form = "the form is percentile_cont(0.9) WITHIN GROUP (ORDER BY x), in ascending order";
    AstExpr *fraction = parse_expr(p);
    TRY(fraction);
    if (!take(p, ") WITHIN GROUP ( ORDER BY")) UNEXPECTED(p, "\")\" and WITHIN GROUP", form);
    AstExpr *value = parse_expr(p);
    TRY(value);
    take(p, "ASC");
    if (!take(p, ")")) UNEXPECTED(p, "\")\"", form);
    const char *name = phrase_match(p, first, "PERCENTILE_CONT") ? "quantile_cont" : "quantile_disc";
    return parse_call_clauses(p, AST_CALL_OF(p, name, span_since(p, first), value, fraction), first);
}

static AstExpr *parse_call(Parser *p, const Token *first) {
    AstExpr *call = ast_text_node(p, AST_CALL, token_value(p->cx, p->script, first), token_span(p, first));
    return call && parse_arguments(p, call) ? parse_call_clauses(p, call, first) : NULL;
}

static AstExpr *parse_column(Parser *p) {
    AstName qualifier = {0}, name;
    skip_column_schema(p);
    const Token *first = p->next;
    TRY(take_value(p, &name));
    if (take(p, ".")) {
        qualifier = name;
        TRY(parse_label(p, "a column after the dot", &name));
    }
    if (next_is(p, ".")) {
        SYNTAX_ERROR(p, token_span(p, p->next), "for a field of a JSON column, write column -> 'a' ->> 'b'",
                     "a column's name has at most one dot");
    }
    AstExpr *column = ast_text_node(p, AST_COLUMN, name.text, span_since(p, first));
    TRY(column);
    column->qualifier = qualifier.text;
    return column;
}

/* Each starts after its phrase. */
typedef AstExpr *FormParser(Parser *p, const Token *first);

static const struct {
    const char *phrase;
    FormParser *parse;
} FORMS[] = {
    {"(", parse_parentheses},
    {"CASE", parse_case},
    {"CAST (", parse_cast},
    {"TRY_CAST (", parse_cast},
    {"EXTRACT (", parse_extract},
    {"SUBSTRING (", parse_substring},
    {"POSITION (", parse_position},
    {"OVERLAY (", parse_overlay},
    {"TRIM (", parse_trim},
    {"PERCENTILE_CONT (", parse_percentile},
    {"PERCENTILE_DISC (", parse_percentile},
};

static const char *const CALLS_WITHOUT_PARENTHESES[] = {"CURRENT_DATE", "CURRENT_TIME", "CURRENT_TIMESTAMP",
                                                        "LOCALTIMESTAMP"};

static AstExpr *parse_nested(Parser *p, FormParser *parse, const Token *first) {
    TRY(parser_descend(p));
    AstExpr *expr = parse(p, first);
    TRY(expr && (parse == parse_parentheses || branch_grow(p)));
    p->depth--;
    return expr;
}

AstExpr *parse_primary(Parser *p) {
    const Token *first = p->next;
    if (first->kind == TOKEN_PARAMETER) return parse_parameter(p);
    if (next_is_literal(p)) return parse_literal(p);
    if (next_is_subquery(p)) return parse_query_node(p, AST_SUBQUERY, first);
    if (next_is(p, "EXISTS (") && take(p, "EXISTS")) return parse_query_node(p, AST_EXISTS, first);
    for (size_t i = 0; i < COUNT_OF(FORMS); i++) {
        if (take(p, FORMS[i].phrase)) return parse_nested(p, FORMS[i].parse, first);
    }
    TRY(reject_foreign(p, PLACE_EXPRESSION));
    if (!token_is_name(first) || next_is(p, "GROUP BY") || next_is(p, "ORDER BY")) {
        UNEXPECTED(p, "an expression", next_is(p, "SELECT") ? "a subquery goes in parentheses of its own" : NULL);
    }
    if (phrase_match(p, first + 1, "(")) {
        p->next += 2;
        return parse_nested(p, parse_call, first);
    }
    for (size_t i = 0; i < COUNT_OF(CALLS_WITHOUT_PARENTHESES); i++) {
        const char *name = CALLS_WITHOUT_PARENTHESES[i];
        if (take(p, name)) return ast_call(p, name, token_span(p, first), NULL, 0);
    }
    return parse_column(p);
}
