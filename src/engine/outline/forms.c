#include "engine/outline/forms.h"

#include "expr/aggregate.h"

void json_open_span(Json *json, const char *key, Span span) {
    json_open(json, key, '{');
    json_put_number(json, "from", span.offset);
    json_put_number(json, "to", (int64_t)span_end(span));
}

void json_put_span(Json *json, const char *key, Span span) {
    if (!span.script) return;
    json_open_span(json, key, span);
    json_close(json, '}');
}

void json_put_name(Json *json, const char *key, AstName name) {
    if (!name.text) return;
    json_open_span(json, key, name.span);
    json_put_string(json, "text", name.text);
    json_close(json, '}');
}

static Span span_over(Span first, Span last) {
    return span_between(first.script, first.offset, span_end(last));
}

static Span item_span(const AstItem *item) {
    return item->alias.text ? span_over(item->expr->written, item->alias.span) : item->expr->written;
}

/* Where the last token that starts before `limit` ends, looking from `at` on. */
static size_t end_before(const Script *script, size_t at, size_t limit) {
    for (Token token; (token = token_at(script, at)).offset < limit;) at = token_end(token);
    return at;
}

/* Past the parenthesis that closes a list, given the end of its last item. */
static size_t past_list(const Script *script, size_t at) {
    for (Token token; (token = token_at(script, at)).kind != TOKEN_END;) {
        at = token_end(token);
        if (token_spells(script, token, ")")) break;
    }
    return at;
}

/* ---- What forms can show ---- */

static bool is_chain_of_names(const AstFrom *from) {
    if (from->kind == AST_FROM_NAME) return !from->column_aliases.count;
    return from->kind == AST_FROM_JOIN && !from->natural && from->right->kind == AST_FROM_NAME &&
           is_chain_of_names(from->right) && is_chain_of_names(from->left);
}

static bool is_bare(const AstQuery *query) {
    return !query->with.count && !query->order_by.count && !query->has_limit && !query->offset && !query->emit;
}

static bool fits_forms(const AstQuery *query) {
    const AstFrom *from = query->select.from;
    TRY(query->kind == AST_SELECT && is_bare(query) && !query->select.distinct && query->select.written.from.script);
    TRY(!query->select.groups_by_all && !query->select.qualify);
    if (from->kind != AST_FROM_APPLY) return is_chain_of_names(from);
    return from->left->kind == AST_FROM_NAME && !from->windows.count;
}

/* A union's form lists its inputs and nothing else, so each branch must be all of one input. */
static bool is_union_of_names(const AstQuery *query) {
    if (query->kind == AST_UNION)
        return query->all && is_bare(query) && is_union_of_names(query->left) && is_union_of_names(query->right);
    const AstSelect *select = &query->select;
    return fits_forms(query) && select->from->kind == AST_FROM_NAME && select->items.count == 1 &&
           select->items.items[0].expr->kind == AST_STAR && !select->items.items[0].expr->args.count &&
           !select->where && !select->group_by.count && !select->having;
}

static bool has_aggregate(const AstExpr *expr) {
    if (expr->kind == AST_CALL && !expr->over && aggregate_find(expr->text)) return true;
    FOR_EACH (arg, expr->args) {
        if (has_aggregate(*arg)) return true;
    }
    return false;
}

/* ---- SELECT ---- */

static void put_window(Json *json, const AstWindow *window) {
    const char *kind = "other";
    if (window->kind == AST_WINDOW_UNBOUNDED) kind = "all";
    if (window->kind == AST_WINDOW_RANGE) kind = "range";
    if (window->kind == AST_WINDOW_ROWS && !window->size) kind = "rows";
    json_open_span(json, NULL, window->span);
    json_put_string(json, "kind", kind);
    if (window->size) json_put_span(json, "size", window->size->span);
    if (window->rows) json_put_number(json, "rows", window->rows);
    AstExprs keys = window->partition_by;
    if (keys.count)
        json_put_span(json, "partition", span_over(keys.items[0]->written, keys.items[keys.count - 1]->written));
    json_close(json, '}');
}

static void put_inputs(Json *json, const AstFrom *from) {
    const AstFrom *join = from->kind == AST_FROM_JOIN ? from : NULL, *input = join ? join->right : from;
    if (join) put_inputs(json, join->left);
    json_open_span(json, NULL, input->written);
    json_put_name(json, "name", input->name);
    json_put_name(json, "alias", input->alias);
    json_open(json, "windows", '[');
    FOR_EACH (window, input->windows) put_window(json, window);
    json_close(json, ']');
    if (join) {
        json_open(json, "join", '{');
        json_put_span(json, "words", join->written);
        if (join->on) json_put_span(json, "on", join->on->written);
        json_put_number(json, "end", (int64_t)span_end(join->span));
        json_close(json, '}');
    }
    json_close(json, '}');
}

static void put_clause(Json *json, const char *key, Span clause, size_t keywords) {
    if (!clause.script) return;
    Token token = token_at(clause.script, clause.offset);
    while (keywords--) token = token_at(clause.script, token_end(token));
    json_open_span(json, key, clause);
    json_put_span(json, "body", span_between(clause.script, token.offset, span_end(clause)));
    json_close(json, '}');
}

static void put_items(Json *json, AstItems items) {
    bool aggregates = false;
    json_open(json, "items", '[');
    FOR_EACH (item, items) {
        json_open_span(json, NULL, item_span(item));
        json_put_span(json, "expression", item->expr->written);
        json_put_name(json, "alias", item->alias);
        if (item->expr->kind == AST_COLUMN) json_put_string(json, "column", item->expr->text);
        json_put_flag(json, "star", item->expr->kind == AST_STAR);
        json_close(json, '}');
        aggregates |= has_aggregate(item->expr);
    }
    json_close(json, ']');
    json_put_flag(json, "aggregates", aggregates);
}

static void put_selects(Json *json, const AstQuery *query) {
    if (query->kind == AST_UNION) {
        put_selects(json, query->left);
        put_selects(json, query->right);
        return;
    }
    const AstSelect *select = &query->select;
    const AstFrom *apply = select->from->kind == AST_FROM_APPLY ? select->from : NULL;
    json_open_span(json, NULL, query->span);
    put_items(json, select->items);
    json_open(json, "inputs", '[');
    put_inputs(json, apply ? apply->left : select->from);
    json_close(json, ']');
    put_clause(json, "source", select->written.from, 1);
    put_clause(json, "where", select->written.where, 1);
    put_clause(json, "groupFilter", select->written.group_filter, 2);
    put_clause(json, "groupBy", select->written.group_by, 2);
    put_clause(json, "having", select->written.having, 1);
    json_open(json, "keys", '[');
    FOR_EACH (key, select->group_by) json_put_span(json, NULL, (*key)->written);
    json_close(json, ']');
    if (apply) {
        const AstItem *keys = apply->keys.items;
        json_open(json, "apply", '{');
        json_put_span(json, "keys", span_over(item_span(keys), item_span(&keys[apply->keys.count - 1])));
        json_put_span(json, "branch", apply->query->span);
        json_close(json, '}');
    }
    json_close(json, '}');
}

/* ---- Declarations ---- */

/* Past NOT NULL and the like. */
static size_t column_end(const AstColumn *column) {
    const Script *script = column->type_span.script;
    size_t end = span_end(column->type_span);
    for (Token token; (token = token_at(script, end)).kind == TOKEN_WORD;) end = token_end(token);
    return end;
}

/* Gives where the list ends. */
static size_t put_declared(Json *json, const AstStatement *ast) {
    const Script *script = ast->span.script;
    size_t end = span_end(ast->name.span);
    json_open(json, "declared", '[');
    FOR_EACH (column, ast->columns) {
        json_open(json, NULL, '{');
        json_put_name(json, "name", column->name);
        json_put_span(json, "type", column->type_span);
        json_put_number(json, "end", (int64_t)(end = column_end(column)));
        json_close(json, '}');
    }
    json_close(json, ']');
    if (!ast->columns.count) return end;
    if (token_spells(script, token_at(script, end), ",")) end = past_list(script, end); /* PRIMARY KEY (…) */
    return past_list(script, end);
}

/* From the first token at or after `start`, to `end`. */
static void put_rest(Json *json, const Script *script, size_t start, size_t end) {
    json_put_span(json, "clauses", span_between(script, MIN(token_at(script, start).offset, end), end));
}

void json_put_forms(Json *json, const Part *part) {
    const AstStatement *ast = part->ast;
    const Script *script = ast->span.script;
    const AstQuery *query = part->name.text || ast->kind == AST_QUERY ? ast->query : NULL;
    json_put_name(json, "path", ast->path);
    if (part->name.text && !query) put_rest(json, script, put_declared(json, ast), span_end(ast->span));
    if (!query) return;
    if (ast->kind == AST_CREATE_SINK) {
        size_t name_end = span_end(ast->name.span), as_end = end_before(script, name_end, query->span.offset);
        put_rest(json, script, name_end, end_before(script, name_end, as_end - strlen("AS")));
    }
    json_put_span(json, "query", span_between(script, query->span.offset, span_end(ast->span)));
    if (query->kind == AST_UNION ? !is_union_of_names(query) : !fits_forms(query)) return;
    json_open(json, "selects", '[');
    put_selects(json, query);
    json_close(json, ']');
}
