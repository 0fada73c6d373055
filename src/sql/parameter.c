/* $1, $2, …: each becomes a constant of the tree, so a value is never read as SQL. */
#include "column/parse.h"
#include "sql/grammar.h"

enum { MOST_PARAMETERS = 65535 };

static bool take_index(Parser *p, size_t *index) {
    Span span = token_span(p, p->next++);
    Value number;
    if (!p->parameters) {
        SYNTAX_ERROR(p, span, "write the value itself, or give it through a driver or weir_statement_run",
                     "nothing gives this parameter a value");
    }
    if (!value_parse(TYPE(BIGINT), p->script->text + span.offset + 1, span.length - 1, &number) || number.integer < 1 ||
        number.integer > MOST_PARAMETERS) {
        SYNTAX_ERROR(p, span, NULL, "parameters run from $1 to $%d", MOST_PARAMETERS);
    }
    *index = (size_t)number.integer - 1;
    p->parameters->count = MAX(p->parameters->count, *index + 1);
    return true;
}

AstExpr *parse_parameter(Parser *p) {
    Span span = token_span(p, p->next);
    size_t index;
    TRY(take_index(p, &index));
    const SqlParameters *parameters = p->parameters;
    /* Where a number must be a constant, NULL cannot stand in for it. */
    const char *stand_in = parameters->types && type_is_numeric(parameters->types[index]) ? "1" : NULL;
    const char *text = parameters->texts ? parameters->texts[index] : stand_in;
    AstExpr *value = text ? ast_text_node(p, AST_STRING, text, span) : ast_node(p, AST_NULL, span);
    if (!value || !parameters->types) return value;
    Type type = parameters->types[index];
    if (type.id == TYPE_NULL) {
        if (!parameters->texts) value->inferred_type = &parameters->types[index];
        return value;
    }
    AstExpr *cast = ast_node(p, AST_CAST, span);
    TRY(cast && ast_append(p, &cast->args, value));
    cast->type = type.id == TYPE_DECIMAL ? decimal_for(text ? text : "1") : type;
    return cast;
}

bool take_parameter_text(Parser *p, Type usual, const char *stand_in, AstName *value) {
    *value = (AstName){stand_in, token_span(p, p->next)};
    size_t index;
    TRY(take_index(p, &index));
    const SqlParameters *parameters = p->parameters;
    if (parameters->texts) {
        if (!parameters->texts[index]) FAIL_AT(p->cx, WEIR_ERROR_QUERY, value->span, "this parameter cannot be NULL");
        value->text = parameters->texts[index];
    } else if (parameters->types && parameters->types[index].id == TYPE_NULL) {
        parameters->types[index] = usual;
    }
    return true;
}
