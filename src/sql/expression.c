/* Operators, by precedence climbing at PostgreSQL's levels. All of them become calls. */
#include "sql/grammar.h"

typedef enum Level {
    LEVEL_OR,
    LEVEL_AND,
    LEVEL_NOT,
    LEVEL_IS,
    LEVEL_COMPARE,
    LEVEL_MATCH,
    LEVEL_OTHER,
    LEVEL_ADD,
    LEVEL_MULTIPLY,
    LEVEL_POWER,
    LEVEL_ZONE,
    LEVEL_SIGN,
    LEVEL_CAST,
} Level;

/* The left side of an operator. */
typedef struct Operand {
    AstExpr *expr;
    const Token *first;
    size_t weight; /* its nodes */
} Operand;

typedef struct Operator Operator;
struct Operator {
    const char *phrase;
    const char *name;
    AstExpr *(*parse_rest)(Parser *p, const Operator *op, Operand left);
    Level level;
    bool is_negated;
};

static AstExpr *parse_level(Parser *p, Level lowest);

AstExpr *ast_node(Parser *p, AstExprKind kind, Span span) {
    AstExpr *node = NEW(p->cx, AstExpr);
    TRY(node);
    node->kind = kind;
    node->span = span;
    p->nodes++;
    return node;
}

AstExpr *ast_text_node(Parser *p, AstExprKind kind, const char *text, Span span) {
    AstExpr *node = text ? ast_node(p, kind, span) : NULL;
    TRY(node);
    node->text = text;
    return node;
}

bool ast_append(Parser *p, AstExprs *list, AstExpr *expr) {
    return expr && list_push(p->cx, list, expr);
}

AstExpr *ast_call(Parser *p, const char *name, Span span, AstExpr *const *args, size_t count) {
    for (size_t i = 0; i < count; i++) TRY(args[i]);
    AstExpr *call = ast_text_node(p, AST_CALL, name, span);
    TRY(call);
    for (size_t i = 0; i < count; i++) TRY(ast_append(p, &call->args, args[i]));
    return call;
}

bool ast_share(Parser *p, size_t weight, Span span) {
    p->nodes += weight;
    if (p->nodes <= p->node_limit) return true;
    SYNTAX_ERROR(p, span, "compute the repeated value once, in a subquery in FROM",
                 "this expression is too large once its shorthands are written out");
}

/* One condition stands for itself. */
static AstExpr *combine(Parser *p, const char *name, AstExprs conditions, Span span) {
    return conditions.count == 1 ? conditions.items[0] : ast_call(p, name, span, conditions.items, conditions.count);
}

static AstExpr *negate(Parser *p, AstExpr *condition) {
    return condition ? AST_CALL_OF(p, "not", condition->span, condition) : NULL;
}

static AstExpr *parse_binary(Parser *p, const Operator *op, Operand left) {
    AstExpr *right = parse_level(p, op->level + 1);
    return AST_CALL_OF(p, op->name, span_since(p, left.first), left.expr, right);
}

static AstExpr *parse_postfix(Parser *p, const Operator *op, Operand left) {
    return AST_CALL_OF(p, op->name, span_since(p, left.first), left.expr);
}

/* A run of AND, or of OR, is one node however long it is. */
static AstExpr *parse_run(Parser *p, const Operator *op, Operand left) {
    AstExpr *run = parse_binary(p, op, left);
    TRY(run);
    while (take(p, op->phrase)) TRY(ast_append(p, &run->args, parse_level(p, op->level + 1)));
    run->span = span_since(p, left.first);
    return run;
}

static AstExpr *parse_in_subquery(Parser *p, AstExprs row, const Token *first) {
    AstQuery *query = parse_subquery(p);
    AstExpr *in = query ? ast_node(p, AST_IN_SUBQUERY, span_since(p, first)) : NULL;
    TRY(in);
    in->args = row;
    in->query = query;
    return in;
}

static AstExpr *parse_in(Parser *p, const Operator *op, Operand left) {
    AstExprs args = {0};
    TRY(ast_append(p, &args, left.expr));
    if (next_is_subquery(p)) return parse_in_subquery(p, args, left.first);
    if (next_is(p, "[")) UNEXPECTED(p, "\"(\"", "the form is IN (a, b, …)");
    TRY(expect_phrase(p, "(") && parser_descend(p) && parse_expr_list(p, &args) && expect_phrase(p, ")"));
    p->depth--;
    return ast_call(p, op->name, span_since(p, left.first), args.items, args.count);
}

static AstExpr *parse_comparison(Parser *p, const Operator *op, Operand left) {
    const Token *quantifier = p->next;
    bool is_all = next_is(p, "ALL (");
    if (!is_all && !next_is(p, "ANY (") && !next_is(p, "SOME (")) return parse_binary(p, op, left);
    p->next++;
    if (strcmp(op->name, is_all ? "<>" : "=") != 0 || !next_is_subquery(p)) {
        SYNTAX_ERROR(p, token_span(p, quantifier), "use IN (…) or EXISTS, or compare with (SELECT max(x) …)",
                     "ANY and ALL go only in = ANY (query) and <> ALL (query)");
    }
    AstExpr *in = parse_in(p, op, left);
    return is_all ? negate(p, in) : in;
}

static AstExpr *within(Parser *p, AstExpr *subject, AstExpr *low, AstExpr *high, Span span) {
    return AST_CALL_OF(p, "and", span, AST_CALL_OF(p, ">=", span, subject, low),
                       AST_CALL_OF(p, "<=", span, subject, high));
}

static AstExpr *parse_between(Parser *p, const Operator *op, Operand left) {
    bool is_symmetric = take(p, "SYMMETRIC");
    size_t nodes_before = p->nodes - left.weight;
    AstExpr *low = parse_level(p, op->level + 1);
    TRY(low && expect_phrase(p, "AND"));
    AstExpr *high = parse_level(p, op->level + 1);
    Span span = span_since(p, left.first);
    TRY(high && ast_share(p, left.weight, span));
    AstExpr *ascending = within(p, left.expr, low, high, span);
    if (!ascending || !is_symmetric) return ascending;
    TRY(ast_share(p, p->nodes - nodes_before, span));
    return AST_CALL_OF(p, "or", span, ascending, within(p, left.expr, high, low, span));
}

static AstExpr *parse_like(Parser *p, const Operator *op, Operand left) {
    AstExpr *like = parse_binary(p, op, left);
    TRY(like);
    if (take(p, "ESCAPE")) TRY(ast_append(p, &like->args, parse_level(p, op->level + 1)));
    like->span = span_since(p, left.first);
    return like;
}

/* Each step of '{a,0,b}' becomes an argument. */
static AstExpr *parse_json_path(Parser *p, const Operator *op, Operand left) {
    AstName path;
    AstExprs args = {0};
    TRY(parse_string(p, "a path such as '{a,0}'", &path) && ast_append(p, &args, left.expr));
    const char *close = strchr(path.text, '}');
    if (*path.text != '{' || !close || close[1] || strpbrk(path.text + 1, "{\"\\"))
        SYNTAX_ERROR(p, path.span, "for any other key, go step by step with ->",
                     "a path is plain keys and indexes, as in '{a,0}'");
    for (const char *step = path.text + 1; step < close;) {
        step += strspn(step, " ");
        size_t length = strcspn(step, ",}"), kept = length;
        while (kept && step[kept - 1] == ' ') kept--;
        TRY(ast_append(p, &args, ast_text_node(p, AST_STRING, arena_string(p->cx, step, kept), path.span)));
        step += length + 1;
    }
    return ast_call(p, op->name, span_since(p, left.first), args.items, args.count);
}

static AstExpr *parse_cast_operator(Parser *p, const Operator *op, Operand left) {
    (void)op;
    return parse_cast_type(p, left.expr, false, left.first);
}

static AstExpr *reject_is(Parser *p, const Operator *op, Operand left) {
    (void)op, (void)left;
    take(p, "NOT");
    UNEXPECTED(p, "NULL, TRUE, FALSE or DISTINCT FROM after IS", "to compare values, write = or <>");
}

/* A phrase comes before any that it starts with. */
static const Operator OPERATORS[] = {
    {"OR", "or", parse_run, LEVEL_OR, false},
    {"AND", "and", parse_run, LEVEL_AND, false},
    {"IS NULL", "is null", parse_postfix, LEVEL_IS, false},
    {"IS NOT NULL", "is null", parse_postfix, LEVEL_IS, true},
    {"ISNULL", "is null", parse_postfix, LEVEL_IS, false},
    {"NOTNULL", "is null", parse_postfix, LEVEL_IS, true},
    {"IS UNKNOWN", "is null", parse_postfix, LEVEL_IS, false},
    {"IS NOT UNKNOWN", "is null", parse_postfix, LEVEL_IS, true},
    {"IS TRUE", "is true", parse_postfix, LEVEL_IS, false},
    {"IS NOT TRUE", "is true", parse_postfix, LEVEL_IS, true},
    {"IS FALSE", "is false", parse_postfix, LEVEL_IS, false},
    {"IS NOT FALSE", "is false", parse_postfix, LEVEL_IS, true},
    {"IS NOT DISTINCT FROM", "is not distinct from", parse_binary, LEVEL_IS, false},
    {"IS DISTINCT FROM", "is not distinct from", parse_binary, LEVEL_IS, true},
    {"IS", NULL, reject_is, LEVEL_IS, false},
    {"=", "=", parse_comparison, LEVEL_COMPARE, false},
    {"<>", "<>", parse_comparison, LEVEL_COMPARE, false},
    {"!=", "<>", parse_comparison, LEVEL_COMPARE, false},
    {"<", "<", parse_comparison, LEVEL_COMPARE, false},
    {"<=", "<=", parse_comparison, LEVEL_COMPARE, false},
    {">", ">", parse_comparison, LEVEL_COMPARE, false},
    {">=", ">=", parse_comparison, LEVEL_COMPARE, false},
    {"BETWEEN", NULL, parse_between, LEVEL_MATCH, false},
    {"NOT BETWEEN", NULL, parse_between, LEVEL_MATCH, true},
    {"IN", "in", parse_in, LEVEL_MATCH, false},
    {"NOT IN", "in", parse_in, LEVEL_MATCH, true},
    {"LIKE", "like", parse_like, LEVEL_MATCH, false},
    {"NOT LIKE", "like", parse_like, LEVEL_MATCH, true},
    {"ILIKE", "ilike", parse_like, LEVEL_MATCH, false},
    {"NOT ILIKE", "ilike", parse_like, LEVEL_MATCH, true},
    {"||", "||", parse_binary, LEVEL_OTHER, false},
    {"->", "->", parse_binary, LEVEL_OTHER, false},
    {"->>", "->>", parse_binary, LEVEL_OTHER, false},
    {"#>", "json_extract_path", parse_json_path, LEVEL_OTHER, false},
    {"#>>", "json_extract_path_text", parse_json_path, LEVEL_OTHER, false},
    {"~", "~", parse_binary, LEVEL_OTHER, false},
    {"~*", "~*", parse_binary, LEVEL_OTHER, false},
    {"!~", "!~", parse_binary, LEVEL_OTHER, false},
    {"!~*", "!~*", parse_binary, LEVEL_OTHER, false},
    {"+", "+", parse_binary, LEVEL_ADD, false},
    {"-", "-", parse_binary, LEVEL_ADD, false},
    {"*", "*", parse_binary, LEVEL_MULTIPLY, false},
    {"/", "/", parse_binary, LEVEL_MULTIPLY, false},
    {"%", "%", parse_binary, LEVEL_MULTIPLY, false},
    {"^", "^", parse_binary, LEVEL_POWER, false},
    {"**", "^", parse_binary, LEVEL_POWER, false},
    {"AT TIME ZONE", "at time zone", parse_binary, LEVEL_ZONE, false},
    {"::", NULL, parse_cast_operator, LEVEL_CAST, false},
};

static const Operator *next_operator(const Parser *p) {
    if (next_is(p, ",") || next_is(p, ")")) return NULL; /* what ends nearly every item of a long VALUES */
    for (const Operator *op = OPERATORS; op < OPERATORS + COUNT_OF(OPERATORS); op++) {
        if (next_is(p, op->phrase)) return op;
    }
    return NULL;
}

/* A minus goes into a literal, so that the least BIGINT can be written and a SHIFT is a constant. */
static AstExpr *apply_sign(Parser *p, AstExpr *operand, bool is_minus, Span span) {
    if (operand->kind != AST_NUMBER && operand->kind != AST_DURATION)
        return AST_CALL_OF(p, is_minus ? "-" : "+", span, operand);
    operand->span = span;
    if (!is_minus) return operand;
    if (operand->kind == AST_NUMBER) {
        TRY(operand->text = operand->text[0] == '-' ? operand->text + 1 : arena_printf(p->cx, "-%s", operand->text));
    } else if (operand->interval.ticks == INT64_MIN || operand->interval.months == INT64_MIN) {
        return AST_CALL_OF(p, "-", span, operand);
    } else {
        operand->interval = (Interval){.ticks = -operand->interval.ticks, .months = -operand->interval.months};
    }
    return operand;
}

static AstExpr *parse_prefixed(Parser *p) {
    const Token *first = p->next;
    bool is_not = take(p, "NOT"), is_minus = !is_not && take(p, "-");
    if (!is_not && !is_minus && !take(p, "+")) return parse_primary(p);
    TRY(parser_descend(p));
    AstExpr *operand = parse_level(p, is_not ? LEVEL_NOT : LEVEL_SIGN);
    TRY(operand && branch_grow(p));
    p->depth--;
    Span span = span_since(p, first);
    return is_not ? AST_CALL_OF(p, "not", span, operand) : apply_sign(p, operand, is_minus, span);
}

static AstExpr *parse_level(Parser *p, Level lowest) {
    unsigned outer = branch_open(p);
    size_t nodes_before = p->nodes;
    Operand left = {.first = p->next};
    TRY(left.expr = parse_prefixed(p));
    for (const Operator *op = next_operator(p), *previous = NULL; op && op->level >= lowest;
         previous = op, op = next_operator(p)) {
        if (previous && previous->level == LEVEL_COMPARE && op->level == LEVEL_COMPARE) {
            SYNTAX_ERROR(p, token_span(p, p->next), "write a < b AND b < c", "comparisons do not chain");
        }
        take(p, op->phrase);
        left.weight = p->nodes - nodes_before;
        left.expr = op->parse_rest(p, op, left);
        if (op->is_negated) left.expr = negate(p, left.expr);
        TRY(left.expr && branch_grow(p));
    }
    branch_close(p, outer);
    return left.expr;
}

AstExpr *parse_expr(Parser *p) {
    const Token *first = p->next;
    AstExpr *expr = parse_level(p, LEVEL_OR);
    if (expr) expr->written = span_since(p, first);
    return expr;
}

AstExpr *parse_term(Parser *p) {
    return parse_level(p, LEVEL_OTHER);
}

bool parse_expr_list(Parser *p, AstExprs *list) {
    do TRY(ast_append(p, list, parse_expr(p)));
    while (take(p, ","));
    return true;
}

/* Reads another row, and compares `row` with it field by field. */
static AstExpr *parse_equal_row(Parser *p, AstExprs row, const char *equals, const Token *first) {
    const Token *opener = p->next;
    AstExprs other = {0};
    TRY(expect_phrase(p, "(") && parse_expr_list(p, &other) && expect_phrase(p, ")"));
    if (other.count != row.count) {
        SYNTAX_ERROR(p, span_since(p, opener), "give both rows the same length",
                     "a row of %zu values is compared with one of %zu", row.count, other.count);
    }
    Span span = span_since(p, first);
    for (size_t i = 0; i < row.count; i++)
        TRY(other.items[i] = AST_CALL_OF(p, equals, span, row.items[i], other.items[i]));
    return combine(p, "and", other, span);
}

static AstExpr *parse_row_in(Parser *p, AstExprs row, size_t weight, const Token *first) {
    if (next_is_subquery(p)) return parse_in_subquery(p, row, first);
    AstExprs choices = {0};
    TRY(expect_phrase(p, "("));
    do TRY(ast_append(p, &choices, parse_equal_row(p, row, "=", first)) && ast_share(p, weight, span_since(p, first)));
    while (take(p, ","));
    TRY(expect_phrase(p, ")"));
    return combine(p, "or", choices, span_since(p, first));
}

AstExpr *parse_row_test(Parser *p, AstExprs row, size_t weight, const Token *first) {
    const Operator *op = next_operator(p);
    const char *name = op && op->name ? op->name : "";
    bool is_in = strcmp(name, "in") == 0, is_unequal = strcmp(name, "<>") == 0;
    if (!op || (!is_in && !is_unequal && strcmp(name, "=") != 0 && strcmp(name, "is not distinct from") != 0)) {
        const char *hint = op ? "for an order, write a < x OR (a = x AND b < y)"
                           : first > p->tokens && phrase_match(p, first - 1, "DISTINCT")
                               ? "write SELECT DISTINCT a, b, in a subquery if you count its rows"
                               : "for a list of values, leave the parentheses out";
        SYNTAX_ERROR(p, span_since(p, first), hint, "a row goes only before =, <>, IN or IS DISTINCT FROM");
    }
    take(p, op->phrase);
    AstExpr *test =
        is_in ? parse_row_in(p, row, weight, first) : parse_equal_row(p, row, is_unequal ? "=" : name, first);
    TRY(test && branch_grow(p));
    return op->is_negated || is_unequal ? negate(p, test) : test;
}
